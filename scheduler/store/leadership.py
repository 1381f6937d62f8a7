"""The lock under which one process does a study's due work. It ends with that process."""

import sqlite3
from contextlib import suppress

import sqlalchemy as sa

from scheduler.store.ledger import Ledger

_LOCK_CLASS = 0x6C71  # Any number, so long as every process takes the same one.


class Leadership:
    """An advisory lock on PostgreSQL; on SQLite, a lock on an empty file beside the database."""

    def __init__(self, ledger: Ledger) -> None:
        self._database = ledger.database
        self._study = ledger.number
        self._held: sa.Connection | sqlite3.Connection | None = None

    def claim(self) -> bool:
        """Whether this process leads, having just taken the lock or still holding it."""
        if self._database.address.is_sqlite:
            return self._held is not None or self._lock_file()
        try:
            if isinstance(self._held, sa.Connection):
                self._held.execute(sa.select(1))  # A restart of the server drops the lock.
                return True
            # The transaction stays open, since only then does a pooler keep us on one session.
            self._held = self._database.connection()
            self._held.execute(sa.text("SET LOCAL idle_in_transaction_session_timeout = 0"))
            lock = sa.func.pg_try_advisory_xact_lock(_LOCK_CLASS, self._study)
            if self._held.scalar(sa.select(lock)):
                return True
            self._held.close()
            self._held = None
        except sa.exc.SQLAlchemyError:
            self.release()
        return False

    def release(self) -> None:
        held, self._held = self._held, None
        with suppress(sa.exc.SQLAlchemyError):
            if held is not None:
                held.close()

    def _lock_file(self) -> bool:
        # Release 0.1 takes SQLite's lock too, and would not see an flock on the same file.
        file = self._database.address.file
        path = f"{file.resolve()}-lock{self._study}" if file else ":memory:"
        lock = sqlite3.connect(path, timeout=0, isolation_level=None, check_same_thread=False)
        try:
            lock.execute("PRAGMA journal_mode=OFF")
            lock.execute("BEGIN EXCLUSIVE")
        except sqlite3.OperationalError:
            lock.close()
            return False
        self._held = lock
        return True
