"""The normal posterior of a table of skills, at a cost in proportion to its cells.

A cell's skill is `mean + features @ effects + its column's level + its own interaction`. The
first effects are the agents' general skills.
"""

from typing import NamedTuple

import numpy as np

from labquota_base.arrays import Floats, Ints


class Sites(NamedTuple):
    """The evidence on some skills or effects x, as `exp(pull * x - precision * x**2 / 2)`."""

    precision: Floats
    pull: Floats


class Prior(NamedTuple):
    """The variances of the effects, the levels and the interactions, which all have mean 0.

    Attributes:
        mean: Agents x columns, as is `cells`.
        features: Agents x columns x effects.
        known: What the hints say of the first effects. Its precision is a matrix.
    """

    mean: Floats
    features: Floats
    effects: Floats
    levels: Floats
    cells: Floats
    known: Sites

    def with_effects(self, features: Floats, spreads: Floats) -> "Prior":
        """The prior with more effects, which come last."""
        features = np.concatenate([self.features, features], axis=2)
        return self._replace(features=features, effects=np.append(self.effects, spreads**2))

    def of_columns(self, numbers: Ints) -> "Prior":
        mean, features = self.mean[:, numbers], self.features[:, numbers]
        levels, cells = self.levels[numbers], self.cells[:, numbers]
        return Prior(mean, features, self.effects, levels, cells, self.known)


class Skills(NamedTuple):
    """A normal table. Each array starts with agents x columns.

    Attributes:
        own: The variance that no other cell shares.
        on_campaign: The loading on a standard normal of the cell's column.
        on_common: The loadings on standard normals that all cells share.
    """

    means: Floats
    own: Floats
    on_campaign: Floats
    on_common: Floats

    @property
    def shared(self) -> Floats:
        """The variance that the loadings account for."""
        common = np.einsum("acg,acg->ac", self.on_common, self.on_common)
        return np.asarray(self.on_campaign**2 + common)


def mixed(one: Skills, other: Skills, chance: float) -> Skills:
    """The normal table with the moments of a mixture, in which `other` has this chance."""
    own = (1 - chance) * one.own + chance * other.own
    kept, taken = np.sqrt([1 - chance, chance])
    levels = np.hypot(kept * one.on_campaign, taken * other.on_campaign)
    gap = other.means - one.means
    common = np.dstack([kept * one.on_common, taken * other.on_common, kept * taken * gap])
    return Skills(one.means + chance * gap, own, levels, common)


class Table:
    """The posterior. Interactions and levels are integrated out first, one at a time.

    Attributes:
        means: Each cell's skill, and `variances` its variance.
        effects: The posterior mean of all the effects.
        sites: The evidence that it was given.
    """

    def __init__(self, prior: Prior, sites: Sites) -> None:
        features = prior.features
        self.sites, self._prior = sites, prior
        self._kept = kept = 1 / (1 + sites.precision * prior.cells)
        weight = kept * sites.precision
        pull = kept * sites.pull - weight * prior.mean
        self._level_variance = level_variance = 1 / (1 / prior.levels + weight.sum(axis=0))
        centre = np.einsum("ac,acg->cg", weight * level_variance, features)
        self._centred = centred = features - centre
        flat = centred.reshape(weight.size, -1)
        precision = (features.reshape(flat.shape).T * weight.ravel()) @ flat
        effects_pull, hinted = pull.ravel() @ flat, len(prior.known.pull)
        precision[:hinted, :hinted] += prior.known.precision
        effects_pull[:hinted] += prior.known.pull
        self._covariance = covariance = np.linalg.inv(precision + np.diag(1 / prior.effects))
        self.effects: Floats = covariance @ effects_pull

        level_pull = pull.sum(axis=0) * level_variance
        self._explained = level_pull @ pull.sum(axis=0) + effects_pull @ self.effects
        shared = prior.mean + centred @ self.effects + level_pull
        unsure = level_variance + np.einsum("acg,acg->ac", centred @ covariance, centred)
        self._own = kept * prior.cells
        self.means: Floats = kept * shared + self._own * sites.pull
        self.variances: Floats = kept**2 * unsure + self._own

    def log_evidence(self) -> float:
        """The log of the sites' expected value under the prior, for comparing priors."""
        prior, (precision, pull), kept = self._prior, self.sites, self._kept
        hinted = len(prior.known.pull)
        before = prior.known.precision + np.diag(1 / prior.effects[:hinted])
        cells = prior.cells * pull**2 + prior.mean * (2 * pull - precision * prior.mean)
        squares = (kept * cells).sum() + self._explained
        squares -= prior.known.pull @ np.linalg.solve(before, prior.known.pull)
        narrowing = np.log(kept).sum() + np.log(self._level_variance / prior.levels).sum()
        narrowing += np.linalg.slogdet(self._covariance)[1] + np.linalg.slogdet(before)[1]
        return float(squares + narrowing - np.log(prior.effects[hinted:]).sum()) / 2

    def skills(self, less: Floats) -> Skills:
        """The skills, less their part that is `less @ the last effects`."""
        root, first = np.linalg.cholesky(self._covariance), len(self.effects) - less.shape[2]
        return Skills(
            self.means - less @ self.effects[first:],
            self._own,
            self._kept * np.sqrt(self._level_variance),
            self._kept[..., None] * (self._centred @ root) - less @ root[first:],
        )
