"""What one more trial is worth: the expected regret that it would remove."""

import numpy as np

from labquota_base.arrays import Floats
from scheduler.engine.policies.race_v2.rates import Rates


def _pair_weights(stakes: Floats) -> Floats:
    """Weights whose products say how much each pair's gap matters, and sum to each one's stake."""
    stakes = stakes + 1e-6 * stakes.max() + 1e-30
    stakes = np.minimum(stakes, stakes.sum() - stakes)  # Each gap is between two agents.
    weights = np.sqrt(stakes)
    for _ in range(8):
        weights = np.sqrt(weights * stakes / (weights.sum() - weights))
    return np.asarray(weights)


class TrialWorth:
    """The variance that a trial would remove from the gaps between agents, weighted by the stakes.

    Attributes:
        table: The worth of a trial in each cell, given those already counted on.
    """

    def __init__(self, rates: Rates, stakes: Floats) -> None:
        self.rates = rates
        weights, joint = _pair_weights(stakes), rates.with_rates()
        total = weights.sum()
        self._gaps = (joint - (joint @ weights / total)[..., None]) * np.sqrt(weights * total)
        self._variances = rates.cells.own + rates.cells.shared + rates.noise + 1e-12
        self._counted: list[Floats] = []
        self.table = self._worth()

    def count_on(self, agent: int, campaign: int) -> None:
        """Take a trial as good as done, which lowers the worth of those that tell the same."""
        cell = agent, campaign
        column = self.rates.with_trial(*cell)
        for earlier in self._counted:
            column -= earlier * earlier[cell]
        spread = np.sqrt(self._variances[cell])
        self._counted.append(column := column / spread)
        self._gaps -= column[..., None] * (self._gaps[cell] / spread)
        self._variances = (self._variances - column**2).clip(1e-12)
        self.table = self._worth()

    def _worth(self) -> Floats:
        return np.asarray(np.einsum("acj,acj->ac", self._gaps, self._gaps) / self._variances)
