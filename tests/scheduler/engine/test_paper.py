import math
from itertools import product

import numpy as np
import pytest
from scipy.stats import betabinom

from priors.outcome.model import History
from scheduler.engine.beliefs.beta_mixture import BetaMixture
from scheduler.engine.evidence import Clock, Trace
from scheduler.engine.policies.paper import Paper
from scheduler.engine.policies.paper_forecast import forecast
from scheduler.engine.policies.paper_greedy import fill_gains
from scheduler.engine.scheduling import Scheduler
from tests import reference_paper
from tests.support import MODEL, make_plan, record_of, shape, view_of


def first_quotas(successes, capacity, **settings):
    plan = make_plan(
        len(successes), [shape(capacity=capacity)], record_of(successes, 10), **settings
    )
    return list(Paper().allocate(view_of(Scheduler(plan, Paper()))).quotas)


def test_agents_above_the_threshold_get_a_full_batch_highest_first():
    assert first_quotas([7, 1, 9, 8], capacity=8) == [0, 0, 4, 4]
    assert first_quotas([7, 1, 9, 8], capacity=12) == [4, 0, 4, 4]


def test_an_estimate_exactly_at_the_threshold_qualifies():
    assert first_quotas([4, 5, 4], capacity=4) == [0, 4, 0]


def test_what_is_less_than_a_batch_goes_to_the_others():
    quotas = first_quotas([7, 1, 9, 8], capacity=7)
    assert (quotas[2], sum(quotas)) == (4, 7)


def test_capacity_is_left_over_only_when_all_have_a_batch():
    assert first_quotas([0, 1, 9], capacity=50) == [4, 4, 4]


def test_worthless_measurements_are_shared_by_lot():
    totals = np.sum([first_quotas([10, 0, 0], capacity=5, seed=s) for s in range(60)], axis=0)
    assert totals[0] == 4 * 60
    assert 15 < totals[1] < 45


def exact_futures(prior, history, quota, elapsed, reveals):
    """Every (chance, posterior mean) that a quota can lead to, by summing over outcome and hits."""
    ratio = math.exp(MODEL.log_ratio(history))
    resolved = prior.mean * ratio / (prior.mean * ratio + 1 - prior.mean)
    now = prior.times((ratio, 1)).mean
    if quota == 0:
        return [(1.0, now)]
    futures = []
    for outcome, hits in product((True, False), range(quota + 1)):
        rate, size = MODEL.hit_rate(history, 8, elapsed, outcome), MODEL.hit_concentration
        chance = betabinom.pmf(hits, quota, rate * size, (1 - rate) * size)
        after = History(history.hits + hits, 4, history.used + quota / 8, elapsed)
        factor = (outcome, not outcome) if reveals else (math.exp(MODEL.log_ratio(after)), 1)
        futures.append((chance * (resolved if outcome else 1 - resolved), prior.times(factor).mean))
    # Evidence cannot move an estimate on average, so the policy removes any drift.
    drift = sum(chance * mean for chance, mean in futures) - now
    return [(chance, mean - drift) for chance, mean in futures]


@pytest.mark.parametrize("last_round", [False, True])
def test_greedy_gains_agree_with_exact_enumeration(last_round):
    successes = [2, 2, 3]
    scheduler = Scheduler(make_plan(records=record_of(successes, 6)), Paper())
    priors = [BetaMixture(2 * (s + 1) / 8, 2 - 2 * (s + 1) / 8) for s in successes]
    histories = [History(0.0, 4, 0.0, 0.0)] * 3
    if last_round:
        for agent, (offered, hits) in enumerate([(4, 3), (4, 2), (2, 0)]):
            scheduler.observe(Trace(agent, 0, 1, 1, offered, offered, hits, hits / 4))
            histories[agent] = History(float(hits), 4, offered / 8, 0.5)
    clock, elapsed = (Clock(1, 1, (0, 1)), 1.0) if last_round else (Clock(), 0.5)

    def expected_best(quotas):
        each = [
            exact_futures(priors[i], histories[i], q, elapsed, q == 4 and i in clock.on_track)
            for i, q in enumerate(quotas)
        ]
        return sum(
            math.prod(chance for chance, _ in case) * max(mean for _, mean in case)
            for case in product(*each)
        )

    contenders, futures = forecast(view_of(scheduler, clock), 200_000)
    largest = 0.0
    for quotas in ([0, 0, 0], [3, 3, 1], [1, 2, 3], [3, 0, 2]):
        gains = np.zeros(3)
        fill_gains(futures, contenders, np.array(quotas), gains)
        now = expected_best(quotas)
        exact = [expected_best(np.add(quotas, one).tolist()) - now for one in np.eye(3, dtype=int)]
        assert gains == pytest.approx(exact, abs=4e-4)
        largest = max(largest, *exact)
    assert largest > 0.004, "the case is too flat to tell a right gain from none"


@pytest.mark.parametrize("seed", range(30))
def test_equal_quotas_to_the_plain_rendering_on_equal_samples(seed):
    rng = np.random.default_rng(seed)
    agents, capacity = int(rng.integers(2, 7)), int(rng.integers(1, 20))
    campaigns = [shape(f"c{c}", capacity=capacity) for c in range(1 + seed % 2)]
    records = record_of(rng.integers(0, 5, agents).tolist(), 6)
    policy = Paper(samples=32)
    scheduler = Scheduler(make_plan(agents, campaigns, records, seed), policy)
    clock = Clock(1, 1, (0, 1)) if seed % 3 == 0 else Clock()
    for agent in clock.on_track:
        hits = int(rng.integers(5))
        scheduler.observe(Trace(agent, 0, 1, 1, 4, 4, hits, hits / 4))

    twin, estimates = view_of(scheduler, clock), scheduler.belief.estimates.tolist()
    tie_breaks = twin.rng.random(agents).tolist()
    futures = [[[estimate] * 32] * 5 for estimate in estimates]
    for agent, sampled in zip(*forecast(twin, 32), strict=True):
        futures[agent] = sampled.tolist()
    lots = twin.rng.random(capacity).tolist()
    expected = reference_paper.allocate(estimates, futures, 0.5, 4, capacity, tie_breaks, lots)
    assert policy.allocate(view_of(scheduler, clock)).quotas == expected
