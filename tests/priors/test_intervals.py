import numpy as np
import pytest
from scipy import stats

from priors.summaries import intervals


def test_a_rate_has_the_interval_of_its_beta_posterior():
    figure = intervals.rate(31, 144)
    assert (figure.low, figure.high) == pytest.approx(stats.beta(32, 114).interval(0.95))
    assert (intervals.rate(0, 18).low, intervals.rate(18, 18).high) == (0, 1)


def test_the_mean_of_ones_and_zeros_is_a_rate():
    mean, rate = intervals.mean_share([1, 0, 0, 1, 1]), intervals.rate(3, 5)
    assert (mean.value, mean.low, mean.high) == pytest.approx((rate.value, rate.low, rate.high))


def test_the_medians_interval_agrees_with_a_sampled_bayesian_bootstrap():
    weights = np.random.default_rng(0).dirichlet(np.ones(21), 20_000)
    sampled = (weights.cumsum(axis=1) >= 0.5).argmax(axis=1)
    figure = intervals.median(list(range(21)))
    assert [figure.low, figure.value, figure.high] == np.percentile(
        sampled, [2.5, 50, 97.5]
    ).tolist()


def test_spearman_handles_ties_and_constants():
    first, second = np.random.default_rng(1).integers(0, 5, (2, 40)).tolist()
    figure = intervals.spearman(first, second)
    assert figure.value == pytest.approx(stats.spearmanr(first, second).statistic)
    assert figure.low < figure.value < figure.high
    assert intervals.spearman([1, 1], [1, 2]).value is None


def test_cost_per_success_is_unbounded_without_a_success():
    figure = intervals.cost_per_success(30, 0, 3)
    assert (figure.value, figure.high) == (None, None)
    assert figure.low > 10
