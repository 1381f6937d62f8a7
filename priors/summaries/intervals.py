"""Summary statistics with 95% posterior intervals."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import bdtr, betaincinv

from labquota_base.arrays import Floats

TAILS = (0.025, 0.975)
_NORMAL_QUANTILE = 1.959964


@dataclass(frozen=True)
class Figure:
    """An observed value and its interval. None stands for undefined or unbounded.

    Attributes:
        value: The value as its benchmark would publish it.
        low: The lower end of the interval.
        high: The upper end of the interval.
        trials: How many trials it rests on.
        count: For a rate, how many of them it counts.
        unit: A share is shown as a percentage.
    """

    value: float | None
    low: float | None
    high: float | None
    trials: int
    count: int | None = None
    unit: Literal["share", "number"] = "number"


def beta_interval(alpha: float, beta: float) -> tuple[float, float]:
    """The central interval of a Beta distribution, which is a point if a parameter is 0."""
    if min(alpha, beta) <= 0:
        return (float(beta <= 0),) * 2
    low, high = betaincinv(alpha, beta, TAILS)
    return float(low), float(high)


def rate(count: int, trials: int) -> Figure:
    """A proportion under a uniform prior. The interval is widened to include the observed one."""
    low, high = beta_interval(count + 1, trials - count + 1)
    share = count / trials
    return Figure(share, min(low, share), max(high, share), trials, count, "share")


def mean_share(values: Sequence[float]) -> Figure:
    """The mean of scores from 0 to 1.

    The interval is that of a Beta with the moments of the Bayesian bootstrap, after adding one 0
    and one 1. For scores that are all 0 or 1 this is exactly the interval of `rate`.
    """
    padded = np.array([*values, 0, 1], dtype=float)
    mean, variance = padded.mean(), padded.var() / (len(padded) + 1)
    size = mean * (1 - mean) / variance - 1
    low, high = beta_interval(mean * size, (1 - mean) * size)
    share = float(np.mean(values))
    return Figure(share, min(low, share), max(high, share), len(values), unit="share")


def median(values: Sequence[float]) -> Figure:
    """The median, with the exact interval of the Bayesian bootstrap."""
    ordered, size = np.sort(values), len(values)
    at_or_below = bdtr(np.arange(size), size - 1, 0.5)
    low, high = ordered[np.searchsorted(at_or_below, TAILS)].tolist()
    if size == 1:
        low = high = None
    return Figure(float(np.median(ordered)), low, high, size)


def spearman(first: Sequence[float], second: Sequence[float]) -> Figure:
    """The rank correlation, with an interval that is normal on Fisher's scale."""
    size = len(first)
    if len(set(first)) < 2 or len(set(second)) < 2:
        return Figure(None, None, None, size)
    value = float(np.corrcoef(_ranks(first), _ranks(second))[0, 1])
    if size < 4 or abs(value) > 1 - 1e-12:
        return Figure(value, None, None, size)
    # Ranks vary about 6% more than the values of Pearson's correlation do.
    centre, reach = math.atanh(value), _NORMAL_QUANTILE * math.sqrt(1.06 / (size - 3))
    return Figure(value, math.tanh(centre - reach), math.tanh(centre + reach), size)


def cost_per_success(cost: float, successes: float, trials: int) -> Figure:
    """Total cost divided by successes. The interval treats the cost of a trial as known."""
    lowest, highest = beta_interval(successes + 1, trials - successes + 1)
    if not successes:
        return Figure(None, cost / trials / highest, None, trials)
    if successes == trials:
        highest = 1
    return Figure(cost / successes, cost / trials / highest, cost / trials / lowest, trials)


def _ranks(values: Sequence[float]) -> Floats:
    """Average ranks. Importing scipy.stats for them would double the command's start-up time."""
    _, positions, counts = np.unique(values, return_inverse=True, return_counts=True)
    ranks: Floats = (np.cumsum(counts) - (counts - 1) / 2)[positions]
    return ranks
