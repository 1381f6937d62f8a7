"""Adds a record or rehearsals to the prior, as readings of the same skills with larger errors."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from labquota_base.arrays import Floats
from scheduler.engine.policies.race_v2.assumptions import Assumptions, Columns
from scheduler.engine.policies.race_v2.fitting import blank_prior, fit, sites_of
from scheduler.engine.policies.race_v2.results import Results, noise_of
from scheduler.engine.policies.race_v2.starts import luck_of
from scheduler.engine.policies.race_v2.table import Prior, Sites

LEVEL_LEFT = 0.25  # The share of the spread of a campaign's level that its record leaves.


class Hint(NamedTuple):
    """What some trials other than the live ones say. The arrays are agents x columns.

    Attributes:
        levels: How hard they found each column.
        leads: How far each cell's readings were above that level.
        precision: That of those leads as readings of live skill. It is 0 where there are none.
        fitted: The leads that these trials alone would predict, in all cells.
        likeness: The correlation of their interactions with the live ones, in each column.
    """

    levels: Floats
    leads: Floats
    precision: Floats
    fitted: Floats
    likeness: Floats


def hint_of(results: Results, columns: Columns, likeness: Floats) -> Hint:
    """Fit a table to these trials alone."""
    noise, blank = noise_of(results, columns), blank_prior(len(results.counts), columns)
    luck = luck_of(results.readings, columns.start_share, noise).mean
    sites, prior = sites_of(results, noise, columns), blank._replace(mean=blank.mean + luck)
    table = fit(prior, sites, results.log_likelihoods())
    skills, (precision, pull) = table.means - luck, table.sites
    levels = skills.mean(axis=0)
    leads = pull / precision.clip(1e-9) - luck - levels
    precision = precision / (1 + precision * (1 - likeness**2) * columns.usual.interaction**2)
    return Hint(levels, leads, precision, skills - levels, likeness)


def with_levels(blank: Prior, record: Hint) -> Prior:
    """The prior given how hard a record found the campaigns. A twin says too little of that."""
    recorded = record.precision.any(axis=0)
    features = blank.features.copy()
    features[:, recorded, -1] *= LEVEL_LEFT
    levels = blank.levels * np.where(recorded, LEVEL_LEFT**2, 1)
    return blank._replace(mean=0 * blank.mean + record.levels, features=features, levels=levels)


def with_hints(blank: Prior, hints: Sequence[Hint], assumptions: Assumptions) -> Prior:
    """The prior given some hints.

    Each hint adds effects: every agent's error of general skill in it, and how far the slope of
    its live skill on the hint differs from 1. The live trials then correct them.
    """
    agents, prior = len(blank.mean), blank
    general, shift = blank.features[..., :agents], np.zeros_like(blank.mean)
    for _ in hints:
        prior = prior.with_effects(0 * general, np.full(agents, assumptions.hint_error))
    features, cells, size = prior.features, prior.cells, len(prior.effects)
    known = Sites(np.zeros((size, size)), np.zeros(size))
    for number, hint in enumerate(hints):
        # A Kalman step: the lead is these loadings on the effects, an interaction and an error.
        alike, first = hint.likeness, (number + 1) * agents + 1
        loadings = alike[:, None] * features
        loadings[..., :agents] += (1 - alike[:, None]) * general
        loadings[..., agents] = 0  # A lead does not depend on the common level.
        loadings[..., first : first + agents] += general
        weight = hint.precision / (1 + hint.precision * alike**2 * cells)
        surprise = hint.leads - alike * shift
        flat = loadings.reshape(-1, size)
        weighted = flat.T * weight.ravel()
        known = Sites(known.precision + weighted @ flat, known.pull + weighted @ surprise.ravel())
        gain = weight * alike * cells
        shift, features = shift + gain * surprise, features - gain[..., None] * loadings
        cells = cells * (1 - alike * gain)
    prior = prior._replace(mean=blank.mean + shift, features=features, cells=cells, known=known)
    own = max(np.sqrt(assumptions.doubt) / 2, 1e-4)
    for hint in hints:
        share = hint.fitted[..., None] / len(hints) * np.eye(agents)[:, None]
        prior = prior.with_effects(share, np.full(agents, own))
    return prior
