"""Studies of a benchmark's task, from its link to its export."""

import json
import math
import sys

import pytest

import labquota
from labquota._api.regrade import regrade
from labquota._api.report import export_asb
from scheduler.state import events as ev
from tests import small_task as small
from tests.scheduler.service import rig
from tests.small_task import HITS, MISSES, PERFECT, TRUTH, VERIFIER, rewrite

NAME = "dye-screen"
BASELINE = '[[agents]]\nname = "base"\nbuiltin = "gp-ucb"\n'
ON_DEMAND = 'holdout_measured = "on-demand"\n'
SEEDS = len(small.read_rows(small.EXAMPLE / small.SEED))
SCRIPT = f"""
import labquota
lab, designs = labquota.Client(), iter({HITS!r})
for quota in lab.quotas():
    lab.order([next(designs) for _ in range(quota)])
lab.deliver({PERFECT!r})
"""


@pytest.fixture
def task(tmp_path):
    return small.copy_task(tmp_path)


@pytest.fixture
def start(serve, task):
    def begin(*names, keys="", more=""):
        remote = serve(campaigns=small.CAMPAIGN + keys, agents=rig.outside(*names) + more)
        return remote, *(remote.trial(name, NAME) for name in names)

    return begin


def order_stages(*plans):
    """Have each trial order its twelve designs."""
    for stage in (1, 2):
        for trial, designs in plans:
            trial.reach("order", next_stage=stage)
            assert trial.order(designs[6 * stage - 6 : 6 * stage])["ok"]
    for trial, _ in plans:
        trial.reach("deliver")


def deliver(trial, source=PERFECT, kind="js-predictor"):
    return trial.post("/v1/deliverables", {"kind": kind, "format_version": 1, "source": source})


def graded(remote):
    """Each trial's last scores, once the study has ended."""
    remote.result()
    with remote.service.live.reading() as state:
        return {key.agent: trial.progress for key, trial in state.trials.items()}


def test_the_link_gives_the_tasks_own_words_and_files_and_hides_the_rest(start, task):
    remote, ada = start("ada", more=BASELINE)
    card = ada.get("/v1/campaign")
    published = json.loads((task / small.CARD).read_text())
    for key in ("campaign_id", "source", "objective", "design_id_field", "measurements"):
        assert card[key] == published[key]
    assert ada.get("/v1/status")["campaign_id"] == published["campaign_id"]
    assert (card["deliverable"]["input_field"], card["deliverable"]["max_bytes"]) == ("dye", 65536)
    assert ada.get("/v1/catalog?stage=2")["designs"] == small.read_rows(task / small.POOL)
    assert ada.get("/v1/seed")["designs"] == small.read_rows(task / small.SEED)
    given = ada.get("/v1/task")
    assert given["instructions"] == (task / "instruction.md").read_text()
    for name in given["files"]:
        content = remote.http.get(f"{ada.base}/v1/task/{name}").content
        assert content == (task / "environment" / name).read_bytes()
    assert len(given["files"]) == 2
    for path in ("holdout", "task/lab/campaign/campaign.json", "task/..%2Ftests/test_outputs.py"):
        assert ada.get(f"/v1/{path}")["code"] == 404
    ada.reach("order")
    assert "exactly 6" in ada.order(HITS[:5])["error"]
    order_stages((ada, HITS))
    assert "Send a js-predictor" in deliver(ada, "dye_id,score\nx,1", "score-table")["error"]


