"""The actions behind the console's forms, as the API and `labquota operate` take them."""

import pytest

import labquota
from lab_adapters.lab import Reading, WellStatus
from labquota._api.regrade import regrade
from scheduler.service.operator import corrections
from scheduler.service.operator.actions import CorrectSetup
from scheduler.state import events as ev
from tests.scheduler.service import bench_lab
from tests.scheduler.service.rig import (
    CAMPAIGN,
    NO_LEARNING,
    ON_BENCH,
    PATIENCE,
    live_study,
    outside,
    stored,
    until,
)

APPROVING = "approve_rounds = true"


def test_an_old_approval_approves_no_later_round_and_a_round_can_be_declined(serve, bench):
    lab = 'cost = 6\nlab = { kind = "bench", replicates = 3 }\n'
    remote = serve(service=APPROVING, campaigns=NO_LEARNING + lab)
    remote.play(1)
    job, seen = remote.reach("approval")["job"], remote.status()["events"]
    assert (job["wells"], job["physical_wells"], job["cost"]) == (4, 12, 72)
    assert "has 12 wells" in remote.alert("approval")["message"]
    assert remote.act("decline", campaign="north", job=job["key"], seen=seen)["ok"]
    remote.play(2)
    remote.reach("approval", round=2)
    for action in ("approve", "decline"):
        for old in ({"seen": seen}, {"job": job["key"]}, {"seen": 10**6}):
            assert remote.act(action, campaign="north", **old)["code"] == 409
    assert bench_lab.executions(bench) == []
    assert remote.act("approve", campaign="north", seen=remote.status()["events"])["ok"]
    result = remote.result()
    assert (result["measured"], len(bench_lab.executions(bench))) == (12, 1)
    assert "north, job c1-w1-r1-j1: Declined by kim: a test" in result["notes"]
    assert False not in [trial["outcome"] for trial in result["trials"]]
    after_the_end = {"correct-result", "correct-setup", "retract-result", "correct-outcome"}
    assert set(remote.status()["actions"]) == after_the_end | {"void-trial", "reissue"}
    assert labquota.audit(remote.db).ok


@pytest.mark.parametrize(
    ("action", "fields", "other"),
    [
        ("extend-deadline", {"campaign": "north", "by": "1h"}, None),
        ("capacity", {"campaign": "north", "capacity": 20}, None),
        ("override-quota", {"campaign": "north", "agent": "ada", "quota": 2}, {"agent": "bob"}),
        ("reissue", {"role": "viewer"}, {"role": "technician"}),
    ],
)
def test_an_action_sent_twice_is_taken_once(serve, action, fields, other):
    remote = serve()
    remote.reach("ordering")
    fields = fields | {"seen": remote.status()["events"]}
    assert [remote.act(action, **fields)["code"] for _ in range(2)] == [200, 409]
    assert other is None or remote.act(action, **fields | other)["ok"]


def test_a_withdrawn_agents_unsent_order_never_reaches_the_lab(serve, bench):
    remote = serve(service=APPROVING, campaigns=NO_LEARNING + ON_BENCH)
    ada, bob = remote.trial("ada"), remote.trial("bob")
    ada.reach("order")
    designs = ada.best(6)
    assert ada.order(designs[:4])["ok"] and bob.order(designs[2:])["ok"]
    shown = remote.reach("approval")["job"]
    assert remote.act("withdraw-agent", agent="ada")["ok"]
    assert remote.act("approve", campaign="north", job=shown["key"])["code"] == 409
    assert remote.act("approve", campaign="north")["ok"]
    remote.reach("ordering", round=2)
    (costs,) = remote.operator.get("/api/result")["campaigns"]
    assert [costs[key] for key in ("ordered", "shared", "measured", "spent")] == [4, 0, 4, 4]
    jobs = remote.operator.get("/api/jobs")["jobs"]
    assert [(job["state"], job["wells"]) for job in jobs] == [("abandoned", 6), ("ended", 4)]
    assert (len(bench_lab.executions(bench)), labquota.audit(remote.db).ok) == (1, True)


