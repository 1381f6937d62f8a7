"""The agents' rates, and how they vary with the result of one more trial in each cell."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import expit, logit, ndtr, ndtri, owens_t

from labquota_base.arrays import Floats, Ints
from scheduler.engine.plan import Plan
from scheduler.engine.policies.race_v2.assumptions import Columns
from scheduler.engine.policies.race_v2.results import SCORE_EDGE, Results
from scheduler.engine.policies.race_v2.table import Skills

EDGE = 0.02  # Draws reach so far beyond 0 and 1 and are cut there, as a rate may be just that.
# Rare poor trials inflate the noise of gate readings, so pass rates follow this share of it.
CORE_NOISE = 0.7
ERRATIC_NOISE = 1.0  # That of a fresh start.
_WIDTHS = np.geomspace(1e-3, 30, 32)  # The standard deviations of a rate's probit that are tried.


@dataclass(frozen=True, eq=False)
class Rates:
    """The agents' rates. All arrays but `estimates` are agents x campaigns.

    Attributes:
        cells: Each cell's expected result, which is its pass rate or its mean score.
        noise: The variance of one trial's result about that.
        on_start: That result's loading on the luck of a wave that is yet to start.
        weights: The weight of a cell's expected result in its agent's rate.
        per_trial: The weight in that rate of one more trial's result.
        unseen: The weight of the trials that have not been seen. Only in a replay do they run out.
    """

    estimates: Floats
    cells: Skills
    noise: Floats
    on_start: Floats
    weights: Floats
    per_trial: Floats
    unseen: Floats

    @cached_property
    def _loadings(self) -> tuple[Floats, Floats, Floats]:
        """The rates' loadings as in `Skills`, and each cell's own covariance with its agent's."""
        common = np.einsum("ac,acg->ag", self.weights, self.cells.on_common)
        own = self.weights * self.cells.own + self.per_trial * self.noise
        return self.weights * self.cells.on_campaign, common, own

    @cached_property
    def covariance(self) -> Floats:
        campaign, common, _ = self._loadings
        own = self.weights**2 * self.cells.own + self.unseen * self.per_trial * self.noise
        variances = own.sum(axis=1) + 1e-12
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


def _expected_results(skills: Skills, columns: Columns, chance: Floats) -> tuple[Skills, Floats]:
    """Each cell's pass rate or mean score, and its slope in the skill.

    A gate is passed when a reading is above 0. A score is the normal probability of a reading.
    """
    shared, scored = skills.shared, columns.scored
    chance = chance + scored / columns.unit**2
    variances, stretch = skills.own + shared, 1 + 2 * SCORE_EDGE * scored
    scale = np.sqrt(chance + variances)
    probits = skills.means / scale
    means = ndtr(probits)
    unsure = means * (1 - means) - 2 * owens_t(probits, np.sqrt(chance / (chance + 2 * variances)))
    means, unsure = (stretch * means - SCORE_EDGE * scored).clip(0, 1), stretch**2 * unsure
    slopes = stretch * np.exp(-(probits**2) / 2) / (np.sqrt(2 * np.pi) * scale)
    own = (unsure - slopes**2 * shared).clip(0)
    loadings = slopes * skills.on_campaign, slopes[..., None] * skills.on_common
    return Skills(means, own, *loadings), slopes


def _allowing_erratic(
    cells: Skills, live: Results, skills: Skills, columns: Columns, noise: Floats
) -> Skills:
    """Mix in the chance that an agent's trials differ far more than those seen so far."""
    (scatter, repeats), wide = live.scatter, np.maximum(noise, ERRATIC_NOISE**2)
    evidence = (repeats * np.log(noise / wide) + scatter * (1 / noise - 1 / wide)) / 2
    chance = expit(logit(columns.usual.erratic * ~live.bare) + evidence)
    unsure = skills._replace(own=skills.own + wide / (2 + live.counts))
    erratic, _ = _expected_results(unsure, columns, wide)
    gap = erratic.means - cells.means
    own = cells.own + chance * (erratic.own - cells.own + (1 - chance) * gap**2)
    return cells._replace(means=cells.means + chance * gap, own=own)


def rates_of(
    plan: Plan, live: Results, skills: Skills, columns: Columns, noise: Floats, model_trials: float
) -> Rates:
    """Turn skills into pass rates and expected scores. `noise` is the variance of a reading."""
    campaigns, scored = plan.shape[1], columns.scored
    core = noise * np.where(scored | live.bare, 1, CORE_NOISE)
    cells, slopes = _expected_results(skills, columns, core)
    if columns.usual.erratic.any():
        cells = _allowing_erratic(cells, live, skills, columns, noise)
    cells = _through_both_gates(cells, columns.campaign[campaigns:])

    first = np.s_[..., :campaigns]
    outcomes = (cells.means * (1 - cells.means) - cells.own - cells.shared).clip(0)
    noise = np.where(scored[first], (slopes**2 * noise)[first], outcomes)
    # A cell's estimate is the mean of its own results and of some that the model expects.
    trials = live.trials[first]
    if plan.trials_on_file is None:
        expected = np.where(
            live.bare[first], 1e9, model_trials / (1 + (trials / model_trials) ** 2)
        )
    else:
        expected = (np.array(plan.trials_on_file) - trials).clip(0)
    per_trial = 1 / (campaigns * (trials + expected).clip(1))
    weights = per_trial * expected
    unseen = weights if plan.trials_on_file else np.full(plan.shape, 1 / campaigns)
    estimates = (weights * cells.means + per_trial * live.totals[first]).sum(axis=1)
    # The luck of a start moves outcomes about two thirds as much as it moves readings.
    on_start = np.sqrt(noise * (columns.start_share * np.where(scored, 1, 2 / 3))[first])
    return Rates(estimates, cells, noise, on_start, weights, per_trial * (weights > 0), unseen)


def _through_both_gates(columns: Skills, learning: Ints) -> Skills:
    """Multiply some campaigns' columns by the last columns, which are their learning gates."""
    campaigns = columns.means.shape[1] - len(learning)
    both = Skills(*(each[:, :campaigns] for each in columns))
    if len(learning):
        one = Skills(*(each[:, learning] for each in columns))
        two = Skills(*(each[:, campaigns:] for each in columns))
        both.means[:, learning] = one.means * two.means
        own = one.own * two.means**2 + two.own * one.means**2
        both.own[:, learning] = own + (one.own + one.shared) * (two.own + two.shared)
        levels = one.on_campaign * two.means, two.on_campaign * one.means
        both.on_campaign[:, learning] = np.hypot(*levels)
        common = one.on_common * two.means[..., None] + two.on_common * one.means[..., None]
        both.on_common[:, learning] = common
    return both
