"""Finds Harbor trials and Inspect logs in a folder."""

import os
from pathlib import Path

from labquota_base.errors import InputError
from labquota_base.tables import read_bytes

MAX_DEPTH = 5
MAX_FOLDERS = 200_000


def files_under(folder: Path) -> tuple[list[Path], list[Path]]:
    """The `result.json` of each Harbor trial, written or not yet, and all possible Inspect logs."""
    trials, logs = [], []
    for count, (name, inner, files) in enumerate(os.walk(folder, onerror=_refuse)):
        here = Path(name)
        if count > MAX_FOLDERS:
            problem = f"it holds more than the limit of {MAX_FOLDERS:,} folders"
            raise InputError(problem, "Name the jobs folder itself.", folder)
        # An agent's own files, inside a trial, must never be taken for results.
        if "trial.log" in files or _is_trial(here, files):
            trials.append(here / "result.json")
            inner.clear()
            continue
        logs += [here / file for file in sorted(files) if file.endswith((".eval", ".json"))]
        deep = len(here.relative_to(folder).parts) >= MAX_DEPTH
        inner[:] = [] if deep else sorted(child for child in inner if not child.startswith("."))
    return trials, logs


def start_of(path: Path) -> bytes:
    """The start of a file. Without its zeros, a key in UTF-16 looks as it does in UTF-8."""
    return read_bytes(path, 2**16).replace(b"\0", b"")


def _is_trial(here: Path, files: list[str]) -> bool:
    """A job has a `result.json` and a `config.json` too, but only a trial's name it."""
    if "job.log" in files:
        return False
    for name in {"result.json", "config.json"}.intersection(files):
        start = start_of(here / name)
        if b'"trial_name"' in start and b'"n_total_trials"' not in start:
            return True
    return False


def _refuse(error: OSError) -> None:
    problem = f"cannot read the folder: {error.strerror}"
    raise InputError(problem, "Check its permissions.", error.filename)
