from itertools import cycle

import pytest
from alembic import command

from labquota_base.errors import InputError
from scheduler.store.database import Database, StoreError
from scheduler.store.leadership import Leadership
from scheduler.store.ledger import Ledger, SecondWriterError
from scheduler.store.schema import alembic_config
from tests.postgres import postgres_server
from tests.small_study import write_study

pytestmark = pytest.mark.extras


@pytest.fixture(scope="module")
def server():
    with postgres_server() as server:
        yield server


@pytest.fixture
def url(server):
    return server.url()


def test_the_ledger_keeps_its_promises(url, every_event):
    with Database(url, writable=True) as first, Database(url, writable=True) as second:
        with first.transaction() as connection:
            command.check(alembic_config(connection))
        ledger = Ledger.create(first, every_event[0])
        rival = Ledger.read(second)
        for event in every_event[1:]:
            ledger.append(event)
        with pytest.raises(SecondWriterError):
            rival.append(every_event[1])
        with pytest.raises(SecondWriterError):
            Ledger.create(second, every_event[0])
    with Database(url) as reader:
        assert Ledger.read(reader).events == every_event
        with pytest.raises(StoreError, match="read-only"):
            Ledger.read(reader).append(every_event[1])


def test_a_study_ends_as_it_does_on_sqlite(url, cli, tmp_path):
    path = write_study(tmp_path)
    assert cli("run", path, "--db", url, "--json")[:2] == (0, cli("run", path, "--json")[1])
    status, out, err = cli("run", path, "--db", url)
    assert (status, "app:***@" in out, "hunter2" in out + err) == (0, True, False)


def test_a_failed_connection_shows_no_password(url):
    with pytest.raises(InputError, match="does not exist") as caught:
        Database(url.replace("/postgres", "/absent"))
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize("mode", ["transaction", "session"])
def test_one_process_leads_behind_pgbouncer(server, every_event, mode):
    with (
        server.pooled(f"leaders_{mode}", mode) as url,
        Database(url, writable=True) as one,
        Database(url, writable=True) as other,
    ):
        first = Leadership(Ledger.create(one, every_event[0]))
        second = Leadership(Ledger.read(other))
        assert [each.claim() for each in (first, second) * 2] == [True, False] * 2
        first.release()
        assert [second.claim(), first.claim()] == [True, False]
        second.release()


def test_two_processes_write_behind_pgbouncer(server, every_event):
    with (
        server.pooled("writers", "transaction") as url,
        Database(url, writable=True) as one,
        Database(url, writable=True) as other,
    ):
        Ledger.create(one, every_event[0])
        for database, event in zip(cycle((one, other)), every_event[1:]):
            Ledger.read(database).append(event)
        assert Ledger.read(one).events == every_event


def test_the_leader_does_not_keep_old_rows_from_vacuum(server, every_event):
    with Database(server.new_database("vacuum"), writable=True) as database:
        leadership = Leadership(Ledger.create(database, every_event[0]))
        assert leadership.claim() and leadership.claim()
        with database.transaction() as connection:
            holders = "pg_stat_activity JOIN pg_locks USING (pid) WHERE locktype = 'advisory'"
            oldest = connection.exec_driver_sql(f"SELECT backend_xmin FROM {holders}").all()
        leadership.release()
    assert oldest == [(None,)]
