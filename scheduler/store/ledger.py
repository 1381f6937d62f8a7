"""Each study's events, in a hash chain that is only ever appended to."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import NamedTuple, Self

import sqlalchemy as sa

from labquota_base.errors import InputError, LabquotaError, suggest
from scheduler.state.events import Event, StudyEnded, StudyStarted
from scheduler.store import codec
from scheduler.store.database import Database
from scheduler.store.formats import newer_event
from scheduler.store.tables import events, studies

_THIS_STUDY = studies.c.id == sa.bindparam("study")
_END = sa.select(studies.c.length, studies.c.head).where(_THIS_STUDY)
_LOCKED_END = _END.with_for_update(key_share=True)  # Rows that refer to it may still be added.
_MOVE_END = studies.update().where(_THIS_STUDY & (studies.c.head == sa.bindparam("was")))
_ADD_EVENT = events.insert()


class SecondWriterError(LabquotaError):
    """Another process has written to the study since this one read it."""

    def __init__(self, database: Database, name: str) -> None:
        super().__init__(
            f"{database.address}: another process is running the study {name!r}, so this one "
            "has stopped. The ledger is intact. Let the other finish."
        )


class BrokenChainError(InputError):
    """An event was changed or removed."""


class Entry(NamedTuple):
    """An event, with its place in the ledger (from 1) and the time when it was stored."""

    sequence: int
    at: datetime
    event: Event


@dataclass(eq=False)
class Ledger:
    """One study's ledger as this process knows it.

    Of two writers that hold the same ledger, the first to append goes on and the other is
    refused. No lock is held in between, so a writer that is killed leaves none behind.

    Attributes:
        run_id: Random, so that no two studies give a lab the same job key.
        number: The study's row in the database.
    """

    database: Database
    name: str
    run_id: str
    entries: list[Entry]
    number: int
    _head: str
    _uncommitted: tuple[int, str] | None = None

    @classmethod
    def create(cls, database: Database, started: StudyStarted) -> Self:
        """Store a new study under its plan's name."""
        name, run_id = started.plan.name, secrets.token_hex(8)
        row = {"name": name, "run_id": run_id, "length": 0, "head": run_id}
        with database.transaction() as connection:
            try:
                number = connection.execute(studies.insert().returning(studies.c.id), row).one()[0]
            except sa.exc.IntegrityError:
                raise SecondWriterError(database, name) from None
            ledger = cls(database, name, run_id, [], number, run_id)
            ledger.add(connection, Entry(1, datetime.now(UTC), started))
        return ledger

    @classmethod
    def read(cls, database: Database, name: str | None = None) -> Self:
        """A stored study, by default the latest, with its chain verified."""
        names = study_names(database)
        if not names:
            remedy = "Use `labquota run` on it first."
            raise InputError("the database has no study", remedy, str(database.address))
        if name is not None and name not in names:
            remedy = suggest(name, names)
            raise InputError(f"there is no study {name!r}", remedy, str(database.address))
        with database.transaction(reading=True) as connection:
            chosen = studies.select().where(studies.c.name == (name or names[-1]))
            study = connection.execute(chosen).one()
            ledger = cls(database, study.name, study.run_id, [], study.id, study.run_id)
            ledger._follow(connection, study.length, study.head)
        if not ledger.entries:
            raise ledger._damaged()
        return ledger

    @property
    def events(self) -> list[Event]:
        return [entry.event for entry in self.entries]

    @property
    def times(self) -> list[datetime]:
        """When each event was stored."""
        return [entry.at for entry in self.entries]

    @property
    def head(self) -> str:
        """The hash of the last event, which vouches for all before it."""
        return self._head

    @property
    def started(self) -> StudyStarted:
        first = self.entries[0].event
        assert isinstance(first, StudyStarted)
        return first

    @property
    def finished(self) -> bool:
        return any(isinstance(entry.event, StudyEnded) for entry in reversed(self.entries))

    def append(self, event: Event) -> None:
        """Store an event. When this returns, it is on disk."""
        with self._undoing(), self.database.transaction() as connection:
            self.add(connection, Entry(len(self.entries) + 1, datetime.now(UTC), event))

    def is_current(self) -> bool:
        """Whether nothing has been stored that this process has not read."""
        with self.database.transaction(reading=True) as connection:
            return bool(connection.execute(_END, {"study": self.number}).one().head == self._head)

    def refresh(self) -> None:
        """Read what other processes have added."""
        with self.database.transaction(reading=True) as connection:
            self._follow(connection, *connection.execute(_END, {"study": self.number}).one())

    @contextmanager
    def locked(self) -> Iterator[sa.Connection]:
        """A transaction for `add`, in which the ledger is up to date and nobody else writes."""
        with self._undoing(), self.database.transaction() as connection:
            self._follow(connection, *connection.execute(_LOCKED_END, {"study": self.number}).one())
            yield connection

    def add(self, connection: sa.Connection, entry: Entry) -> None:
        """Store the next entry as part of a transaction."""
        at = entry.at.isoformat(timespec="microseconds")
        kind, payload = codec.encode(entry.event)
        head = codec.link(self._head, entry.sequence, at, kind, payload)
        move = {"study": self.number, "was": self._head, "length": entry.sequence, "head": head}
        if connection.execute(_MOVE_END, move).rowcount != 1:
            raise SecondWriterError(self.database, self.name)
        row = {"sequence": entry.sequence, "at": at, "kind": kind, "payload": payload, "hash": head}
        connection.execute(_ADD_EVENT, {"study_id": self.number, **row})
        self._uncommitted = self._uncommitted or (len(self.entries), self._head)
        self.entries.append(entry)
        self._head = head

    @contextmanager
    def _undoing(self) -> Iterator[None]:
        """Forget what a transaction added, if it fails."""
        self._uncommitted = None
        try:
            yield
        except BaseException:
            if self._uncommitted:
                length, self._head = self._uncommitted
                del self.entries[length:]
            raise

    def _follow(self, connection: sa.Connection, length: int, head: str) -> None:
        if length > len(self.entries):
            # A writer may have added more since the length was read.
            unread = events.c.sequence.between(len(self.entries) + 1, length)
            query = events.select().where((events.c.study_id == self.number) & unread)
            for row in connection.execute(query.order_by(events.c.sequence)).all():
                self._take(row.sequence, row.at, row.kind, row.payload, row.hash)
        if (len(self.entries), self._head) != (length, head):
            raise self._damaged()

    def _take(self, sequence: int, at: str, kind: str, payload: str, stored_hash: str) -> None:
        if stored_hash != codec.link(self._head, sequence, at, kind, payload):
            raise self._damaged()
        try:
            event = codec.decode(kind, payload)
        except ValueError as error:
            raise newer_event(error, self.database.address, self.name, sequence) from None
        self.entries.append(Entry(sequence, datetime.fromisoformat(at), event))
        self._head = stored_hash

    def _damaged(self) -> InputError:
        return BrokenChainError(
            "the ledger's hash chain breaks here, so an event was changed or removed",
            "Restore the database from a backup.",
            str(self.database.address),
            f"study {self.name!r}, event {len(self.entries) + 1}",
        )


def study_names(database: Database) -> list[str]:
    """The studies in a database, oldest first."""
    with database.transaction(reading=True) as connection:
        return list(connection.scalars(sa.select(studies.c.name).order_by(studies.c.id)))
