"""What one more trial is worth: the expected regret that it would remove."""

from collections.abc import Sequence

import numpy as np

from labquota_base.arrays import Floats
from scheduler.engine.beliefs.pooled import PooledOutlook


class TrialWorth:
    """The worth of a trial of each agent on each campaign, given the trials already counted on.

    Args:
        campaigns: Those on which trials may run. The worth of the others may be left at 0.
    """

    def __init__(self, outlook: PooledOutlook, campaigns: Sequence[int]) -> None:
        self._columns, skills = outlook.skills_on(campaigns)
        self._stakes = outlook.stakes[:, None]
        joint = np.concatenate([skills, outlook.draws[..., None]], axis=2)
        joint -= joint.mean(axis=0)
        # A campaign that is easier for everyone changes no ranking.
        others = joint.shape[1] - 1
        joint -= (joint.sum(axis=1, keepdims=True) - joint) / others
        by_agent = np.ascontiguousarray(joint.transpose(1, 0, 2))
        self._covariance = by_agent.transpose(0, 2, 1) @ by_agent / len(joint)
        self.table = np.zeros(outlook.skills.shape[1:])
        self.table[:, self._columns] = self._worth(slice(None))

    def count_on(self, agent: int, campaign: int) -> None:
        """Take a trial as good as done, which lowers the worth of the agent's others."""
        covariance, place = self._covariance[agent], self._columns.index(campaign)
        column = covariance[place].copy()
        covariance -= column[:, None] * (column / (column[place] + 1))
        self.table[agent, self._columns] = self._worth(slice(agent, agent + 1))[0]

    def _worth(self, agents: slice) -> Floats:
        covariance = self._covariance[agents]
        variances = covariance.diagonal(axis1=1, axis2=2)[:, :-1]
        return np.asarray(self._stakes[agents] * covariance[:, -1, :-1] ** 2 / (variances + 1))
