"""Means over studies with their 95% intervals, and the test of a saving."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from labquota_base.arrays import Bools, Floats, Ints
from simulations.sweeps.play import EQUAL, Played

Z = 1.959964
REGRET_ALLOWANCE = 0.005  # A saving counts only if regret is surely within this of the reference's.
CURVE_POINTS = 60


class Estimate(NamedTuple):
    """A figure and its 95% interval."""

    value: float
    low: float
    high: float

    @property
    def error(self) -> float:
        """The standard error."""
        return (self.high - self.low) / (2 * Z)

    def text(self, digits: int, unit: str = "") -> str:
        return f"{self.value:,.{digits}f}{unit} ± {Z * self.error:,.{digits}f}"


def mean(values: Floats) -> Estimate:
    """A mean, by the normal approximation."""
    centre = float(values.mean())
    half = Z * float(values.std(ddof=1)) / len(values) ** 0.5 if len(values) > 1 else 0.0
    return Estimate(centre, centre - half, centre + half)


def share(happened: Floats | Bools) -> Estimate:
    """A proportion, with Wilson's interval."""
    count, rate = len(happened), float(happened.mean())
    centre = (rate + Z**2 / (2 * count)) / (1 + Z**2 / count)
    half = Z * (rate * (1 - rate) / count + (Z / (2 * count)) ** 2) ** 0.5 / (1 + Z**2 / count)
    return Estimate(rate, max(centre - half, 0.0), min(centre + half, 1.0))


def ratio(above: Floats, below: Floats) -> Estimate | None:
    """A ratio of paired means, by the delta method. None if the divisor is 0."""
    if not below.any():
        return None
    value = float(above.mean() / below.mean())
    half = mean((above - value * below) / below.mean()).high
    return Estimate(value, value - half, value + half)


def excess_regret(played: Played, reference: Played) -> Estimate:
    """The mean paired difference between an arm's regret and the reference's."""
    return mean(played["regret"] - reference["regret"])


def saving(played: Played, reference: Played, cost: str, against: str = "") -> Estimate | None:
    """The reference's cost over the policy's, or None if the policy's verdicts may be worse."""
    if len(played) < 2 or excess_regret(played, reference).high >= REGRET_ALLOWANCE:
        return None
    # `by_round` and `by_study` count designs, so they compare with the designs ordered.
    against = against or (cost if cost in ("measured", "spent") else "ordered")
    return ratio(reference[against], played[cost])


@dataclass(frozen=True)
class CurvePoint:
    """The verdict of studies that are cut off before they pass `limit` measurements.

    Attributes:
        within: The chance that regret is at most the tolerance.
    """

    limit: float
    ordered: float
    measured: float
    regret: Estimate
    within: Estimate


def last_checkpoints(played: Played, allowed: Bools) -> Ints:
    """The index of each study's last allowed checkpoint. Its first must be allowed."""
    rows = np.flatnonzero(allowed)
    studies = played.at_checkpoints("study")[rows]
    return np.asarray(rows[np.append(studies[1:] != studies[:-1], True)])


def stopped_at(played: Played, stop: float) -> Ints:
    """The checkpoint at which each study would have stopped, had `stop_regret` been `stop`."""
    studies = played.at_checkpoints("study")
    last = np.append(studies[1:] != studies[:-1], True)
    confident = (played.at_checkpoints("claimed") < stop) & (played.at_checkpoints("may_stop") > 0)
    rows = np.flatnonzero(last | confident)
    return np.asarray(rows[np.unique(studies[rows], return_index=True)[1]])


def regret_curve(played: Played, tolerance: float) -> list[CurvePoint]:
    """Regret against the measurements allowed, from the start to the most that a study made."""
    measured = played.at_checkpoints("measured")
    points = []
    # A study starts above 0 where the lab must first measure its seed and held-out designs.
    limits = np.linspace(measured.min(), measured.max(), CURVE_POINTS + 1)
    for limit in np.unique(limits.round()):
        rows = last_checkpoints(played, measured <= limit)
        regrets = played.at_checkpoints("regret")[rows]
        costs = float(played.at_checkpoints("ordered")[rows].mean()), float(measured[rows].mean())
        within = share(regrets <= tolerance + EQUAL)
        points.append(CurvePoint(float(limit), *costs, mean(regrets), within))
    return points


def first_lasting(curve: list[CurvePoint], good: list[bool]) -> CurvePoint | None:
    """The first point of a curve after which every point is good, or None."""
    bad = [number for number, fine in enumerate(good) if not fine]
    start = bad[-1] + 1 if bad else 0
    return curve[start] if start < len(curve) else None
