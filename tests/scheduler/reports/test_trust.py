from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import fisher_exact

from lab_adapters.lab import Reading, WellStatus
from priors.fit import hierarchy
from priors.fit.convergence import Diagnostics
from priors.outcome.model import default_outcome_model
from scheduler.reports.facts import study_facts
from scheduler.reports.page import render_report
from scheduler.reports.trust.lab import shifts
from scheduler.reports.trust.record_conflicts import Counts, exact_test
from scheduler.reports.trust.trends import rising_scores
from scheduler.results.result import result_of
from scheduler.state import events as ev
from scheduler.state.study_state import StudyState
from tests.scheduler.reports.pages import Page, toy_facts
from tests.support import ToyPerformer, finished, make_plan, record_of, run_study, shape


class Scripted(ToyPerformer):
    """Gives each trial the score that `score(agent, wave)` says, and shifts readings by wave."""

    def __init__(self, plan, score, drift=0.0, predicted=False):
        super().__init__(plan)
        self.score, self.drift, self.predicted = score, drift, predicted

    def measure(self, task, name):
        ended = super().measure(task, name)
        values = [reading.values["y"] + self.drift * task.wave for reading in ended.readings]
        wells = (Reading(WellStatus.MEASURED, {"y": y}, "", self.predicted) for y in values)
        return replace(ended, readings=tuple(wells))

    def release(self, task, machine):
        scores = {agent: self.score(agent, task.wave) for agent in task.agents}
        return {
            f"a{agent}": ev.Progress(
                2, score, None, score >= 1 if agent in task.finishing else None
            )
            for agent, score in scores.items()
        }


def scripted(score, records=(), controls=(), policy="full", waves=6, hits_needed=4, **lab):
    campaign = replace(shape(controls=controls), hits_needed=hits_needed)
    plan = make_plan(2, [campaign], records, policy=policy, waves=waves)
    about = {"objective": "y", "direction": "max", "limits": {}}
    machine = StudyState(ev.StudyStarted(plan, 1, {"campaigns": {"c0": about}}))
    return result_of([machine.started, *Scripted(plan, score, **lab).drive(machine)])


def a0_passes(agent, wave):
    return 0.5 if agent else 1.3


def cautions(facts):
    return {name for name, check in facts["trust"].items() if check["status"] == "caution"}


def test_a_clear_study_raises_no_caution():
    facts = study_facts(scripted(a0_passes, record_of([3, 0], 3), controls=("1", "2")))
    assert {name: check["status"] for name, check in facts["trust"].items()} == {
        "coverage": "fine",
        "other_priors": "fine",
        "record_conflicts": "fine",
        "drift": "fine",
        "rising_scores": "fine",
        "lost_trials": "fine",
        "outcome_model": "fine",
        "mcmc": "unchecked",
    }
    assert (
        "No check found a problem, but 1 of the 8 could not be made"
        in Page(render_report(facts)).text
    )


@pytest.mark.parametrize("policy", ["full", "race"])
def test_a_verdict_that_rests_on_the_record_is_flagged_at_the_top(policy):
    def close(agent, wave):
        return 1.02 if agent == 0 and wave == 1 else 0.98

    # At a small gate, `race` would not let the record outweigh the live results.
    record = record_of([0, 10], 10)
    facts = study_facts(scripted(close, record, policy=policy, waves=1, hits_needed=20))
    if policy == "race":
        labels = [row["prior"] for row in facts["trust"]["other_priors"]["rows"]]
        assert "The record at 0.25 times its weight" in labels
    page = Page(render_report(facts))
    assert (facts["recommended"], "other_priors" in cautions(facts)) == ("a1", True)
    assert page.table("Other priors")["No record at all"][0] == "a0"
    assert "depends on the prior" in page.text.partition("Best designs found")[0]


def test_a_memorised_record_conflicts_with_live_results():
    facts = study_facts(scripted(a0_passes, record_of([5, 6], 6)))
    honest, memorised = facts["trust"]["record_conflicts"]["rows"]
    assert (honest["conflict"], memorised["conflict"]) == (False, True)
    assert memorised["doubt"] > memorised["doubt_before"]
    assert Page(render_report(facts)).table("Record against live results")["a1"][:2] == [
        "6 of 6",
        "0 of 6",
    ]


@pytest.mark.parametrize("cell", [(3, 3, 0, 6), (5, 9, 2, 4), (0, 3, 0, 2), (40, 300, 5, 6)])
def test_on_one_campaign_the_exact_test_is_fishers(cell):
    table = [[cell[0], cell[1] - cell[0]], [cell[2], cell[3] - cell[2]]]
    assert exact_test([Counts(*cell)]) == pytest.approx(fisher_exact(table).pvalue)


def test_an_easy_campaign_is_no_conflict_with_a_hard_one():
    assert exact_test([Counts(9, 9, 1, 1), Counts(0, 1, 0, 9)]) == pytest.approx(1)


