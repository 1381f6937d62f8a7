import json
import sys

import pytest

import labquota
from scheduler.state import events as ev
from tests.scheduler.service import bench_lab, rig, whole_study
from tests.small_study import AGENTS, CAMPAIGN, SOUTH


def commanded(name, *words):
    return rig.outside(name) + f"command = {json.dumps([sys.executable, *map(str, words)])}\n"


def test_agents_in_other_processes_get_the_quotas_and_verdict_of_run(spawn, tmp_path):
    path, db = whole_study.write(tmp_path), tmp_path / "study.db"
    remote = spawn(path, db)
    assert whole_study.online(remote) == whole_study.offline(path)
    assert labquota.audit(db).ok
    assert "/t/" not in remote.log.read_text()


@pytest.mark.parametrize("settings", ['policy = "paper"', 'policy = "race"\nbudget = 75'])
def test_built_in_agents_end_as_in_run_through_restarts_and_lost_wells(
    serve, bench, tmp_path, settings, monkeypatch
):
    monkeypatch.setattr("scheduler.runner.foreground.POLL_SECONDS", 0.01)
    (bench / "dry").write_text("d99 d98 d89 d79")
    parts = {
        "scheduler": f"{settings}\nwaves = 2\nlockstep = true",
        "agents": AGENTS,
        "campaigns": CAMPAIGN + rig.ON_BENCH + SOUTH + rig.ON_BENCH,
    }
    path = rig.live_study(tmp_path, **parts)
    expected = labquota.run_study(path, tmp_path / "run.db").to_json()
    assert sum(costs["failed"] for costs in expected["campaigns"])
    path = rig.live_study(tmp_path, service="approve_rounds = true", **parts)
    remote, restarts = serve(path), 0
    while True:
        status = rig.until(lambda r=remote: ((s := r.status())["alerts"] or s["ending"]) and s)
        if status["ending"]:
            break
        if restarts < 4:
            remote, restarts = serve(path), restarts + 1
        assert remote.act("approve", campaign=status["alerts"][-1]["campaign"])["ok"]
    assert (restarts, remote.service.overview.result().to_json()) == (4, expected)


def test_a_fast_campaign_runs_ahead_of_a_slow_one(serve, bench):
    (bench / "hold").touch()
    campaigns = CAMPAIGN + rig.ON_BENCH + SOUTH
    remote = serve(scheduler="waves = 2", agents=AGENTS, campaigns=campaigns)
    remote.reach("finished", "south")
    assert (remote.campaign()["wave"], remote.campaign()["round"]) == (1, 1)
    (bench / "hold").unlink()
    assert remote.result()["ending"] == "waves"
    assert labquota.audit(remote.db).ok


@pytest.mark.parametrize(
    ("max_jobs", "steps"), [(1, ["measuring", "queued"]), (2, ["measuring"] * 2)]
)
def test_campaigns_on_one_robot_queue_for_it(serve, bench, max_jobs, steps):
    (bench / "hold").touch()
    robot = f'[labs.arm]\nkind = "bench"\nmax_jobs = {max_jobs}\n'
    remote = serve(agents=AGENTS, campaigns=f'{CAMPAIGN}lab = "arm"\n{SOUTH}lab = "arm"\n{robot}')
    rig.until(lambda: sorted(each["step"] for each in remote.status()["campaigns"]) == steps)
    (bench / "hold").unlink()
    remote.result()
    at_lab = most = 0
    for event in rig.stored(remote.db):
        at_lab += isinstance(event, ev.JobSent) - isinstance(event, ev.JobEnded)
        most = max(most, at_lab)
    assert (most, len(bench_lab.executions(bench))) == (max_jobs, 5)


def test_run_starts_commands_and_does_not_wait_for_one_that_crashes(cli, tmp_path):
    agents = commanded("ada", rig.PLAYER, 1) + commanded("bob", "-c", "raise SystemExit('oops')")
    status, out, err = cli("run", rig.live_study(tmp_path, agents=agents), "--json")
    assert status == 0, err
    trials = json.loads(out)["trials"]
    assert [(trial["ordered"], trial["outcome"]) for trial in trials] == [(8, True), (0, False)]
    logs = sorted(tmp_path.glob(".labquota/trials/*/*/agent.log"))
    assert [log.read_text().strip() for log in logs] == ["", "oops"]


def test_a_command_is_started_again_when_the_service_is(serve, bench):
    (bench / "hold").touch()
    remote = serve(agents=commanded("ada", rig.PLAYER, 1))
    remote.reach("measuring")
    remote = serve(remote.path)
    (bench / "hold").unlink()
    (trial,) = remote.result()["trials"]
    assert (trial["ordered"], trial["outcome"]) == (8, True)
