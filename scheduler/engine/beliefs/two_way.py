"""The Gaussian algebra of a table of skills: a level for each campaign, plus a row for each agent.

An agent's row is `mean + loading * z + sqrt(variance) * e`, with one z for the row and one e for
each cell, all standard normal. Given the levels the agents are independent, so the work grows in
proportion to their number. Rows come in several variants (axis 0: how much agents differ), and in
each an agent has several possible priors (axis 1: whether its record holds).
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from labquota_base.arrays import Floats, Ints


@dataclass(frozen=True, eq=False)
class TablePrior:
    """The prior of the table.

    Attributes:
        log_variants: The log weight of each variant.
        log_shares: That of each of an agent's priors: variants x priors x agents.
        mean: With `loading` and `variance`, variants x priors x agents x campaigns.
        level_mean: Variants x campaigns.
        level_precision: Campaigns x campaigns.
    """

    log_variants: Floats
    log_shares: Floats
    mean: Floats
    loading: Floats
    variance: Floats
    level_mean: Floats
    level_precision: Floats


class Sites(NamedTuple):
    """The evidence on each cell's skill x, as `exp(pull * x - precision * x**2 / 2)`."""

    precision: Floats
    pull: Floats


class StandardDraws(NamedTuple):
    """The standard uniform and normal numbers from which posterior draws are computed."""

    variant: Floats
    prior: Floats
    level: Floats
    row: Floats
    cell: Floats
    spare: Floats  # One more for each agent, for the caller.

    @classmethod
    def sample(
        cls, rng: np.random.Generator, draws: int, agents: int, campaigns: int
    ) -> "StandardDraws":
        """Draw stratified uniforms and antithetic normals, which reduce Monte Carlo error."""
        pairs = (draws + 1) // 2
        strata = (np.arange(pairs) + 0.5) / pairs
        priors = rng.permuted(np.tile(strata[:, None], (1, agents)), axis=0)
        shapes = (campaigns,), (agents,), (agents, campaigns), (agents,)
        normals = (rng.standard_normal((pairs, *shape)) for shape in shapes)
        return cls(
            np.concatenate([strata, strata])[:draws],
            np.concatenate([priors, priors])[:draws],
            *(np.concatenate([normal, -normal])[:draws] for normal in normals),
        )


def _normalised(log_weights: Floats, axis: int) -> Floats:
    weights = np.exp(log_weights - log_weights.max(axis=axis, keepdims=True))
    return np.asarray(weights / weights.sum(axis=axis, keepdims=True))