def test_an_agent_that_remembers_is_named():
    facts = study_facts(scripted(lambda agent, wave: 0.6 + 0.15 * wave * agent))
    rows = Page(render_report(facts)).table("Scores across waves")
    assert (rows["a0"][-1], rows["a1"][-1], rows["a1"][1]) == ("no", "yes", "+15%")


def test_noise_seldom_passes_for_remembering():
    rng, result = np.random.default_rng(0), scripted(a0_passes, waves=1)
    blank = [finished(agent, wave, True) for agent in range(2) for wave in range(1, 5)]
    studies = ([t._replace(discovery=rng.normal(1, 0.2)) for t in blank] for _ in range(400))
    statuses = [rising_scores(replace(result, trials=trials)).status for trials in studies]
    assert 0 < statuses.count("caution") <= 16


def test_drifting_controls_are_flagged():
    facts = study_facts(scripted(a0_passes, controls=("1", "2"), waves=3, drift=0.2))
    assert cautions(facts) == {"drift"}
    assert [row["shift"] for row in facts["trust"]["drift"]["rows"]] == pytest.approx([0.2, 0.4])
    assert Page(render_report(facts)).table("Drift in the controls")["c0"][:3] == ["3", "2", "+0.4"]
    assert facts["costs"]["measured"] == facts["ordered"] + 6
    assert facts["costs"]["shared"] == 0


def test_a_missing_control_or_a_noisy_one_is_no_drift():
    missing = [(1, "blank", 0.0), (1, "full", 100.0), (2, "full", 100.0), (3, "blank", 0.0)]
    noisy = [(1, "c", 48.0), (1, "c", 52.0), (2, "c", 50.0), (2, "c", 55.0)]
    assert [row["drifted"] for row in shifts(missing, 10) + shifts(noisy, 10)] == [False] * 3
    assert shifts([(1, "c", 50.0), (2, "c", 70.0)], 10)[0]["drifted"]


def test_predicted_readings_are_owned_up_to():
    assert cautions(study_facts(scripted(a0_passes, waves=3, predicted=True))) == {"predicted"}


def test_trials_lost_to_the_lab_are_listed():
    ledger = run_study(make_plan(2, policy="full", retries=0), failure_rate=0.3)[1]
    last = [event for event in ledger if isinstance(event, ev.RoundReleased)][-1]
    last.progress["a1"] = ev.Progress(3, 0.75, note="No outcome: the lab lost 1 of its wells.")
    facts = study_facts(result_of(ledger))
    check = facts["trust"]["lost_trials"]
    assert [(row["agent"], row["wave"]) for row in check["rows"]] == [("a1", 2)]
    assert check["status"] == "caution"
    assert f"{facts['costs']['failed']} wells failed" in check["sentence"]


def test_the_shipped_outcome_model_is_called_weak_and_another_is_not():
    plan = make_plan(3, [shape(capacity=6)], policy="uniform")
    own = toy_facts(plan)["trust"]["outcome_model"]
    shipped = toy_facts(replace(plan, outcome_model=default_outcome_model()))["trust"]
    assert "no better than the base rate" in shipped["outcome_model"]["sentence"]
    assert (own["shipped"], own["status"], own["partial_trials"]) == (None, "caution", 6)


def test_the_outcome_model_is_scored_on_early_rounds_alone():
    result = scripted(a0_passes, waves=2)
    early = [finished(0, 1, None)._replace(round=1, offered=4, discovery=s) for s in (1.3, 0.5)]
    passing, failing = (
        result.plan.outcome_model.probability(trace.history(shape())) for trace in early
    )
    here = study_facts(result)["trust"]["outcome_model"]["here"]
    assert here["brier"] == pytest.approx(((1 - passing) ** 2 + failing**2) / 2)
    assert (here["trials"], here["base_brier"]) == (4, 0.25)


@pytest.mark.parametrize(
    ("rates", "problems", "status", "words"),
    [
        ((0.8, 0.2), (), "fine", "also answers a0"),
        ((0.2, 0.8), (), "caution", "instead answers a1"),
        ((0.8, 0.2), ("3 draws diverged",), "caution", "cannot be relied on here: 3 draws"),
    ],
)
def test_the_cross_check_reports_what_the_sampler_found(
    monkeypatch, rates, problems, status, words
):
    def fit(records, agents, campaigns, **_):
        assert [sum(r.successes for r in records if r.agent == a) for a in agents] == [3 + 2, 0]
        diagnostics = Diagnostics(1.004, 1500.0, len(problems) * 3, problems)
        return hierarchy.HierarchyFit(
            agents, campaigns, np.array([rates] * 8), [], {}, 4, diagnostics
        )

    monkeypatch.setattr(hierarchy, "fit_hierarchy", fit)
    facts = study_facts(scripted(a0_passes, record_of([3, 0], 3), waves=2), mcmc=True)
    text = Page(render_report(facts)).text
    assert facts["trust"]["mcmc"]["status"] == status
    assert words in text
    assert "Worst R-hat: 1.004. Lowest effective sample size: 1,500." in text
