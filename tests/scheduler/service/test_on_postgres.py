from concurrent.futures import ThreadPoolExecutor

import pytest

import labquota
from scheduler.state import events as ev
from tests.postgres import postgres_server
from tests.scheduler.service import bench_lab, rig, storm, whole_study

pytestmark = pytest.mark.extras

PLAIN = rig.NO_LEARNING + rig.ON_BENCH


@pytest.fixture(scope="module")
def server():
    with postgres_server() as server:
        yield server


def two_services(spawn, path, db):
    starting = [spawn(path, db, wait=False) for _ in range(2)]
    return [connect() for connect in starting]


def test_two_services_together_give_the_quotas_and_verdict_of_run(server, spawn, tmp_path):
    path, db = whole_study.write(tmp_path), server.new_database("whole")
    remotes = two_services(spawn, path, db)
    assert whole_study.online(*remotes) == whole_study.offline(path)
    assert labquota.audit(db).ok
    assert not any("hunter2" in remote.log.read_text() for remote in remotes)


def test_racing_services_make_one_job_and_either_can_carry_on(server, spawn, tmp_path, bench):
    path, db = rig.live_study(tmp_path, campaigns=PLAIN), server.new_database("race")
    first = spawn(path, db)
    first.reach("ordering")  # So it leads.
    second = spawn(path, db)
    copies = [remote.trial("ada") for remote in (first, second)] * 4
    designs = copies[0].best(4)
    with ThreadPoolExecutor(8) as pool:
        replies = list(pool.map(lambda ada: ada.order(designs), copies))
    assert sorted(reply["replayed"] for reply in replies) == [False] + [True] * 7
    assert first.act("reissue", agent="ada", campaign="north", wave=1)["ok"]
    assert copies[1].get("/v1/status")["code"] == 401
    (bench / "hold").touch()
    second.trial("bob").take_turn(1)
    rig.until(lambda: second.campaign()["job"] and second.campaign()["job"]["state"] == "running")
    first.process.kill()
    (bench / "hold").unlink()
    second.play(2)
    assert (second.result()["ordered"], len(bench_lab.executions(bench))) == (16, 2)
    assert (len(rig.stored(db, ev.JobSent)), labquota.audit(db).ok) == (2, True)


def test_a_crash_of_the_database_is_waited_out(server, spawn, tmp_path, bench):
    db = server.new_database("crash")
    remote = spawn(rig.live_study(tmp_path, campaigns=PLAIN), db)
    ada, bob = remote.trial("ada"), remote.trial("bob")
    job, designs = ada.take_turn(1), bob.best(4)
    server.stop("immediate")
    try:
        assert bob.order(designs)["code"] == 503
        rig.until(lambda: "Failed while using the database" in remote.log.read_text())
    finally:
        server.start()
    assert ada.order(job["designs"])["replayed"]
    assert bob.order(designs)["ok"]
    remote.play(2)
    assert (remote.result()["ordered"], len(bench_lab.executions(bench))) == (16, 2)
    assert (labquota.audit(db).ok, "hunter2" in remote.log.read_text()) == (True, False)


def test_kills_lose_no_order_and_repeat_no_experiment(server, tmp_path):
    fallen = storm.weather(tmp_path, seed=2, kills=6, waves=2, db=server.new_database("kills"))
    assert set(fallen) == set(storm.POINTS)
