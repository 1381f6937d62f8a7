"""A banked twin is never free, and its rehearsals are real runs."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest

from scheduler.engine.policies.even import Full
from scheduler.studyfile.shapes import shape_of
from simulations.rehearsals import bank
from simulations.sources.tables import TableSource, banked
from simulations.sweeps.arms import Arm
from simulations.sweeps.play import _SimulatedStudy, play_many
from simulations.sweeps.statistics import stopped_at
from tests.rehearsing import Eager
from tests.support import make_plan

ROSTER = "ridge-greedy", "random", "neighbours-greedy"


@pytest.fixture(scope="module")
def source(hill):
    campaigns = [hill(starts="fresh")]
    plan = replace(make_plan(3, [shape_of(campaigns[0], "study")]), agents=ROSTER)
    return TableSource(plan, campaigns, ROSTER, banked(campaigns, ROSTER, 10, 1))


def played(source, policy=Eager, twins="paid", scenario="cold", **settings):
    settings = {"rehearsals": 4, "waves": 2, "stop_regret": 0.0} | settings
    arm = Arm(policy, settings=settings, twins=twins)
    study = _SimulatedStudy(source.draw(scenario, 1), arm, arm.factory()())
    return study.play(), study._state


def test_a_study_pays_for_the_trials_that_fed_its_twin(source):
    unshared = partial(played, source, share_measurements=False)
    (plain, _), (paid, state), (rival, rivals) = (
        unshared(Full),
        unshared(),
        unshared(Full, "record"),
    )
    assert paid.all_in == rival.all_in == plain.all_in + 3 + 2 * 32
    assert paid.rounds == plain.rounds + 4
    assert plain.ordered < played(source)[0].ordered and played(source)[0].all_in < paid.all_in
    rehearsed = [
        (state.plan.agents[r.agent], r.discovery) for r in state.scheduler.evidence.rehearsals
    ]
    assert len(rehearsed) == 12 and not rivals.scheduler.evidence.rehearsals
    assert sorted(rehearsed) == sorted((r.agent, r.discovery) for r in rivals.plan.records)
    means = {name: np.mean([score for a, score in rehearsed if a == name]) for name in ROSTER}
    assert means["ridge-greedy"] > 1.5 * means["random"]


@pytest.mark.parametrize(("policy", "twins"), [("race", "paid"), ("ucb-e", "record")])
def test_no_laxer_stop_is_credited_with_stopping_on_rehearsals_alone(source, policy, twins):
    arm = Arm(policy, settings={"rehearsals": 4, "stop_regret": 0.0}, twins=twins)
    studies = play_many(source, "cold", arm, [1])
    ordered = studies.at_checkpoints("ordered")
    assert ordered[stopped_at(studies, 1.0)] > ordered[0]


def test_a_budget_that_cannot_pay_gets_no_twin(source):
    metrics, state = played(source, budget=40.0)
    assert metrics.spent <= 40 and not state.scheduler.evidence.twins


def test_an_earned_twin_comes_only_after_the_study_s_own_trials(source):
    assert not played(source, twins="earned", waves=1)[1].scheduler.evidence.twins
    metrics, state = played(source, twins="earned")
    assert len(state.scheduler.evidence.rehearsals) == 12
    assert metrics.all_in == played(source, Full)[0].all_in


def test_an_informed_agent_gains_nothing_on_a_twin(source):
    results = []
    for scenario in ("cold", "informed"):
        state = played(source, scenario=scenario)[1]
        results.append(
            {(state.plan.agents[r.agent], r[2:]) for r in state.scheduler.evidence.rehearsals}
        )
    assert results[0] == results[1]


def test_a_bank_is_extended_without_repeating_a_run(source, own_cache, monkeypatch):
    twin = partial(bank.BankedTwin, source.campaigns[0], ROSTER, 2, 0)
    first, runs, full_run = twin().rehearsals(1), [], bank.full_run
    monkeypatch.setattr(bank, "full_run", lambda *given: runs.append(1) or full_run(*given))
    assert [own[:1] for own in twin().rehearsals(2)] == first
    assert len(runs) == len(ROSTER)
