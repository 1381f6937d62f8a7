import json
from pathlib import Path

import pytest

from priors.record.records import Record
from priors.summaries.estimates import estimate_priors
from scheduler.reports import prior_standings
from scheduler.reports.formats import chance
from tests.scheduler.reports.pages import Page

PUBLISHED = Path(__file__).parents[3] / "examples" / "asb-v0.1-trials.csv"


def test_the_report_on_priors_has_the_numbers_of_the_json(cli, tmp_path):
    out = tmp_path / "priors.html"
    facts = json.loads(cli("priors", PUBLISHED, "--report", out, "--json")[1])
    page = Page(out.read_text("utf-8"))
    assert "Opus 5.5 has the highest estimate, 66%" in page.text
    assert sum(agent["p_best"] for agent in facts["agents"]) == pytest.approx(1)
    for agent in facts["agents"]:
        name, (low, high), cells = agent["name"], agent["interval"], agent["campaigns"].values()
        prior = f"{agent['estimate']:.0%} ({low:.0%} to {high:.0%})"
        total = f"{sum(cell['successes'] for cell in cells)} of 18"
        assert page.table("Priors")[name] == [prior, chance(agent["p_best"]), total]
        counts = [f"{cell['successes']} of {cell['trials']}" for cell in cells]
        assert page.table("Recorded outcomes")[name] == counts
    assert page.table("Summary by agent")["All agents"][0].startswith("22%, 31 of 144")
    assert page.table("Summary by agent")["Agent"][1:4] == [
        "Failed only discovery",
        "Failed only learning",
        "Failed both",
    ]
    assert "failed only discovery" in cli("priors", PUBLISHED)[1]


def test_equal_records_are_a_tie_with_one_chance(cli, tmp_path):
    record, out = tmp_path / "record.csv", tmp_path / "priors.html"
    rows = [f"{agent},c,{passed}" for agent in "abc" for passed in ("yes", "no")]
    record.write_text("\n".join(["agent,campaign,resolved", *rows]))
    facts = json.loads(cli("priors", record, "--report", out, "--json")[1])
    assert [agent["p_best"] for agent in facts["agents"]] == pytest.approx([1 / 3] * 3)
    assert "a, b and c are tied" in Page(out.read_text("utf-8")).text


def test_the_shortcut_for_many_campaigns_gives_the_same_interval(monkeypatch):
    priors = estimate_priors([Record("ada", f"task {n}", n % 3, 3) for n in range(120)], 2, 2)
    (quick,) = prior_standings.prior_standings(priors)
    monkeypatch.setattr(prior_standings, "MOST_CAMPAIGNS_DRAWN", 120)
    (drawn,) = prior_standings.prior_standings(priors)
    assert quick["interval"] == pytest.approx(drawn["interval"], abs=0.004)


def test_a_certain_record_with_awkward_names_is_reported(cli, tmp_path):
    record, out = tmp_path / "record.csv", tmp_path / "priors.html"
    record.write_text("agent,campaign,resolved\n<script>,$x^2$,yes\n=1+1,$x^2$,no\n")
    assert cli("priors", record, "--pooling", 0, "--report", out)[0] == 0
    page = Page(out.read_text("utf-8"))
    assert "script" not in {tag for tag, _ in page.tags}
    assert page.table("Priors")["<script>"] == ["100% (100% to 100%)", ">99%", "1 of 1"]
    status, _, err = cli("priors", record, "--report", record)
    assert (status, "is not a report" in err) == (2, True)


@pytest.mark.parametrize("flags", [(), ("--no-curves",)])
def test_a_simulation_writes_its_report(cli, tmp_path, flags):
    words = "--policy", "uniform", "--policy", "thompson", "--repeats", 3, "--jobs", 1, *flags
    status, out, _ = cli("simulate", "--results", PUBLISHED, *words, "--out", tmp_path, "--json")
    facts, page = json.loads(out), Page((tmp_path / "simulation.html").read_text("utf-8"))
    assert status == 0
    assert all(answer in page.texts for answer in facts["answers"])
    rows = page.table(f"Policies in the scenario {facts['reference']['scenario']}")
    for policy in (facts["reference"], *facts["policies"]):
        regret, _, _, _, _, all_in, saving = rows[policy["name"]]
        assert regret.startswith(f"{policy['regret']:.3f} (")
        assert all_in.startswith(f"{policy['all_in']:,.0f} (")
        assert (saving == "not shown") == (policy["saving_all_in"] is None)
