"""Writes scores in the units of their objective."""

import math
from dataclasses import dataclass


@dataclass(frozen=True)
class Scale:
    """The values that score 0 and 1. Without a name, a score is shown as it is."""

    name: str = ""
    unit: str = ""
    worst: float = 0.0
    best: float = 1.0

    @property
    def label(self) -> str:
        """Its name, with its unit if it has one."""
        return f"{self.name} ({self.unit})" if self.unit else self.name

    def value(self, score: float) -> float:
        """The value that has this score."""
        return self.worst + score * (self.best - self.worst)

    def number(self, score: float, finer: int = 0) -> str:
        """That value as text, to about a hundredth of the range, and `finer` digits more."""
        return self._digits(self.value(score), finer)

    def ends(self, low: float, high: float) -> str:
        """An interval of scores, with the smaller value first."""
        return " to ".join(map(self.number, sorted((low, high), key=self.value)))

    def with_error(self, score: float, error: float) -> str:
        """A score and its error, as in "74 ± 3 % yield"."""
        finer = int(error < 0.01)
        numbers = f"{self.number(score, finer)} ± {self._digits(error * self._width, finer)}"
        return " ".join(filter(None, [numbers, self.unit, self.name]))

    def gap(self, difference: float) -> str:
        """A difference of scores, as in "22 points". A small one gets another digit."""
        digits = self._digits(difference * self._width, int(abs(difference) < 0.05))
        return f"{digits} {'points' if self.unit == '%' else self.unit}".strip()

    @property
    def _width(self) -> float:
        return abs(self.best - self.worst)

    def _digits(self, value: float, finer: int) -> str:
        decimals = max(2 - math.floor(math.log10(self._width) + 0.31) + finer, 0)
        return f"{value:z,.{decimals}f}"
