"""Connections, set up so that writers queue and readers change nothing."""

import os
import sqlite3
from pathlib import Path

import sqlalchemy as sa

from labquota_base.errors import InputError
from scheduler.store.address import Address

BUSY_SECONDS = 30
CONNECT_SECONDS = 10


def make_engine(address: Address, writable: bool) -> sa.Engine:
    """An engine for a database. It connects when it is first used."""
    if address.is_sqlite:
        return _sqlite(address.file, writable)
    url = address.url.set(query={"connect_timeout": str(CONNECT_SECONDS), **address.url.query})
    try:
        # Behind a pooler, clients share sessions, and their prepared statements would collide.
        options = {"prepare_threshold": None} if url.get_driver_name() == "psycopg" else {}
        engine = sa.create_engine(
            url, pool_pre_ping=True, hide_parameters=True, connect_args=options
        )
    except (ImportError, sa.exc.NoSuchModuleError):
        remedy = 'Run pip install "labquota[postgres]", and start the URL with postgresql://.'
        raise InputError("its driver is not installed", remedy, str(address)) from None
    return engine if writable else engine.execution_options(postgresql_readonly=True)


def _sqlite(file: Path | None, writable: bool) -> sa.Engine:
    def connect() -> sqlite3.Connection:
        connection = sqlite3.connect(
            _uri(file, writable) if file else ":memory:",
            uri=True,
            timeout=BUSY_SECONDS,
            isolation_level=None,  # The driver's own transactions begin too late to lock.
            check_same_thread=False,
        )
        writing = ("journal_mode=WAL", "synchronous=FULL", "foreign_keys=ON")
        for pragma in writing if writable else ("query_only=ON",):
            connection.execute(f"PRAGMA {pragma}")
        return connection

    pool = sa.QueuePool if file else sa.StaticPool
    engine = sa.create_engine("sqlite://", creator=connect, poolclass=pool, hide_parameters=True)

    @sa.event.listens_for(engine, "begin")
    def begin(connection: sa.Connection) -> None:
        writes = writable and not connection.get_execution_options().get("reading")
        connection.exec_driver_sql("BEGIN IMMEDIATE" if writes else "BEGIN")

    return engine


def _uri(file: Path, writable: bool) -> str:
    # SQLite takes a Windows share as a path with four slashes, not as a host.
    uri = file.absolute().as_uri()
    uri = uri if uri.startswith("file:///") else uri.replace("file://", "file:////", 1)
    if writable:
        return uri
    if file.with_name(f"{file.name}-wal").exists():
        return f"{uri}?mode=ro"
    # Without a log, mode=ro would make one and leave it behind, or fail in a read-only folder.
    may_tidy = os.access(file, os.W_OK) and os.access(file.absolute().parent, os.W_OK)
    return f"{uri}?mode=rw" if may_tidy else f"{uri}?immutable=1"
