"""The files that commands write for the user."""

from importlib.resources import files
from os import PathLike
from pathlib import Path

from labquota_base.errors import InputError


def template(name: str) -> str:
    """A study file that ships with labquota."""
    return (files("labquota") / "templates" / name).read_text(encoding="utf-8")


def report_path(out: str | PathLike[str]) -> Path:
    """Where a report may go. A slip such as --out study.db must not cost the ledger."""
    path = Path(out)
    if path.suffix.lower() not in (".html", ".htm") and path.is_file() and path.stat().st_size:
        raise InputError("this file exists and is not a report", "Name an .html file.", path)
    return path


def write_text(path: Path, text: str, overwrite: bool = True) -> None:
    """Write a file in UTF-8, making its folder if need be."""
    write_bytes(path, text.encode(errors="backslashreplace"), overwrite)


def write_bytes(path: Path, data: bytes, overwrite: bool = True) -> None:
    """Write a file, making its folder if need be."""
    if path.is_dir():
        raise InputError("this is a folder", "Name a file in it.", path)
    if blocker := next((parent for parent in path.parents if parent.is_file()), None):
        raise InputError("this is a file, not a folder", "Choose another folder.", blocker)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("wb" if overwrite else "xb") as file:
            file.write(data)
    except FileExistsError:
        remedy = "It was left as it is. Choose another folder, or move it away."
        raise InputError("this file already exists", remedy, path) from None
    except OSError as error:
        remedy = "Choose a place that you may write to, and close the file in other programs."
        raise InputError(f"cannot write the file: {error.strerror}", remedy, path) from None
