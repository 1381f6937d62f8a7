"""Where an adapter remembers its jobs, so that a kill of labquota cannot make it send one twice."""

import hashlib
import json
import shutil
import uuid
from collections.abc import Mapping
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, Protocol

from tenacity import retry, retry_if_exception_type, stop_after_attempt, wait_exponential

from labquota_base.errors import InputError, explaining_os_errors
from labquota_base.files import sync_folder, write_atomically

Entry = Mapping[str, Any]

# Windows refuses to replace a file while another process reads it.
_replace = retry(
    retry=retry_if_exception_type(PermissionError),
    wait=wait_exponential(multiplier=0.01, exp_base=5),
    stop=stop_after_attempt(5),
    reraise=True,
)(write_atomically)


class Journal(Protocol):
    """Entries of JSON values by key. A write is durable once it returns, and is never torn.

    The adapters of a study share one journal, so each starts its keys with its own kind.
    """

    def get(self, key: str) -> Entry | None:
        """The entry under a key, if there is one."""

    def put(self, key: str, entry: Entry) -> None:
        """Store an entry, replacing any other."""

    def put_if_absent(self, key: str, entry: Entry) -> bool:
        """Store an entry unless the key has one. Of all who try, exactly one is told True."""


class MemoryJournal:
    """A journal that ends with its process, for simulations and tests."""

    def __init__(self) -> None:
        self._entries: dict[str, list[str]] = {}

    def get(self, key: str) -> Entry | None:
        held = self._entries.get(key)
        return None if held is None else dict(json.loads(held[0]))

    def put(self, key: str, entry: Entry) -> None:
        self._entries[key] = [_encode(entry)]

    def put_if_absent(self, key: str, entry: Entry) -> bool:
        mine = [_encode(entry)]  # A new list, so that identity tells equal entries apart.
        return self._entries.setdefault(key, mine) is mine


class FileJournal:
    """A journal in a folder, which is created by the first write.

    Each key has a folder of its own. Renaming a folder onto a filled one fails on every system,
    which gives an atomic claim without locks or hard links.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def get(self, key: str) -> Entry | None:
        path = self._path(key)
        with _explaining_errors(path):
            try:
                stored = path.read_bytes()
            except FileNotFoundError:
                return None
        try:
            if dict(json.loads(stored)).get("format_version", 1) != 1:
                raise InputError("a newer labquota wrote this entry", "Upgrade labquota.", path)
            return dict(json.loads(stored)["entry"])
        except (ValueError, KeyError, TypeError):
            remedy = "Restore it from a backup. Without it, the job could be sent twice."
            raise InputError(f"the journal's entry for {key!r} is damaged", remedy, path) from None

    def put(self, key: str, entry: Entry) -> None:
        if not self.put_if_absent(key, entry):
            with _explaining_errors(self.folder):
                _replace(self._path(key), _file_content(key, entry))

    def put_if_absent(self, key: str, entry: Entry) -> bool:
        path, draft = self._path(key), self.folder / f"draft-{uuid.uuid4().hex}"
        with _explaining_errors(self.folder):
            missing = [each for each in draft.parents if not each.exists()]
            draft.mkdir(parents=True)
            try:
                for created in missing:
                    sync_folder(created.parent)
                write_atomically(draft / path.name, _file_content(key, entry))
                draft.rename(path.parent)
            except OSError:
                if path.exists():
                    return False
                raise
            finally:
                shutil.rmtree(draft, ignore_errors=True)
            sync_folder(self.folder)
        return True

    def _path(self, key: str) -> Path:
        # A key may hold anything, and some file systems ignore case.
        return self.folder / hashlib.sha256(key.encode()).hexdigest()[:32] / "entry.json"


def _explaining_errors(path: Path) -> AbstractContextManager[None]:
    remedy = "Check its permissions and the free space."
    return explaining_os_errors("use the journal of jobs", remedy, path)


def _file_content(key: str, entry: Entry) -> bytes:
    return _encode({"key": key, "entry": dict(entry)}).encode()


def _encode(entry: Entry) -> str:
    return json.dumps(dict(entry), allow_nan=False)
