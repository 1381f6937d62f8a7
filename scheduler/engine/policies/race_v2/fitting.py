"""Fits the table of skills to some results."""

from collections.abc import Mapping

import numpy as np

from labquota_base.arrays import Floats
from scheduler.engine.policies.race_v2.assumptions import Columns
from scheduler.engine.policies.race_v2.results import SKILLS, Results
from scheduler.engine.policies.race_v2.table import Prior, Sites, Table

PASSES = 3
COMMON_LEVEL = 0.6  # The spread of the level that all columns share, beside that of their own.
LEAST_VARIANCE = 0.002  # The grid of skills resolves no less.
_POWERS = SKILLS ** np.arange(3)[:, None]
_LOG_WIDTHS = np.log(np.gradient(SKILLS))


def blank_prior(agents: int, columns: Columns) -> Prior:
    """The prior with no hint. After the general skills, one effect is common to all cells."""
    usual, cells = columns.usual, np.ones((agents, len(columns.campaign)))
    general = np.eye(agents)[:, None] * usual.general[:, None]
    features = np.dstack([general, cells * COMMON_LEVEL * usual.level])
    # Most of the trials that reach a learning gate pass it.
    mean = cells * columns.learning * 0.8 * usual.noise
    nothing = Sites(np.zeros((0, 0)), np.zeros(0))
    effects = np.ones(agents + 1)
    return Prior(mean, features, effects, usual.level**2, cells * usual.interaction**2, nothing)


def sites_of(results: Results, noise: Floats, columns: Columns) -> Sites:
    """What the readings say of their cells, apart from the luck of their starts."""
    precision = results.counts / (noise * (1 - columns.start_share))
    return Sites(precision, precision * results.means)


def fit(prior: Prior, sites: Sites, outcomes: Mapping[tuple[int, int], Floats]) -> Table:
    """The posterior, given normal sites and some cells' log likelihoods at each of `SKILLS`.

    A normal site stands in for each such likelihood. Each pass sets it to match that cell's mean
    and variance (expectation propagation).
    """
    cells = tuple(np.array(list(outcomes), dtype=int).reshape(-1, 2).T)
    logs = np.reshape(list(outcomes.values()), (-1, len(SKILLS))) + _LOG_WIDTHS
    table, added = Table(prior, sites), Sites(*np.zeros((2, *prior.mean.shape)))
    for _ in range(PASSES if outcomes else 0):
        # What everything else says of each such cell.
        precision = 1 / table.variances[cells]
        others = precision - added.precision[cells]
        pull = precision * table.means[cells] - added.pull[cells]
        tilted = logs + pull[:, None] * SKILLS - others[:, None] * (_POWERS[2] / 2)
        mass, mean, square = _POWERS @ np.exp(tilted - tilted.max(axis=1, keepdims=True)).T
        mean /= mass
        precision = np.maximum(1 / np.maximum(square / mass - mean**2, LEAST_VARIANCE), others)
        added.precision[cells], added.pull[cells] = precision - others, precision * mean - pull
        table = Table(prior, Sites(sites.precision + added.precision, sites.pull + added.pull))
    return table
