"""The exact posterior of one agent's chance on one campaign."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from labquota_base.arrays import Floats

Factor = tuple[float, float]  # L(1), L(0)


class BetaMixture(NamedTuple):
    """Component k of T + 1 is Beta(alpha + k, beta + T - k), with weight `weights[k]`."""

    alpha: float
    beta: float
    weights: tuple[float, ...] = (1.0,)

    def times(self, factor: Factor) -> "BetaMixture":
        """The density multiplied by theta L(1) + (1 - theta) L(0), and normalised."""
        if_resolved, if_not = factor
        alpha, beta, weights = self
        last = len(weights) - 1
        grown = [0.0] * (last + 2)
        for k, weight in enumerate(weights):
            grown[k] += weight * if_not * (beta + last - k)
            grown[k + 1] = weight * if_resolved * (alpha + k)
        total = sum(grown)
        # A seen outcome empties one end, which is the plain Beta update.
        if if_not == 0:
            return BetaMixture(alpha + 1, beta, tuple([w / total for w in grown[1:]]))
        if if_resolved == 0:
            return BetaMixture(alpha, beta + 1, tuple([w / total for w in grown[:-1]]))
        return BetaMixture(alpha, beta, tuple([w / total for w in grown]))

    def given(self, factors: Iterable[Factor]) -> "BetaMixture":
        """The posterior after several trials."""
        mixture = self
        for factor in factors:
            mixture = mixture.times(factor)
        return mixture

    def moments(self) -> tuple[float, float]:
        """The means of theta and of its square."""
        total = self.alpha + self.beta + len(self.weights) - 1
        first = second = 0.0
        for k, weight in enumerate(self.weights):
            first += weight * (self.alpha + k)
            second += weight * (self.alpha + k) * (self.alpha + k + 1)
        return first / total, second / (total * (total + 1))

    @property
    def mean(self) -> float:
        return self.moments()[0]

    def draw(self, count: int, rng: np.random.Generator) -> Floats:
        """Independent draws of theta."""
        last = len(self.weights) - 1
        if last == 0:
            return rng.beta(self.alpha, self.beta, count)
        k = np.cumsum(self.weights[:-1]).searchsorted(rng.random(count))
        return rng.beta(self.alpha + k, self.beta + last - k)