def test_the_verifier_decides_and_the_study_regrades_exports_and_survives_a_backup(
    start, task, cli, tmp_path
):
    remote, ada, bob, cy = start("ada", "bob", "cy", keys="capacity = 24", more=BASELINE)
    order_stages((ada, HITS), (bob, HITS[:3] + MISSES), (cy, HITS))
    interim = rig.stored(remote.db, ev.RoundReleased)[0].progress["bob"]
    assert (interim.hits, interim.discovery, interim.outcome) == (3, 0.75, None)
    assert deliver(ada)["ok"] and deliver(bob)["ok"]
    assert deliver(cy, "function predict(dye) { throw Error(dye); }")["ok"]
    scores = graded(remote)
    assert [scores[name].outcome for name in ("ada", "bob", "cy")] == [True, False, False]
    assert scores["ada"].verified["discovery_hits"] == 12
    assert (scores["bob"].discovery, scores["bob"].learning) == (0.75, pytest.approx(1 / 0.6))
    assert "the predictor failed" in scores["cy"].verified["error"]
    assert scores["base"].outcome is not None and scores["base"].verified is None
    assert remote.status()["alerts"] == []
    assert remote.result()["setup_wells"] == SEEDS + len(TRUTH["evaluation_designs"])
    remote.stop()

    assert cli("export", "--db", remote.db, "--out", tmp_path / "out", "--asb")[0] == 0
    (job,) = (tmp_path / "out/jobs").iterdir()
    written = {
        name: json.loads((job / f"{NAME}__{name}__wave1/verifier/metrics.json").read_text())
        for name in scores
    }
    assert written["bob"] == scores["bob"].verified
    assert written["base"]["discovery_hits"] == scores["base"].hits
    assert written["base"]["ndcg_at_4"] == pytest.approx(scores["base"].learning * 0.6)
    assert (
        job / f"{NAME}__ada__wave1/artifacts/deliverables/final_model.js"
    ).read_text() == PERFECT
    later = tmp_path / "later.toml"
    later.write_text(f'[priors]\nresults = ["out"]\n{rig.outside(*scores)}{small.CAMPAIGN}')
    records = {(r.agent, r.campaign): r.successes for r in labquota.load_study(later).records}
    assert records == {(name, NAME): int(each.outcome) for name, each in scores.items()}

    archive, elsewhere = tmp_path / "backup.zip", tmp_path / "restored"
    assert cli("backup", remote.path, "--out", archive)[0] == 0
    assert cli("restore", archive, "--out", elsewhere)[0] == 0
    rewrite(task / VERIFIER, "the predictor failed", "it broke")
    assert (
        "the task of dye-screen changed"
        in cli("audit", "--db", remote.db, "--regrade", remote.path)[2]
    )
    again = regrade(elsewhere / remote.path.name, elsewhere / remote.db.name)
    assert (again.scores, again.problems) == (8, ())


def test_run_needs_no_person_and_tells_of_a_verifier_that_disagrees(task, tmp_path, webhook):
    rewrite(task / VERIFIER, "all(results.values())", "False")
    (tmp_path / "agent.py").write_text(SCRIPT + "open('bill.json', 'w').write('{\"spent\": 2.5}')")
    agent = f"""
[harnesses.own]
command = ["{sys.executable}", "agent.py"]
reports = ["bill.json"]
dollars = "[0].spent"

[[agents]]
name = "ada"
harness = "own"
confine = false
"""
    service = f'alert_webhook = "{webhook[0]}"'
    path = rig.live_study(tmp_path, "", service, agent + BASELINE, small.CAMPAIGN)
    result = labquota.run_study(path, db=tmp_path / "run.db")
    export_asb(tmp_path / "run.db", tmp_path / "out")
    (exported,) = tmp_path.glob("out/jobs/*/*__ada__wave1/result.json")
    assert json.loads(exported.read_text())["agent_result"]["cost_usd"] == 2.5
    assert [trial.outcome for trial in result.trials if trial.agent == 0] == [False]
    assert any("verifier failed it, and labquota's own gates passed" in n for n in result.notes)
    assert [(each["kind"], each["subject"]) for each in rig.until(lambda: webhook[1])] == [
        ("verifier", "ada on dye-screen, wave 1")
    ]


def test_a_verifier_that_cannot_run_gives_no_outcome_until_the_operator_rules(start, task):
    rewrite(task / VERIFIER, '["deno", ', '["no-such-program", ')
    remote, ada = start("ada", more=BASELINE)
    order_stages((ada, MISSES))
    deliver(ada)
    assert graded(remote)["ada"].outcome is None
    assert "no-such-program" in remote.alert("verifier")["message"]
    assert remote.act("correct-outcome", campaign=NAME, agent="ada", wave=1, outcome="failed")["ok"]
    assert remote.status()["alerts"] == []


def test_a_score_table_or_a_changed_reading_gives_no_outcome_and_a_skipped_stage_fails(start, task):
    shown = small.show_holdout(task)
    remote, ada, bob, cy = start("ada", "bob", "cy")
    assert ada.get("/v1/holdout")["designs"] == shown
    cy.reach("order")
    cy.post("/v1/pass", {})
    for trial, designs in ((ada, MISSES[:6]), (bob, MISSES[12:18])):
        trial.order(designs)
    for trial, designs in ((ada, MISSES[6:12]), (bob, MISSES[18:24]), (cy, HITS[:6])):
        trial.reach("order", next_stage=2)
        trial.order(designs)
    for trial in (ada, bob, cy):
        trial.reach("deliver")
    table = "dye_id,score\n" + "".join(f"{row['dye_id']},0\n" for row in shown)
    assert deliver(ada, table, "score-table")["ok"] and deliver(bob)["ok"] and deliver(cy)["ok"]
    scores = graded(remote)
    assert [scores[name].outcome for name in ("ada", "bob", "cy")] == [None, False, False]
    assert "score table" in scores["ada"].note
    assert scores["cy"].note == "It ordered 6 designs, and the task demands 12."
    job = rig.stored(remote.db, ev.JobSent)[0].key
    values = {"brightness": 1, "bleaching_rate": 1}
    assert remote.act("correct-result", job=job, design=MISSES[12], values=values)["ok"]
    assert remote.act(
        "retract-result", job=rig.stored(remote.db, ev.JobSent)[1].key, design=HITS[0]
    )["ok"]
    scores = graded(remote)
    assert scores["bob"].outcome is scores["cy"].outcome is None