def test_repeated_values_all_count_and_each_must_be_in_range(serve, cli, tmp_path):
    lab = 'readouts = ["x2", "y2"]\nlab = { kind = "inbox", ranges = { gain = [0, 20] } }\n'
    table = "".join(f"d{x}{y},{x},{y},{x + y},1,1\n" for x in range(10) for y in range(10))
    path = live_study(tmp_path, campaigns=NO_LEARNING + lab)
    (tmp_path / "designs.csv").write_text("id,x,y,gain,x2,y2\n" + table)
    remote = serve(path)
    remote.play(1)
    key = remote.reach("measuring")["job"]["key"]
    with remote.service.live.writing() as writer:
        design = writer.state.jobs[key].designs[0]
        values = {"gain": 1.0, "x2": 2.0, "y2": 9.0}
        readings = tuple(Reading(WellStatus.ABOVE_RANGE, values, above=("y2",)) for _ in range(4))
        writer.record(ev.JobEnded("north", key, readings))
    remote.reach("ordering", round=2)
    words = "operate", "correct-result", "--links", tmp_path / "links.json", "--why", "a slip"
    words += "--job", key, "--design", design, "--values"
    for values, problem in (("gain=20.5", "from 0 to 20"), ("x2=3 --values x2=4", "two values")):
        status, _, err = cli(*words, *values.split())
        assert status and problem in err
    assert cli(*words, "gain=7", "--values", "x2=8")[0] == 0
    assert cli(*words, "x2=5")[0] == 0
    last = stored(remote.db, ev.ReadingCorrected)[-1].reading
    assert last.values == {"gain": 7, "x2": 5, "y2": 9}
    assert [last.side(name) for name in last.values] == [0, 0, 1]


def test_a_held_out_correction_regrades_and_a_seeds_waits_for_a_new_wave(serve, monkeypatch):
    monkeypatch.setattr(corrections, "PREVIEW_SECONDS", PATIENCE)
    agents = outside("ada") + '[[agents]]\nname = "bob"\nbuiltin = "ridge-greedy"\n'
    remote = serve(scheduler="waves = 2", agents=agents, campaigns=CAMPAIGN + ON_BENCH)
    ada = remote.trial("ada")
    remote.play(1, agents=["ada"])
    seed = ada.get("/v1/seed")["designs"][0]
    fix = {"campaign": "north", "values": {"gain": 1000}}
    assert remote.act("correct-setup", design=seed["id"], **fix)["ok"]
    assert remote.act("correct-setup", design=ada.best(1)[0], **fix)["code"] == 404
    remote.play(2, agents=["ada"])
    ada.reach("deliver")
    ada.deliver()
    remote.reach("ordering", wave=2)
    assert ada.get("/v1/seed")["designs"][0] == seed
    assert remote.trial("ada", wave=2).get("/v1/seed")["designs"][0] == seed | {"gain": "1000.0"}

    before = remote.trials()
    held_out = sorted(ada.get("/v1/holdout")["designs"], key=lambda d: int(d["x"]) + int(d["y"]))
    for row in held_out[:5]:  # The worst designs now read as the best.
        action = CorrectSetup(design=row["id"], who="kim", why="a test", **fix)
        _, foreseen = corrections.preview(remote.service.live, remote.service.roster, action)
        assert remote.act("correct-setup", design=row["id"], **fix)["ok"]
    until(lambda: not remote.service.live._state.ungraded)
    after = remote.trials()
    assert {key.agent: (new.learning, new.outcome) for key, _, new in foreseen} == {
        name: (trial["learning"], trial["outcome"]) for name, trial in after.items()
    }
    for name in ("ada", "bob"):
        assert after[name]["learning"] < before[name]["learning"] / 10
    assert (before["ada"]["outcome"], after["ada"]["outcome"]) == (True, False)
    result = labquota.read_result(remote.db).to_json()
    assert result["corrections"][0]["old"] == f"gain = {float(seed['gain']):g}"
    assert (len(result["corrections"]), result["uncorrected"]["inseparable"]) == (6, 1)
    assert regrade(remote.path, remote.db).problems == ()
    assert labquota.audit(remote.db).ok
    assert serve(remote.path).trials() == after
