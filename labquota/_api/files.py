"""The study templates, and the check on where a report may go."""

from importlib.resources import files
from os import PathLike
from pathlib import Path

from labquota_base.errors import InputError
from labquota_base.files import write_file


def template(name: str) -> str:
    """A study file that ships with labquota."""
    return (files("labquota") / "templates" / name).read_text(encoding="utf-8")


def write_example(folder: Path, example: str | None) -> Path:
    """Write the starter study or an example's files, and return the path of the study file."""
    sources = {"study.toml": "starter.toml"}
    if example:
        found = (files("labquota") / "templates" / example).iterdir()
        sources = {each.name: f"{example}/{each.name}" for each in found if each.is_file()}
    # A file that exists comes first, so that its refusal leaves nothing half written.
    for name in sorted(sources, key=lambda name: not (folder / name).exists()):
        write_file(folder / name, template(sources[name]), overwrite=False)
    return folder / "study.toml"


def report_path(out: str | PathLike[str]) -> Path:
    """The path for a report. A mistake such as --out study.db must not overwrite the ledger."""
    path = Path(out)
    if path.suffix.lower() not in (".html", ".htm") and path.is_file() and path.stat().st_size:
        raise InputError("this file exists and is not a report", "Name an .html file.", path)
    return path
