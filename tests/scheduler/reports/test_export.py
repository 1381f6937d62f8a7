import csv
import json
import warnings

import pytest
from hypothesis import given
from hypothesis import strategies as st

import labquota
from labquota_base.tables.writing import defused, restored
from tests.scheduler.reports.pages import AWKWARD, awkward_study
from tests.small_study import write_study


def rows_of(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    folder = tmp_path_factory.mktemp("awkward")
    result = labquota.run_study(write_study(folder, awkward_study()))
    labquota.export_study(folder / "study.db", folder / "export")
    return folder / "export", result


def test_the_tables_agree_with_the_json(cli, finished, tmp_path):
    db = finished[0] / "study.db"
    listed = json.loads(cli("export", "--db", db, "--out", tmp_path, "--json")[1])["files"]
    assert sorted(listed) == sorted(map(str, tmp_path.iterdir()))
    facts = json.loads((tmp_path / "study.json").read_text())
    report = json.loads(cli("report", "--db", db, "--out", tmp_path / "r.html", "--json")[1])
    assert facts | {"report": report["report"]} == report
    tables = {path.stem: rows_of(path) for path in tmp_path.glob("*.csv")}
    assert [float(row["p_best"]) for row in tables["agents"]] == [
        a["p_best"] for a in facts["agents"]
    ]
    assert len(tables["orders"]) == facts["ordered"]
    assert len(tables["measurements"]) == facts["measured"]
    assert sum(int(row["quota"]) for row in tables["quotas"]) == facts["costs"]["offered"]
    assert len(tables["p_best"]) == 3 * len(facts["p_best_by_step"])
    words = {True: "true", False: "false", None: ""}
    assert [row["resolved"] for row in tables["trials"]] == [
        words[t["outcome"]] for t in facts["trials"]
    ]
    gains = {row["id"]: float(row["gain"]) for row in rows_of(finished[0] / "designs.csv")}
    assert all(float(row["value"]) == gains[row["design"]] for row in tables["measurements"])
    assert len(tables["designs"]) == 2 * facts["measured"]


def test_no_cell_is_a_formula(exported):
    cells = {
        cell for path in exported[0].glob("*.csv") for r in rows_of(path) for cell in r.values()
    }
    assert {"'=1+1", "'" + AWKWARD["north"], AWKWARD["ada"]} <= cells
    assert not [cell for cell in cells if cell.startswith(("=", "+", "@"))]


@given(st.text("'=+-@1a", max_size=4))
def test_defusing_can_be_undone(text):
    assert restored(defused(text)) == text


def test_an_export_is_the_next_studys_record(exported, tmp_path):
    folder, result = exported
    assert any(trace.outcome is None for trace in result.trials)
    text = f"{awkward_study()}\n[priors]\nresults = [{json.dumps(str(folder))}]\n"
    study = labquota.load_study(write_study(tmp_path, text))
    assert [
        (r.agent, r.campaign, r.successes, r.discovery, r.learning) for r in study.plan().records
    ] == [
        (result.plan.agents[t.agent], AWKWARD["north"], t.outcome, t.discovery, t.learning)
        for t in result.trials
        if t.outcome is not None
    ]
    assert AWKWARD["cy"] in {record.agent for record in study.plan().records}


def test_two_studies_add_up_and_one_given_twice_does_not(cli, exported, tmp_path):
    first, result = exported
    labquota.run_study(first.parent / "study.toml", tmp_path / "again.db")
    labquota.export_study(tmp_path / "again.db", tmp_path / "again")
    labquota.export_study(first.parent / "study.db", tmp_path / "copy")
    priors = json.loads(cli("priors", first, tmp_path / "again", tmp_path / "copy", "--json")[1])
    trials = sum(c["trials"] for agent in priors["agents"] for c in agent["campaigns"].values())
    assert trials == 2 * sum(agent.outcomes for agent in result.verdict.agents)


def test_arviz_opens_the_draws_behind_the_verdict(exported):
    folder, result = exported
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # ArviZ 0.23 announces its successor on import.
        import arviz

    data = arviz.from_netcdf(folder / "posterior.nc")
    rates = data.posterior["rate"]
    assert rates.dims == data.prior["rate"].dims == ("chain", "draw", "agent")
    assert list(rates["agent"].values) == list(result.plan.agents)
    best = rates.values.argmax(axis=2)
    assert [(best == n).mean() for n in range(3)] == [a.p_best for a in result.verdict.agents]
    assert len(arviz.summary(data, kind="stats")) == 3


def test_only_an_earlier_export_is_replaced(cli, finished, tmp_path):
    words = "export", "--db", finished[0] / "study.db", "--out"
    (tmp_path / "trials.csv").write_text("mine")
    status, _, err = cli(*words, tmp_path)
    assert (status, "no export wrote this file" in err) == (2, True)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
    assert [cli(*words, tmp_path / "new")[0] for _ in range(2)] == [0, 0]
    assert "this is a file" in cli(*words, tmp_path / "trials.csv")[2]
