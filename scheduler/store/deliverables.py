"""The sources of delivered predictors, kept under their hashes."""

import hashlib
from collections.abc import Iterator

import sqlalchemy as sa

from labquota_base.errors import InputError
from scheduler.state.events import DeliverableReceived
from scheduler.store.database import Database
from scheduler.store.journal import insert_into
from scheduler.store.ledger import Ledger
from scheduler.store.tables import deliverables


def store_source(connection: sa.Connection, source: bytes) -> str:
    """Keep a source as part of a transaction, and return its SHA-256."""
    digest = hashlib.sha256(source).hexdigest()
    insert = insert_into(deliverables, connection).values(sha256=digest, source=source)
    connection.execute(insert.on_conflict_do_nothing())
    return digest


def read_source(database: Database, digest: str) -> str:
    """The source that has this hash."""
    query = sa.select(deliverables.c.source).where(deliverables.c.sha256 == digest)
    with database.transaction(reading=True) as connection:
        source = connection.scalar(query)
    if source is None or hashlib.sha256(source).hexdigest() != digest:
        problem = f"the deliverable {digest[:12]} was changed or removed"
        raise InputError(problem, "Restore the database from a backup.", str(database.address))
    return bytes(source).decode()


def damaged_sources(ledger: Ledger) -> Iterator[InputError]:
    """Yield an error for each of a study's deliverables that was changed or removed."""
    for entry in ledger.entries:
        if isinstance(entry.event, DeliverableReceived):
            try:
                read_source(ledger.database, entry.event.sha256)
            except InputError as error:
                yield error.at(error.file, f"event {entry.sequence}")
