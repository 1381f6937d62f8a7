"""Copies one database into another, of either kind."""

import sqlalchemy as sa

from labquota_base.errors import InputError
from scheduler.store.database import Database
from scheduler.store.ledger import study_names
from scheduler.store.tables import metadata, studies

_ROWS_AT_ONCE = 50  # A deliverable may have 4 MiB.


def refuse_occupied(database: Database) -> None:
    """Raise an InputError if a database holds a study."""
    _refuse(database, next(iter(study_names(database)), None))


def _refuse(database: Database, study: str | None) -> None:
    if study is not None:
        problem = f"this database already holds the study {study!r}"
        raise InputError(problem, "Name an empty one with --db.", str(database.address))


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
        _refuse(target, writer.scalar(sa.select(studies.c.name)))
        for table in metadata.sorted_tables:
            rows = reader.execute(table.select().execution_options(yield_per=_ROWS_AT_ONCE))
            for some in rows.mappings().partitions():
                writer.execute(table.insert(), [dict(row) for row in some])
        if writer.dialect.name == "postgresql":  # Rows that bring their ids do not move it on.
            sequence = sa.func.pg_get_serial_sequence(studies.name, studies.c.id.name)
            writer.execute(sa.select(sa.func.setval(sequence, sa.func.max(studies.c.id))))
