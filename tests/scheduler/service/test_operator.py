import json
import sqlite3
from contextlib import closing
from dataclasses import replace
from datetime import datetime, timedelta

import pytest

import labquota
from scheduler.engine.registry import BUILT_IN as POLICIES
from scheduler.results.audit import audit_events
from scheduler.results.result import result_of
from scheduler.state import events as ev
from scheduler.state.transitions import apply
from scheduler.store.database import Database
from scheduler.store.ledger import Ledger
from tests import support
from tests.scheduler.service import bench_lab, rig

SIGNED = {"who": "kim", "why": "a test"}
PLAIN = rig.NO_LEARNING + rig.ON_BENCH


def test_a_pause_holds_rounds_and_deadlines(serve, bench):
    remote = serve()
    deadline = remote.reach("ordering")["deadline"]
    assert remote.act("resume")["code"] == 409
    assert remote.act("pause")["ok"]
    remote.play(1)
    rig.until(lambda: remote.campaign()["deadline"] > deadline)
    assert (remote.campaign()["step"], bench_lab.executions(bench)) == ("ordering", [])
    remote = serve(remote.path)
    assert remote.status()["state"] == "paused"
    assert remote.act("resume")["ok"]
    remote.reach("ordering", round=2)
    done = [a for a in remote.operator.get("/api/actions")["actions"] if a["who"] == "kim"]
    assert [(a["kind"], a["why"]) for a in done] == [
        ("StudyPaused", "a test"),
        ("StudyResumed", "a test"),
    ]


def test_a_deadline_can_be_extended(serve):
    remote = serve()
    before = datetime.fromisoformat(remote.trial("ada").reach("order")["deadline"])
    assert remote.act("extend-deadline", campaign="north", by="90m")["ok"]
    after = datetime.fromisoformat(remote.trial("ada").reach("order")["deadline"])
    assert (after - before, after.utcoffset()) == (timedelta(minutes=90), timedelta(0))
    for by in ("soon", "999999999w"):
        assert remote.act("extend-deadline", campaign="north", by=by)["code"] == 400
    assert remote.act("extend-deadline", campaign="nort", by="1h")["code"] == 404


def test_a_quota_can_be_overridden_within_capacity(serve):
    remote = serve(agents=rig.outside("ada", "bob", "cy"), campaigns=PLAIN)
    remote.trial("ada").take_turn(1)

    def override(agent, quota):
        return remote.act("override-quota", campaign="north", agent=agent, quota=quota)

    assert "capacity is 9" in override("cy", 4)["error"]
    assert "had its turn" in override("ada", 0)["error"]
    assert "from 0 to 4" in override("bob", 5)["error"]
    assert override("bob", 1)["ok"] and override("cy", 4)["ok"]
    remote.play(1, agents=["bob", "cy"])
    remote.play(2, agents=["ada", "cy"])
    result = remote.result()
    assert result["rounds"][0]["quotas"]["north"] == {"ada": 4, "bob": 1, "cy": 4}
    assert result["rounds"][0]["reasons"]["north"]["cy"] == "set by kim: a test"
    assert [trial["outcome"] for trial in result["trials"]] == [True, None, True]
    assert labquota.audit(remote.db).ok


