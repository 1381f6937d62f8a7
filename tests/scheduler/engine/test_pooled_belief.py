import itertools
from dataclasses import replace

import numpy as np
import pytest
from scipy.special import ndtr
from scipy.stats import multivariate_normal, norm

from priors.fit.hierarchy import Spreads, fit_hierarchy
from priors.record.margins import REACH, margin
from priors.record.records import Record
from scheduler.engine.beliefs.pooled import PooledBelief
from scheduler.engine.beliefs.pooled_prior import UNSEEN_LEVELS, Assumptions
from scheduler.engine.beliefs.two_way import Sites, StandardDraws, TablePosterior, TablePrior
from scheduler.engine.evidence import Trace
from tests.support import make_plan, shape

PLAIN = Assumptions(
    0.8, 0.6, 0.15, hit_noise=0, score_weight=1, score_trust=1e9, learn_spreads=False
)


def plan_of(agents, campaigns, records=()):
    return make_plan(agents, [shape(f"c{c}") for c in range(campaigns)], records)


def trial(agent, campaign, wave, score, scored=True):
    return Trace(agent, campaign, wave, 2, 8, 8, 0, score if scored else None, None, score >= 1)


def belief_after(traces, plan, assumptions=None):
    belief = PooledBelief(plan, assumptions)
    for trace in traces:
        belief.observe(trace)
    return belief


def random_table(rng, variants, priors, agents=3, campaigns=2):
    size = variants, priors, agents, campaigns
    shares = rng.dirichlet(np.full(priors, 5), (variants, agents)).transpose(0, 2, 1)
    prior = TablePrior(
        np.log(rng.dirichlet(np.full(variants, 5))),
        np.log(shares),
        rng.normal(size=size),
        rng.uniform(0.5, 1.5, size),
        rng.uniform(0.3, 1.5, size),
        rng.normal(size=(variants, campaigns)),
        np.linalg.inv(0.3 * np.eye(campaigns) + 0.1),
    )
    counts = rng.integers(1, 4, (agents, campaigns)).astype(float)
    return prior, counts, rng.normal(size=counts.shape)


def by_enumeration(prior, counts, means):
    """Every variant and choice of priors, each as one dense Gaussian."""
    variants, priors, agents, campaigns = prior.mean.shape
    weights, firsts, seconds = [], [], []
    for v, *chosen in itertools.product(range(variants), *[range(priors)] * agents):
        pick = v, chosen, range(agents)
        mean = (prior.mean[pick] + prior.level_mean[v]).ravel()
        loading = prior.loading[pick].ravel()
        cover = np.kron(np.ones((agents, agents)), np.linalg.inv(prior.level_precision))
        cover += np.outer(loading, loading) * np.kron(np.eye(agents), np.ones((campaigns,) * 2))
        cover += np.diag(prior.variance[pick].ravel())
        seen = cover + np.diag(1 / counts.ravel())
        gain = cover @ np.linalg.inv(seen)
        chance = np.exp(prior.log_variants[v] + prior.log_shares[pick].sum())
        weights.append(chance * multivariate_normal(mean, seen).pdf(means.ravel()))
        firsts.append(mean + gain @ (means.ravel() - mean))
        seconds.append(cover - gain @ cover + np.outer(firsts[-1], firsts[-1]))
    first = np.average(firsts, axis=0, weights=weights)
    return first, np.average(seconds, axis=0, weights=weights) - np.outer(first, first)


@pytest.mark.parametrize("seed", range(4))
def test_the_table_is_exact_with_one_prior_for_each_agent(seed):
    prior, counts, means = random_table(np.random.default_rng(seed), variants=3, priors=1)
    mean, variance = TablePosterior(prior, Sites(counts, counts * means)).moments()
    expected, covariance = by_enumeration(prior, counts, means)
    assert mean.ravel() == pytest.approx(expected, abs=1e-9)
    assert variance.ravel() == pytest.approx(covariance.diagonal(), abs=1e-9)


@pytest.mark.parametrize("priors", [1, 2])
@pytest.mark.parametrize("seed", range(3))
def test_draws_agree_with_enumeration(seed, priors):
    rng = np.random.default_rng(seed)
    prior, counts, means = random_table(rng, variants=2, priors=priors)
    posterior = TablePosterior(prior, Sites(counts, counts * means))
    draws = posterior.draw(StandardDraws.sample(rng, 60_000, *counts.shape)).reshape(60_000, -1)
    expected, covariance = by_enumeration(prior, counts, means)
    tolerance = 0.02 if priors == 1 else 0.05
    assert draws.mean(axis=0) == pytest.approx(expected, abs=tolerance)
    assert np.cov(draws.T) == pytest.approx(covariance, abs=tolerance)


