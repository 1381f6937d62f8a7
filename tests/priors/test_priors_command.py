import json
from pathlib import Path

import pytest

PUBLISHED = Path(__file__).parents[2] / "examples" / "asb-v0.1-trials.csv"
INPUTS = Path(__file__).parents[1] / "fixtures" / "inputs"


@pytest.fixture
def priors(cli):
    def run(*words):
        status, out, err = cli("priors", *words, "--json")
        assert status == 0, err
        return json.loads(out)

    return run


def figures(document, field="value", agent=None, group=None):
    (summary,) = document["summaries"]
    (row,) = (row for row in summary["rows"] if (row["agent"], row["group"]) == (agent, group))
    return {name: figure[field] for name, figure in row["figures"].items()}


def test_the_published_trials(priors):
    document = priors(PUBLISHED, "--prior-strength", 4)
    leader = document["agents"][0]
    assert (leader["name"], leader["estimate"]) == ("Opus 5.5", pytest.approx(0.658824, abs=1e-6))
    cell = leader["campaigns"]["nuclease"]
    assert (cell["successes"], cell["trials"], round(cell["mean"], 6)) == (3, 3, 0.835294)
    assert cell["alpha"] + cell["beta"] == pytest.approx(4)
    assert list(figures(document, "count").values())[:4] == [31, 25, 30, 58]
    assert figures(document, "trials")["resolved"] == 144
    assert round(figures(document)["spearman"], 2) == 0.42


def test_regrading_the_published_trials(priors):
    rows = [line.split(",") for line in PUBLISHED.read_text().splitlines()[1:]]
    expected = sum(row[4] == "1" and float(row[7]) >= 0.9 for row in rows)
    regraded = priors(PUBLISHED, "--success", "gates:learning=0.9")
    assert figures(regraded, "count")["resolved"] == expected > 31


@pytest.mark.shared
def test_the_example_is_the_published_table(shared):
    assert PUBLISHED.read_text() == (shared / "data/results/asb-v0.1-trials.csv").read_text()


@pytest.mark.shared
@pytest.mark.parametrize(("rule", "resolved"), [((), 21), (("--success", "match"), 48)])
def test_the_naturebench_leaderboard(priors, shared, rule, resolved):
    document = priors(shared / "data/results/naturebench.csv", *rule)
    rows = document["summaries"][0]["rows"]
    leader = {name: figure["count"] for name, figure in rows[1]["figures"].items()}
    assert [leader[name] for name in ("resolved", "surpass", "match")] == [resolved, 21, 48]
    shares = figures(document, agent=rows[1]["agent"])
    assert (f"{shares['surpass']:.1%}", f"{shares['completion']:.1%}") == ("23.3%", "91.1%")
    assert [row["rank"] for row in rows[8:12]] == [8, 9, 9, 11]
    assert len({row["group"] for row in rows if row["by"] == "domain"}) == 6


def test_invalid_runs_count_as_minus_one_in_the_median(priors, tmp_path):
    path = tmp_path / "runs.csv"
    path.write_text("agent,task,g,state\na,w,0.5,valid\na,x,0,valid\na,y,9,invalid\na,z,,none\n")
    found = figures(priors(path, "--success", "surpass"))
    names = ("surpass", "match", "median_g", "completion", "scored")
    assert [found[name] for name in names] == [0.25, 0.5, -0.5, 0.5, 0.75]


def test_two_tracks_by_domain_and_task_type_with_costs(priors, cli, tmp_path):
    path = tmp_path / "exam.csv"
    path.write_text(
        "agent,task,domain,Task type,programmatic,judge,cost\n"
        "a,x,physics,fit,1,0.9,$2\na,y,physics,plot,0.2,0.9,$4\na,z,biology,fit,0.8,0.8,$6\n"
    )
    document = priors(path)
    overall = figures(document)
    assert (overall["cost_per_trial"], overall["cost_per_success"]) == (4, 12)
    physics = figures(document, agent="a", group="physics")
    assert (physics["report_only"], physics["programmatic"]) == (0.5, 0.6)
    assert figures(document, group="fit")["both_tracks"] == 1
    assert "physics  1. a" in cli("priors", path, "--breakdown")[1]


def test_rubric_rates_by_stage(priors, tmp_path):
    path = tmp_path / "items.csv"
    path.write_text(
        "agent,task,stage,weight,passed\n"
        "a,x,Planning,3,yes\na,x,Coding,1,no\na,y,Planning,1,no\na,y,Coding,1,no\n"
    )
    found = figures(priors(path, "--success", "rubric:pass=0.7"))
    assert found == {"resolved": 0.5, "overall": 0.375, "planning": 0.5, "coding": 0}


def test_weights_and_aliases(priors):
    files = (INPUTS / "results-wide.csv", INPUTS / "results-typed.csv")
    document = priors(*files, "--weight", 1, "--weight", 0, "--agent-alias", "NA=sodium")
    assert {agent["name"]: agent["estimate"] for agent in document["agents"]}["sodium"] == 0.5


def test_the_text_says_what_was_read(cli):
    status, out, err = cli("priors", PUBLISHED, PUBLISHED)
    assert (status, err) == (0, "")
    for text in ("31 of 144 trials resolved", "left out 144: given twice", "0.42 [0.27, 0.55]"):
        assert text in out


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ((INPUTS / "results-wide-spoiled.csv",), "line 2, column 'Nuclease'"),
        ((INPUTS / "absent.csv",), "no such file"),
        ((PUBLISHED, "--success", "surpass"), "needs a column 'g'"),
        ((PUBLISHED, "--prior-strength", 0), "above 0"),
        ((PUBLISHED, "--pooling", "nan"), "not a number"),
        ((PUBLISHED, "--weight", 1, "--weight", 2), "once for each file"),
        ((PUBLISHED, "--agent-alias", "a"), "joined by ="),
    ],
)
def test_a_mistake_gives_status_2_and_a_message(cli, words, message):
    status, out, err = cli("priors", *words)
    assert (status, out) == (2, "")
    assert message in err


def test_flags_name_the_agent_and_campaign_that_a_file_lacks(priors, cli, tmp_path):
    document = priors(INPUTS / "logs" / "15-no-agent-column.csv", "--agent", "alpha")
    assert [agent["name"] for agent in document["agents"]] == ["alpha"]
    assert "3 of 4 trials resolved" in document["notes"][0]
    (path := tmp_path / "results.csv").write_text("agent,resolved\na,yes\n")
    assert list(priors(path, "--campaign", "x")["agents"][0]["campaigns"]) == ["x"]
    assert cli("priors", path, "--campaign", " ")[0] == 2
