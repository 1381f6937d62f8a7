"""Restores a backup. Nothing that exists is replaced."""

import os
import shutil
from dataclasses import dataclass
from datetime import datetime
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory

from labquota._api.backups import archive
from labquota_base.errors import InputError, explaining_os_errors
from labquota_base.files import atomic_writer
from scheduler.runner.restoration import mark_restored
from scheduler.store.address import Address
from scheduler.store.copying import copy_database, refuse_occupied, verified_ledgers
from scheduler.store.database import Database

Where = str | PathLike[str]


@dataclass(frozen=True)
class Restored:
    """A backup that has been put in place.

    Attributes:
        study: The study file.
        database: Its address, without any password.
        studies: The last hash that each study had in the backup, by its name.
        paused: The studies that wait to be reconciled with their labs.
        left_out: What the study names by an absolute path, and the backup does not hold.
    """

    study: Path
    database: str
    taken_at: datetime
    studies: dict[str, str]
    paused: list[str]
    left_out: list[str]


def restore(backup: Where, out: Where, db: Where | None = None) -> Restored:
    """Verify a backup, put its files in a folder, and fill an empty database.

    Args:
        backup: The file that `backup` wrote.
        out: The folder. A file that it already has must be the same as the backup's. An inbox
            that it already has is newer than the backup's, and is left alone.
        db: A SQLAlchemy URL or the path of a SQLite file; by default, one beside the study.
    """
    path, folder = Path(backup), Path(out)
    if not path.is_file():
        raise InputError("there is no such file", "Name one that `labquota backup` wrote.", path)
    if folder.is_file():
        raise InputError("this is a file, not a folder", "Choose another --out.", folder)
    with explaining_os_errors("restore the backup", archive.DISK_REMEDY, folder):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=".labquota-restore-", dir=folder) as scratch:
            return _restore(path, Path(scratch), folder, db)


def _restore(path: Path, staged: Path, folder: Path, db: Where | None) -> Restored:
    manifest = archive.unpack(path, staged)
    study = folder / manifest.study_file
    db = study.with_suffix(".db") if db is None else db
    address = Address.of(db)
    with Database(staged / archive.DATABASE, writable=True) as source:
        ledgers = verified_ledgers(source, str(path))
        if {ledger.name: ledger.head for ledger in ledgers} != manifest.heads:
            raise InputError("its ledger is not the one that it lists", "Use another backup.", path)
        missing = _missing_files(manifest, folder)
        # Before the copy, so that no service can ever find such a study running.
        paused = [ledger.name for ledger in ledgers if mark_restored(ledger, manifest.taken_at)]
        if address.file:
            _create_private(address.file)
        with Database(db, writable=True) as target:
            with target.transaction(reading=True) as connection:
                refuse_occupied(connection, address)
            _place_all(missing, manifest.inboxes, staged / archive.FILES, folder)
            copy_database(source, target)  # Last and whole, so a restore that fails can be rerun.
            verified_ledgers(target, str(address))
    taken_at, heads = manifest.taken_at, manifest.heads
    return Restored(study, str(address), taken_at, heads, paused, manifest.left_out)


def _missing_files(manifest: archive.Manifest, folder: Path) -> list[Path]:
    inboxes = [inbox for inbox in manifest.inboxes if inbox != "." and (folder / inbox).is_dir()]
    missing = []
    for member, digest in manifest.sha256.items():
        name = Path(member.removeprefix(f"{archive.FILES}/"))
        if member == archive.DATABASE or any(map(name.is_relative_to, inboxes)):
            continue
        if not os.path.lexists(file := folder / name):
            missing.append(name)
        elif not file.is_file() or archive.hash_of(file) != digest:
            remedy = "Nothing was restored. Move it away, or choose another --out."
            raise InputError("this exists and differs from the backup's file", remedy, file)
    return missing


def _create_private(file: Path) -> None:
    log = file.with_name(f"{file.name}-wal")
    if not file.exists():
        if log.exists():
            remedy = "It may hold the latest events. Move it away, or name another --db."
            raise InputError("this is the log of a database that is gone", remedy, log)
        _make_folder(file.parent)
        file.touch(mode=0o600)


def _place_all(names: list[Path], inboxes: list[str], source: Path, folder: Path) -> None:
    """An inbox appears whole or not at all, since a second attempt would leave it alone."""
    outermost = sorted(Path(inbox) for inbox in inboxes if inbox != ".")
    drafts: dict[Path, Path] = {}
    for name in names:
        path = folder / name
        if inbox := next(filter(name.is_relative_to, outermost), None):
            if inbox not in drafts:
                drafts[inbox] = folder / inbox.with_name(f".{inbox.name}.restoring")
                shutil.rmtree(drafts[inbox], ignore_errors=True)
            path = drafts[inbox] / name.relative_to(inbox)
        _place(source / name, path)
    for inbox, draft in drafts.items():
        draft.rename(folder / inbox)


def _place(source: Path, path: Path) -> None:
    _make_folder(path.parent)
    with source.open("rb") as staged, atomic_writer(path, private=True, overwrite=False) as draft:
        shutil.copyfileobj(staged, draft)
        shutil.copymode(source, draft.name)
    source.unlink()  # So that a restore needs the space only once.


def _make_folder(path: Path) -> None:
    for folder in reversed([path, *path.parents]):
        if not folder.is_dir():
            folder.mkdir(mode=0o700)
