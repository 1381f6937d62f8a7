"""Beliefs and policies on campaigns with scores."""

import re
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from scipy.stats import multivariate_normal, norm

from priors.record.records import Record
from scheduler.engine.beliefs import pooled_scores
from scheduler.engine.beliefs.beta import BetaBelief
from scheduler.engine.beliefs.interim import projected_scores
from scheduler.engine.beliefs.mixed import pooled_belief
from scheduler.engine.beliefs.pooled import PooledBelief
from scheduler.engine.beliefs.pooled_prior import Assumptions
from scheduler.engine.beliefs.pooled_scores import ScoreBelief
from scheduler.engine.registry import BUILT_IN, make_policy
from scheduler.engine.scale import Scale
from scheduler.engine.scheduling import Scheduler
from scheduler.engine.verdict import verdict_of
from tests.scheduler.engine.scored_studies import compare, final, play, scored_plan, world
from tests.support import finished, make_plan, shape

YIELD = Scale("yield", "%", 0, 100)


def traces_of(scores, campaign=0):
    return [
        final(agent, wave, score, campaign)
        for agent, own in enumerate(scores)
        for wave, score in enumerate(own, 1)
    ]


def after(belief, traces):
    for trace in traces:
        belief.observe(trace)
    return belief


def verdict_on(scores, scale=YIELD):
    plan = make_plan(len(scores), [shape(scored=True, scale=scale)], policy="race")
    return verdict_of(after(Scheduler(plan, make_policy("race")), traces_of(scores)))


def by_quadrature(traces, agents, campaigns):
    """Draws of the rates, from the dense normal model of every trial, on a fine grid of noise."""
    own, common = pooled_scores.LEVELS[False]
    cells = np.array(list(product(range(agents), range(campaigns))))
    same_agent, same_campaign = (cells[:, [k]] == cells[:, k] for k in (0, 1))
    seen = np.eye(len(cells))[[t.agent * campaigns + t.campaign for t in traces]]
    scores = np.array([trace.score for trace in traces]) - 0.5
    parts = []
    for noise, (general, chance), (particular, other) in product(
        np.geomspace(0.004, 0.8, 50),
        pooled_scores.AGENT_MULTIPLES.items(),
        pooled_scores.INTERACTION_MULTIPLES.items(),
    ):
        prior = common**2 + own**2 * same_campaign + (0.1 * general) ** 2 * same_agent
        prior = prior + (0.1 * particular) ** 2 * np.eye(len(cells))
        total = seen @ prior @ seen.T + noise**2 * np.eye(len(traces))
        gain = prior @ seen.T @ np.linalg.inv(total)
        weight = chance * other * norm.pdf(np.log(noise / 0.06), scale=0.7)
        weight *= multivariate_normal.pdf(scores, cov=total)
        parts.append((weight, 0.5 + gain @ scores, prior - gain @ seen @ prior))
    rng, weights = np.random.default_rng(0), np.array([part[0] for part in parts])
    counts = rng.multinomial(60_000, weights / weights.sum())
    draws = [rng.multivariate_normal(*p[1:], n) for p, n in zip(parts, counts, strict=True) if n]
    return np.concatenate(draws).clip(0, 1).reshape(-1, agents, campaigns).mean(axis=2)


@pytest.mark.parametrize(
    "scores",
    [
        [[[0.7], [0.55], [0.5]]],
        [[[0.7, 0.62], [0.55, 0.63], []]],
        [[[0.60, 0.62, 0.59, 0.63], [0.58, 0.61, 0.57], [0.4]]],
        [[[0.7, 0.6], [0.5, 0.58], [0.5]], [[0.3, 0.41], [0.35, 0.27], []]],
    ],
)
def test_the_pooled_belief_agrees_with_quadrature(scores):
    traces = [trace for c, own in enumerate(scores) for trace in traces_of(own, c)]
    belief = ScoreBelief(scored_plan(3, len(scores)), Assumptions(noise_allowance=1))
    outlook, exact = after(belief, traces).outlook(20_000), by_quadrature(traces, 3, len(scores))
    assert outlook.estimates == pytest.approx(exact.mean(axis=0), abs=0.003)
    assert outlook.p_best == pytest.approx(np.eye(3)[exact.argmax(axis=1)].mean(axis=0), abs=0.02)
    for agent in range(3):
        ends = np.quantile(exact[:, agent], [0.05, 0.95])
        assert outlook.interval(agent) == pytest.approx(ends, abs=0.04 * np.ptp(ends))


def test_each_campaign_has_its_own_noise():
    rng = np.random.default_rng(0)
    traces = [
        trace
        for campaign, noise in enumerate([0.04, 0.12])
        for trace in traces_of(rng.normal(0.5, noise, (3, 40)), campaign)
    ]
    belief = ScoreBelief(scored_plan(3, 2), Assumptions(noise_allowance=1))
    assert after(belief, traces).noise() == pytest.approx([0.04, 0.12], rel=0.2)


def two_trials_of_each(apart):
    """One agent leads by 20 points, and each agent's two trials are so far apart."""
    return verdict_on(np.array([[0.72], [0.52], [0.51], [0.45]]) + np.array([-apart, apart]) / 2)


