"""Opens a database, and turns its failures into messages for the user."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Self

import sqlalchemy as sa

from labquota_base.errors import InputError, LabquotaError
from scheduler.store.address import Address
from scheduler.store.engines import make_engine
from scheduler.store.schema import stored_revision, upgrade, upgraded_copy
from scheduler.store.tables import REVISION


class StoreError(LabquotaError):
    """The database failed in the middle of the work. What it had acknowledged is safe."""


class Database:
    """An open database of ledgers. Use it in a `with` block.

    Opened to write, it is created or upgraded as needed. Opened to read, it is never changed,
    and an older one is read from an upgraded copy in memory.

    Raises:
        InputError: It is missing, unreachable, damaged, someone else's or from a newer version.
    """

    def __init__(self, url: str | os.PathLike[str], *, writable: bool = False) -> None:
        self.address = Address.of(url)
        try:
            self._check_file(writable)
            self._engine = make_engine(self.address, writable)
            try:
                self._check_tables(writable)
            except BaseException:
                self.close()
                raise
            self._reader = self._engine.execution_options(reading=True)
        except OSError as error:
            problem = f"cannot open the database: {error.strerror}"
            raise InputError(problem, "Check the path.", str(self.address)) from None
        except sa.exc.SQLAlchemyError as error:
            remedy = (
                "Name a database that labquota wrote, or a new file in a folder you may write to."
                if self.address.is_sqlite
                else "Check the URL, and that the server is up and has this database."
            )
            problem = f"cannot open the database: {self._cause(error)}"
            raise InputError(problem, remedy, str(self.address)) from None

    @contextmanager
    def transaction(self, *, reading: bool = False) -> Iterator[sa.Connection]:
        """A connection whose work is stored whole or not at all. `reading` holds up no writer."""
        try:
            with (self._reader if reading else self._engine).begin() as connection:
                yield connection
        except sa.exc.SQLAlchemyError as error:
            cause = self._cause(error)
            if getattr(getattr(error, "orig", None), "sqlite_errorname", "") == "SQLITE_CORRUPT":
                raise InputError(cause, "Restore it from a backup.", str(self.address)) from None
            raise StoreError(
                f"{self.address}: {cause}. What was stored before is kept: try again once the "
                "database works."
            ) from None

    def connection(self) -> sa.Connection:
        """A connection for a long transaction. At this level it keeps no snapshot from VACUUM."""
        return self._engine.connect().execution_options(isolation_level="READ COMMITTED")

    def close(self) -> None:
        self._engine.dispose()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _check_file(self, writable: bool) -> None:
        file = self.address.file
        if file is None:
            return
        if file.is_dir():
            example = next(iter(sorted(file.glob("*.db"))), file / "study.db")
            raise InputError("this is a folder", f"Name a file, such as {example}.", file)
        if file.exists():
            if writable:  # A writer sets the journal mode, which would alter a stranger's file.
                self._look_first()
        elif writable:
            file.parent.mkdir(parents=True, exist_ok=True)
        else:
            remedy = "Check the path; `labquota run` keeps its database beside the study file."
            raise InputError("there is no such database", remedy, file)

    def _look_first(self) -> None:
        reader = make_engine(self.address, writable=False)
        try:
            with reader.begin() as connection:
                stored_revision(connection, self.address)
        finally:
            reader.dispose()

    def _check_tables(self, writable: bool) -> None:
        with self._engine.begin() as connection:
            if writable:
                upgrade(connection, self.address)
                return
            revision = stored_revision(connection, self.address)
            if revision is None:
                remedy = "Use `labquota run` on it first."
                raise InputError("it is empty", remedy, str(self.address))
            if revision == REVISION:
                return
            copy = upgraded_copy(connection, revision)
        self.close()
        self._engine = copy

    def _cause(self, error: sa.exc.SQLAlchemyError) -> str:
        text = str(getattr(error, "orig", None) or error)
        return self.address.scrub(text.strip().partition("\n")[0])
