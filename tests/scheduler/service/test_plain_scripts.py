"""A script for plain Lab API v1 knows nothing of quotas or replacements, and dies if refused."""

import re
from concurrent.futures import ThreadPoolExecutor

import pytest

import labquota
from scheduler.state import events as ev
from tests.scheduler.service import rig

ADA = rig.outside("ada")
TWO_CAMPAIGNS = rig.NO_LEARNING + rig.NO_LEARNING.replace("north", "south")


@pytest.fixture(autouse=True)
def short_hold(monkeypatch):
    monkeypatch.setattr("scheduler.service.http.agent_routes.EARLY_ORDER_SECONDS", 0.05)


def job_of(trial, job_id):
    return trial.get(f"/v1/experiments/{job_id}")["job"]


def run_stage(trial, designs):
    reply = trial.order(designs)
    assert reply["ok"], reply
    job_id = reply["job"]["job_id"]
    return rig.until(lambda: job_of(trial, job_id)["results"])


def script(trial):
    """Orders the best designs that it has no result for, for as long as there is a stage."""
    unmeasured, stages = trial.best(12), []
    while stage := trial.get("/v1/status")["next_stage"]:
        stages.append(stage)
        measured = {row["id"] for row in run_stage(trial, unmeasured[:4])}
        unmeasured = [design for design in unmeasured if design not in measured]
    return stages, trial.deliver()["code"]


def ahead_of_south(serve, scheduler="", agents=ADA):
    """A study whose north has had round 1, and waits for south."""
    remote = serve(
        scheduler=f"lockstep = true\n{scheduler}", agents=agents, campaigns=TWO_CAMPAIGNS
    )
    ada = remote.trial("ada")
    ada.take_turn(1)
    ada.reach("waiting", next_stage=2)
    return remote, ada


def test_a_script_that_ignores_lost_wells_plays_its_trial_to_the_end(serve, bench):
    remote = serve()
    ada, bob = remote.trial("ada"), remote.trial("bob")
    (bench / "dry").write_text(ada.best(1)[0])  # It is lost, ordered again and lost again.
    ada.reach("order")
    with ThreadPoolExecutor() as pool:
        assert list(pool.map(script, [ada, bob])) == [([1, 2], 200)] * 2
    assert [trial["outcome"] for trial in remote.result()["trials"]] == [True, True]
    assert [len(event.designs) for event in rig.stored(remote.db, ev.OrderPlaced)] == [4] * 4
    assert labquota.audit(remote.db).ok


def test_a_bad_next_batch_does_not_cost_the_replacements(serve, bench):
    remote = serve(agents=rig.outside("ada"))
    ada = remote.trial("ada")
    (bench / "dry").write_text(ada.best(1)[0])
    measured = ada.take_turn(1)["designs"][1]
    ada.reach("order", quota=1)
    for designs in (ada.best(5), [measured, *ada.best(2)], ["nowhere", *ada.best(2)]):
        assert ada.order(designs)["code"] == 400
    assert ada.deliver()["code"] == 409
    assert ada.order(ada.best(1))["job"]["stage"] == 1


def test_a_well_that_anothers_replacement_measures_is_no_longer_missing(serve, bench):
    remote = serve()
    ada, bob = remote.trial("ada"), remote.trial("bob")
    first, second = ada.best(2)
    (bench / "dry").write_text(f"{first} {second}")
    ada.reach("order")
    third, fourth = ada.best(4)[2:]
    assert ada.order([first, third])["ok"]
    assert bob.order([second, fourth])["ok"]
    ada.reach("order", quota=1)
    (bench / "dry").unlink()
    assert ada.post("/v1/pass", {})["ok"]
    assert bob.order([first])["ok"]
    remote.reach("ordering", round=2)
    assert {row["id"] for row in job_of(ada, "job-0001")["results"]} == {first, third}


@pytest.mark.parametrize(
    ("setting", "query", "code"),
    [
        ("", "", 200),
        ("", "?wait=0", 409),  # As labquota's own client asks, since release 0.1.
        ("queue_orders = false\n", "", 409),
        ("queue_orders = true\n", "?wait=0", 200),
    ],
)
def test_an_early_order_is_queued_unless_its_agent_waits_for_itself(serve, setting, query, code):
    _, ada = ahead_of_south(serve, agents=ADA + setting)
    assert ada.post(f"/v1/experiments{query}", {"designs": ada.best(4)})["code"] == code


def plain_agent(trial):
    """Knows only the plain client's requests. Returns how it ended, and all that it was told."""
    told = [trial.get("/v1/campaign")]
    unmeasured, size = trial.best(16), 4
    while (status := trial.get("/v1/status"))["next_stage"]:
        reply = trial.order(unmeasured[:size])
        told += [status, reply]
        error = reply.get("error")
        if reply["ok"]:
            path = f"/v1/experiments/{reply['job']['job_id']}"
            job = rig.until(lambda path=path: has_ended(trial.get(path)["job"]))
            told.append(job)
            error = job["status"] == "failed" and job["error"]
        if not error:
            unmeasured, size = unmeasured[size:], 4
        elif smaller := re.search(r"Order up to (\d+) designs now", error):
            size = int(smaller[1])
        else:
            assert "exit" in error.lower(), error
            break
    return trial.get("/v1/status")["state"], told


def has_ended(job):
    return job["status"] in ("completed", "failed") and job


