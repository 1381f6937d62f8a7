"""One job's folder: what the lab has put in it, and what labquota leaves there."""

import hashlib
import json
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lab_adapters.inbox.settings import FORMAT_FILE
from labquota_base.errors import InputError
from labquota_base.files import write_atomically
from labquota_base.tables import decode, fold, read_bytes

NOTE_FILE = "PROBLEM.txt"
REQUEST_FILE = "request.json"
RESULT_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".xlsm", ".xls", ".ods")

_MARKERS = {"running": "running", "failed": "failed", "not_run": "not-run"}
_PLAIN_NAME = re.compile(r"[a-z0-9]+(?:-[a-z0-9]+)+")  # No device name of Windows has a hyphen.


def folder_name(key: str) -> str:
    """The key itself, if every file system can hold it and tell it from other keys."""
    if _PLAIN_NAME.fullmatch(key) and len(key) <= 80:
        return key
    readable = re.sub(r"[^a-z0-9]+", "-", key.lower()).strip("-")[:50] or "job"
    return f"{readable}-{hashlib.sha256(key.encode()).hexdigest()[:12]}"


@dataclass(frozen=True)
class Answer:
    """What the lab had written at one moment.

    Attributes:
        results: The content of each results file, by name.
        markers: The first line of each of `running`, `failed` and `not-run` that is there.
        format_file: The job's own settings for reading, if it has any.
    """

    results: dict[str, bytes]
    markers: dict[str, str]
    format_file: Path | None


@dataclass(frozen=True)
class JobFolder:
    """Names in it are matched in any letter case, and with the .txt that Notepad adds."""

    path: Path

    def answer(self) -> Answer:
        results, markers, format_file = {}, {}, None
        for file in sorted(self.path.iterdir()):
            name = file.name.lower().removesuffix(".txt")
            if not file.is_file():
                continue
            if name.startswith("result") and file.suffix.lower() in RESULT_SUFFIXES:
                results[file.name] = read_bytes(file)
            elif name.startswith("result") and name.endswith(".json"):
                # A lab may keep other JSON of its own beside a table of results.
                if b"allotrope" in (data := read_bytes(file)).replace(b"\0", b""):
                    results[file.name] = data
            elif fold(name) in _MARKERS:
                markers[_MARKERS[fold(name)]] = _first_line(file)
            elif name == FORMAT_FILE:
                format_file = file
        return Answer(results, markers, format_file)

    def request(self) -> dict[str, Any]:
        """Returns the content of request.json, or nothing if that is missing or damaged."""
        try:
            return dict(json.loads((self.path / REQUEST_FILE).read_bytes()))
        except (FileNotFoundError, ValueError, TypeError):
            return {}

    def keep(self, results: dict[str, bytes]) -> dict[Path, bytes]:
        """Copy one version of the results to where mending the originals cannot reach it."""
        hashes = [(name, hashlib.sha256(data).hexdigest()) for name, data in results.items()]
        folder = self.path / "raw" / hashlib.sha256(repr(hashes).encode()).hexdigest()[:12]
        folder.mkdir(parents=True, exist_ok=True)
        for name, data in results.items():
            if not (folder / name).exists():
                write_atomically(folder / name, data)
        return {folder / name: data for name, data in results.items()}

    def leave_note(self, problem: str) -> None:
        text = (
            f"{problem}\n\nThe job is held, and nothing is lost. Mend the file and save it again.\n"
            f"A setting that is named above goes in a file called {FORMAT_FILE} in this folder.\n"
        )
        note = self.path / NOTE_FILE
        with suppress(OSError):  # Someone may have it open, and the report says the same.
            if not note.exists() or note.read_bytes() != text.encode():
                write_atomically(note, text.encode())

    def remove_note(self) -> None:
        with suppress(OSError):
            (self.path / NOTE_FILE).unlink()


def _first_line(path: Path) -> str:
    data = read_bytes(path, 2000)
    try:
        text = decode(data, path)[0]
    except InputError:
        text = data.decode(errors="replace")
    return next(iter(text.strip().splitlines()), "")[:300]
