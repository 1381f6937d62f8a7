"""Positions data in percent of the plot area, so that charts resize without scaling their text.

The macro `chart` draws the result.
"""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from scheduler.reports.formats import amount

MOST_TICKS = 5

Point = tuple[float, float]


class Axis(NamedTuple):
    """A range, and the labels of its ticks by value."""

    title: str
    low: float
    high: float
    ticks: Mapping[float, str]

    def place(self, value: float) -> float:
        """A value's position from 0 to 100. A value outside the range is put at the edge."""
        return round(100 * min(max((value - self.low) / (self.high - self.low), 0), 1), 2)


class Series(NamedTuple):
    """Points that share a name. Faint ones are drawn in grey, behind the others.

    `band` is the outline of a shaded area around the line.
    """

    name: str
    line: Sequence[Point] = ()
    dots: Sequence[Point] = ()
    faint: bool = False
    band: Sequence[Point] = ()


class Chart(NamedTuple):
    """Series on two axes. `x_rules` and `y_rules` are the values of dashed reference lines."""

    x: Axis
    y: Axis
    series: Sequence[Series]
    x_rules: Sequence[float] = ()
    y_rules: Sequence[float] = ()

    def path(self, points: Iterable[Point]) -> str:
        """The points of an SVG polyline."""
        return " ".join(f"{self.x.place(x):g},{100 - self.y.place(y):.4g}" for x, y in points)


def axis(title: str, low: float, high: float, label: Callable[[float], str] = amount) -> Axis:
    """An axis that covers a range and ends on round numbers."""
    span = (high - low) or 1.0
    size = 10.0 ** math.floor(math.log10(span / MOST_TICKS))
    step = next(size * each for each in (1, 2, 5, 10) if span / (size * each) <= MOST_TICKS + 1e-9)
    first, last = math.floor(low / step + 1e-9), math.ceil((low + span) / step - 1e-9)
    ticks = {number * step: label(number * step) for number in range(first, last + 1)}
    return Axis(title, first * step, last * step, ticks)


def counting_axis(title: str, first: int, last: int) -> Axis:
    """An axis of whole numbers, with a little room at each end."""
    step = math.ceil((last - first + 1) / (2 * MOST_TICKS))
    room = 0.03 * (last - first) or 1
    ticks = {float(number): str(number) for number in range(first, last + 1, step)}
    return Axis(title, first - room, last + room, ticks)
