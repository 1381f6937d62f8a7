import json
import re
import shutil
from collections import Counter
from datetime import UTC, datetime, timedelta
from unittest.mock import patch

import pytest

from labquota._api.run import run_study
from scheduler.engine.policies.race_v2.belief import SkillBelief
from scheduler.reports.agent_styles import marks_of
from scheduler.reports.facts import study_facts
from scheduler.reports.formats import chance, duration
from scheduler.reports.page import render_report
from scheduler.results.result import result_of
from scheduler.state import events as ev
from tests import support
from tests.scheduler.reports.pages import AWKWARD, Page, awkward_study, toy_facts
from tests.small_study import CAMPAIGN, write_study
from tests.support import make_plan, record_of, shape

SIGNED = {"who": "kim", "why": "a test"}


@pytest.fixture(scope="module")
def facts(finished):
    return study_facts(finished[1])


def test_the_numbers_of_the_page_are_those_of_the_json(cli, finished, tmp_path):
    out = tmp_path / "report.html"
    facts = json.loads(cli("report", "--db", finished[0] / "study.db", "--out", out, "--json")[1])
    html = out.read_text("utf-8")
    assert html == render_report(facts)
    page = Page(html)
    assert facts["sentence"] in page.texts
    assert facts["go_on"]["sentence"] in page.texts
    assert "holds for these campaigns (north and south) and their gates" in page.text
    for agent in facts["agents"]:
        name, (low, high) = agent["name"], agent["interval"]
        p_best, after, prior, beta = page.table("Estimates")[name]
        assert prior.startswith("50%")
        assert after == f"{agent['estimate']:.0%} ({low:.0%} to {high:.0%})"
        assert (beta, p_best) == (f"{agent['beta_estimate']:.0%}", chance(agent["p_best"]))
        assert sorted(page.table("Head to head")[name]) == sorted(
            ["", *map(chance, facts["head_to_head"][name].values())]
        )
        for column, (campaign, cell) in enumerate(agent["campaigns"].items()):
            seen = page.table("Observed outcomes")[name][column]
            assert seen.startswith(f"{cell['resolved']} of {cell['outcomes']}") == bool(
                cell["outcomes"]
            )
            assert (
                page.table("Estimates by campaign")[name][column] == f"{cell['beta_estimate']:.0%}"
            )
            rounds = [each for each in facts["rounds"] if campaign in each["quotas"]]
            quotas = [str(each["quotas"][campaign][name]) for each in rounds]
            assert page.table(f"Quotas on {campaign}")[name] == quotas
            reasons = str(page.tables[f"Reasons for {name}"])
            assert all(each["reasons"][campaign][name] in reasons for each in rounds)
    columns = "offered", "unused", "ordered", "shared", "setup_wells", "all_in", "failed", "spent"
    assert page.table("Costs by campaign")["Total"][:8] == [
        str(round(facts["costs"][c])) for c in columns
    ]
    assert all(campaign["data"] in page.texts for campaign in facts["campaigns"])


def test_the_report_adds_to_the_json_of_run_and_agrees_with_it(finished, facts):
    run = finished[1].to_json()
    for key, value in run.items():
        if key in ("agents", "campaigns"):
            assert all(a.items() <= b.items() for a, b in zip(value, facts[key], strict=True))
        else:
            assert facts[key] == value
    steps = facts["p_best_by_step"]
    assert steps[-1]["p_best"] == {agent["name"]: agent["p_best"] for agent in run["agents"]}
    assert [step["measured"] for step in steps][:: len(steps) - 1] == [0, run["measured"]]
    duel = facts["head_to_head"]
    assert duel["ada"]["bob"] + duel["bob"]["ada"] == pytest.approx(1)
    costs = facts["costs"]
    assert (
        costs["ordered"]
        == costs["shared"] + costs["measured"]
        == costs["offered"] - costs["unused"]
    )
    assert costs["full_evaluation"] == 3 * 3 * (8 + 12) + 2 * (3 + 25)
    saved = sum(facts["saving"][part] for part in ("on_demand", "sharing", "allocation"))
    assert (costs["full_evaluation"] - facts["all_in"], facts["saving"]["sharing"]) == (
        saved,
        costs["shared"],
    )
    hits = Counter()
    for row in facts["hit_rates"]:
        hits.update(hits=row["hits"], ordered=row["ordered"])
    assert hits == {"hits": sum(t["hits"] for t in run["trials"]), "ordered": run["ordered"]}


def test_each_step_is_the_verdict_of_that_moment(finished, facts):
    events = finished[1].events
    released = [n for n, event in enumerate(events) if isinstance(event, ev.RoundReleased)]
    then = result_of(events[: released[1] + 1]).verdict
    assert facts["p_best_by_step"][1]["p_best"] == {a.name: a.p_best for a in then.agents}