@pytest.mark.parametrize(("passes", "fails"), [(1, 0), (0, 3), (7, 3), (40, 0), (150, 350)])
def test_outcomes_alone_agree_with_quadrature(passes, fails):
    scores = [1.0] * passes + [0.0] * fails
    traces = [trial(0, 0, wave, score, scored=False) for wave, score in enumerate(scores)]
    outlook = belief_after(traces, plan_of(1, 1), PLAIN).outlook(20_000)
    skill = np.linspace(-12, 12, 20_001)
    spread = np.linalg.norm([*UNSEEN_LEVELS, PLAIN.agent_spread, PLAIN.interaction_spread])
    density = norm.pdf(skill, 0, spread) * ndtr(skill) ** passes * ndtr(-skill) ** fails
    assert outlook.estimates[0] == pytest.approx(np.average(ndtr(skill), weights=density), abs=0.02)


@pytest.mark.parametrize("scored", [True, False])
def test_it_agrees_with_pymc(scored):
    rng = np.random.default_rng(4)
    skills = rng.normal(0, 0.8, (5, 1)) + rng.normal(0, 0.6, (5, 4)) + rng.normal(0, 0.7, 4)
    # Repeats would revise the noise, which PyMC is given here; outcomes need them to say much.
    waves = 1 if scored else 3
    margins = PLAIN.noise * (skills + rng.normal(size=(waves, 5, 4)))
    scores = 1 + REACH * np.sinh(margins / REACH)
    traces = [trial(a, c, w, float(s), scored) for (w, a, c), s in np.ndenumerate(scores)]
    assert margin(scores[0, 0, 0], None) == pytest.approx(margins[0, 0, 0])
    records = [
        Record(f"a{t.agent}", f"c{t.campaign}", int(t.outcome), 1, t.discovery) for t in traces
    ]
    fixed = Spreads(0.8, 0.6, *UNSEEN_LEVELS, PLAIN.noise, noise_scatter=0)
    fit = fit_hierarchy(records, fixed=fixed, draws=700)
    assert not fit.diagnostics.problems

    outlook = belief_after(traces, plan_of(5, 4), PLAIN).outlook(20_000)
    assert outlook.estimates == pytest.approx(fit.rates.mean(axis=0), abs=0.015)
    assert outlook.draws.std(axis=0) == pytest.approx(fit.rates.std(axis=0), rel=0.12)
    p_best = np.bincount(fit.rates.argmax(axis=1), minlength=5) / len(fit.rates)
    assert outlook.p_best == pytest.approx(p_best, abs=0.05)


def test_it_converges_to_the_pass_rate_even_where_scores_mislead():
    # The first passes narrowly and fails badly, the second the reverse: mean scores rank wrongly.
    habits = [[1.01] * 8 + [0.1] * 2, [1.8] * 4 + [0.99] * 6]
    traces = [
        trial(agent, 0, wave, score)
        for agent, acquisition in enumerate(habits)
        for wave, score in enumerate(acquisition * 60)
    ]
    outlook = belief_after(traces, plan_of(2, 1)).outlook()
    assert outlook.estimates == pytest.approx([0.8, 0.4], abs=0.01)
    low, high = outlook.interval(0)
    assert low < 0.8 < high < low + 0.07


def test_results_on_one_campaign_inform_the_others():
    traces = [trial(a, c, 1, s) for c in range(3) for a, s in enumerate([1.3, 0.7])]
    skills = belief_after(traces, plan_of(2, 4)).outlook().skills
    untried = skills[:, 0, 3] - skills[:, 1, 3]
    assert untried.mean() > 0.5


def test_a_wide_pass_says_more_than_a_narrow_one():
    traces = [trial(0, 0, 1, 1.4), trial(1, 0, 1, 1.01)]
    wide, narrow = belief_after(traces, plan_of(2, 1)).outlook().estimates
    assert wide > narrow + 0.1


