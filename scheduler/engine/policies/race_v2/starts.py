"""The luck of fresh starts, which all the trials of a wave share."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from labquota_base.arrays import Floats
from priors.record.margins import margin
from scheduler.engine.evidence import Trace
from scheduler.engine.policies.race_v2.assumptions import Columns
from scheduler.engine.policies.race_v2.table import Prior


class Luck(NamedTuple):
    """What its trials' starts added to each cell's skill: `mean + features @ standard normals`."""

    mean: Floats
    features: Floats

    def added_to(self, prior: Prior) -> Prior:
        """The prior of the skills as they appeared in those trials."""
        return prior._replace(
            mean=prior.mean + self.mean,
            features=np.concatenate([prior.features, self.features], axis=2),
            effects=np.append(prior.effects, np.ones(self.features.shape[2])),
        )


def luck_of(finished: Iterable[Trace], columns: Columns, noise: Floats, score_unit: float) -> Luck:
    """What the differences between each agent's own trials say of the waves' luck.

    That is the analysis within blocks of an incomplete block design. The table does the rest.
    """
    trials = [trace for trace in finished if columns.start_share[trace.campaign]]
    starts = {start: n for n, start in enumerate(sorted({trace[1:3] for trace in trials}))}
    ran, counted, values = np.zeros((3, *noise.shape, len(starts)))
    if not trials:
        return Luck(np.zeros_like(noise), ran)
    for trace in trials:
        place = trace.agent, trace.campaign, starts[trace[1:3]]
        value = trace.score if trace.final else margin(trace.discovery, trace.learning)
        ran[place], counted[place], values[place] = 1, value is not None, value or 0

    # From here on, a trial's own noise is 1.
    spread = np.sqrt(noise * (1 - columns.start_share))[..., None]
    flat = -1, len(starts)
    counted, values = counted.reshape(flat), (values / spread).reshape(flat)
    averaging = counted / counted.sum(axis=1, keepdims=True).clip(1)
    share = columns.start_share[[campaign for campaign, _ in starts]]
    precision = np.diag(1 / share - 1 + counted.sum(axis=0)) - counted.T @ averaging
    covariance = np.linalg.inv(precision)
    means = covariance @ (values.sum(axis=0) - values.sum(axis=1) @ averaging)

    weights = ran / ran.sum(axis=2, keepdims=True).clip(1)
    weights *= np.where(columns.scored[:, None], spread / score_unit, 1)
    return Luck(weights @ means, weights @ np.linalg.cholesky(covariance))
