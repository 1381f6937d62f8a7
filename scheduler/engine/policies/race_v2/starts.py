"""The luck of a start, which all the trials of a wave, or on a twin's draw, share."""

from typing import NamedTuple

import numpy as np

from labquota_base.arrays import Floats
from scheduler.engine.policies.race_v2.results import Readings
from scheduler.engine.policies.race_v2.table import Prior


class Luck(NamedTuple):
    """What its trials' starts added to each cell's skill: `mean + features @ standard normals`."""

    mean: Floats
    features: Floats

    def added_to(self, prior: Prior) -> Prior:
        """The prior of the skills as they appeared in those trials."""
        spreads = np.ones(self.features.shape[2])
        return prior.with_effects(self.features, spreads)._replace(mean=prior.mean + self.mean)


def luck_of(readings: Readings, share: Floats, noise: Floats) -> Luck:
    """What the differences between each agent's own trials say of the starts' luck.

    That is the analysis within blocks of an incomplete block design. The table does the rest.

    Args:
        share: The share of each column's `noise` that is due to the start.
    """
    shared = share[readings.column] > 0
    if not shared.any():
        return Luck(np.zeros_like(noise), np.zeros((*noise.shape, 0)))
    agent, column, start, value = Readings._make(each[shared] for each in readings)
    starts, place = np.unique(start * len(share) + column, return_inverse=True)
    ran, precise, values = np.zeros((3, *noise.shape, len(starts)))
    ran[agent, column, place] = 1
    precise[agent, column, place] = ~np.isnan(value) / (noise * (1 - share))[agent, column]
    values[agent, column, place] = np.nan_to_num(value)

    precise, values = precise.reshape(-1, len(starts)), values.reshape(-1, len(starts))
    averaging = precise / precise.sum(axis=1, keepdims=True).clip(1e-300)
    spread = (share * noise.mean(axis=0))[starts % len(share)]
    covariance = np.linalg.inv(np.diag(1 / spread + precise.sum(axis=0)) - precise.T @ averaging)
    within = values - (averaging * values).sum(axis=1, keepdims=True)
    means = covariance @ (precise * within).sum(axis=0)
    weights = ran / ran.sum(axis=2, keepdims=True).clip(1)
    return Luck(weights @ means, weights @ np.linalg.cholesky(covariance))