@pytest.mark.parametrize("apart", [0.01, 0.04, 0.07])
def test_a_lead_of_twenty_points_is_clear_after_two_trials_of_each(apart):
    verdict = two_trials_of_each(apart)
    assert (verdict.recommended, verdict.too_close) == ("a0", ())
    assert verdict.p_best >= 0.95


def test_equal_scores_are_a_tie_in_the_objectives_units():
    verdict = verdict_on([[0.7, 0.74], [0.74, 0.7], [0.5, 0.5]])
    assert re.match(r"The best agents find 7\d ± \d % yield\. a0 and a1 are tied", verdict.sentence)


def test_the_same_lead_is_not_clear_if_trials_differ_by_as_much():
    assert 0.5 < two_trials_of_each(0.2).p_best < 0.9


@pytest.mark.parametrize(
    ("scale", "words"),
    [
        (YIELD, r"a0 finds 7\d ± \d % yield, 2\d points more than the next\."),
        (Scale("loss", "mV", 500, 300), r"a0 finds 35\d ± \d+ mV loss, 4\d mV less than the next"),
        (None, r"a0 scores 0\.7\d ± 0\.0\d, 0\.2\d more than the next\."),
    ],
)
def test_the_verdict_is_in_the_units_of_the_objective(scale, words):
    scores = [[0.73, 0.75, 0.76], [0.5, 0.53, 0.52], [0.5, 0.49, 0.52]]
    assert re.match(words, verdict_on(scores, scale).sentence)


def test_the_beta_belief_takes_a_score_as_a_fractional_success():
    belief = after(BetaBelief(scored_plan(2)), traces_of([[0.9, 0.7], []]))
    assert belief.cell(0, 0)[:2] == pytest.approx((1 + 1.6, 1 + 0.4))
    belief.observe(final(0, 2, 0.2))
    assert belief.estimates == pytest.approx([2.1 / 4, 0.5])


def test_an_interim_score_is_moved_by_what_finished_trials_gained():
    whole = final(0, 1, 0.8)._replace(earlier=((4, 0.5),))
    half = final(1, 1, 0.6)._replace(round=1, offered=4, final=False)
    retracted = final(2, 1, 0.1)._replace(final=False)
    [projected] = projected_scores([whole, half, retracted], shape(scored=True))
    guess = 0.5 * 0.5 * (1 - 0.6)
    assert projected == (half, pytest.approx(0.6 + (0.3 + guess) / 2), 0.5)
    belief = after(ScoreBelief(scored_plan()), [whole, half]).outlook()
    assert np.ptp(belief.interval(1)) > 1.3 * np.ptp(belief.interval(0))


def test_a_record_of_scores_is_a_prior_that_live_trials_can_overturn():
    past = {"a0": (0.85, 0.88, 0.9), "a1": (0.5, 0.55, 0.6), "a2": (0.45, 0.5, 0.52)}
    records = [Record(a, "c0", score, scored=True) for a, own in past.items() for score in own]
    belief = ScoreBelief(scored_plan(records=records))
    assert belief.outlook().p_best[0] > 0.7
    before = belief.doubts()[0]
    after(belief, traces_of([[0.35, 0.3, 0.33], [0.55, 0.6, 0.56], [0.5, 0.46, 0.5]]))
    assert belief.outlook().leader == 1
    assert belief.doubts()[0] > before + 0.15


def test_a_replay_knows_the_rate_once_every_run_is_seen():
    plan = replace(scored_plan(2), trials_on_file=((2,), (2,)))
    outlook = after(ScoreBelief(plan), traces_of([[0.9, 0.7], [0.4]])).outlook()
    assert outlook.interval(0) == pytest.approx((0.8, 0.8))
    assert np.ptp(outlook.interval(1)) > 0.1


def test_a_mixed_study_averages_over_both_kinds_of_campaign():
    outcomes = [finished(0, 1, False), finished(1, 1, True)]
    scores = traces_of([[0.8, 0.7], [0.3]])
    gated = after(PooledBelief(make_plan(2)), outcomes).outlook().estimates
    scored = after(ScoreBelief(scored_plan(2)), scores).outlook().estimates
    plan = make_plan(2, [shape("s", scored=True), shape("g")])
    mixed = after(pooled_belief(plan), [*scores, *(t._replace(campaign=1) for t in outcomes)])
    assert mixed.outlook().estimates == pytest.approx((gated + scored) / 2)


@pytest.mark.parametrize("mixed", [False, True])
@pytest.mark.parametrize("policy", BUILT_IN)
def test_every_policy_finds_a_clear_leader(policy, mixed):
    runs = 0.2 * world(0, 4, 2) + np.array([0.1, 0.2, 0.8, 0.15])[:, None, None]
    plan = scored_plan(4, 2, policy=policy, waves=4)
    if mixed:
        plan = replace(plan, campaigns=(plan.campaigns[0], shape("c1", capacity=12)))
    assert verdict_of(play(plan, runs).scheduler).recommended == "a2"


def test_race_is_calibrated_and_halves_a_full_evaluation_on_three_campaigns():
    studies = np.array([compare(seed, 3) for seed in range(5000, 5120)])
    share, regret, full_regret, covered = studies.T
    extra = regret - full_regret
    assert 0.85 <= covered.mean() <= 0.95
    assert share.mean() <= 0.5
    assert extra.mean() + 1.65 * extra.std() / len(extra) ** 0.5 < 0.005
