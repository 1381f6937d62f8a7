"""Scores a trial from 0 to 1 on its readings. It needs no table, so it serves any design."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any, Self

import moocore
import numpy as np

from lab_adapters.lab import Reading
from labquota_base.arrays import Floats, Ints
from labquota_base.errors import InputError
from scheduler.campaigns.judging.score_specs import Direction, ObjectiveSpec
from scheduler.campaigns.spec import CampaignSpec


@dataclass(frozen=True)
class Objective:
    """A readout, and the range of it that maps to scores from 0 to 1."""

    name: str
    direction: Direction
    low: float
    high: float
    unit: str = ""

    @property
    def worst(self) -> float:
        """The value that scores 0."""
        return self.low if self.direction == "max" else self.high

    @property
    def span(self) -> float:
        """The change from a score of 0 to a score of 1. It is negative if lower is better."""
        return self.high - self.low if self.direction == "max" else self.low - self.high

    def in_units(self, score: float) -> float:
        """The value that has this score."""
        return self.worst + score * self.span

    @property
    def better(self) -> str:
        return "higher" if self.direction == "max" else "lower"

    @property
    def label(self) -> str:
        """Its name, with its unit if it has one."""
        return f"{self.name} ({self.unit})" if self.unit else self.name


@dataclass(frozen=True)
class Score:
    """A campaign's score rule, with its ranges settled.

    It works on points: a row for each reading and a column for each objective, scaled so that 0
    is the worse end of the range and 1 the better.
    """

    rule: str
    objectives: tuple[Objective, ...]
    k: int = 1
    confirm: int = 0

    def to_json(self) -> dict[str, Any]:
        return asdict(self) | {"description": f"{self.describe()}; {self.describe_ranges()}"}

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        objectives = tuple(Objective(**each) for each in stored["objectives"])
        return cls(stored["rule"], objectives, stored["k"], stored["confirm"])

    def describe(self) -> str:
        """The rule in words. It gives away no range, since a default one is a hidden value."""
        if self.rule == "hypervolume":
            names = " and ".join(each.name for each in self.objectives)
            return f"the share of the ranges of {names} that its designs dominate (hypervolume)"
        first = self.objectives[0]
        best = "highest" if first.direction == "max" else "lowest"
        if self.rule == "top-mean":
            return f"the mean of its {self.k} {best} readings of {first.name}"
        if self.rule == "curve":
            return f"its {best} {first.name} so far, averaged over the rounds"
        if self.confirm:
            return f"the mean of {self.confirm} fresh readings of its design of {best} {first.name}"
        return f"its {best} reading of {first.name}"

    def describe_ranges(self) -> str:
        """Which values score 0 and 1, in words."""
        return ", and ".join(
            f"{each.label} counts from {each.worst:.4g} to {each.in_units(1):.4g}"
            for each in self.objectives
        )

    @cached_property
    def _scale(self) -> Floats:
        return np.array([(each.worst, each.span) for each in self.objectives]).T

    def scaled(self, values: Floats) -> Floats:
        """The points of rows of readouts, whose first columns are the objectives."""
        worst, span = self._scale
        return np.asarray((values[:, : len(worst)] - worst) / span)

    def points(self, readings: Sequence[Reading]) -> Floats:
        """The points of readings. A bound counts as the best that it allows within the range."""
        shape = len(readings), len(self.objectives)
        cells = [(reading, each.name) for reading in readings for each in self.objectives]
        values = np.array([reading.values.get(name, np.nan) for reading, name in cells])
        sides = np.array([reading.side(name) for reading, name in cells]).reshape(shape)
        points = self.scaled(values.reshape(shape))
        return np.where(sides * self._scale[1] > 0, np.fmax(points, 1), points)

    def of(self, points: Floats, rounds: Ints, last_round: int) -> float:
        """The score after `last_round`, given the round in which each point was measured."""
        known = ~np.isnan(points).any(axis=1)
        points, rounds = points[known], rounds[known]
        if not len(points):
            return 0.0
        if self.rule == "hypervolume":
            origin = np.zeros(points.shape[1])
            return float(moocore.hypervolume(points.clip(0, 1), ref=origin, maximise=True))
        values = points[:, 0]
        if self.rule == "curve":
            reached = range(rounds.min(), last_round + 1)
            terms, wanted = np.array([values[rounds <= n].max() for n in reached]), last_round
        else:
            terms, wanted = np.sort(values)[-self.k :], self.k
        # A missing term scores 0, but never more than a reading that the trial does have.
        total = terms.sum() + (wanted - len(terms)) * min(terms.min(), 0)
        return float(np.clip(total / wanted, 0, 1))

    def to_confirm(self, readings: Mapping[str, Reading]) -> str | None:
        """The design that `confirm` measures again. Of equal readings, the first wins."""
        values = self.points(list(readings.values()))[:, 0]
        if not self.confirm or np.isnan(values).all():
            return None
        return list(readings)[np.nanargmax(values)]


def score_rule(spec: CampaignSpec, recorded: Floats | None) -> Score | None:
    """A campaign's score, if it has one. `recorded` holds a whole table's readouts, if known."""
    if (score := spec.score) is None:
        return None
    place = "objectives" if spec.objectives else "score"
    objectives = tuple(
        _settled(each, None if recorded is None else recorded[:, column], place)
        for column, each in enumerate(spec.all_objectives)
    )
    return Score(score.rule, objectives, score.k or 1, score.confirm or 0)


def _settled(spec: ObjectiveSpec, recorded: Floats | None, place: str) -> Objective:
    remedy = "Add `range = [low, high]`, which covers the values that trials may reach."
    if spec.range is not None:
        low, high = spec.range
    elif recorded is None or np.isnan(recorded).all():
        problem = f"The range of {spec.name!r} has a default only on a fully recorded table"
        raise InputError(problem, remedy, place=place)
    else:
        best = np.nanmax(recorded) if spec.direction == "max" else np.nanmin(recorded)
        low, high = sorted([float(np.nanmedian(recorded)), float(best)])
        if low == high:
            problem = f"The median of {spec.name!r} is also its best value, so it has no range"
            raise InputError(problem, remedy, place=place)
    return Objective(spec.name, spec.direction, low, high, spec.unit or "")
