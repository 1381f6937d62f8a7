"""Copies a SQLite or PostgreSQL database into another, and verifies the copy."""

import sqlalchemy as sa

from labquota_base.errors import InputError
from scheduler.store.address import Address
from scheduler.store.database import Database
from scheduler.store.deliverables import damaged_sources
from scheduler.store.ledger import Ledger, study_names
from scheduler.store.tables import metadata, studies

_ROWS_AT_ONCE = 50  # A deliverable may have 4 MiB.


def refuse_occupied(connection: sa.Connection, address: Address) -> None:
    """Raise an InputError if a database holds a study."""
    if (study := connection.scalar(sa.select(studies.c.name))) is not None:
        problem = f"this database already holds the study {study!r}"
        raise InputError(problem, "Name an empty one with --db.", str(address))


def copy_database(source: Database, target: Database) -> None:
    """Copy every row as it stood at one moment, holding up no writer of the source.

    Raises:
        InputError: The target holds a study. It is left as it was.
    """
    with source.transaction(reading=True) as reader, target.transaction() as writer:
        if reader.dialect.name == "postgresql":
            reader.execute(sa.text("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ"))
        if writer.dialect.name == "postgresql":
            writer.execute(sa.text(f"LOCK TABLE {studies.name}"))
        refuse_occupied(writer, target.address)
        for table in metadata.sorted_tables:
            rows = reader.execute(table.select().execution_options(yield_per=_ROWS_AT_ONCE))
            for some in rows.mappings().partitions():
                writer.execute(table.insert(), [dict(row) for row in some])
        if writer.dialect.name == "postgresql":  # Copied ids do not advance the sequence.
            sequence = sa.func.pg_get_serial_sequence(studies.name, studies.c.id.name)
            writer.execute(sa.select(sa.func.setval(sequence, sa.func.max(studies.c.id))))


def verified_ledgers(copy: Database, original: str) -> list[Ledger]:
    """Every study, with its hash chain and deliverables verified. An error names the original."""
    try:
        ledgers = [Ledger.read(copy, name) for name in study_names(copy)] or [Ledger.read(copy)]
        for ledger in ledgers:
            for damage in damaged_sources(ledger):
                raise damage
    except InputError as error:
        raise InputError(error.problem, error.remedy, original, error.place) from None
    return ledgers