class TablePosterior:
    """The posterior of the table given its sites. It is exact when each agent has one prior.

    With several, the levels are fitted with each agent's priors weighted by how well they fit.

    Attributes:
        variants: The posterior weight of each variant.
        shares: That of each of an agent's priors.
        level_mean: The levels' mean in each variant, and `level_covariance` their covariance.
    """

    def __init__(self, prior: TablePrior, sites: Sites) -> None:
        self.prior = prior
        # Integrating out e leaves, of each cell's site, this share and this pull and weight.
        self.kept = 1 / (1 + sites.precision * prior.variance)
        self._own = self.kept * prior.variance * sites.pull
        self._weight = self.kept * sites.precision
        self._pull = self.kept * sites.pull - self._weight * prior.mean
        self._lever = self._weight * prior.loading
        self.row_precision = 1 + (self._lever * prior.loading).sum(axis=-1)
        self._row_pull = (self._pull * prior.loading).sum(axis=-1)
        cells = np.log(self.kept) + self._own * sites.pull
        cells += (self.kept * sites.pull + self._pull) * prior.mean
        self._log_base = prior.log_shares + 0.5 * (cells.sum(axis=-1) - np.log(self.row_precision))

        self.shares = np.exp(prior.log_shares)
        for _ in range(1 if prior.log_shares.shape[1] == 1 else 2):
            self._fit_levels()
            fits = self._log_fits(slice(None), self.level_mean)
            self.shares = _normalised(fits, axis=1)
        offset = self.level_mean - prior.level_mean
        evidence = np.logaddexp.reduce(fits, axis=1).sum(axis=-1)
        evidence -= 0.5 * ((offset @ prior.level_precision) * offset).sum(axis=-1)
        evidence -= 0.5 * self._log_determinant()
        self.variants = _normalised(prior.log_variants + evidence, axis=0)

    def _fit_levels(self) -> None:
        variants, campaigns = self.prior.level_mean.shape
        shares = self.shares.reshape(variants, 1, -1)
        flat = variants, -1, campaigns
        lever = self._lever.reshape(flat)
        scaled = lever.transpose(0, 2, 1) * (shares / self.row_precision.reshape(shares.shape))
        precision = self.prior.level_precision - scaled @ lever
        precision += (shares @ self._weight.reshape(flat)) * np.eye(campaigns)
        pull = self.prior.level_mean @ self.prior.level_precision
        pull += (shares @ self._pull.reshape(flat))[:, 0]
        pull -= (scaled @ self._row_pull.reshape(variants, -1, 1))[..., 0]
        self.level_covariance = np.linalg.inv(precision)
        self.level_mean: Floats = (self.level_covariance @ pull[..., None])[..., 0]
        self._level_precision = precision

    def _log_determinant(self) -> Floats:
        return np.asarray(np.linalg.slogdet(self._level_precision)[1])

    def _times_covariance(self, rows: Floats) -> Floats:
        return np.asarray(rows @ self.level_covariance[:, None])

    def _level_variances(self) -> Floats:
        return np.asarray(np.einsum("vcc->vc", self.level_covariance))

    def _row_pulls(self, variants: Ints | slice, levels: Floats) -> Floats:
        moved = np.einsum("vpac,vc->vpa", self._lever[variants], levels)
        return np.asarray(self._row_pull[variants] - moved)

    def _log_fits(self, variants: Ints | slice, levels: Floats) -> Floats:
        """The log weight of each agent's priors, given a row of levels for each of `variants`."""
        fits = self._log_base[variants] + np.einsum("vpac,vc->vpa", self._pull[variants], levels)
        fits -= 0.5 * np.einsum("vpac,vc->vpa", self._weight[variants], levels**2)
        rows = self._row_pulls(variants, levels)
        return np.asarray(fits + 0.5 * rows**2 / self.row_precision[variants])

    def doubts(self) -> Floats:
        """For each agent, the chance that its first prior is not the one that holds."""
        return np.asarray(self.variants @ self.shares[:, 1:].sum(axis=1))

    def row_means(self) -> Floats:
        """The mean of z: variants x priors x agents."""
        return np.asarray(self._row_pulls(slice(None), self.level_mean) / self.row_precision)

    def cell_means(self) -> Floats:
        """The mean skill: variants x priors x agents x campaigns."""
        shared = self.level_mean[:, None, None] + self.prior.loading * self.row_means()[..., None]
        return np.asarray(self.kept * (shared + self.prior.mean) + self._own)

    def cell_variances(self) -> Floats:
        """The variances that go with `cell_means`."""
        loading, row_variance = self.prior.loading, 1 / self.row_precision[..., None]
        lever = self._lever * row_variance
        with_level = self._times_covariance(lever)
        of_row = row_variance + (with_level * lever).sum(axis=-1, keepdims=True)
        of_level = self._level_variances()[:, None, None]
        shared = of_level - 2 * loading * with_level + loading**2 * of_row
        return np.asarray(self.kept * (self.kept * shared + self.prior.variance))

    def moments(self) -> tuple[Floats, Floats]:
        """The mean and variance of each cell's skill."""
        variances = self.cell_variances()
        weights, means = self.variants[:, None, None] * self.shares, self.cell_means()
        mean = np.einsum("vpa,vpac->ac", weights, means)
        return mean, np.einsum("vpa,vpac->ac", weights, variances + (means - mean) ** 2)

    def draw(self, standard: StandardDraws) -> Floats:
        """Joint draws of the skills: draws x agents x campaigns."""
        variant = np.cumsum(self.variants[:-1]).searchsorted(standard.variant)
        levels = self.level_mean[variant]
        for number, root in enumerate(np.linalg.cholesky(self.level_covariance)):
            chosen = variant == number
            levels[chosen] += standard.level[chosen] @ root.T
        _, priors, agents, campaigns = self.kept.shape
        index = variant[:, None] * (priors * agents) + np.arange(agents)
        if priors > 1:
            shares = _normalised(self._log_fits(variant, levels), axis=1)
            index += agents * (shares[:, :-1].cumsum(axis=1) < standard.prior[:, None]).sum(axis=1)

        def per_draw(array: Floats) -> Floats:
            return np.asarray(array.reshape(-1, campaigns).take(index, axis=0))

        precision = self.row_precision.take(index)
        pull = self._row_pull.take(index) - np.einsum("dac,dc->da", per_draw(self._lever), levels)
        rows = (pull + standard.row * np.sqrt(precision)) / precision
        skills = per_draw(self.kept * self.prior.mean + self._own)
        skills += per_draw(self.kept) * levels[:, None]
        skills += per_draw(self.kept * self.prior.loading) * rows[..., None]
        skills += per_draw(np.sqrt(self.kept * self.prior.variance)) * standard.cell
        return skills
