"""The verdict's text, the JSON, the command line and the page tell the same truth."""

from dataclasses import replace

import pytest

from labquota.cli.output import describe_result
from scheduler.engine import registry
from scheduler.engine.evidence import Trace
from scheduler.reports.facts import study_facts
from scheduler.reports.formats import chance
from scheduler.reports.observed import gate_misses
from scheduler.reports.page import render_report
from scheduler.results.audit import audit_events
from scheduler.results.result import result_of
from scheduler.state import events as ev
from tests.scheduler.reports import awkward
from tests.scheduler.reports.awkward import SIGNED, falling, played
from tests.scheduler.reports.pages import Page
from tests.support import make_plan, record_of, shape

POLICIES = list(registry.BUILT_IN)


def shown(ledger):
    """A study's JSON, its page, the page's first screen, and what `run` prints."""
    result = result_of(ledger)
    facts = study_facts(result)
    page = Page(render_report(facts))
    printed = " ".join("\n".join(describe_result(result)).split())
    assert facts["sentence"] in printed
    return facts, page, page.text.partition("Who is best")[0], printed


@pytest.mark.parametrize("policy", ["race@1", "race@2", "full", "thompson", "halving"])
def test_a_tie_has_no_winner_and_one_figure(policy):
    facts, page, first, printed = shown(awkward.tie(policy, waves=1))
    assert (facts["status"], len(facts["tied"])) == ("tie", 6)
    assert "recommended" not in (first + printed).lower()
    assert facts["trust"]["other_priors"]["status"] == "unchecked"
    rows = list(page.table("Estimates").values())[1:]
    assert all(row == rows[0] for row in rows)
    chances = [p for step in facts["p_best_by_step"] for p in step["p_best"].values()]
    assert chances == pytest.approx([1 / 6] * len(chances))
    assert list(facts["head_to_head"]["a0"].values()) == pytest.approx([0.5] * 5)
    assert {agent["rank"] for agent in facts["agents"]} == {1}


def test_a_lead_that_other_priors_make_a_tie_is_not_called_fine():
    plan = make_plan(2, policy="race@1", options={"thrift": 0.0}, waves=3)
    facts = study_facts(result_of(played(plan, lambda agent, wave: 1.75 - agent / 2)))
    check = facts["trust"]["other_priors"]
    assert (facts["recommended"], check["status"]) == ("a0", "note")
    assert "a tie between a0 and a1" in check["sentence"]


@pytest.mark.parametrize(
    ("study", "basis", "words"),
    [(awkward.untried, "none", "no results"), (awkward.silent, "silent", "never ordered")],
)
def test_an_agent_without_evidence_is_not_ranked(study, basis, words):
    facts, page, first, printed = shown(study())
    _, worked, absent = facts["agents"]
    assert absent["estimate"] > worked["estimate"]
    assert (absent["basis"], absent["rank"], worked["rank"]) == (basis, None, 2)
    assert (facts["recommended"], facts["runner_up"], facts["too_close"]) == ("a0", "a1", ("a1",))
    assert list(page.table("Estimates"))[1:] == ["a0", "a1", "a2"]
    assert page.table("Estimates")["a2"][0] == words
    assert printed.index(" a1 0.20") < printed.index(words)
    assert "a2, so the comparison is incomplete" in first


@pytest.mark.parametrize("goal", [{"kind": "best"}, {"kind": "challenge", "champion": "a0"}])
def test_nobody_wins_against_a_rival_that_never_connected(goal):
    facts, _, first, _ = shown(played(make_plan(2, policy="full", goal=goal), falling, silent=[1]))
    assert (facts["status"], facts["answer"]["agents"]) == ("none", ())
    assert "no verdict yet. a1 has never placed an order" in first
    assert "Chance" not in first


def test_a_record_can_carry_an_answer_and_the_verdict_says_so():
    plan = make_plan(2, records=record_of([9], 10), policy="full", waves=3)
    plan = replace(plan, voided=tuple((0, 0, wave) for wave in (1, 2, 3)))
    facts = shown(played(plan, lambda agent, wave: 0.5))[0]
    assert (facts["status"], facts["recommended"]) == ("clear", "a0")
    assert facts["sentence"].endswith("a0 has only a record, and no live results.")


def test_a_campaign_that_never_ran_is_a_reason_for_doubt():
    ledger = awkward.rested()
    opened = next(e for e in ledger if isinstance(e, ev.RoundOpened) and e.campaign == "c1")
    assert "No agent has live results on c1." in shown(ledger[: ledger.index(opened)])[2]


def test_nobody_passed():
    facts, _, first, printed = shown(awkward.nobody_passed())
    assert facts["sentence"] == (
        "Nobody passed: 0 of 24 finished trials were resolved. a1 came nearest, with 85% of the "
        "discovery gate on c0 and c1. The gates may be too hard."
    )
    assert (facts["status"], facts["nearest"]) == ("nobody_passed", ("a1",))
    assert not facts["either_will_do"]
    assert not facts["go_on"]["worth_it"]
    assert "recommended" not in (first + printed).lower()


@pytest.mark.parametrize(
    ("goal", "words"),
    [
        ({"kind": "top", "k": 2}, "Should go ona0 a1 Chance that this is right"),
        ({"kind": "top", "k": 3}, "Should go ona0 a1 Tieda2 a3 Chance that this is right"),
        ({"kind": "challenge", "champion": "a0"}, "Still the championa0"),
        ({"kind": "challenge", "champion": "a2", "margin": 0.1}, "Beats the championa0"),
    ],
)
def test_the_first_screen_and_its_checks_follow_the_goal(goal, words):
    plan = make_plan(4, [shape(capacity=16)], policy="full", waves=4, goal=goal)
    facts, _, first, _ = shown(played(plan, lambda a, wave: 1.2 if wave <= (4, 3, 0, 0)[a] else 0))
    assert words in first
    assert chance(facts["answer"]["probability"]) in first
    assert facts["trust"]["other_priors"]["status"] == ("unchecked" if facts["tied"] else "fine")


