import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from datetime import timedelta

import pytest
from alembic import command

from labquota_base.errors import InputError
from scheduler.store import codec
from scheduler.store.address import Address
from scheduler.store.database import Database, StoreError
from scheduler.store.ledger import Ledger, SecondWriterError, study_names
from scheduler.store.schema import alembic_config, known_revisions
from scheduler.store.tables import REVISION


def store(url, events):
    with Database(url, writable=True) as database:
        ledger = Ledger.create(database, events[0])
        for event in events[1:]:
            ledger.append(event)
    return ledger


def read(url, name=None):
    with Database(url) as database:
        return Ledger.read(database, name)


def execute(path, statement):
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.execute(statement)


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


def test_the_codec_round_trips_every_kind_of_event(every_event):
    assert {type(event) for event in every_event} == set(codec.KINDS.values())
    for event in every_event:
        assert repr(codec.decode(*codec.encode(event))) == repr(event)  # 1, 1.0 and True differ.


def test_events_come_back_numbered_and_timed_in_utc(tmp_path, every_event):
    path = tmp_path / "new folder #1" / "100% é.db"
    written = store(path, every_event)
    ledger = read(path)
    assert ledger.events == every_event
    assert ledger.entries == written.entries
    assert [entry.sequence for entry in ledger.entries] == list(range(1, len(every_event) + 1))
    assert {entry.at.utcoffset() for entry in ledger.entries} == {timedelta(0)}


def test_a_database_holds_several_studies(tmp_path, every_event):
    path, started = tmp_path / "a.db", every_event[0]
    first = store(path, every_event)
    second = store(f"sqlite:///{path}", [replace(started, plan=replace(started.plan, name="two"))])
    assert first.run_id != second.run_id
    assert (read(path).name, read(path).finished) == ("two", False)
    assert read(path, first.name).events == every_event
    with pytest.raises(InputError, match="Did you mean 'two'"):
        read(path, "twoo")


@pytest.mark.parametrize(
    ("statement", "event"),
    [
        ("UPDATE events SET payload = replace(payload, '007', '008')", 4),
        ("UPDATE events SET at = '2001' || substr(at, 5) WHERE sequence = 2", 2),
        ("DELETE FROM events WHERE sequence = 3", 3),
        ("DELETE FROM events WHERE sequence = 29", 29),
        ("DELETE FROM events", 1),
    ],
)
def test_an_altered_ledger_is_refused(tmp_path, every_event, statement, event):
    store(tmp_path / "a.db", every_event)
    execute(tmp_path / "a.db", statement)
    with pytest.raises(InputError, match=f"event {event}: the ledger's hash chain breaks"):
        read(tmp_path / "a.db")


def test_of_racing_writers_one_goes_on(tmp_path, every_event):
    path = tmp_path / "a.db"
    store(path, every_event[:1])

    def append(ledger):
        try:
            ledger.append(every_event[1])
        except SecondWriterError as error:
            return str(error)
        finally:
            ledger.database.close()

    ledgers = [Ledger.read(Database(path, writable=True)) for _ in range(4)]
    with ThreadPoolExecutor(4) as pool:
        refusals = [message for message in pool.map(append, ledgers) if message]
    assert len(refusals) == 3
    assert "another process is running the study" in refusals[0]
    assert read(path).events == every_event[:2]
    with pytest.raises(SecondWriterError):
        store(path, every_event[:1])


def test_a_full_disk_loses_nothing_that_was_stored(tmp_path, every_event):
    with Database(tmp_path / "a.db", writable=True) as database:
        ledger = Ledger.create(database, every_event[0])
        with database.transaction() as connection:
            connection.exec_driver_sql("PRAGMA max_page_count = 1")
        with pytest.raises(StoreError, match="disk is full"):
            ledger.append(replace(every_event[3], designs=("design",) * 10_000))
        assert ledger.events == Ledger.read(database).events == every_event[:1]


def test_reading_creates_and_changes_nothing(tmp_path, every_event):
    with pytest.raises(InputError, match="no such database"):
        read(tmp_path / "a.db")
    assert contents(tmp_path) == {}
    store(tmp_path / "a.db", every_event)
    before = contents(tmp_path)
    with Database(tmp_path / "a.db") as database, pytest.raises(StoreError, match="readonly"):
        Ledger.read(database).append(every_event[1])
    assert contents(tmp_path) == before


def test_a_reader_sees_a_running_study(tmp_path, every_event):
    with Database(tmp_path / "a.db", writable=True) as database:
        ledger = Ledger.create(database, every_event[0])
        with Database(tmp_path / "a.db") as reader:
            ledger.append(every_event[1])
            assert Ledger.read(reader).events == every_event[:2]


@pytest.mark.parametrize("writable", [False, True])
@pytest.mark.parametrize("kind", ["newer", "something else", "not a database", "malformed"])
def test_a_strange_file_is_refused_and_left_unchanged(tmp_path, every_event, kind, writable):
    path = tmp_path / "a.db"
    if kind == "something else":
        execute(path, "CREATE TABLE samples (id)")
    elif kind == "not a database":
        path.write_text("agent,campaign\n" * 100)
    else:
        store(path, every_event)
        if kind == "newer":
            execute(path, "UPDATE labquota_version SET version_num = '9999'")
        else:
            path.write_bytes(path.read_bytes()[:6000])
    before = contents(tmp_path)
    with pytest.raises(InputError, match=kind):
        Database(path, writable=writable)
    assert contents(tmp_path) == before


def test_the_migrations_make_the_tables_and_can_be_undone():
    assert known_revisions()[0] == REVISION
    with Database("sqlite://", writable=True) as database:
        assert study_names(database) == []
        with database.transaction() as connection:
            command.check(alembic_config(connection))
            command.downgrade(alembic_config(connection), "base")
        with pytest.raises(StoreError, match="no such table"):
            study_names(database)


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://app:hunter2@127.0.0.1:port/lab",
        "postgresql://app:x@hunter2@127.0.0.1/lab",
        "postgresql://app:hunter2/lab",
        "postgresql:/app:hunter2@127.0.0.1/lab",
        "mysql://app:hunter2@127.0.0.1/lab",
        "://app:hunter2@127.0.0.1/lab",
    ],
)
def test_a_bad_url_is_refused_without_its_password(url):
    with pytest.raises(InputError) as caught:
        Address.of(url)
    assert "hunter2" not in str(caught.value)


def test_an_address_shows_no_password():
    address = Address.of("postgres://app:hunter2@127.0.0.1/lab?password=swordfish")
    assert str(address) == "postgresql+psycopg://app:***@127.0.0.1/lab"
    assert address.scrub("hunter2 or swordfish") == "*** or ***"
    assert "swordfish" not in repr(address)
