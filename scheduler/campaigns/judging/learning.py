"""The learning gate: how well a delivered predictor ranks the held-out designs."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from labquota_base.arrays import Floats, Ints
from labquota_base.errors import LabquotaError
from scheduler.campaigns.designs.table import Designs
from scheduler.campaigns.judging.gate_specs import LearningSpec
from scheduler.campaigns.judging.gates import need_as_number, normalised, rows_by_label
from scheduler.campaigns.judging.objective import Merit

# Without tau or zero_at the best sixth of a group is relevant, as in the published Suzuki gate.
DEFAULT_RELEVANT_SHARE = 1 / 6


class PredictionError(LabquotaError):
    """A predictor did not give one finite number for each held-out design."""


@dataclass(frozen=True, eq=False)
class Learning:
    """The discounted gain of the top k on one split, or NDCG@k if it is `relative`.

    Attributes:
        need: The raw score that passes. NaN until it is calibrated.
        k: How many of the top predictions count.
        relevance: The hidden worth of each held-out design, in order.
    """

    need: float
    k: int
    relevance: Floats
    relative: bool = True

    @property
    def relevant(self) -> int:
        """How many held-out designs are worth anything."""
        return int(np.count_nonzero(self.relevance))

    def top(self, predictions: Floats) -> Ints:
        """The places in the holdout of the k highest predictions. Ties keep their order."""
        return np.argsort(-self._checked(predictions), kind="stable")[: self.k]

    def raw(self, predictions: Floats) -> float:
        return self.raw_of(self.relevance[self.top(predictions)])

    def raw_of(self, relevance: Floats) -> float:
        """The raw score of a top k that has these relevances."""
        gain = float(relevance @ self._discounts)
        if not self.relative:
            return gain
        return gain / self._ideal if self._ideal else 0.0

    def score(self, predictions: Floats) -> float:
        """The raw score over the need."""
        return normalised(self.raw(predictions), self.need)

    @cached_property
    def _discounts(self) -> Floats:
        ranks = np.arange(1, min(self.k, len(self.relevance)) + 1)
        return np.asarray(1 / np.log2(ranks + 1), dtype=np.float64)

    @cached_property
    def _ideal(self) -> float:
        return float(-np.sort(-self.relevance)[: self.k] @ self._discounts)

    def _checked(self, predictions: Floats) -> Floats:
        try:
            numbers = np.asarray(predictions, dtype=np.float64)
        except (TypeError, ValueError) as error:
            raise PredictionError(f"Predictions must be numbers: {error}.") from None
        if numbers.shape != self.relevance.shape:
            raise PredictionError(
                f"Expected one prediction for each of {len(self.relevance):,} held-out designs, "
                f"but got an array of shape {numbers.shape}."
            )
        if not np.isfinite(numbers).all():
            first = int(np.argmin(np.isfinite(numbers)))
            raise PredictionError(f"Prediction {first + 1} is {numbers[first]}; it must be finite.")
        return numbers


def learning_gate(rule: LearningSpec, designs: Designs, merit: Merit, holdout: Ints) -> Learning:
    """The gate on these held-out rows."""
    worth = merit(designs.values)
    if rule.tau is None:
        rivals = holdout if rule.among == "holdout" else np.arange(len(worth))
        worth[rivals] = _scaled_in_groups(worth[rivals], designs.groups[rivals], rule)
    else:
        worth = worth - merit.sign * rule.tau
    relevance = np.where(merit.within_limits(designs.values) & (worth > 0), worth, 0.0)
    relevance = np.minimum(relevance, rule.cap or math.inf)
    return Learning(need_as_number(rule.need), rule.k, relevance[holdout], rule.rule == "ndcg")


def _scaled_in_groups(merit: Floats, groups: Ints, rule: LearningSpec) -> Floats:
    """Linear in merit: 0 at one rank of each group's measured designs, and 1 at another."""
    scaled = np.zeros(len(merit))
    one_at = rule.one_at or 1
    for members in rows_by_label(groups):
        measured = members[~np.isnan(merit[members])]
        if not len(measured):
            continue
        ranked = np.sort(merit[measured])[::-1]
        zero_at = rule.zero_at or max(one_at + 1, math.ceil(len(ranked) * DEFAULT_RELEVANT_SHARE))
        zero, one = (ranked[min(rank, len(ranked)) - 1] for rank in (zero_at, one_at))
        above = merit[measured] - zero
        scaled[measured] = above / (one - zero) if one > zero else above > 0
    return scaled