def test_a_record_is_discounted_when_live_results_contradict_it():
    rng = np.random.default_rng(0)
    recorded, real = [1.35, 1.05, 0.95, 0.9], [0.7, 1.05, 0.95, 0.9]
    cells = list(itertools.product(range(4), range(5), range(3)))
    scores = [recorded[a] + rng.normal(0, 0.1) for a, _, _ in cells]
    records = [
        Record(f"a{a}", f"c{c}", int(s >= 1), 1, s)
        for (a, c, _), s in zip(cells, scores, strict=True)
    ]
    plan = plan_of(4, 5, records)
    live = [trial(a, c, 1, real[a] + rng.normal(0, 0.1)) for a, c, w in cells if w == 0]
    before, after = PooledBelief(plan), belief_after(live, plan)
    assert (before.outlook().leader, after.outlook().leader) == (0, 1)
    assert before.doubts()[0] < 0.6
    assert after.doubts()[0] > 0.95
    assert after.doubts()[1:].max() < 0.3


def test_a_record_on_other_campaigns_counts():
    records = [Record("a0", f"old{c}", 0, 5) for c in range(6)]
    records += [Record("a1", f"old{c}", 5, 5) for c in range(6)]
    assert PooledBelief(plan_of(2, 2, records)).outlook().p_best[1] > 0.7


def test_an_unfinished_trial_counts_until_its_outcome_replaces_it():
    plan = plan_of(2, 1)
    poor_start, end = Trace(0, 0, 1, 1, 4, 4, 0, 0.0), trial(0, 0, 1, 1.2)
    blank = PooledBelief(plan).outlook().estimates[0]
    assert belief_after([poor_start], plan).outlook().estimates[0] < blank - 0.05
    both, only_end = (belief_after(t, plan).outlook() for t in ([poor_start, end], [end]))
    assert np.array_equal(both.draws, only_end.draws)


def test_the_outlook_does_not_depend_on_when_it_was_asked_for():
    plan, traces = plan_of(3, 2), [trial(a, a % 2, 1, 0.9 + a / 10) for a in range(3)]
    asked = PooledBelief(plan)
    for trace in traces:
        asked.observe(trace)
        asked.outlook()
    assert np.array_equal(asked.outlook().draws, belief_after(traces, plan).outlook().draws)


def test_replayed_runs_leave_no_doubt_once_all_are_seen():
    plan = replace(plan_of(2, 2), trials_on_file=((1, 1), (1, 1)))
    traces = [trial(a, c, 1, float(a or c), scored=False) for a in range(2) for c in range(2)]
    outlook = belief_after(traces, plan).outlook()
    assert outlook.estimates == pytest.approx([0.5, 1.0])
    assert outlook.regret == 0


@pytest.mark.parametrize("score", [0.0, 1.0, 50.0])
def test_scores_that_never_vary_give_a_usable_belief(score):
    traces = [trial(a, c, w, score) for a in range(3) for c in range(2) for w in range(30)]
    outlook = belief_after(traces, plan_of(3, 2)).outlook()
    assert outlook.estimates == pytest.approx(float(score >= 1), abs=0.1)
    assert outlook.p_best == pytest.approx(1 / 3, abs=0.08)


@pytest.mark.parametrize("crash", [{"ordered": 0, "discovery": 0.0}, {"learning": 0.0}])
def test_a_crash_counts_as_one_failure_and_not_as_a_hopeless_score(crash):
    failure = trial(0, 0, 1, 1.2)._replace(outcome=False)
    crashed, plain = (
        belief_after([trace], plan_of(1, 1)).outlook()
        for trace in (failure._replace(**crash), failure._replace(discovery=None))
    )
    assert np.array_equal(crashed.draws, plain.draws)
    assert crashed.interval(0)[1] > 0.5


@pytest.mark.parametrize("needed", [2, 4, 8])
def test_one_lucky_trial_at_a_small_gate_leaves_doubt(needed):
    plan = make_plan(2, [replace(shape(), hits_needed=needed)])
    outlook = belief_after([trial(0, 0, 1, 2.0), trial(1, 0, 1, 0.5)], plan).outlook()
    assert outlook.interval(0)[0] < 0.85


def test_a_small_gate_is_taken_for_as_noisy_as_its_count():
    scatter = np.zeros((2, 3))
    noise = Assumptions().noise_from(scatter, [4, 100])
    assert noise == pytest.approx([0.32, 0.16, 0.16])
    scatter[:] = [[10.0], [1000.0]]  # A thousand repeats, with a variance of 0.01.
    assert Assumptions().noise_from(scatter, [4, 100]) == pytest.approx(0.1, rel=0.02)


def test_a_record_counts_for_less_at_a_small_gate():
    records = [Record("a0", "c0", 9, 10), Record("a1", "c0", 1, 10)]
    large, small = (
        PooledBelief(make_plan(2, [replace(shape(), hits_needed=needed)], records)).outlook()
        for needed in (30, 3)
    )
    assert 0.55 < small.p_best[0] < large.p_best[0] - 0.08
