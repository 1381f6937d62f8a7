"""Checking a stored study from its first event to its last."""

from dataclasses import replace
from os import PathLike

from scheduler.results.audit import Audit, audit_events
from scheduler.store.database import Database
from scheduler.store.deliverables import damaged_sources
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
        missing = [f"{error.place}: {error.problem}" for error in damaged_sources(ledger)]
    found = audit_events(ledger.events, ledger.times)
    return replace(found, problems=(*found.problems, *missing), head=ledger.head)
