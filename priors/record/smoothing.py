"""Smooths recorded results into the mean of each agent's prior on each campaign."""

from collections.abc import Iterable, Sequence

import numpy as np

from labquota_base.arrays import Floats
from priors.record.records import Record


def weighted_counts(
    records: Iterable[Record], agents: Sequence[str], campaigns: Sequence[str]
) -> tuple[Floats, Floats]:
    """Weighted successes and trials by agent and campaign, with a last column for all others."""
    width = len(campaigns) + 1
    starts = {agent: row * width for row, agent in enumerate(agents)}
    columns = {campaign: column for column, campaign in enumerate(campaigns)}
    successes = [0.0] * (len(agents) * width)
    trials = successes.copy()
    for record in records:
        if (start := starts.get(record.agent)) is not None:
            cell = start + columns.get(record.campaign, width - 1)
            successes[cell] += record.weight * record.successes
            trials[cell] += record.weight * record.trials
    return np.array(successes).reshape(-1, width), np.array(trials).reshape(-1, width)


def smooth(
    records: Iterable[Record], agents: Sequence[str], campaigns: Sequence[str], pooling: float
) -> Floats:
    """The prior mean mu of each agent (row) on each campaign (column).

    An agent's record on a campaign gains `pooling` pseudo-trials at its rate on all its other
    campaigns, including those outside `campaigns`. With no record at all, mu is 0.5.
    """
    successes, trials = weighted_counts(records, agents, campaigns)
    other_successes = successes.sum(axis=1, keepdims=True) - successes
    other_trials = trials.sum(axis=1, keepdims=True) - trials
    other = (other_successes + 1) / (other_trials + 2)
    total = trials + pooling
    # Without pooling, a campaign with no record takes the limit of the formula.
    means: Floats = np.divide(successes + pooling * other, total, out=other.copy(), where=total > 0)
    return means[:, :-1]