def test_the_work_of_a_report_grows_in_proportion_to_the_campaigns():
    def cells_sampled(campaigns):
        shapes = [shape(f"c{number}", capacity=12) for number in range(campaigns)]
        plan = make_plan(3, shapes, policy="race", options={"thrift": 0}, waves=1)
        # One campaign at a time, as when they all queue for one robot.
        result = result_of(support.run_study(plan, pick=lambda ready: ready[:1])[1])
        with patch.object(
            SkillBelief, "_look", autospec=True, side_effect=SkillBelief._look
        ) as look:
            steps = study_facts(result)["p_best_by_step"]
        listed = [(each["campaign"], each["round"]) for step in steps for each in step["rounds"]]
        assert sorted(listed) == sorted((each.name, n) for each in shapes for n in (1, 2))
        assert steps[-1]["p_best"] == {a.name: a.p_best for a in result.verdict.agents}
        return look.call_count * campaigns

    assert 0 < cells_sampled(60) <= 12 * cells_sampled(6)


def test_the_best_designs_follow_each_direction_and_name_their_factors(finished, facts):
    table = [line.split(",") for line in (finished[0] / "designs.csv").read_text().split()[1:]]
    gains = {design: float(gain) for design, _, _, gain in table}
    orders = [event for event in finished[1].events if isinstance(event, ev.OrderPlaced)]
    for campaign, highest in zip(facts["campaigns"], (True, False), strict=True):
        ordered = {d for each in orders if each.campaign == campaign["name"] for d in each.designs}
        best = campaign["best_designs"]
        expected = sorted(map(gains.get, ordered), reverse=highest)[:5]
        assert [each["readings"]["gain"] for each in best] == expected
        assert best[0]["factors"] == dict(zip("xy", best[0]["design"][1:], strict=True))


def test_a_design_that_breaks_a_limit_is_not_among_the_best(tmp_path):
    rule = "at_least = 8, limits = { harm = { at_most = 4 } }"
    path = write_study(tmp_path, campaigns=CAMPAIGN.replace("at_least = 11", rule))
    header, *rows = (tmp_path / "designs.csv").read_text().split()
    (tmp_path / "designs.csv").write_text(
        "\n".join([f"{header},harm", *(f"{r},{r[1]}" for r in rows)])
    )
    best = study_facts(run_study(path, "sqlite://"))["campaigns"][0]["best_designs"]
    assert len(best) == 5
    assert max(each["readings"]["harm"] for each in best) <= 4


def test_it_stands_alone_and_every_figure_has_words(finished, facts):
    html = render_report(facts)
    assert html == render_report(study_facts(finished[1]))
    assert not re.search(r"https?:|@import|url\(|src=|href=\"(?!#|data:,)", html)
    page = Page(html)
    figures = [attrs for tag, attrs in page.tags if tag == "figure"]
    assert len(figures) == 5
    assert all(each["role"] == "img" and "table below" in each["aria-label"] for each in figures)
    ids = {attrs.get("id") for _, attrs in page.tags}
    assert all(attrs["href"][1:] in ids for tag, attrs in page.tags if tag == "a")


def test_names_stay_text(tmp_path):
    result = run_study(write_study(tmp_path, awkward_study()), "sqlite://")
    page = Page(render_report(study_facts(result)))
    assert not {tag for tag, _ in page.tags} & {"script", "img"}
    assert set(AWKWARD.values()) <= set(page.texts)


def test_fifty_agents_have_marks_of_their_own_that_a_newcomer_does_not_change():
    names = [f"a{number}" for number in range(50)]
    assert len({(mark.colour, mark.shape) for mark in marks_of(names).values()}) == 50
    assert marks_of(names).items() <= marks_of([*names, "late"]).items()


def test_an_agent_keeps_its_colour_in_any_company_and_eight_need_no_colour():
    names = [f"agent {number}" for number in range(30)]
    colours = {name: marks_of([name])[name].colour for name in names}
    assert len(set(colours.values())) > 5
    for start in range(len(names) - 8):
        marks = marks_of(reversed(names[start : start + 8]))
        assert {name: mark.colour for name, mark in marks.items()}.items() <= colours.items()
        assert len({mark.shape for mark in marks.values()}) == 8


def test_many_rounds_are_spread_over_tables_of_whole_waves_that_fit_a_page():
    facts = toy_facts(make_plan(2, [shape(rounds=5)], policy="full", waves=6, stop_regret=0.0))
    page, agent = Page(render_report(facts)), facts["agents"][0]["name"]
    tables = [page.table(label) for label in page.tables if label.startswith("Quotas on")]
    assert [table["Wave"] for table in tables] == [["1", "2", "3", "4"], ["5", "6"]]
    assert [len(table[agent]) for table in tables] == [20, 10]