def test_agents_join_and_leave_and_capacity_changes(serve):
    remote = serve(scheduler="waves = 2", campaigns=PLAIN)
    remote.play(1)
    assert remote.act("add-agent", agent="ADA")["code"] == 409
    assert remote.act("add-agent", agent="eve", builtin="gp-ucd")["code"] == 400
    assert "command" in remote.act("add-agent", agent="eve", command=["sh"])["error"]
    for code in ({"python": "os:getcwd"}, {"builtin": "os:getcwd"}, {"options": {"a": 1}}):
        assert remote.act("add-agent", agent="eve", **code)["code"] == 400
    added = remote.act("add-agent", agent="cy", version="v2")
    assert remote.act("add-agent", agent="dee", builtin="random")["ok"]
    assert remote.act("capacity", campaign="north", capacity=12)["ok"]
    remote.trial("bob").take_turn(2)
    assert remote.act("withdraw-agent", agent="ada")["ok"]
    assert remote.trial("ada").get("/v1/status")["state"] == "dropped"
    assert added["trials"][1]["url"] == remote.trial("cy", wave=2).base
    remote = serve(remote.path)
    for stage in (1, 2):
        for agent in ("bob", "cy"):
            remote.trial(agent, wave=2).take_turn(stage)
    result = remote.result()
    assert result["rounds"][-1]["quotas"]["north"] == {"ada": 0, "bob": 4, "cy": 4, "dee": 4}
    assert result["rounds"][-1]["reasons"]["north"]["ada"] == "the operator withdrew it"
    assert remote.status()["agents"][2]["version"] == "v2"
    assert labquota.audit(remote.db).ok
    assert result["rounds"][0]["reasons"]["north"]["dee"] == "not yet added"


def test_an_agent_that_joins_from_the_file_brings_its_price(serve):
    remote = serve(scheduler="waves = 2", campaigns=PLAIN, agents=rig.outside("ada"))
    listed = f'{rig.outside("cy")}builtin = "random"\nprice = 7\n'
    remote.path.write_text(remote.path.read_text() + listed)
    remote = serve(remote.path)
    assert remote.act("add-agent", agent="cy")["ok"]
    remote.play(1, 2, agents=["ada"])
    remote.trial("ada", wave=2).reach("order")
    costs = remote.operator.get("/api/result")["trial_costs"]
    assert {(each["agent"], each["cost"]) for each in costs} == {("cy", 7)}


@pytest.mark.parametrize("policy", sorted(POLICIES))
def test_no_policy_funds_or_names_what_the_operator_struck_out(policy):
    plan = support.make_plan(4, [support.shape(rounds=3, capacity=12)], policy=policy, waves=3)
    machine, performer = support.start(plan), support.ToyPerformer(plan)
    ledger = [machine.started]
    for event in performer.drive(machine):
        ledger.append(event)
        if isinstance(event, ev.RoundReleased):
            break
    spoiled = next(agent for agent in event.progress if agent != "a3")
    for event in (ev.AgentWithdrawn("a3", **SIGNED), ev.TrialVoided("c0", spoiled, 1, **SIGNED)):
        apply(machine, event)
        ledger.append(event)
    later = list(performer.drive(machine))
    rounds = support.openings(later)
    assert rounds and not any(opened.quotas["a3"] for opened in rounds)
    assert not any(opened.quotas[spoiled] for opened in rounds if opened.wave == 1)
    verdict = result_of([*ledger, *later]).verdict
    assert "a3" not in (verdict.recommended, verdict.runner_up, *verdict.too_close)
    assert (verdict.agents[3].p_best, 0 <= verdict.agents[3].estimate <= 1) == (0, True)
    assert audit_events([*ledger, *later]).ok


def test_no_reagent_is_spent_before_approval(serve, bench):
    remote = serve(service="approve_rounds = true", campaigns=PLAIN)
    assert remote.act("approve", campaign="north")["code"] == 409
    remote.play(1)
    key = remote.alert("approval")["subject"]
    assert len(remote.operator.get(f"/api/jobs/{key}")["job"]["designs"]) == 4
    assert bench_lab.executions(bench) == []
    assert remote.act("approve", campaign="north")["ok"]
    remote.play(2)
    remote.reach("approval", round=2)
    assert len(bench_lab.executions(bench)) == 1
    assert remote.act("stop")["ok"]
    assert (remote.result()["ending"], len(bench_lab.executions(bench))) == ("stopped", 1)


