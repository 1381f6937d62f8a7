"""What all gates share: scores, and when one passes."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np

from labquota_base.arrays import Bools, Floats, Ints

TOLERANCE = 1e-12


def passes(score: float) -> bool:
    """Whether a normalised score passes its gate. NaN does not."""
    return bool(score >= 1.0 - TOLERANCE)


def normalised(raw: float, need: float) -> float:
    """A score divided by its gate, and exactly 1 if it is within rounding of the gate."""
    return 1.0 if abs(raw - need) <= TOLERANCE else raw / need


def need_as_number(need: float | Literal["auto"]) -> float:
    """NaN for a gate that is yet to be calibrated, so that nothing passes it."""
    return math.nan if need == "auto" else need


def best_of(rows: Ints, merit: Floats, top: int, tie_ranks: Ints) -> Ints:
    """The `top` best of these rows. A tie goes to the lower of `tie_ranks`."""
    return rows[np.lexsort((tie_ranks[rows], -merit[rows]))[:top]]


def rows_by_label(labels: Ints) -> list[Ints]:
    """The rows that carry each label, in order."""
    order = np.argsort(labels, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(labels[order])) + 1)


class DiscoveryScore(NamedTuple):
    """Qualifying designs found, the score on the gate's own scale, and that over the need."""

    hits: int
    raw: float
    score: float


@dataclass(frozen=True, eq=False)
class Discovery(ABC):
    """A discovery gate on one split.

    Attributes:
        need: The raw score that passes. NaN until it is calibrated.
        qualifying: Whether each design is in the pool and counts, by the table's values.
        most: No trial's raw score can exceed this.
        reaches: Tells which readings of some rows count, where that replaces `qualifying`.
    """

    need: float
    qualifying: Bools
    most: float
    reaches: Callable[[Ints, Floats], Bools] | None = field(default=None, kw_only=True)

    @property
    def hits_needed(self) -> float:
        """About how many hits pass the gate."""
        return self.need

    def score(self, rows: Ints, values: Floats) -> DiscoveryScore:
        """Grade a trial on the distinct rows measured so far and their readings, a row each."""
        if not len(rows):
            return DiscoveryScore(0, 0.0, 0.0 / self.need)
        hits, raw = self._count(rows, values)
        return DiscoveryScore(hits, raw, normalised(raw, self.need))

    def found(self, rows: Ints, values: Floats) -> Ints:
        """Those of the rows that count, given their readings."""
        return rows[self.reaches(rows, values) if self.reaches else self.qualifying[rows]]

    @abstractmethod
    def _count(self, rows: Ints, values: Floats) -> tuple[int, float]:
        """The hits among these rows, and the raw score."""
