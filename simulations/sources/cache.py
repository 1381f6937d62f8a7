"""The cache, which keeps results that are slow to compute and safe to lose."""

import hashlib
import io
import os
import zlib
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
from platformdirs import user_cache_path

from labquota_base.errors import explaining_os_errors
from labquota_base.files import write_atomically


def cache_dir() -> Path:
    """The folder named by LABQUOTA_CACHE, or else the user's cache folder."""
    chosen = os.environ.get("LABQUOTA_CACHE")
    return Path(chosen).expanduser() if chosen else user_cache_path("labquota")


def digest(*parts: object) -> str:
    """A file name that differs whenever the text of any part does."""
    return hashlib.sha256("\0".join(map(str, parts)).encode()).hexdigest()[:32]


def write_cached(path: Path, content: bytes) -> None:
    """Write a cache file so that a reader sees all of it or none, even after a kill."""
    remedy = "Set LABQUOTA_CACHE to a folder that you can write to."
    with explaining_os_errors("write to the cache", remedy, path.parent):
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path, content)


def write_arrays(path: Path, **arrays: Any) -> None:
    """Write named NumPy arrays to one cache file."""
    content = io.BytesIO()
    np.savez_compressed(content, **arrays)
    write_cached(path, content.getvalue())


def read_arrays(path: Path, *names: str) -> list[Any] | None:
    """The named arrays of a cache file, or None if the file is missing or damaged."""
    try:
        with np.load(io.BytesIO(path.read_bytes())) as saved:
            return [saved[name] for name in names]
    except (OSError, EOFError, KeyError, ValueError, RuntimeError, BadZipFile, zlib.error):
        return None
