"""Acquisition rules, by which the built-in agents choose a batch. Each lists its best first."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np
from scipy.special import ndtr

from labquota_base.arrays import Floats, Ints
from simulations.agents.kernels import squared_distances
from simulations.agents.models import Surrogate


@dataclass(frozen=True, eq=False)
class Situation:
    """The data that an acquisition rule is given in one round.

    Attributes:
        candidates: The scaled features of the designs to choose from, in random order.
        measured: Those of the designs whose readings it has.
        targets: Their standardised merits.
        fit: Fits the agent's model to them.
        rng: The trial's randomness.
    """

    candidates: Floats
    measured: Floats
    targets: Floats
    fit: Callable[[], Surrogate]
    rng: np.random.Generator

    @cached_property
    def surrogate(self) -> Surrogate:
        """The model, fitted on first use because some rules do not need one."""
        return self.fit()


class Acquisition(Protocol):
    def pick(self, situation: Situation, count: int) -> Ints:
        """The positions of `count` different candidates."""


def _best(scores: Floats, count: int) -> Ints:
    # Rounding lets the candidates' random order break ties, and not the processor's last digit.
    return np.argsort(-scores.round(9), kind="stable")[:count]


def _best_of_each(scores: Floats) -> Ints:
    """For each row in turn, its best column that is not yet taken."""
    scores = scores.round(9)
    picks = np.empty(len(scores), dtype=np.int64)
    for turn, row in enumerate(scores):
        picks[turn] = row.argmax()
        scores[:, picks[turn]] = -np.inf
    return picks


def _spread_out(points: Floats, scores: Floats, crowding: float, count: int) -> Ints:
    """Pick the best points one at a time, lowering the scores of those near each pick."""
    penalties = crowding * np.exp(-4 * squared_distances(points, points))
    scores = scores.copy()
    picks = np.empty(count, dtype=np.int64)
    for turn in range(count):
        picks[turn] = pick = scores.round(9).argmax()
        scores -= penalties[pick]
        scores[pick] = -np.inf
    return picks


@dataclass(frozen=True)
class AtRandom:
    def pick(self, situation: Situation, count: int) -> Ints:
        return np.arange(count)


@dataclass(frozen=True)
class SpaceFilling:
    """Picks the design farthest from all earlier ones, out of `choices` candidates a pick."""

    choices: int = 6

    def pick(self, situation: Situation, count: int) -> Ints:
        points = situation.candidates[: self.choices * count]
        between = squared_distances(points, points).round(9)
        gaps = squared_distances(points, situation.measured).min(axis=1, initial=np.inf).round(9)
        picks = np.empty(count, dtype=np.int64)
        for turn in range(count):
            picks[turn] = pick = gaps.argmax()
            gaps = np.minimum(gaps, between[pick])
            gaps[pick] = -1
        return picks


@dataclass(frozen=True)
class Greedy:
    """Picks the best predictions, except for a share `epsilon` of random picks."""

    epsilon: float = 0.0

    def pick(self, situation: Situation, count: int) -> Ints:
        ranking = _best(situation.surrogate.mean(situation.candidates), len(situation.candidates))
        kept = count - situation.rng.binomial(count, self.epsilon)
        return np.concatenate([ranking[:kept], np.sort(ranking[kept:])[: count - kept]])


@dataclass(frozen=True)
class UpperBound:
    """Ranks by prediction plus `optimism` standard deviations. `crowding` diversifies a batch."""

    optimism: float = 1.0
    crowding: float = 0.0

    def pick(self, situation: Situation, count: int) -> Ints:
        mean, spread = situation.surrogate.forecast(situation.candidates)
        bounds = mean + self.optimism * spread
        if not self.crowding:
            return _best(bounds, count)
        top = _best(bounds, 6 * count)
        return top[_spread_out(situation.candidates[top], bounds[top], self.crowding, count)]


@dataclass(frozen=True)
class ExpectedImprovement:
    """Expected improvement over a quantile instead of the best, since many hits are wanted."""

    quantile: float = 0.9

    def pick(self, situation: Situation, count: int) -> Ints:
        mean, spread = situation.surrogate.forecast(situation.candidates)
        gain = mean - np.quantile(situation.targets, self.quantile)
        z = gain / np.maximum(spread, 1e-9)
        return _best(gain * ndtr(z) + spread * np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi), count)


@dataclass(frozen=True)
class Thompson:
    """Each pick is the best of one posterior draw, among the `contenders` most promising."""

    contenders: int = 200

    def pick(self, situation: Situation, count: int) -> Ints:
        mean, spread = situation.surrogate.forecast(situation.candidates)
        top = _best(mean + 2 * spread, max(self.contenders, count))
        draws = situation.surrogate.draws(situation.candidates[top], count, situation.rng)
        return top[_best_of_each(draws)]


@dataclass(frozen=True)
class Breed:
    """Picks the designs nearest to the `elite` best, or to their offspring with `crossover`."""

    elite: int = 6
    crossover: bool = False

    def pick(self, situation: Situation, count: int) -> Ints:
        parents = situation.measured[_best(situation.targets, self.elite)]
        children = parents[np.arange(count) % len(parents)]
        if self.crossover:
            mates = parents[situation.rng.integers(len(parents), size=count)]
            children = np.where(situation.rng.random(children.shape) < 0.5, children, mates)
        return _best_of_each(-squared_distances(children, situation.candidates))
