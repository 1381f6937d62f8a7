"""A space of designs: ranges and choices with linear constraints, in place of a table."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np

from labquota_base.arrays import Floats
from labquota_base.errors import InputError, suggest
from scheduler.campaigns.designs.region import SLACK, Region
from scheduler.campaigns.designs.shuffling import hashed_ids
from scheduler.campaigns.designs.space_spec import Choices, Constraint, Range

Design = Mapping[str, str | float]

_CHANGE_OF_CHOICE = 0.15


def as_text(design: Design) -> dict[str, str]:
    """A design's values as labs and tables are given them. Numbers have no exponent."""
    return {name: _text(level) for name, level in design.items()}


def _text(level: str | float) -> str:
    return level if isinstance(level, str) else np.format_float_positional(level, trim="-")


@dataclass(frozen=True, eq=False)
class Space:
    """The designs that agents may propose. It is public, and holds no reading.

    A design maps each factor to its value. A point is the same as a row of numbers, in which a
    choice is its position in the list.

    Attributes:
        factors: Each factor's `Range`, which has `low`, `high`, `step` and `log`, or its choices.
        constraints: Each has `sum`, the weight of each factor, and `bounds`, the ends of the sum.
    """

    factors: Mapping[str, Range | Choices]
    constraints: Sequence[Constraint] = ()

    @cached_property
    def numeric(self) -> tuple[str, ...]:
        """The factors whose values are all numbers."""
        return tuple(
            name
            for name, factor in self.factors.items()
            if isinstance(factor, Range) or not any(isinstance(each, str) for each in factor)
        )

    def rounded(self, design: Mapping[str, Any]) -> dict[str, str | float]:
        """The design as it would be measured, with each value on its step.

        If rounding alone would break a constraint, this is the nearest design that keeps it.

        Raises:
            InputError: It is outside the space. The message names the factor and the bound.
        """
        given, region = self.checked_point(design), self._region
        point = region.on_steps(given)
        if not region.broken(point).any():
            return self.design_at(point)
        broken = replace(region, step=0 * region.step).broken(given)
        if not broken.any() and (repaired := region.nearest(given)) is not None:
            return self.design_at(repaired)
        number = int(np.argmax(broken if broken.any() else region.broken(point)))
        rule, total = self.constraints[number], region.weights[number] @ given
        raise InputError(f"{rule.formula} is {total:.12g}, and must be {rule.demand}")

    def nearest(self, design: Mapping[str, Any]) -> dict[str, str | float]:
        """The design closest to one that is within the ranges but may break constraints."""
        given, region = self.checked_point(design), self._region
        point = region.nearest(given) if region.broken(region.on_steps(given)).any() else None
        return self.rounded(design) if point is None else self.design_at(point)

    def id_of(self, design: Design) -> str:
        """The id of a rounded design. It is a hash of the values, and tells nothing else."""
        return hashed_ids([sorted(as_text(design).items())])[0]

    def from_text(self, texts: Mapping[str, str]) -> dict[str, str | float]:
        """The design of which `as_text` gave these texts."""
        design: dict[str, str | float] = {}
        for name, factor in self.factors.items():
            if isinstance(factor, Range):
                design[name] = _level(factor, float(texts[name]))
            else:
                design[name] = _level(factor, list(map(_text, factor)).index(texts[name]))
        return design

    def draw(self, count: int, rng: np.random.Generator) -> list[dict[str, str | float]]:
        """So many rounded designs at random. They may repeat, as they must in a small space."""
        return list(map(self.design_at, self.draw_points(count, rng)))

    def encode(self, designs: Sequence[Design]) -> Floats:
        """A row of features for each design: numbers are scaled to 0..1, and text is one-hot."""
        return self.features(self.points(designs))

    def draw_points(self, count: int, rng: np.random.Generator) -> Floats:
        """As `draw`, but as points, which is much faster for many candidates."""
        return self._region.draw(count, rng)

    def draw_near(self, centres: Floats, others: Floats, rng: np.random.Generator) -> Floats:
        """At most one point near each centre, at distances from a thousandth of the space to half.

        Each moves along the difference of two of `others`, so that it follows a thin region.
        """
        region, count = self._region, len(centres)
        first, second = region.to_unit(others)[rng.integers(len(others), size=(2, count))]
        reach = 10 ** rng.uniform(-2.5, 0, (count, 1))
        points = region.shifted(centres, reach * (first - second))
        changed = rng.random(points.shape) < _CHANGE_OF_CHOICE
        choices = np.where(changed, others[rng.integers(len(others), size=count)], centres)
        is_range = [isinstance(factor, Range) for factor in self.factors.values()]
        return region.settled(np.where(is_range, points, choices), rng.random(points.shape))

    def points(self, designs: Sequence[Design]) -> Floats:
        """The point of each design. Its numbers may be outside their ranges."""
        rows = [
            [
                design[name] if isinstance(factor, Range) else _position(name, factor, design[name])
                for name, factor in self.factors.items()
            ]
            for design in designs
        ]
        return np.array(rows, dtype=float).reshape(len(designs), len(self.factors))

    def features(self, points: Floats) -> Floats:
        """As `encode`, for points."""
        columns, unit = [], self._region.to_unit(points)
        for column, (name, factor) in enumerate(self.factors.items()):
            if isinstance(factor, Range):
                columns.append(unit[:, [column]])
                continue
            levels = np.eye(len(factor))
            if name in self.numeric:
                amounts = np.array(factor, dtype=float)[:, None]
                levels = (amounts - amounts.min()) / (np.ptp(amounts) or 1.0)
            columns.append(levels[points[:, column].astype(int)])
        return np.hstack(columns)

    def design_at(self, point: Floats) -> dict[str, str | float]:
        """The design of a point that is in the space."""
        return {
            name: _level(factor, number)
            for (name, factor), number in zip(self.factors.items(), point.tolist(), strict=True)
        }

    def document(self) -> dict[str, Any]:
        """The space as JSON, with the keys of a study file."""
        return {
            "space": {
                name: each.model_dump(exclude_defaults=True)
                if isinstance(each, Range)
                else [_level(each, position) for position in range(len(each))]
                for name, each in self.factors.items()
            },
            "constraints": [each.model_dump(exclude_none=True) for each in self.constraints],
        }

    def check(self) -> None:
        """Raise an InputError unless the constraints are on ranges, and some design meets them."""
        for rule in self.constraints:
            for name in rule.sum:
                if name not in self.factors:
                    problem, remedy = f"there is no factor {name!r}", suggest(name, self.factors)
                    raise InputError(problem, remedy, place="constraints")
                if not isinstance(self.factors[name], Range):
                    problem = f"{name!r} is a list of choices, so it cannot be part of a sum"
                    raise InputError(problem, "Give it low, high and step.", place="constraints")
        if not self.constraints or self._has_designs():
            return
        needed = list(self.constraints)
        for rule in self.constraints:  # Name only those that conflict.
            if not Space(self.factors, rest := [c for c in needed if c is not rule])._has_designs():
                needed = rest
        demands = ", and ".join(f"{rule.formula} {rule.demand}" for rule in needed)
        remedy = "Loosen a constraint, or change the ranges or steps."
        raise InputError(f"no design of the space has {demands}", remedy, place="constraints")

    def _has_designs(self) -> bool:
        return self._region.nearest((self._region.low + self._region.high) / 2) is not None

    @cached_property
    def _region(self) -> Region:
        low, high, step, log = np.array(list(map(_axis, self.factors.values()))).T
        weights = [[rule.sum.get(name, 0.0) for name in self.factors] for rule in self.constraints]
        least, most = np.reshape([rule.bounds for rule in self.constraints], (-1, 2)).T
        return Region(low, high, step, log > 0, np.reshape(weights, (-1, len(low))), least, most)

    def checked_point(self, design: Mapping[str, Any]) -> Floats:
        """A design's point, or an InputError if it is outside the ranges or the choices."""
        for name in design:
            if name not in self.factors:
                remedy = suggest(str(name), self.factors)
                raise InputError(f"there is no factor {_shown(name)}", remedy)
        for name, factor in self.factors.items():
            if name not in design:
                raise InputError(f"{name} has no value", "Give every factor a value.")
            if isinstance(factor, Range):
                _check_number(name, factor, design[name])
        return np.asarray(self.points([design])[0])


