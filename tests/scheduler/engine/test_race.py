import math
from dataclasses import astuple

import numpy as np
import pytest
from scipy.stats import norm

from priors.record.records import Record
from scheduler.engine import belief
from scheduler.engine.belief import Outlook
from scheduler.engine.beliefs import pooled_prior, projection, propagation
from scheduler.engine.evidence import Clock
from scheduler.engine.registry import make_policy
from scheduler.engine.scheduling import Scheduler
from tests.support import finished, make_plan, openings, record_of, run_study, shape

THREE = "c0", "c1", "c2"


def first_quotas(plan, clocks=None, opening=None, budget=math.inf):
    """The quotas of the campaigns that open together, a row for each."""
    scheduler = Scheduler(plan, make_policy(plan.settings.policy, plan.settings.options))
    clocks = clocks or [Clock()] * len(plan.campaigns)
    opening = opening or tuple(range(len(clocks)))
    rows = scheduler.allocate(opening, clocks, budget)
    return np.array([row.quotas for row in rows])


def race_plan(successes=(9, 9, 0, 0), campaigns=None, **settings):
    campaigns = campaigns or [shape(name, capacity=16) for name in THREE]
    records = record_of(successes, 12, [campaign.name for campaign in campaigns])
    return make_plan(
        len(successes), campaigns, records, **{"policy": "race", "waves": 6, **settings}
    )


def test_stakes_are_the_slope_of_the_expected_best_rate():
    gap, spread = 0.05, math.hypot(0.08, 0.06)
    rates = np.random.default_rng(0).normal([0.5, 0.5 - gap], [0.08, 0.06], (50_000, 2))
    # E[max] = m + s * f(gap / s), whose slope in the variance is pdf(gap / s) / (2 s).
    smoothed = spread * math.hypot(1, 0.6)
    stakes = Outlook(rates.mean(axis=0), rates).stakes
    assert stakes == pytest.approx(norm.pdf(gap / smoothed) / (2 * smoothed), rel=0.02)


def test_it_funds_the_contenders_and_leaves_the_rest_of_the_capacity_unused():
    quotas = first_quotas(race_plan())
    assert quotas[:, :2].any(axis=0).all()
    assert not quotas[:, 2:].any()


def test_without_thrift_it_uses_all_capacity():
    assert (first_quotas(race_plan(options={"thrift": 0.0})) == 4).all()


def test_it_prefers_the_cheap_campaign():
    campaigns = [shape("c0", cost=20.0), shape("c1", cost=1.0)]
    assert first_quotas(race_plan(campaigns=campaigns)).sum(axis=1).tolist() == [0, 8]


def test_it_prefers_a_campaign_whose_outcomes_are_in_doubt():
    records = [Record(f"a{i}", c, s, 60) for i in range(2) for c, s in (("c0", 0), ("c1", 30))]
    plan = make_plan(2, [shape("c0"), shape("c1")], records, policy="race", waves=6)
    assert first_quotas(plan).sum(axis=1).tolist() == [0, 8]


def test_it_counts_on_the_work_that_is_pending_elsewhere():
    plan = race_plan((6, 6), [shape(name, capacity=4) for name in THREE])
    for busy in (0, 1):
        clocks = [Clock(), Clock(1, 1, (busy,)), Clock(1, 1, (busy,))]
        assert first_quotas(plan, clocks, opening=(0,))[0, 1 - busy] == 4


def test_agents_above_a_threshold_are_funded_first():
    plan = race_plan((12, 5, 5, 5), [shape(name, capacity=4) for name in THREE], threshold=0.6)
    assert first_quotas(plan).tolist() == [[4, 0, 0, 0]] * 3


def test_it_starts_only_trials_that_the_budget_can_finish():
    machine, _, _ = run_study(race_plan(budget=8 * 3 + 5))
    traces = machine.scheduler.evidence.traces()
    assert [trace.outcome is not None for trace in traces] == [True] * 3
    assert machine.ended == "budget"


def test_with_less_than_a_batch_it_still_learns_from_partial_trials():
    machine, ledger, _ = run_study(race_plan((6, 6), [shape(capacity=3)]))
    assert {sum(event.quotas.values()) for event in openings(ledger)} == {3}
    assert all(trace.offered == 6 for trace in machine.scheduler.evidence.traces())