@pytest.mark.parametrize("policy", ["race", "paper", "uniform", "full"])
def test_plain_agents_that_all_start_at_once_finish_under_any_policy(serve, policy):
    names = ("ada", "bob", "cy")
    campaigns = re.sub(r"capacity = \d+", "capacity = 7", rig.NO_LEARNING)
    scheduler = f'policy = "{policy}"\nwaves = 2'
    remote = serve(scheduler=scheduler, agents=rig.outside(*names), campaigns=campaigns)
    trials = [remote.trial(name, wave=wave) for name in names for wave in (1, 2)]
    with ThreadPoolExecutor(len(trials)) as pool:
        endings, told = zip(*pool.map(plain_agent, trials), strict=True)
    result = remote.result()
    assert set(endings) <= {"done", "dropped"} and "/v1/" not in str(told)
    assert result["ordered"] == result["campaigns"][0]["offered"] > 0
    assert labquota.audit(remote.db).ok


def test_an_order_before_any_quota_outlives_a_restart_and_meets_its_quota(serve):
    agents = rig.outside("ada", "bob")
    remote = serve(scheduler="waves = 2", agents=agents, campaigns=rig.NO_LEARNING)
    later = remote.trial("ada", wave=2)
    assert later.order(later.best(4))["job"]["status"] == "queued"
    bob = remote.trial("bob")
    bob.reach("order")
    assert remote.act("override-quota", campaign="north", agent="bob", quota=0)["ok"]
    assert bob.order(bob.best(4))["job"]["status"] == "queued"
    assert remote.act("override-quota", campaign="north", agent="bob", quota=2)["ok"]
    assert "Order up to 2 designs now" in job_of(bob, "job-0001")["error"]
    assert remote.act("override-quota", campaign="north", agent="bob", quota=4)["ok"]

    remote = serve(remote.path)
    remote.play(1, 2)
    later = remote.trial("ada", wave=2)
    later.reach("measuring")
    remote.trial("bob", wave=2).take_turn(1)
    assert len(rig.until(lambda: job_of(later, "job-0001")["results"])) == 4
    assert labquota.audit(remote.db).ok


@pytest.mark.parametrize(("setting", "code"), [("", 200), ("queue_orders = false\n", 409)])
def test_an_agent_with_a_command_queues_its_orders_by_default(serve, setting, code):
    idle = 'command = ["{python}", "-c", "import time; time.sleep(600)"]\n'  # The test plays it.
    _, ada = ahead_of_south(serve, agents=rig.outside("ada") + idle + setting)
    assert ada.order(ada.best(4))["code"] == code


def test_a_queued_order_outlives_a_restart_and_is_placed_when_its_round_opens(serve):
    remote, ada = ahead_of_south(serve)
    designs = ada.best(4)
    job = ada.order(designs)["job"]
    assert (job["job_id"], job["stage"], job["status"]) == ("job-0002", 2, "queued")
    assert ada.order(designs)["replayed"]
    assert "job-0002 is in flight" in ada.order(ada.best(1))["error"]
    assert remote.status()["ordered"] == 4

    remote = serve(remote.path)
    ada = remote.trial("ada")
    assert ada.get("/v1/status")["active_job"] == "job-0002"
    remote.play(1, 2, agents=["ada"], campaign="south")
    assert remote.result()["ordered"] == 16
    assert [row["id"] for row in job_of(ada, "job-0002")["results"]] == designs
    assert len(ada.get("/v1/experiments")["jobs"]) == 2
    assert labquota.audit(remote.db).ok


def test_a_queued_order_over_the_quota_fails_and_uses_no_stage(serve):
    remote, ada = ahead_of_south(serve, 'policy = "uniform"')
    designs = ada.best(4)
    assert ada.order(designs)["ok"]
    assert remote.act("capacity", campaign="north", capacity=3)["ok"]
    remote.play(1, agents=["ada"], campaign="south")
    assert ada.reach("order", next_stage=2, quota=3)["budget"]["spent"] == 4
    job = job_of(ada, "job-0002")
    assert (job["status"], "the quota is 3" in job["error"]) == ("failed", True)
    assert ada.order(designs)["code"] == 400
    assert ada.order(designs[:3])["job"]["job_id"] == "job-0003"


def test_a_queued_order_fails_when_its_trial_is_dropped(serve):
    remote, ada = ahead_of_south(serve)
    assert ada.order(ada.best(4))["ok"]
    assert remote.act("void-trial", campaign="north", agent="ada", wave=1)["ok"]
    assert job_of(ada, "job-0002")["status"] == "failed"
    remote.play(1, 2, agents=["ada"], campaign="south")
    assert remote.result()["ordered"] == 12


@pytest.mark.parametrize("size", [1, 4])
def test_an_order_queued_after_the_deadline_is_no_replacement(serve, bench, size):
    remote = serve(agents=rig.outside("ada"), campaigns=rig.NO_LEARNING + rig.ON_BENCH)
    ada = remote.trial("ada")
    (bench / "dry").write_text(ada.best(1)[0])
    ada.take_turn(1)
    ada.reach("order", quota=1)
    designs = ada.best(size)
    assert remote.act("pause")["ok"]  # So that the round stays open past its deadline.
    with remote.service.live.writing() as writer:
        writer.record(ev.DeadlineExtended("north", -1e7, who="kim", why="a test"))
    assert ada.order(designs)["job"]["stage"] == 2
    assert remote.act("resume")["ok"]
    assert remote.result()["ordered"] == 4 + size
    assert [row["id"] for row in job_of(ada, "job-0002")["results"]] == designs
    assert labquota.audit(remote.db).ok
