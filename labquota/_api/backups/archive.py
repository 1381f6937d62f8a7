"""The backup file: a zip of a manifest, a SQLite database, keys and the study's files."""

import hashlib
import zlib
from pathlib import Path, PurePosixPath, PureWindowsPath
from shutil import copyfileobj
from typing import Annotated, BinaryIO
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile

from pydantic import AfterValidator, AwareDatetime, BaseModel

from labquota_base.errors import InputError

FORMAT = 1
MANIFEST = "manifest.json"
DATABASE = "ledger.db"
FILES = "files"
DISK_REMEDY = "Check the permissions and the free space."


def _inside(name: str) -> str:
    for path in (PurePosixPath(name), PureWindowsPath(name)):
        if path.anchor or ".." in path.parts:
            raise ValueError("it leads out of the folder")
    return name


Relative = Annotated[str, AfterValidator(_inside)]


class _Versioned(BaseModel):
    format: int = FORMAT


class Manifest(_Versioned):
    """What a backup holds.

    Attributes:
        study_file, inboxes: Their paths under `FILES`.
        heads: Each study's last hash, by its name.
        sha256: Each other member's hash, by its path.
    """

    version: str
    taken_at: AwareDatetime
    study_file: Relative
    inboxes: list[Relative]
    left_out: list[str]
    heads: dict[str, str]
    sha256: dict[Relative, str]


def hashes_in(folder: Path) -> dict[str, str]:
    """The hash of each file under a folder, by its path in an archive."""
    files = sorted(filter(Path.is_file, folder.rglob("*")))
    return {file.relative_to(folder).as_posix(): hash_of(file) for file in files}


def hash_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def pack(folder: Path, manifest: Manifest, file: BinaryIO) -> None:
    """Write a manifest and the files that it lists as an archive."""
    with ZipFile(file, "w", ZIP_DEFLATED, strict_timestamps=False) as archive:
        archive.writestr(MANIFEST, manifest.model_dump_json(indent=2))
        for name in manifest.sha256:
            archive.write(folder / name, name)
    file.flush()


def unpack(path: Path, folder: Path) -> Manifest:
    """Unpack an archive into a private folder, and check each file against its listed hash."""
    try:
        with ZipFile(path) as archive:
            text = archive.read(MANIFEST)
            if _Versioned.model_validate_json(text).format > FORMAT:
                raise InputError("a newer labquota wrote this backup", "Upgrade labquota.", path)
            manifest = Manifest.model_validate_json(text)
            for name in manifest.sha256:
                _extract(archive, name, folder / name)
    except (BadZipFile, EOFError, KeyError, ValueError, RuntimeError, zlib.error):
        remedy = "Name a whole file that `labquota backup` wrote."
        raise InputError("this is not a backup, or it is damaged", remedy, path) from None
    for name, digest in manifest.sha256.items():
        if hash_of(folder / name) != digest:
            raise InputError(f"{name} was changed after the backup", "Use another backup.", path)
    return manifest


def _extract(archive: ZipFile, name: str, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with archive.open(name) as member, path.open("xb") as file:
        copyfileobj(member, file)
    executable = archive.getinfo(name).external_attr >> 16 & 0o100  # An agent may be a script.
    path.chmod(0o600 | executable)
