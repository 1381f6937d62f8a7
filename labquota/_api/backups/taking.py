"""Takes a backup of a study, which may be running."""

import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib.metadata import version
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory

from labquota._api.backups import archive
from labquota._api.backups.contents import Contents, contents_of
from labquota._api.run import find_ledger, named
from labquota._api.studies import load_stored
from labquota_base.errors import InputError, LabquotaError, explaining_os_errors
from labquota_base.files import atomic_writer, write_file
from scheduler.service.access.keys import key_path, stored_key
from scheduler.state.defaults import rules_of
from scheduler.store.copying import copy_database, verified_ledgers
from scheduler.store.database import Database
from scheduler.store.ledger import Ledger

Where = str | PathLike[str]


@dataclass(frozen=True)
class Backup:
    """A backup that has been written and read back.

    Attributes:
        studies: The last hash of each study in the database, by its name.
        files: How many it holds besides the database.
        left_out: What the study names by an absolute path.
        problems: Why the study would not resume from this backup alone. Empty if it would.
    """

    path: Path
    taken_at: datetime
    studies: dict[str, str]
    files: int
    left_out: list[str]
    problems: list[str]


def backup(
    study: Where,
    out: Where,
    db: Where | None = None,
    *,
    name: str | None = None,
    include: Sequence[Where] = (),
) -> Backup:
    """Write the database, the key and the study's files to one private file.

    Args:
        study: The study file.
        out: A new file, or a folder in which to name one by the time.
        db: A SQLAlchemy URL or the path of a SQLite file; by default, the one beside the study.
        name: The study's name in the database, if it is not the file's.
        include: Further files and folders, such as the modules of a `command` agent.
    """
    study, taken_at = Path(study), datetime.now(UTC)
    path = Path(out)
    if path.is_dir() or str(out).endswith(("/", "\\")):
        path /= f"{study.stem}-{taken_at:%Y%m%dT%H%M%SZ}.zip"
    if path.exists():
        raise InputError("this file already exists", "It was left as it is. Name another.", path)
    db = study.with_suffix(".db") if db is None else db
    with explaining_os_errors("take the backup", archive.DISK_REMEDY, path), Database(db) as source:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=".labquota-backup-", dir=path.parent) as scratch:
            staged = Path(scratch, "staged")
            manifest, problems = _stage(study, source, include, staged, taken_at)
            with atomic_writer(path, private=True, overwrite=False) as draft:
                archive.pack(staged, manifest, draft)
                shutil.rmtree(staged)
                archive.unpack(Path(draft.name), staged)
                problems += _would_not_resume(staged, manifest, name)
    files = len(manifest.sha256) - 1
    return Backup(path, taken_at, manifest.heads, files, manifest.left_out, problems)


def _stage(
    study: Path, source: Database, include: Sequence[Where], folder: Path, taken_at: datetime
) -> tuple[archive.Manifest, list[str]]:
    # The database first, so that every job in it has its folder among the files.
    with Database(folder / archive.DATABASE, writable=True) as copy:
        copy_database(source, copy)
        ledgers = verified_ledgers(copy, str(source.address))
        contents = contents_of(study, [Path(path) for path in include])
        file = _copy_files(contents, folder, source.address.file)
        problems = list(_copy_keys(ledgers, study, file))
    manifest = archive.Manifest(
        version=version("labquota"),
        taken_at=taken_at,
        study_file=contents.study_file.relative_to(contents.root).as_posix(),
        inboxes=[inbox.relative_to(contents.root).as_posix() for inbox in contents.inboxes],
        left_out=contents.left_out,
        heads={ledger.name: ledger.head for ledger in ledgers},
        sha256=archive.hashes_in(folder),
    )
    return manifest, problems


def _copy_files(contents: Contents, staged: Path, database: Path | None) -> Path:
    """Returns the copy of the study file."""
    folder, scratch = staged / archive.FILES, staged.parent.resolve()
    # An included folder may hold the database. A stale copy of its log would ruin a restored one.
    own = re.compile(rf"{re.escape(str(database and database.resolve()))}(-wal|-shm|-lock\d+)?")
    for file in contents.files:
        if not (own.fullmatch(str(real := file.resolve())) or real.is_relative_to(scratch)):
            copy = folder / file.relative_to(contents.root)
            copy.parent.mkdir(parents=True, exist_ok=True)
            with suppress(FileNotFoundError):  # A technician may be tidying up.
                shutil.copyfile(file, copy)
                copy.chmod(0o600 | file.stat().st_mode & 0o100)
    return folder / contents.study_file.relative_to(contents.root)


def _copy_keys(ledgers: Sequence[Ledger], study: Path, copy: Path) -> Iterator[str]:
    """Yields a problem for each key that this file's studies lack."""
    for ledger in ledgers:
        try:
            if key := stored_key(ledger, study):
                write_file(key_path(ledger, copy), f"{key}\n", private=True)
        except InputError as error:
            if ledger.started.source["file"] == study.name and not ledger.finished:
                yield f"The links of {ledger.name!r} would be lost. {error}"


def _would_not_resume(folder: Path, manifest: archive.Manifest, name: str | None) -> list[str]:
    """Load the study from the unpacked backup, and look for its ledger as `serve` would."""
    file = folder / archive.FILES / manifest.study_file
    try:
        with Database(folder / archive.DATABASE, writable=True) as database:
            ledgers = verified_ledgers(database, archive.DATABASE)
            own = [each for each in ledgers if each.started.source["file"] == file.name]
            ledger = Ledger.read(database, name) if name else (own or ledgers)[-1]
            plan = ledger.started.plan  # --policy and --seed may have replaced the file's.
            study = load_stored(file, rules_of(ledger.started), plan.settings.policy, plan.seed)
            _, found, notice = find_ledger(named(study, ledger.name), database, live=True)
    except LabquotaError as error:
        return [str(error).replace(str(folder), "the backup")]
    return [] if found.run_id == ledger.run_id else [notice]
