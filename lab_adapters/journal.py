"""Where an adapter remembers its jobs, so that a kill of labquota cannot make it send one twice."""

import hashlib
import json
import os
import shutil
import sys
import time
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Protocol

from labquota_base.errors import InputError

Entry = Mapping[str, Any]

_SHARING_WAITS = (0.01, 0.05, 0.2, 1.0)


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
        with self._blaming(path):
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
        path = self._path(key)
        with self._blaming(self.folder), self._draft(key, entry) as draft:
            if not self._claim(draft, path):
                _replace(draft, path)
                _sync_folder(path.parent)

    def put_if_absent(self, key: str, entry: Entry) -> bool:
        with self._blaming(self.folder), self._draft(key, entry) as draft:
            return self._claim(draft, self._path(key))

    def _path(self, key: str) -> Path:
        # A key may hold anything, and some file systems ignore case.
        return self.folder / hashlib.sha256(key.encode()).hexdigest()[:32] / "entry.json"

    def _claim(self, draft: Path, path: Path) -> bool:
        try:
            draft.parent.rename(path.parent)
        except OSError:
            if path.exists():
                return False
            raise
        _sync_folder(self.folder)
        return True

    @contextmanager
    def _draft(self, key: str, entry: Entry) -> Iterator[Path]:
        text = _encode({"key": key, "entry": dict(entry)})
        folder = self.folder / f"draft-{uuid.uuid4().hex}"
        missing = [each for each in folder.parents if not each.exists()]
        folder.mkdir(parents=True)
        try:
            with (folder / "entry.json").open("wb") as file:
                file.write(text.encode())
                file.flush()
                os.fsync(file.fileno())
            for changed in (folder, *(each.parent for each in missing)):
                _sync_folder(changed)
            yield folder / "entry.json"
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    @staticmethod
    @contextmanager
    def _blaming(path: Path) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            problem = f"cannot use the journal of jobs: {error.strerror}"
            raise InputError(problem, "Check its permissions and the free space.", path) from None


def _encode(entry: Entry) -> str:
    return json.dumps(dict(entry), allow_nan=False)


def _replace(draft: Path, path: Path) -> None:
    for seconds in _SHARING_WAITS:
        try:
            draft.replace(path)
            return
        except PermissionError:  # Windows refuses while another process reads the file.
            time.sleep(seconds)
    draft.replace(path)


def _sync_folder(folder: Path) -> None:
    if sys.platform != "win32":  # Windows cannot open a folder, and NTFS logs renames itself.
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
