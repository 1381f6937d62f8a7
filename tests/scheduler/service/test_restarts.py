import sqlite3
import time
from contextlib import closing

import pytest

import labquota
from labquota_base.errors import InputError
from scheduler.service.service import Service
from scheduler.state import events as ev
from scheduler.store.database import Database
from scheduler.store.journal import DatabaseJournal
from scheduler.store.ledger import Ledger
from tests.scheduler.service import bench_lab, rig, storm


@pytest.mark.parametrize("layout", storm.LAYOUTS)
def test_kills_lose_no_order_and_repeat_no_experiment(tmp_path, layout):
    fallen = storm.weather(tmp_path, seed=1, kills=6, waves=2, layout=layout)
    assert set(fallen) == set(storm.POINTS)


def test_a_full_disk_refuses_orders_and_loses_none(spawn, tmp_path, bench):
    psutil = pytest.importorskip("psutil")
    if not hasattr(psutil.Process, "rlimit"):
        pytest.skip("needs a limit on another process's file sizes")
    db = tmp_path / "study.db"
    remote = spawn(rig.live_study(tmp_path, campaigns=rig.NO_LEARNING + rig.ON_BENCH), db)
    ada, bob = remote.trial("ada"), remote.trial("bob")
    ada.take_turn(1)
    service = psutil.Process(remote.process.pid)
    roomy = service.rlimit(psutil.RLIMIT_FSIZE)
    service.rlimit(psutil.RLIMIT_FSIZE, (4096, roomy[1]))
    refused = bob.order(bob.best(4))
    assert (refused["code"], str(tmp_path) in refused["error"]) == (503, False)
    assert [trial.get("/v1/status")["state"] for trial in (ada, bob)] == ["measuring", "order"]
    assert "disk" in remote.alert("failure")["message"]
    service.rlimit(psutil.RLIMIT_FSIZE, roomy)
    bob.take_turn(1)
    remote.play(2)
    assert (remote.result()["ordered"], len(bench_lab.executions(bench))) == (16, 2)
    assert labquota.audit(db).ok


def test_agents_get_back_the_time_that_the_service_was_down(serve, monkeypatch):
    remote = serve()
    before = remote.reach("ordering")["deadline"]
    remote.stop()
    with Database(remote.db, writable=True) as database:
        DatabaseJournal(Ledger.read(database)).put(
            "service/heartbeat", {"time": time.time() - 3600}
        )
    monkeypatch.setattr(Service, "_tick", lambda _: None)  # A request can beat the first tick.
    remote = serve(remote.path)
    assert remote.campaign()["deadline"] > before
    assert rig.stored(remote.db, ev.DeadlineExtended)[-1].seconds >= 3600


@pytest.mark.parametrize(
    ("old", "new", "explanation"),
    [
        ("capacity = 9", "capacity = 12", "capacity of north was 9 and is now 12"),
        ('name = "bob"', 'name = "bob"\nversion = "2"', "a new version is a new agent"),
    ],
)
def test_an_edited_study_file_is_noticed_and_explained(serve, old, new, explanation):
    remote = serve()
    remote.path.write_text(remote.path.read_text().replace(old, new))
    assert "has been edited" in remote.alert("edited")["message"]
    with pytest.raises(InputError, match=explanation):
        serve(remote.path)


def test_an_agent_that_is_appended_to_the_file_waits_to_be_added(serve, tmp_path):
    serve()
    remote = serve(agents=rig.outside("ada", "bob", "cy") + 'version = "3"\n')
    assert len(remote.status()["agents"]) == 2
    assert remote.act("add-agent", agent="cy")["ok"]
    assert serve(remote.path).status()["agents"][2]["version"] == "3"
    with pytest.raises(InputError, match="not the version that was added"):
        serve(agents=rig.outside("ada", "bob", "cy") + 'version = "4"\n')


def test_what_cannot_be_served_is_refused_in_words(serve, cli, tmp_path, monkeypatch):
    monkeypatch.setattr("signal.signal", lambda *_: None)
    remote = serve()
    for words, problem in [
        (["--port", 0], "another process is serving"),
        (["--port", remote.links["url"].rpartition(":")[2]], "cannot listen"),
        (["--port", 0, "--links", remote.db], "not a links file"),
    ]:
        status, _, err = cli("serve", remote.path, *words)
        assert (status, problem in err) == (2, True), err
    with pytest.raises(InputError, match="no program 'no-such-agent'"):
        serve(db=tmp_path / "b.db", agents=rig.outside("ada") + 'command = ["no-such-agent"]\n')


def test_a_reader_of_the_database_holds_up_no_order(serve):
    remote = serve()
    with closing(sqlite3.connect(remote.db)) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT * FROM events").fetchone()
        assert remote.trial("ada").take_turn(1)["job_id"] == "job-0001"


def test_a_ledger_from_before_the_service_is_upgraded(tmp_path):
    from alembic import command

    from scheduler.store.schema import alembic_config

    path = rig.live_study(tmp_path, agents='[[agents]]\nname = "ada"\nbuiltin = "random"\n')
    expected = labquota.run_study(path).to_json()
    with Database(tmp_path / "study.db", writable=True) as old, old.transaction() as connection:
        command.downgrade(alembic_config(connection), "0001")
    with labquota.serve(path) as service:
        assert service.overview.result().to_json() == expected


def test_a_lab_that_has_moved_goes_on_with_the_job_that_it_holds(serve, bench, caplog):
    caplog.set_level("INFO", "labquota._api.serve")

    def study(lab):
        return {"campaigns": f'{rig.NO_LEARNING}lab = {{ kind = "bench"{lab} }}\n'}

    (bench / "hold").touch()
    remote = serve(**study(""))
    remote.play(1)
    rig.until(lambda: remote.campaign()["job"] and remote.campaign()["job"]["state"] == "running")
    remote.stop()
    moved = bench.rename(bench.with_name("annex"))
    (moved / "hold").unlink()
    with pytest.raises(InputError, match="replicates of the lab of north"):
        serve(**study(', path = "annex", replicates = 2'))
    remote = serve(**study(', path = "annex", timeout = 5.0, token_env = "NEW", max_jobs = 2'))
    remote.play(2)
    assert (remote.result()["study"], len(bench_lab.executions(moved))) == ("study", 2)
    assert "the lab of north at another address" in caplog.text
    assert labquota.audit(remote.db).ok
