"""The agents' rates, and how they vary with the result of one more trial in each cell."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import ndtr, ndtri, owens_t

from labquota_base.arrays import Floats
from priors.record.tallies import Tallies
from scheduler.engine.plan import Plan
from scheduler.engine.policies.race_v2.assumptions import Columns
from scheduler.engine.policies.race_v2.results import MIDDLE
from scheduler.engine.policies.race_v2.table import Skills

EDGE = 0.02  # Draws reach so far beyond 0 and 1 and are cut there, as a rate may be just that.
_WIDTHS = np.geomspace(1e-3, 30, 32)  # The standard deviations of a rate's probit that are tried.


@dataclass(frozen=True, eq=False)
class Rates:
    """The agents' rates. All arrays but `estimates` are agents x campaigns.

    Attributes:
        cells: Each cell's expected result, which is its pass rate or its mean score.
        noise: The variance of one trial's result about that.
        on_start: That result's loading on the luck of a wave that is yet to start.
        weights: The weight of a cell in its agent's rate.
        on_file: In a replay, the weight of each run that is still on file.
    """

    estimates: Floats
    cells: Skills
    noise: Floats
    on_start: Floats
    weights: Floats
    on_file: Floats

    @cached_property
    def _loadings(self) -> tuple[Floats, Floats, Floats]:
        """The rates' loadings as in `Skills`, and each cell's own covariance with its agent's."""
        common = np.einsum("ac,acg->ag", self.weights, self.cells.on_common)
        own = self.weights * self.cells.own + self.on_file * self.noise
        return self.weights * self.cells.on_campaign, common, own

    @cached_property
    def covariance(self) -> Floats:
        campaign, common, own = self._loadings
        variances = (self.weights * own).sum(axis=1) + 1e-12
        return np.asarray(campaign @ campaign.T + common @ common.T + np.diag(variances))

    def with_rates(self) -> Floats:
        """The covariance of a trial in each cell with each agent's rate, along the last axis."""
        campaign, common, own = self._loadings
        joint = self.cells.on_common @ common.T + self.cells.on_campaign[..., None] * campaign.T
        agents = np.arange(len(joint))
        joint[agents, :, agents] += own
        return np.asarray(joint)

    def with_trial(self, agent: int, campaign: int) -> Floats:
        """The covariance of a trial in each cell with another in this one."""
        column = self.cells.on_common @ self.cells.on_common[agent, campaign]
        for loadings in (self.cells.on_campaign, self.on_start):
            column[:, campaign] += loadings[:, campaign] * loadings[agent, campaign]
        column[agent, campaign] += self.cells.own[agent, campaign]
        return np.asarray(column)

    def draw(self, normals: Floats) -> Floats:
        """Joint draws of the rates, each with a normal probit and the right mean and variance."""
        centres, root = self._probits
        return np.asarray(((1 + 2 * EDGE) * ndtr(centres + normals @ root) - EDGE).clip(0, 1))

    @cached_property
    def _probits(self) -> tuple[Floats, Floats]:
        means, covariance = (self.estimates + EDGE) / (1 + 2 * EDGE), self.covariance
        spreads = np.sqrt(covariance.diagonal())
        probits = ndtri(means)
        left = 2 * owens_t(probits[:, None], 1 / np.sqrt(1 + 2 * _WIDTHS**2))
        tried = (1 + 2 * EDGE) * np.sqrt(((means * (1 - means))[:, None] - left).clip(0))
        widths = np.array(
            [np.interp(s, [0, *row], [0, *_WIDTHS]) for s, row in zip(spreads, tried, strict=True)]
        )
        root = np.linalg.cholesky(covariance).T * (widths / spreads)
        return probits * np.sqrt(1 + widths**2), root


def rates_of(
    plan: Plan, live: Tallies, skills: Skills, columns: Columns, noise: Floats, score_unit: float
) -> Rates:
    """Turn skills into pass rates and expected scores. `noise` is the variance of a score."""
    # A pass rate is the chance that a skill, with a start's luck and a trial's noise, is above 0.
    scored, shared, chance = columns.scored, skills.shared, 1 / (1 - columns.start_share)
    variances = skills.own + shared
    scale = np.sqrt(chance + variances)
    probits = skills.means / scale
    means = np.where(scored, (MIDDLE + score_unit * skills.means).clip(0, 1), ndtr(probits))
    slopes = np.where(scored, score_unit, np.exp(-(probits**2) / 2) / (np.sqrt(2 * np.pi) * scale))
    noise = np.where(
        scored, noise, 2 * owens_t(probits, np.sqrt(chance / (chance + 2 * variances)))
    )
    own = (means * (1 - means) - noise - slopes**2 * shared).clip(0)
    own = np.where(scored, score_unit**2 * skills.own, own)
    own, slopes = own * columns.narrowing, slopes * np.sqrt(columns.narrowing)
    cells = Skills(means, own, slopes * skills.on_campaign, slopes[..., None] * skills.on_common)

    weights, on_file = np.full(plan.shape, 1 / plan.shape[1]), np.zeros(plan.shape)
    if plan.trials_on_file is not None:
        # The truth of a replay is the mean of the runs on file, some of which have been seen.
        runs = np.array(plan.trials_on_file)
        on_file = weights / runs.clip(1)
        weights = on_file * (runs - live.trials).clip(0)
    estimates = (weights * means + on_file * live.resolved).sum(axis=1)
    # The luck of a start moves outcomes about two thirds as much as it moves margins.
    on_start = np.sqrt(noise * columns.start_share * np.where(scored, 1, 2 / 3))
    return Rates(estimates, cells, noise, on_start, weights, on_file * (weights > 0))
