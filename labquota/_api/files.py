"""The study templates, and the check on where a report may go."""

from importlib.resources import files
from os import PathLike
from pathlib import Path

from labquota_base.errors import InputError


def template(name: str) -> str:
    """A study file that ships with labquota."""
    return (files("labquota") / "templates" / name).read_text(encoding="utf-8")


def report_path(out: str | PathLike[str]) -> Path:
    """The path for a report. A mistake such as --out study.db must not overwrite the ledger."""
    path = Path(out)
    if path.suffix.lower() not in (".html", ".htm") and path.is_file() and path.stat().st_size:
        raise InputError("this file exists and is not a report", "Name an .html file.", path)
    return path
