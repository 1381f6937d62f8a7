"""A study with scores, from its file through every command that reads it."""

import csv
import json
import re
from pathlib import Path
from statistics import fmean, median

import pytest

from scheduler.reports.scores.curves import against_baseline

STUDY = """
seed = 3
agents = [{ name = "greedy", builtin = "ridge-greedy" }, { name = "dice", builtin = "random" }]
[scheduler]
policy = "full"
waves = 3
stop_regret = 0
"""
CAMPAIGN = """
[[campaigns]]
designs = "table.csv"
id = "id"
factors = ["x", "w"]
rounds = 3
batch = 3
seed_designs = 5
"""
BEST = 'name = "best"\nobjective = "y"\nunit = "%"\nscore = { rule = "best", range = [0, 95] }'
FRONT = """name = "front"
score = { rule = "hypervolume" }
objectives = [{ name = "y" }, { name = "z", direction = "min" }]"""
GATED = 'name = "gated"\nobjective = "y"\ndiscovery = { rule = "hits", at_least = 70, need = 4 }'
TABLE = {
    f"d{w}-{x}": (x, w, 10 * x + w, 5 * x + (w - 4) ** 2) for x in range(10) for w in range(10)
}


@pytest.fixture
def run(tmp_path, monkeypatch, cli):
    """Writes a study of some campaigns, and returns a function that gives a command's JSON."""
    monkeypatch.chdir(tmp_path)
    rows = [",".join(map(str, (name, *row))) for name, row in TABLE.items()]
    (tmp_path / "table.csv").write_text("\n".join(["id,x,w,y,z", *rows]))

    def command(*words):
        status, out, err = cli(*words, "--json")
        assert status == 0, err
        return json.loads(out)

    def run(*campaigns):
        (tmp_path / "study.toml").write_text(STUDY + "".join(CAMPAIGN + c for c in campaigns))
        command("run", "study.toml")
        command("export", "--out", "export")
        return command

    return run


