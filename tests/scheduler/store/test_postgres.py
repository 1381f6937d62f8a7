import pytest
from alembic import command

from labquota_base.errors import InputError
from scheduler.store.database import Database, StoreError
from scheduler.store.ledger import Ledger, SecondWriterError
from scheduler.store.schema import alembic_config
from tests.postgres import postgres_server
from tests.small_study import write_study

pytestmark = pytest.mark.extras


@pytest.fixture(scope="module")
def url():
    with postgres_server() as server:
        yield server.url()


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
