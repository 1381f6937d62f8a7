"""A campaign's public rules for telling a good reading from a bad one."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from labquota_base.arrays import Bools, Floats
from scheduler.campaigns.judging.gate_specs import HitsSpec
from scheduler.campaigns.judging.scores import Score
from scheduler.campaigns.settings import Bounds
from scheduler.campaigns.spec import CampaignSpec


@dataclass(frozen=True)
class Merit:
    """Turns readings into one number each, higher being better. Agents may hold it.

    Attributes:
        sign: 1 to maximise the objective, -1 to minimise it.
        limits: The bounds on other readouts, each with its column.
        ceiling: The highest merit of a design that breaks a limit.
        weights: What each further objective adds, so that all ranges count equally.
    """

    sign: float
    limits: tuple[tuple[int, Bounds], ...] = ()
    ceiling: float = 0.0
    weights: tuple[float, ...] = ()

    @classmethod
    def of(cls, spec: CampaignSpec, score: Score | None = None) -> Self:
        if score:
            first, *others = (each.span for each in score.objectives)
            return cls(spec.sign, weights=tuple(abs(first) / span for span in others))
        rule = spec.discovery
        if not isinstance(rule, HitsSpec) or not rule.limits:
            return cls(spec.sign)
        columns = spec.all_readouts
        limits = tuple((columns.index(name), limit) for name, limit in rule.limits.items())
        # Zero suits a positive objective that is maximised, but would be the best of all for one
        # that is minimised. So step down from the threshold by its own size.
        threshold = spec.sign * ((rule.lower if spec.sign > 0 else rule.upper) or 0.0)
        return cls(spec.sign, limits, threshold - (abs(threshold) or 1.0))

    def within_limits(self, values: Floats) -> Bools:
        """Which rows of readings keep every limit on the other readouts."""
        within = np.ones(len(values), dtype=np.bool_)
        for column, limit in self.limits:
            within &= limit.hold(values[:, column])
        return within

    def __call__(self, values: Floats) -> Floats:
        merit = self.sign * values[:, 0]
        for column, weight in enumerate(self.weights, 1):
            merit += weight * values[:, column]
        if not self.limits:
            return merit
        return np.where(self.within_limits(values), merit, np.minimum(merit, self.ceiling))