def exported(name):
    with Path(f"export/{name}.csv").open(encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def best_by(agent, wave, last_round):
    orders = (o for o in exported("orders") if (o["agent"], int(o["wave"])) == (agent, wave))
    return max(TABLE[o["design"]][2] for o in orders if int(o["round"]) <= last_round)


def test_scores_and_curves_follow_from_the_orders(run):
    facts = run(BEST)("report")
    for trial in facts["trials"]:
        best = best_by(trial["agent"], trial["wave"], 3)
        assert (trial["score"], trial["final"]) == (pytest.approx(min(best / 95, 1)), True)
    score = facts["campaigns"][0]["score"]
    for curve in score["curves"]:
        expected = [median(best_by(curve["agent"], w, n) for w in (1, 2, 3)) for n in (1, 2, 3)]
        assert curve["median"] == pytest.approx(expected)
    assert len(score["curves"]) == 2
    assert [row["agent"] for row in score["against_baseline"]] == ["greedy"]
    beyond = {o["design"] for o in exported("orders") if TABLE[o["design"]][2] > 95}
    assert facts["trust"]["outside_range"]["rows"][0]["better"] == len(beyond) > 0
    assert re.match(r"greedy finds \d+ ± \d+ % y,", facts["sentence"])


def test_a_confirmed_design_shows_its_fresh_readings(run, tmp_path):
    best = run(BEST.replace("95]", "95], confirm = 2"))("report")["campaigns"][0]["best_designs"][0]
    assert best["confirmations"] >= 2
    assert best["confirmed"]["y"] == TABLE[best["design"]][2]
    assert "when measured again" in (tmp_path / "report.html").read_text()


def test_a_scored_report_says_nothing_of_gates(run, cli, tmp_path):
    facts = run(BEST, FRONT)("report")
    page = re.sub(r"<style.*?</style>", "", (tmp_path / "report.html").read_text(), flags=re.S)
    text = re.sub(r'(class|href|id)="[^"]*"', "", page) + cli("run", "study.toml")[1]
    text += cli("check", "study.toml")[1]
    assert not re.findall(r"\b(?:gates?|hits?|resol\w+|discovery|outcomes?)\b", text, re.I)
    assert "Pareto fronts: front" in text
    assert "<polygon" in text
    found = {o["design"] for o in exported("orders") if o["campaign"] == "front"}
    points = {name: (TABLE[name][2], -TABLE[name][3]) for name in found}
    front = {
        name
        for name, own in points.items()
        if not any(o != own and o[0] >= own[0] and o[1] >= own[1] for o in points.values())
    }
    assert {each["design"] for each in facts["campaigns"][1]["score"]["front"]} == front


def test_a_mixed_export_is_read_back_as_a_record_and_replayed(run):
    command = run(BEST, GATED)
    trials = exported("trials")
    for agent in command("priors", "export")["agents"]:
        own = [trial for trial in trials if trial["agent"] == agent["name"]]
        scores = [float(trial["score"]) for trial in own if trial["campaign"] == "best"]
        passed = [t for t in own if t["campaign"] == "gated" and float(t["discovery"]) >= 1]
        assert agent["campaigns"]["best"]["successes"] == pytest.approx(sum(scores))
        assert agent["campaigns"]["gated"]["successes"] == len(passed)
    replayed = command("simulate", "--results", "export", "--repeats", 3, "--jobs", 1)
    assert {policy["regret"] for policy in replayed["policies"] if policy["name"] == "race"} == {0}
    assert command("audit")["ok"]


def test_raw_results_become_scores_by_their_range(cli, tmp_path):
    path = tmp_path / "past.csv"
    path.write_text("agent,campaign,loss\na,c,30\na,c,45\na,c,10\nb,c,70\n")
    out = cli("priors", path, "--success", "scores:column=loss,worst=60,best=20", "--json")[1]
    totals = [agent["campaigns"]["c"]["successes"] for agent in json.loads(out)["agents"]]
    assert totals == pytest.approx([0.75 + 0.375 + 1, 0])
    status, _, err = cli("priors", path, "--success", "scores:column=loss")
    assert status == 2
    assert "line 2" in err
    assert "worst=0,best=100" in err


def test_allocate_reads_a_score_column_and_agrees_with_run(run, cli, tmp_path):
    command = run(BEST)
    rows = [
        f"{agent},best,{wave},{n},3,3,{min(best_by(agent, wave, n) / 95, 1)}"
        for agent in ("greedy", "dice")
        for wave in (1, 2, 3)
        for n in (1, 2, 3)
    ]
    history = tmp_path / "history.csv"
    history.write_text("\n".join(["agent,campaign,wave,round,quota,ordered,score", *rows]))
    advice = command("allocate", "study.toml", "--history", history)
    assert advice["sentence"] == command("run", "study.toml")["sentence"]
    history.write_text("agent,campaign,wave,round,quota,ordered,score\ndice,best,1,1,3,3,74\n")
    status, _, err = cli("allocate", "study.toml", "--history", history)
    assert status == 2
    assert "Give it from 0 to 1" in err


def test_the_truth_of_a_simulation_is_the_mean_score(run):
    from scheduler.studyfile.study import load_study
    from simulations.sources.studies import study_source

    command = run(BEST)
    study = load_study("study.toml")
    source, values = study_source(study, ["own"], 6, 1), study.campaigns[0].values[:, 0]
    means = [fmean(min(values[run].max() / 95, 1) for run in own.orders) for [own] in source.bank]
    assert source.truth == pytest.approx(means)
    words = "--repeats", 2, "--runs", 6, "--jobs", 1, "--scenario", "late-bloomer"
    assert command("simulate", "study.toml", *words)["policies"]


@pytest.mark.parametrize(
    ("sign", "baseline", "own", "acceleration", "enhancement"),
    [
        (1, [20, 30, 40, 40], [45, 50, 70, 80], 3, 2),
        (1, [20, 30, 40, 50], [10, 20, 30, 40], None, 0.8),
        (-1, [9, 8, 7, 6], [8, 6, 4, 3], 2, 2),
        (1, [-3, -2, -2, -2], [-2, -1, 0, 1], 2, None),
    ],
)
def test_the_factors_against_a_baseline(sign, baseline, own, acceleration, enhancement):
    rows = [
        {"agent": name, "designs": [8, 16, 24, 32], "median": curve}
        for name, curve in (("random", baseline), ("own", own))
    ]
    [factors] = against_baseline(rows, "random", sign)
    assert (factors["acceleration"], factors["enhancement"]) == (acceleration, enhancement)