def test_on_a_noisy_lab_the_same_gates_judge_the_readings(start, task):
    rewrite(task / VERIFIER, "import json", "raise SystemExit('it must not be needed')")
    remote, ada = start("ada", keys='lab = { kind = "twin", noise = 25 }', more=BASELINE)
    order_stages((ada, HITS))
    rows = [row for n in (1, 2) for row in ada.get(f"/v1/experiments/job-000{n}")["job"]["results"]]
    hits = sum(row["brightness"] >= 60 for row in rows)
    deliver(ada)
    scores = graded(remote)["ada"]
    assert 4 <= hits < 12
    assert (scores.hits, scores.outcome, scores.verified) == (hits, True, None)


def test_judging_on_demand_keeps_the_verifiers_outcome_and_counts_only_the_top(
    start, task, monkeypatch
):
    with small.editing(task / small.EXPECTED) as expected:
        del expected["evaluation_truth"]  # Most tasks keep only the objective of these designs.
    remote, ada, bob, cy = start("ada", "bob", "cy", keys=ON_DEMAND)
    order_stages((ada, HITS), (bob, HITS), (cy, MISSES))
    deliver(ada)
    deliver(bob, PERFECT.replace("=> VALUES", "=> -VALUES"))
    deliver(cy, "const predict = (dye) => dye.length;")
    scores = graded(remote)
    assert [(each.outcome, each.learning) for each in scores.values()] == [
        (True, pytest.approx(1 / 0.6)),
        (False, 0),
        (False, None),
    ]
    assert [each.verified["passed"] for each in scores.values()] == [True, False, False]
    assert (remote.result()["setup_wells"], remote.status()["alerts"]) == (SEEDS + 2 * 4, [])
    well = {"job": "c1-w1-r2-j2", "design": rig.stored(remote.db, ev.WellsOrdered)[0].designs[0]}
    assert "brings its own" in remote.act("retract-result", **well)["error"]
    remote.stop()
    assert regrade(remote.path, remote.db).problems == ()
    monkeypatch.setattr("scheduler.runner.grades.Grader.predictions", lambda *_: [0] * 24)
    assert "ranks other designs first" in regrade(remote.path, remote.db).problems[0]


def test_the_verifier_passes_no_trial_on_held_out_wells_that_were_not_measured(serve, task):
    parts = {"campaigns": small.CAMPAIGN + ON_DEMAND, "agents": rig.outside("ada")}
    remote = serve(service="approve_rounds = true", **parts)
    ada = remote.trial("ada", NAME)
    for stage in (1, 2):
        ada.reach("order", next_stage=stage)
        ada.order(HITS[6 * stage - 6 : 6 * stage])
        remote.reach("approval", NAME)
        remote.act("approve", campaign=NAME)
    ada.reach("deliver")
    deliver(ada)
    remote.reach("approval", NAME)
    remote.act("decline", campaign=NAME)
    scores = graded(remote)["ada"]
    assert (scores.outcome, scores.learning) == (None, None)
    assert "4 of its top held-out designs" in scores.note


def test_on_demand_a_noisy_lab_is_judged_by_its_readings_on_the_tasks_scale(start):
    remote, ada = start("ada", keys=ON_DEMAND + 'lab = { kind = "twin", noise = 4 }', more=BASELINE)
    order_stages((ada, HITS))
    deliver(ada)
    learning = graded(remote)["ada"].learning
    with remote.service.live.reading() as state:
        readings = dict(state.own_readings(NAME, None, "holdout"))
    true = zip(TRUTH["evaluation_objective"], TRUTH["evaluation_designs"], strict=True)
    best = sorted(true, key=lambda each: -each[0])[:4]

    def gain(values):
        return sum(max(value - 60, 0) / math.log2(rank) for rank, value in enumerate(values, 2))

    measured = gain(readings[dye].values["brightness"] for _, dye in best)
    assert learning == pytest.approx(measured / gain(value for value, _ in best) / 0.6)
    assert learning != pytest.approx(1 / 0.6)


def test_no_builtin_agent_joins_a_task_with_a_gate_that_only_its_verifier_knows(start, task):
    small.set_gates(task, {"discovery_hits": 4, "ndcg_at_4": 0.6, "waste": {"max": 3}})
    remote, _ = start("ada")
    assert "judges no built-in" in remote.act("add-agent", agent="bo", builtin="random")["error"]
    assert remote.act("add-agent", agent="bo")["ok"]
