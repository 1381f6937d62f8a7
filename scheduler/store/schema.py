"""Recognises labquota's databases, and brings them up to date."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING

import sqlalchemy as sa

from labquota_base.errors import InputError
from scheduler.store.address import Address
from scheduler.store.engines import make_engine
from scheduler.store.formats import refuse_newer_events
from scheduler.store.tables import REVISION, VERSION_TABLE

if TYPE_CHECKING:
    from alembic.config import Config

_MIGRATION_LOCK = 0x6C616271  # Any number, so long as every process takes the same one.


def stored_revision(connection: sa.Connection, address: Address) -> str | None:
    """The revision of the tables, or None in an empty database. Any other is refused."""
    names = sa.inspect(connection).get_table_names()
    if not names:
        return None
    if VERSION_TABLE not in names:
        problem = f"this database belongs to something else: it has a table {names[0]!r}"
        raise InputError(problem, "Give labquota a new file or an empty database.", str(address))
    revision = str(connection.scalar(sa.text(f"SELECT version_num FROM {VERSION_TABLE}")))
    if revision != REVISION and revision not in known_revisions():
        problem = f"a newer labquota wrote this database (revision {revision}, not {REVISION})"
        raise InputError(problem, "Upgrade labquota, or use another database.", str(address))
    refuse_newer_events(connection, address)
    return revision


def upgrade(connection: sa.Connection, address: Address) -> None:
    """Run the migrations that a database lacks, all in the connection's transaction."""
    if not address.is_sqlite:
        connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_MIGRATION_LOCK)))
    if stored_revision(connection, address) != REVISION:
        from alembic import command  # Slow to import, and seldom needed.

        command.upgrade(alembic_config(connection), "head")


def upgraded_copy(source: sa.Connection, revision: str) -> sa.Engine:
    """An older database, brought up to date in memory, so that reading it changes nothing."""
    from alembic import command

    engine = make_engine(Address.of("sqlite://"), writable=True)
    with engine.begin() as copy:
        command.upgrade(alembic_config(copy), revision)
        tables = sa.MetaData()
        tables.reflect(copy)
        for table in tables.sorted_tables:
            if table.name != VERSION_TABLE and (rows := source.execute(table.select()).all()):
                copy.execute(table.insert(), [row._asdict() for row in rows])
        command.upgrade(alembic_config(copy), "head")
    with engine.begin() as copy:
        copy.exec_driver_sql("PRAGMA query_only=ON")
    return engine.execution_options(reading=True)


def known_revisions() -> list[str]:
    """Every revision that this version can upgrade from, newest first."""
    from alembic.script import ScriptDirectory

    scripts = ScriptDirectory.from_config(alembic_config(None))
    return [script.revision for script in scripts.walk_revisions()]


def alembic_config(connection: sa.Connection | None) -> "Config":
    """Alembic's settings for the migrations that ship in this package."""
    from alembic.config import Config

    config = Config(stdout=sys.stderr, attributes={"connection": connection})
    folder = Path(__file__).with_name("migrations")
    config.set_main_option("script_location", str(folder).replace("%", "%%"))
    return config