def test_every_quota_has_a_reason_that_fits_it():
    _, ledger, _ = run_study(race_plan())
    first = openings(ledger)[0]
    for agent, quota in first.quotas.items():
        assert ("is worth its cost" if quota else "not worth") in first.reasons[agent]


def test_a_record_alone_never_stops_a_study():
    scheduler = Scheduler(race_plan((12, 0), stop_regret=0.2), make_policy("race"))
    assert scheduler.belief.outlook().regret < 0.2
    assert not scheduler.is_confident()
    scheduler.observe(finished(0, 1, True))
    assert scheduler.is_confident()


def test_it_stops_as_soon_as_expected_regret_is_small():
    stopped, _, _ = run_study(race_plan((12, 1, 0), stop_regret=0.03))
    endless, _, _ = run_study(race_plan((12, 1, 0)))
    assert (stopped.ended, endless.ended) == ("confident", "waves")
    assert stopped.scheduler.belief.outlook().regret < 0.03
    assert stopped.ordered < endless.ordered


def test_top_two_thompson_splits_between_leader_and_challenger():
    picks = [
        first_quotas(race_plan((8, 7, 0), [shape(capacity=4)], policy="thompson", seed=seed))[0]
        for seed in range(200)
    ]
    assert np.mean(picks, axis=0) / 4 == pytest.approx([0.5, 0.5, 0], abs=0.1)


def test_halving_halves_the_field_down_to_two():
    plan = race_plan([0] * 8, [shape(capacity=32)], policy="halving", waves=4)
    starts = [event for event in openings(run_study(plan)[1]) if event.round == 1]
    assert [sum(map(bool, event.quotas.values())) for event in starts] == [8, 4, 2, 2]


@pytest.mark.parametrize(("exploration", "funded"), [(0.1, [4, 0]), (4.0, [0, 4])])
def test_ucb_e_funds_the_highest_bound(exploration, funded):
    # The bounds are 0.8 + sqrt(a / 100) and 0.25 + sqrt(a / 4).
    records = [Record("a0", "c0", 80, 100), Record("a1", "c0", 1, 4)]
    options = {"exploration": exploration, "record_weight": 1}
    plan = make_plan(2, [shape(capacity=4)], records, policy="ucb-e", options=options)
    assert first_quotas(plan).tolist() == [funded]


@pytest.mark.parametrize("budget", range(8, 40, 2))
def test_the_controls_of_campaigns_that_open_together_never_break_the_budget(budget):
    campaigns = [shape(name, rounds=1, controls=("0", "1", "2")) for name in THREE[:2]]
    machine, _, _ = run_study(make_plan(4, campaigns, policy="race", budget=float(budget)))
    assert machine.ended and machine.spent <= budget


def test_the_constants_of_the_first_version_are_frozen():
    """A small change to one alters some stored study's audit, though perhaps no recorded one's."""
    policy = make_policy("race@1")
    assumed = (
        1.0,
        1.7,
        0.16,
        0.64,
        0.064,
        0.1,
        0.93,
        0.7,
        0.55,
        0.15,
        0.7,
        4.0,
        0.3,
        0.25,
        True,
        True,
    )
    assert (astuple(policy.assumptions)[:16], astuple(policy.thrift)) == (assumed, (0.4, 0.5))
    assert (belief.QUICK_DRAWS, belief.FINE_DRAWS) == (256, 2048)
    assert (belief.BANDWIDTH, belief.LEAST_VARIANCE) == (0.6, 1e-12)
    assert (propagation.OUTCOME_PASSES, propagation.DAMPING) == (4, 0.8)
    assert (projection.FEWEST_FINISHED, list(projection.OWN_SLOPES)) == (3, [1.0, 0.25])
    assert (projection.SLOPE_PRIOR, projection.TRIAL_WEIGHT) == (0.01, 0.5)
    prior = pooled_prior
    assert prior.AGENT_MULTIPLES == {0.45: 0.2, 1.0: 0.8}
    assert prior.INTERACTION_MULTIPLES == {0.45: 1 / 3, 0.85: 1 / 3, 1.3: 1 / 3}
    assert (prior.UNSEEN_LEVELS, prior.RECORDED_LEVELS) == ((1.5, 1.0), (1.0, 0.3))
    assert (prior.NOISE_PRIOR_TRIALS, prior.TUNED_CAMPAIGNS, prior.LARGE_GATE) == (6.0, 5, 16)