def test_corrections_score_every_trial_that_shared_the_well_again(serve):
    remote = serve(campaigns=PLAIN.replace("need = 4", "need = 8"))
    remote.play(1, 2)
    assert [trial["outcome"] for trial in remote.result()["trials"]] == [True, True]
    design = remote.operator.get("/api/jobs/c1-w1-r1-j1")["job"]["designs"][0]
    well = {"job": "c1-w1-r1-j1", "design": design}

    def scores():
        return [(trial["hits"], trial["outcome"]) for trial in remote.trials().values()]

    assert remote.act("correct-result", **well, values={"gian": 1})["code"] == 400
    assert remote.act("correct-result", **well, values={"gain": 1})["ok"]
    assert scores() == [(7, False)] * 2
    shown = remote.trial("ada").get("/v1/experiments/job-0001")["job"]["results"]
    assert {"id": design, "gain": 1} in shown
    assert remote.act("retract-result", **well)["ok"]
    assert scores() == [(7, None)] * 2
    remote = serve(remote.path)
    assert remote.act("correct-result", **well, values={"gain": 20})["ok"]
    assert scores() == [(8, True)] * 2
    assert remote.act("correct-outcome", campaign="north", agent="ada", wave=1, outcome="failed")[
        "ok"
    ]
    assert remote.act("correct-result", **well, values={"gain": 21})["ok"]
    assert scores() == [(8, False), (8, True)]
    assert remote.status()["verdict"]["recommended"] == "bob"
    told = [(c["old"], c["new"], c["changed_verdict"]) for c in remote.result()["corrections"]]
    assert told[1:] == [
        ("gain = 1", "no reading", True),
        ("no reading", "gain = 20", False),
        ("resolved", "failed", True),
        ("gain = 20", "gain = 21", False),
    ]
    assert labquota.audit(remote.db).ok


def test_a_void_trial_keeps_its_cost_and_loses_its_evidence(serve, bench):
    remote = serve(scheduler="share_measurements = false", campaigns=PLAIN)
    remote.play(1)
    remote.reach("ordering", round=2)
    (bench / "hold").touch()
    remote.play(2)
    remote.reach("measuring")
    trial = {"campaign": "north", "agent": "ada", "wave": 1}
    assert remote.act("void-trial", **trial)["ok"]
    assert remote.act("void-trial", **trial)["code"] == 409
    assert remote.trial("ada").get("/v1/status")["state"] == "dropped"
    (bench / "hold").unlink()
    result = remote.result()
    assert (result["measured"], [trial["agent"] for trial in result["trials"]]) == (16, ["bob"])


def test_an_unknown_job_keeps_its_budget_until_it_is_settled(
    serve, bench, webhook, caplog, cli, tmp_path
):
    remote = serve(
        scheduler="budget = 100", service=f'alert_webhook = "{webhook[0]}"', campaigns=PLAIN
    )
    (bench / "hold").touch()
    remote.play(1)
    key = remote.reach("measuring")["job"]["key"]
    assert "could run it twice" in remote.act("settle-job", job=key, outcome="not-run")["error"]
    (bench / "away").touch()
    remote.alert("unreachable")
    (bench / "forget").touch()
    (bench / "away").unlink()
    message = remote.alert("unknown")["message"]
    rig.until(lambda: message in [alert["message"] for alert in webhook[1]])
    assert message in caplog.text
    assert (remote.status()["budget_left"], remote.status()["measured"]) == (96, 0)

    links = ("--links", tmp_path / "links.json")
    assert message in cli("status", *links)[1]
    designs = remote.operator.get(f"/api/jobs/{key}")["job"]["designs"]
    plate = tmp_path / "plate.csv"
    settle = ("operate", "settle-job", "--job", key, "--outcome", "measured", "--results", plate)
    plate.write_text("id;gain\n" + "".join(f"{design};12,5\n" for design in designs[1:]))
    status, _, err = cli(*settle, "--why", "found the plate", *links)
    assert (status, f"{designs[0]!r} has no row" in err) == (2, True)
    plate.write_text(plate.read_text() + f"{designs[0]};3,5\n")
    status, out, _ = cli(*settle, "--why", "found the plate", "--json", *links)
    assert (status, "sequence" in json.loads(out)) == (0, True)
    remote.reach("ordering", round=2)
    assert (remote.trials()["ada"]["hits"], remote.status()["alerts"]) == (3, [])
    assert len(bench_lab.executions(bench)) == 1


