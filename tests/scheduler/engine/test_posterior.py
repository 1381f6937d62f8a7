import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.integrate import quad

from scheduler.engine.beliefs.beta import BetaBelief
from scheduler.engine.beliefs.beta_mixture import BetaMixture
from scheduler.engine.evidence import Trace
from tests.support import MODEL, finished, make_plan, record_of, shape


def likelihood(theta, factors):
    return math.prod(theta * if_so + (1 - theta) * if_not for if_so, if_not in factors)


def moment(alpha, beta, factors, power):
    def integral(k):
        weight = {"weight": "alg", "wvar": (alpha - 1, beta - 1)}
        return quad(lambda theta: theta**k * likelihood(theta, factors), 0, 1, **weight)[0]

    return integral(power) / integral(0)


def partial(agent, wave, hits, number=1):
    return Trace(agent, 0, wave, number, 3 * number, 3 * number, hits, hits / 4)


def factor(trace):
    if trace.outcome is not None:
        return (1, 0) if trace.outcome else (0, 1)
    return math.exp(MODEL.log_ratio(trace.history(shape()))), 1


def belief_after(plan, traces):
    belief = BetaBelief(plan)
    for trace in traces:
        belief.observe(trace)
    return belief


@pytest.mark.parametrize(
    ("factors", "mean"),
    [
        ([(4, 1)], 0.410526),
        ([(1, 0)], 0.533333),
        ([(0, 1)], 0.2),
        ([(1, 0), (1, 3)], 0.468966),
        ([(4, 1), (4, 1)], 0.517925),
    ],
)
def test_worked_posterior_means(factors, mean):
    assert BetaMixture(0.6, 1.4).given(factors).mean == pytest.approx(mean, abs=5e-7)


ratios = st.tuples(st.floats(0.05, 20), st.floats(0.05, 20)) | st.sampled_from([(1, 0), (0, 1)])


@given(st.floats(0.05, 8), st.floats(0.05, 8), st.lists(ratios, max_size=7))
def test_moments_agree_with_quadrature(alpha, beta, factors):
    expected = [moment(alpha, beta, factors, power) for power in (1, 2)]
    assert BetaMixture(alpha, beta).given(factors).moments() == pytest.approx(expected, rel=1e-5)


def test_a_trials_factor_is_replaced_not_multiplied_in():
    first, second = partial(0, 1, hits=3), partial(0, 1, hits=5, number=2)
    estimate = belief_after(make_plan(), [first, second]).estimates[0]
    assert estimate == pytest.approx(moment(1, 1, [factor(second)], 1))
    assert estimate < moment(1, 1, [factor(first), factor(second)], 1) - 0.02


def test_an_outcome_erases_what_the_history_suggested():
    belief = belief_after(make_plan(), [partial(0, 1, hits=3), finished(0, 1, False)])
    assert belief.estimates[0] == pytest.approx(1 / 3)


def test_factors_of_different_trials_multiply_and_any_can_be_replaced():
    kept = [partial(0, 2, hits=0), finished(0, 3, True), partial(0, 1, hits=5, number=2)]
    belief = belief_after(make_plan(), [partial(0, 1, hits=1), *kept])
    assert belief.estimates[0] == pytest.approx(moment(1, 1, [factor(t) for t in kept], 1))


def test_an_estimate_is_the_mean_over_campaigns():
    plan = make_plan(campaigns=[shape("c0"), shape("c1")])
    belief = belief_after(plan, [finished(1, 1, True, campaign=1)])
    assert belief.estimates.tolist() == pytest.approx([0.5, (1 / 2 + 2 / 3) / 2, 0.5])


def test_intervals_p_best_and_regret_agree_with_quadrature():
    plan = make_plan(records=record_of([1, 2, 2], 3), prior_strength=4.0)
    traces = [partial(0, 1, 3), finished(0, 2, True), partial(1, 1, 0), partial(2, 1, 2)]
    grid = (np.arange(20_000) + 0.5) / 20_000
    masses = []
    for agent, successes in enumerate([1, 2, 2]):
        mu = (successes + 2 * 0.5) / (3 + 2)
        density = grid ** (4 * mu - 1) * (1 - grid) ** (4 * (1 - mu) - 1)
        density *= likelihood(grid, [factor(t) for t in traces if t.agent == agent])
        masses.append(density / density.sum())
    masses = np.array(masses)
    below = masses.cumsum(axis=1) - masses / 2
    best_at = masses * below.prod(axis=0) / below
    means = masses @ grid

    # With this many draws, no standard error is above 0.0012.
    outlook = belief_after(plan, traces).outlook(200_000)
    assert outlook.estimates == pytest.approx(means, abs=1e-5)
    assert outlook.p_best == pytest.approx(best_at.sum(axis=1), abs=0.004)
    assert outlook.regrets == pytest.approx(best_at.sum(axis=0) @ grid - means, abs=0.002)
    assert outlook.leader == means.argmax()
    for agent in range(3):
        expected = np.interp([0.05, 0.95], below[agent], grid)
        assert outlook.interval(agent) == pytest.approx(expected, abs=0.004)
    low, high = outlook.interval(0, over=1)
    tails = [masses[1] @ np.interp(grid + lead, grid, below[0]) for lead in (low, high)]
    assert tails == pytest.approx([0.05, 0.95], abs=0.002)


def test_an_outlook_does_not_depend_on_earlier_looks():
    plan, traces = make_plan(), [partial(0, 1, 2), finished(1, 1, True)]
    watched = BetaBelief(plan)
    for trace in traces:
        watched.outlook()
        watched.observe(trace)
    assert np.array_equal(watched.outlook().draws, belief_after(plan, traces).outlook().draws)
