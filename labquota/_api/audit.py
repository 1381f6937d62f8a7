"""Checking a stored study from its first event to its last."""

from dataclasses import replace
from os import PathLike

from labquota_base.errors import InputError
from scheduler.results.audit import Audit, audit_events
from scheduler.state.events import DeliverableReceived
from scheduler.store.database import Database
from scheduler.store.deliverables import read_source
from scheduler.store.ledger import BrokenChainError, Ledger


def audit(db: str | PathLike[str], name: str | None = None) -> Audit:
    """Verify a study's hash chain and deliverables, and recompute its allocations.

    Args:
        db: A SQLAlchemy URL or the path of a SQLite file. It is not changed.
        name: The study's name in it; by default, the latest.

    Returns:
        What was found. If the study's version of its policy is not installed, all else is
        checked, and `unchecked` says what to install.
    """
    with Database(db) as database:
        try:
            ledger = Ledger.read(database, name)
        except BrokenChainError as error:
            return Audit(name or "", 0, 0, 0, (f"{error.place}: {error.problem}",))
        missing = []
        for entry in ledger.entries:
            if isinstance(entry.event, DeliverableReceived):
                try:
                    read_source(database, entry.event.sha256)
                except InputError as error:
                    missing.append(f"event {entry.sequence}: {error.problem}")
    found = audit_events(ledger.events)
    return replace(found, problems=(*found.problems, *missing), head=ledger.head)