def test_a_stalled_job_is_reported_and_stopping_cancels_it(serve, bench):
    remote = serve(service='stalled_after = "0.1s"', campaigns=PLAIN)
    (bench / "hold").touch()
    remote.play(1)
    remote.alert("stalled")
    rig.until(lambda: bench_lab.executions(bench))
    assert remote.act("stop")["ok"]
    result = remote.result()
    assert (result["ending"], result["measured"], result["trials"]) == ("stopped", 4, [])
    assert remote.trial("ada").get("/v1/status")["state"] == "dropped"
    assert remote.act("pause")["code"] == 409
    assert (len(bench_lab.executions(bench)), labquota.audit(remote.db).ok) == (1, True)


def test_a_lab_that_loses_whole_jobs_raises_an_alert_until_it_works(serve, bench):
    (bench / "fail").write_text("r1-j1 r1-j2")
    remote = serve(campaigns=PLAIN)
    remote.play(1)
    assert "the arm stopped" in remote.alert("lost")["message"]
    remote.play(1)
    remote.reach("ordering", round=2)
    assert remote.status()["alerts"] == []


def test_a_stopped_study_need_not_wait_for_a_technician_who_never_answers(serve):
    remote = serve(campaigns=rig.NO_LEARNING + 'lab = { kind = "inbox" }\n')
    remote.play(1)
    rig.until(lambda: (remote.campaign()["job"] or {}).get("state") == "queued")
    assert remote.act("stop")["ok"]
    assert remote.act("settle-job", job="c1-w1-r1-j1", outcome="not-run")["ok"]
    assert (remote.result()["ending"], remote.result()["measured"]) == ("stopped", 0)


def test_stopping_does_not_fail_a_trial_that_had_yet_to_deliver(serve):
    remote = serve()
    remote.play(1, 2)
    remote.trial("ada").reach("deliver")
    remote.trial("ada").deliver()
    remote.act("stop")
    assert [trial["outcome"] for trial in remote.result()["trials"]] == [True, None]


def test_audit_finds_a_forged_allocation_and_an_edited_row(cli, tmp_path):
    _, events, _ = support.run_study(support.make_plan(policy="full"))
    honest, forged = tmp_path / "honest.db", tmp_path / "forged.db"
    quotas = dict(zip(events[1].quotas, reversed(events[1].quotas.values()), strict=True))
    for path, rest in ((honest, events[1:]), (forged, [replace(events[1], quotas=quotas)])):
        with Database(path, writable=True) as database:
            ledger = Ledger.create(database, events[0])
            for event in rest:
                ledger.append(event)
    status, out, _ = cli("audit", "--db", honest, "--json")
    assert (status, json.loads(out)["allocations"]) == (0, 4)
    status, out, _ = cli("audit", "--db", forged)
    assert (status, "event 2: c0 was given" in out) == (1, True)
    with closing(sqlite3.connect(honest)) as connection, connection:
        connection.execute(
            "UPDATE events SET payload = replace(payload, 'a0', 'a1') WHERE sequence = 3"
        )
    status, out, _ = cli("audit", "--db", honest)
    assert (status, "event 3: the ledger's hash chain breaks" in out) == (1, True)


def test_run_does_not_go_round_an_approval(cli, tmp_path, bench):
    agents = '[[agents]]\nname = "ada"\nbuiltin = "random"\n'
    status, _, err = cli("run", rig.live_study(tmp_path, "", "approve_rounds = true", agents))
    assert (status, "waits for approval" in err, bench_lab.executions(bench)) == (1, True, [])
