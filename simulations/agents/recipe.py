"""A built-in agent is a model, an acquisition rule, and perhaps some rounds of exploring."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np
from scipy.stats import rankdata
from sklearn import config_context
from threadpoolctl import ThreadpoolController

from labquota_base.arrays import Floats, Ints
from scheduler.campaigns.agent import Attempt, Brief
from simulations.agents.acquisition import Acquisition, AtRandom, Breed, Situation, SpaceFilling
from simulations.agents.models import Model, Surrogate

MOST_SEED_DESIGNS = 2500  # A kernel model's cost grows with the cube of what it is fitted to.
_CENTRES = 4  # In a space, local candidates lie near so many of the best designs.


@dataclass(frozen=True)
class Recipe:
    """A built-in agent.

    Attributes:
        model: What it fits to its readings, to choose designs and to deliver as its predictor.
        acquisition: How it picks a batch.
        ranks: Whether it models the ranks of merits, which tames outliers, or their values.
        explore: How it picks in its opening rounds, if it has any.
        explore_share: The share of the rounds that are opening rounds, rounded down.
        shortlist: How many designs, drawn at random from a larger pool, it considers in a round.
    """

    model: Model
    acquisition: Acquisition
    ranks: bool = False
    explore: Acquisition | None = None
    explore_share: float = 0.5
    shortlist: int = 1500

    def start(self, brief: Brief, rng: np.random.Generator) -> Attempt:
        return (_SpaceAttempt if brief.space else _RecipeAttempt)(self, brief, rng)


class _RecipeAttempt:
    def __init__(self, recipe: Recipe, brief: Brief, rng: np.random.Generator) -> None:
        self._recipe, self._brief, self._rng = recipe, brief, rng
        self._unordered = np.zeros(len(brief.features), dtype=bool)
        self._unordered[brief.pool] = True
        self._rows = np.empty(0, dtype=np.int64)
        self._merits = np.empty(0)
        # Scaled so that two typical designs are 1 apart. A few hundred rows tell that well.
        sample = brief.features[rng.integers(len(brief.features), size=300)].astype(float)
        self._centre = sample.mean(axis=0)
        self._scale = float(np.sqrt(2 * sample.var(axis=0).sum())) or 1.0
        studied = np.arange(len(brief.seed_rows))
        if len(studied) > MOST_SEED_DESIGNS:
            studied = rng.choice(studied, MOST_SEED_DESIGNS, replace=False)
        _RecipeAttempt.observe(self, brief.seed_rows[studied], brief.seed_values[studied])

    def choose(self, round_number: int, quota: int) -> Ints:
        free = np.flatnonzero(self._unordered)
        count = min(quota, len(free))
        if count <= 0:
            return free[:0]
        size = min(len(free), max(self._recipe.shortlist, count))
        return self._pick(self._rng.choice(free, size, replace=False), round_number, count)

    def _pick(self, rows: Ints, round_number: int, count: int) -> Ints:
        targets = self._targets()
        measured = self._points(self._rows)
        situation = Situation(
            self._points(rows), measured, targets, lambda: self._fit(targets), self._rng
        )
        with _low_overhead():
            chosen = rows[self._acquisition(round_number, targets).pick(situation, count)]
        self._unordered[chosen] = False
        return chosen

    def observe(self, rows: Ints, values: Floats) -> None:
        if len(rows):
            merits = self._brief.merit(values)
            usable = np.isfinite(merits)
            self._unordered[rows] = False
            self._rows = np.concatenate([self._rows, rows[usable]])
            self._merits = np.concatenate([self._merits, merits[usable]])

    def predict(self) -> Floats:
        holdout, targets = self._brief.holdout, self._targets()
        if not len(holdout) or not targets.any():
            return np.zeros(len(holdout))
        with _low_overhead():
            surrogate = self._fit(targets)
            # Blocks keep a kernel matrix in the processor's cache.
            blocks = np.array_split(holdout, 1 + len(holdout) // 1000)
            return np.concatenate([surrogate.mean(self._points(rows)) for rows in blocks]).round(9)

    def _acquisition(self, round_number: int, targets: Floats) -> Acquisition:
        recipe = self._recipe
        opening = round_number <= recipe.explore_share * self._brief.rounds
        acquisition = recipe.explore if recipe.explore and opening else recipe.acquisition
        # Until two readings differ there is nothing to learn from.
        return acquisition if targets.any() or isinstance(acquisition, SpaceFilling) else AtRandom()

    def _points(self, rows: Ints) -> Floats:
        points = self._brief.features[rows] - self._centre
        points /= self._scale
        return np.asarray(points)

    def _fit(self, targets: Floats) -> Surrogate:
        return self._recipe.model.fit(self._points(self._rows), targets, self._rng)

    def _targets(self) -> Floats:
        merits = rankdata(self._merits) if self._recipe.ranks else self._merits
        return standardise(merits, self._brief.groups[self._rows])


class _SpaceAttempt(_RecipeAttempt):
    """Chooses from a table that it extends with fresh candidates in each round."""

    def __init__(self, recipe: Recipe, brief: Brief, rng: np.random.Generator) -> None:
        super().__init__(recipe, brief, rng)
        assert brief.space
        self._space = brief.space
        self._places = np.zeros((len(brief.features), len(brief.space.factors)))
        self._places[brief.seed_rows] = brief.space.points(brief.seed_designs)
        self._row_of: dict[str, int] = {}

    def choose(self, round_number: int, quota: int) -> Any:
        points = self._candidates(round_number, quota)
        rows = len(self._places) + np.arange(len(points))
        self._places = np.vstack([self._places, points])
        features = np.vstack([self._brief.features, self._space.features(points)])
        self._brief = replace(self._brief, features=features, groups=np.zeros(len(features), int))
        self._unordered = np.ones(len(features), dtype=bool)
        chosen = self._pick(rows, round_number, min(quota, len(rows))).tolist()
        designs = list(map(self._space.design_at, self._places[chosen]))
        self._row_of.update(zip(map(self._space.id_of, designs), chosen, strict=True))
        return designs

    def observe(self, rows: Any, values: Floats) -> None:
        known = [self._row_of[self._space.id_of(design)] for design in rows]
        super().observe(np.array(known, dtype=np.int64), values)

    def _candidates(self, round_number: int, quota: int) -> Floats:
        """Points that it has not tried, in random order. With a model, a third are local."""
        space, rng = self._space, self._rng
        points = space.draw_points(max(self._recipe.shortlist * 2 // 3, 2 * quota), rng)
        targets = self._targets()
        acquisition = self._acquisition(round_number, targets)
        # `Breed` takes the nearest candidate, so among local ones it would hardly move.
        if not isinstance(acquisition, AtRandom | SpaceFilling | Breed):
            best = self._rows[np.argsort(-targets, kind="stable")[:_CENTRES]]
            centres = self._places[rng.choice(best, len(points) // 2)]
            points = np.vstack([points, space.draw_near(centres, points, rng)])
        tried = self._places[[*self._brief.seed_rows, *self._row_of.values()]]
        # In a random order, the first of equal points keeps the chance that the draws gave it.
        everything = np.vstack([tried, rng.permutation(points)])
        firsts = np.sort(
            np.unique(space.features(everything).round(9), axis=0, return_index=True)[1]
        )
        untried = everything[firsts[firsts >= len(tried)]]
        return untried if len(untried) else points[:quota]


def standardise(merits: Floats, groups: Ints) -> Floats:
    """Standardise merits within each group, because a standout is judged against its own group.

    A group with few readings borrows the overall mean and spread, at the weight of two readings.
    """
    if not len(merits) or np.ptp(merits) == 0:
        return np.zeros(len(merits))
    scores = (merits - merits.mean()) / merits.std()
    weights = np.bincount(groups) + 2
    centred = scores - (np.bincount(groups, scores) / weights)[groups]
    spreads = np.sqrt((np.bincount(groups, centred**2) + 2) / weights)
    return np.asarray(centred / spreads[groups])


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()  # Finding the libraries takes longer than a round.


@contextmanager
def _low_overhead() -> Iterator[None]:
    """Turn off threads and input validation, which cost more than arithmetic on small matrices."""
    with (
        _thread_pools().limit(limits=1),
        config_context(assume_finite=True, skip_parameter_validation=True),
    ):
        yield
