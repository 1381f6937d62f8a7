"""What a newer version wrote is refused by every command, and left byte for byte as it was."""

import json
import sqlite3
import zipfile
from contextlib import closing

import pytest

from scheduler.state import events as ev
from scheduler.store import codec
from scheduler.store.copying import copy_database
from scheduler.store.database import Database
from scheduler.store.ledger import Ledger
from scheduler.store.tables import VERSION_TABLE, metadata
from tests.command_line import COMMANDS, flags_of
from tests.compatibility.stored import contents, copy_of
from tests.postgres import postgres_server


@pytest.fixture
def files(tmp_path):
    return copy_of("0.1", tmp_path)


def commands_on(files, db):
    study = files / "offline" / "study.toml"
    return {
        "run": [study, "--db", db],
        "serve": [study, "--db", db, "--port", 0, "--exit-when-done"],
        "plan": [study, "--db", db],
        "audit": ["--db", db],
        "report": ["--db", db, "--out", files / "report.html"],
        "export": ["--db", db, "--out", files / "export"],
        "backup": [study, "--db", db, "--out", files / "new.zip"],
        "restore": [files / "backup.zip", "--db", db, "--out", files / "restored"],
    }


def write_newer(db, change, monkeypatch):
    """Add what a later version might, with a sound chain, to a study that nobody asks for."""
    with Database(db, writable=True) as database:
        if change == "revision":
            with database.transaction() as connection:
                connection.exec_driver_sql("UPDATE labquota_version SET version_num = '9999'")
            return
        kind, payload = codec.encode(Ledger.read(database, "paper").started)
        newer = {
            "kind": ("LabMoved", "{}"),
            "field": ("OrdersClosed", '{"campaign":"north","early":true}'),
            "value": ("StudyEnded", '{"reason":"bored"}'),
            "setting": (kind, payload.replace('"settings":{', '"settings":{"haste":1,')),
            "inner field": (kind, payload.replace('"rounds":', '"shift":1,"rounds":', 1)),
        }
        with monkeypatch.context() as patch:
            patch.setattr(codec, "encode", lambda event: newer[change])
            Ledger.read(database, "paper").append(ev.OrdersClosed("north"))


def test_every_command_that_opens_a_database_is_tried(files):
    takers = {name for name, command in COMMANDS.items() if "--db" in flags_of(command)}
    assert takers == commands_on(files, "").keys()


@pytest.mark.parametrize("change", ["revision", "kind", "field", "value", "setting", "inner field"])
def test_a_newer_database_is_refused(cli, files, change, monkeypatch):
    db = files / "offline" / "study.db"
    write_newer(db, change, monkeypatch)
    with closing(sqlite3.connect(db)) as connection:  # A writer would turn the log back on.
        connection.execute("PRAGMA journal_mode=DELETE")
    before = contents(files)
    for name, words in commands_on(files, db).items():
        status, out, err = cli(name, *words)
        assert (status, out, "a newer labquota wrote this database" in err) == (2, "", True), name
        assert contents(files) == before, name


@pytest.mark.extras
def test_a_newer_database_on_postgresql_is_refused(cli, files, monkeypatch):
    connect = pytest.importorskip("psycopg").connect

    def rows(db):
        with connect(db) as connection:
            tables = (VERSION_TABLE, *metadata.tables)
            return [set(connection.execute(f"SELECT * FROM {table}")) for table in tables]

    with postgres_server() as server:
        for change in ("revision", "kind", "field"):
            db = server.new_database(f"new_{change}")
            with (
                Database(files / "offline" / "study.db") as old,
                Database(db, writable=True) as new,
            ):
                copy_database(old, new)
            write_newer(db, change, monkeypatch)
            before = rows(db)
            for name, words in commands_on(files, db).items():
                status, _, err = cli(name, *words)
                assert (status, "a newer labquota" in err, rows(db)) == (2, True, before), name


def test_an_edited_event_is_damage_and_not_a_newer_version(cli, files):
    db = files / "offline" / "study.db"
    with closing(sqlite3.connect(db)) as connection, connection:
        connection.execute("UPDATE events SET kind = 'LabMoved' WHERE kind = 'StudyEnded'")
    status, out, _ = cli("audit", "--db", db, "--study", "paper")
    assert (status, "hash chain breaks" in out) == (1, True)
    assert cli("audit", "--db", db, "--study", "study")[0] == 0


@pytest.mark.parametrize(
    ("pattern", "names"),
    [
        ("outcome-model.json", ["check", "allocate", "serve"]),
        ("prepared/*/entry.json", ["check", "prepare", "serve"]),
    ],
)
def test_a_newer_file_of_a_study_is_refused(cli, files, pattern, names):
    for path in (files / "live").glob(pattern):
        path.write_text(json.dumps(json.loads(path.read_bytes()) | {"format_version": 2}))
    before = contents(files)
    for name in names:
        port = ["--port", 0] if name == "serve" else []
        status, _, err = cli(name, files / "live" / "study.toml", *port)
        assert (status, "a newer labquota" in err, contents(files)) == (2, True, before), name


def test_a_newer_backup_is_refused(cli, files):
    with zipfile.ZipFile(files / "newer.zip", "w") as archive:
        archive.writestr("manifest.json", '{"format": 2}')
    before = contents(files)
    status, _, err = cli("restore", files / "newer.zip", "--out", files / "restored")
    assert (status, "a newer labquota" in err, contents(files)) == (2, True, before)