@pytest.mark.parametrize(("waves", "thin"), [(1, True), (3, False)])
def test_a_verdict_on_few_finished_trials_says_so(waves, thin):
    plan = make_plan(2, [shape()], policy="full", waves=waves, stop_regret=0)
    page = Page(render_report(study_facts(result_of(support.run_study(plan)[1])))).text
    assert ("may be too sure" in page) == thin


@pytest.mark.parametrize("policy", ["race", "paper", "thompson"])
def test_a_report_can_be_made_after_any_event(policy):
    plan = make_plan(2, [shape(sharing="round")], record_of([1, 2], 3), policy=policy, waves=1)
    ledger = support.run_study(plan, failure_rate=0.2)[1]
    pages = []
    for length in range(1, len(ledger) + 1):
        facts = study_facts(result_of(ledger[:length]))
        pages.append(Page(render_report(json.loads(json.dumps(facts, allow_nan=False)))).text)
    assert "no verdict yet" in pages[0]
    assert "is recommended" not in pages[0]
    assert "So far: " in pages[-2]
    assert "has not finished" in pages[-2]
    assert "So far: " not in pages[-1]


def test_an_added_a_withdrawn_and_a_voided_agent_are_reported():
    ledger = support.run_study(make_plan(policy="full", campaigns=[shape(capacity=12)]))[1][:-1]
    ledger += [
        ev.AgentAdded("late", "v2", **SIGNED),
        ev.AgentWithdrawn("a2", **SIGNED),
        ev.TrialVoided("c0", "a0", 1, **SIGNED),
    ]
    facts = study_facts(result_of(ledger))
    page = Page(render_report(facts))
    assert page.table("Estimates")["a2"][0] == "withdrawn"
    assert page.table("Observed outcomes")["late"] == ["not tried"]
    assert facts["p_best_by_step"][-1]["p_best"] == {
        a["name"]: a["p_best"] for a in facts["agents"]
    }
    assert page.table("Trials lost to the lab")["a0"] == ["c0", "1", "It was voided."]
    assert sum(row["ordered"] for row in facts["hit_rates"] if row["agent"] == "a0") == 8


@pytest.mark.parametrize(
    ("settings", "worth_it", "words"),
    [
        ({"waves": 1}, True, "more waves"),
        ({"budget": 16}, True, "larger budget"),
        ({"stop_regret": 0.5}, False, "unlikely to be worth it"),
        ({"agents": 1}, False, "one agent"),
    ],
)
def test_it_says_whether_to_go_on(settings, worth_it, words):
    facts = toy_facts(make_plan(**settings))
    assert facts["go_on"]["worth_it"] is worth_it
    assert words in Page(render_report(facts)).text


def test_silence_is_unused_quota_and_time_runs_to_the_last_event():
    opened = ev.RoundOpened("c0", 1, 1, {"a0": 4, "a1": 4}, {"a0": "", "a1": ""}, ("c0",))
    ledger = [ev.StudyStarted(make_plan(2), 1), opened]
    ledger += [ev.OrderPlaced("c0", "a0", ("1", "2", "3")), ev.OrdersClosed("c0")]
    times = [datetime(2026, 1, 1, tzinfo=UTC) + timedelta(hours=9 * n) for n in range(4)]
    costs = study_facts(result_of(ledger, times=times))["costs"]
    assert (costs["unused"], costs["shared"]) == (5, 0)
    assert duration(costs["elapsed_seconds"]) == "1 day 3 hours"


def test_the_command_reports_the_latest_study_and_says_so(cli, finished, tmp_path):
    folder = shutil.copytree(finished[0], tmp_path / "copy")
    db, out = folder / "study.db", tmp_path / "new" / "report.html"
    run_study(folder / "study.toml", name="later")
    before = db.read_bytes()
    status, _, err = cli("report", "--db", f"sqlite:///{db}", "--out", out)
    assert (status, "latest study, 'later'" in err) == (0, True)
    assert "<h1>later</h1>" in out.read_text("utf-8")
    facts = json.loads(cli("report", "--db", db, "--out", out, "--study", "study", "--json")[1])
    assert (facts["study"], facts["report"]) == ("study", str(out))
    for words, expected in [
        (("--db", db, "--out", db), "is not a report"),
        (("--db", db, "--out", tmp_path), "this is a folder"),
        (("--db", db, "--out", out, "--study", "latter"), "Did you mean 'later'?"),
        (("--db", tmp_path / "none.db", "--out", out), "no such database"),
    ]:
        status, _, err = cli("report", *words)
        assert (status, expected in err) == (2, True)
    assert db.read_bytes() == before
    assert not (tmp_path / "none.db").exists()