@pytest.mark.parametrize("policy", POLICIES)
def test_a_lost_tie_is_named_under_any_policy(policy):
    ledger = played(make_plan(5, policy=policy, waves=1), falling)
    first = result_of(ledger).rounds[0]
    quotas, reasons = first.quotas["c0"], first.reasons["c0"]
    assert len(set(quotas.values())) > 1
    for agent, quota in quotas.items():
        assert ("lost the tie" in reasons[agent]) == (quota < max(quotas.values()))
        assert "%" not in reasons[agent]


def test_a_dearer_agent_did_not_lose_a_tie():
    plan = replace(make_plan(3, policy="full", waves=1), prices={"a2": 5.0})
    first = result_of(played(plan, falling)).rounds[0]
    assert (first.quotas["c0"]["a2"], first.reasons["c0"]["a2"]) == (0, "no room for a full trial")


def test_the_reasons_quote_the_chances_of_the_chart_and_explain_a_rest():
    old = {"a0": "31% likely to be best; the capacity went to others"}
    ledger = list(awkward.rested())
    ledger[1] = replace(ledger[1], reasons=ledger[1].reasons | old)
    facts, page, _, printed = shown(ledger)
    assert "likely to be best" not in page.text
    for name in "a0", "a2":
        rows = page.table(f"Reasons for {name}")
        assert rows["c0, wave\xa01"][0] == "25%"
        assert "same evidence as a1 and a3, and lost the tie" in rows["c0, wave\xa01"][1]
        assert "At first the campaign rested" in rows["c1, wave\xa01"][1]
        opened = next(e for e in ledger if isinstance(e, ev.RoundOpened) and e.campaign == "c1")
        then = result_of(ledger[: ledger.index(opened)]).verdict.agents[int(name[1])]
        assert rows["c1, wave\xa01"][0] == chance(then.p_best)
    rest = "c1 rested before wave 1: a trial here is not worth its cost now."
    assert rest in page.text
    assert rest in printed
    assert facts["rests"][0]["campaign"] == "c1"
    assert audit_events(ledger).ok


def test_a_trial_that_loses_its_room_is_not_said_to_have_none():
    actions = iter([ev.CapacityChanged("c0", 4, **SIGNED)])
    ledger = played(
        make_plan(3, policy="full", waves=1),
        falling,
        step_in=lambda event: isinstance(event, ev.RoundReleased) and next(actions, None),
    )
    assert list(result_of(ledger).rounds[1].reasons["c0"].values()) == [
        "finishing its trial",
        "there was no room for its trial",
        "has no trial to finish",
    ]


def test_a_withdrawn_agents_orders_stay_in_the_accounts():
    facts, page, _, printed = shown(awkward.withdrawn())
    assert sum(agent["ordered"] for agent in facts["agents"]) == facts["ordered"] == 36
    assert page.table("Costs by agent")["a2"][0] == "4"
    assert "withdrawn before 4 of them had results" in str(page.tables["Reasons for a2"])
    assert "withdrawn before 4 of its orders had results" in printed
    assert any("a2" in each["found_by"] for each in facts["campaigns"][0]["best_designs"])


def test_each_correction_is_shown_with_its_effect():
    ledger = awkward.corrected()
    facts, page, first, printed = shown(ledger)
    reading, outcome = facts["corrections"]
    before = chance(result_of(ledger[:-3]).verdict.p_best)
    assert list(page.table("Corrections").values())[1] == [
        f"y = {reading['design']}",
        "y = 77.5",
        *SIGNED.values(),
        f"It changed the verdict from a0 ({before}) to a tie between a0 and a1.",
    ]
    assert [outcome[key] for key in ("old", "new", "who")] == ["resolved", "failed", "lee"]
    assert facts["uncorrected"] == {"answer": f"a0 ({before})", "differs": True, "inseparable": 0}
    assert "On the uncorrected scores, the verdict would be a0" in first
    assert f"y 77.5 corrected from y = {reading['design']}" in first
    assert page.table("Observed outcomes")["a0"] == ["0 of 2 after a correction"]
    assert page.text.count("Observed") == page.text.count("Observed Corrected") > 0
    assert printed.count("Correction: ") == 2


def test_a_correction_that_changes_nothing_and_one_in_mid_trial_say_so():
    ledger = awkward.corrected()
    place = next(n for n, event in enumerate(ledger) if isinstance(event, ev.RoundReleased)) + 1
    result = result_of([*ledger[:place], ledger[-3], *ledger[place:-3]])
    [correction] = result.corrections
    assert correction.effect == "It left the verdict as it was."
    assert (result.uncorrected.differs, result.uncorrected.inseparable) == (False, 1)


@pytest.mark.parametrize(
    ("scores", "usual"),
    [
        ([(0.5, 0.5)] * 3 + [(0.5, 1.2)], "discovery"),
        ([(0.5, 0.5)] * 3 + [(1.2, 0.5)], "learning"),
        ([(0.5, 0.5), (0.5, 1.2), (1.2, 0.5)], "both"),
    ],
)
def test_the_usual_miss_is_the_gate_that_is_missed_more_often(scores, usual):
    trials = [Trace(0, 0, wave, 2, 8, 8, 0, *own, False) for wave, own in enumerate(scores)]
    assert gate_misses(trials)["usual"] == usual