def _axis(factor: Range | Choices) -> tuple[float, float, float, float]:
    """A factor's lowest and highest point, its step or 0, and whether its scale is logarithmic."""
    if not isinstance(factor, Range):
        return 0, len(factor) - 1, 1, False
    low, high, step = factor.low, factor.high, factor.step or 0
    if step:
        high = low + math.floor((high - low) / step + 1e-9) * step
    return low, high, step, factor.log


def _level(factor: Range | Choices, number: float) -> str | float:
    """A value without the noise of binary arithmetic. On whole steps it is an int."""
    if not isinstance(factor, Range):
        choice = factor[round(number)]
        return choice if isinstance(choice, str) or choice % 1 else int(choice)
    if factor.step is None:
        places = 12 - math.ceil(math.log10(number if factor.log else factor.high - factor.low))
        return min(max(round(number, places), factor.low), factor.high) + 0.0
    steps = round((number - factor.low) / factor.step)
    exact = Decimal(repr(factor.low)) + steps * Decimal(repr(factor.step))
    return float(exact) + 0.0 if factor.low % 1 or factor.step % 1 else int(exact)


def _is_number(value: Any) -> bool:
    is_real = isinstance(value, Real) and not isinstance(value, bool)
    return is_real and bool(abs(value) < math.inf)


def _check_number(name: str, factor: Range, value: Any) -> None:
    if not _is_number(value):
        raise InputError(f"{name} is {_shown(value)}, and must be a finite number")
    span = factor.high - factor.low
    if value < factor.low - SLACK * (factor.low if factor.log else span):
        raise InputError(f"{name} is {_shown(value)}, and must be at least {factor.low:.12g}")
    if value > factor.high + SLACK * span:
        raise InputError(f"{name} is {_shown(value)}, and must be at most {factor.high:.12g}")


def _position(name: str, choices: Choices, value: object) -> int:
    if (isinstance(value, str) or _is_number(value)) and value in choices:
        return choices.index(value)
    listed = ", ".join(_shown(_level(choices, position)) for position in range(len(choices)))
    raise InputError(f"{name} is {_shown(value)}, and must be one of {listed}")


def _shown(value: object) -> str:
    return repr(value.item() if isinstance(value, np.generic) else value)[:60].removesuffix(".0")
