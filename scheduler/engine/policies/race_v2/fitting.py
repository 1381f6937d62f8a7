"""Fits the table of skills to some results, and learns its spreads from them."""

import numpy as np

from labquota_base.arrays import Floats
from scheduler.engine.policies.race_v2.assumptions import Assumptions, Columns
from scheduler.engine.policies.race_v2.results import SKILLS, Results
from scheduler.engine.policies.race_v2.table import Effects, Prior, Sites, Table

PASSES = 4
LEAST_VARIANCE = 0.002  # The grid of skills resolves no less.
_POWERS = SKILLS ** np.arange(3)[:, None]
_LOG_WIDTHS = np.log(np.gradient(SKILLS))


def blank_prior(agents: int, columns: Columns, assumptions: Assumptions) -> Prior:
    """The prior with no hint. After the general skills, one effect is common to all cells."""
    features = np.concatenate([np.eye(agents), np.ones((agents, 1))], axis=1)
    levels = assumptions.level_spread * np.where(columns.scored, 2, 1)
    return Prior(
        np.zeros((agents, len(levels))),
        np.repeat(features[:, None], len(levels), axis=1),
        np.append(np.full(agents, assumptions.agent_spread), levels.max()) ** 2,
        levels**2,
        np.full((agents, len(levels)), assumptions.interaction_spread**2),
    )


def fit(prior: Prior, results: Results, spread_weight: float) -> Table:
    """The posterior, in which a normal site stands in for each gated cell's likelihood.

    Each pass matches those cells' means and variances (expectation propagation), and then sets
    each spread to that of its effects, drawn towards the assumed one (MacKay's update).
    """
    sites, cells = Sites(*map(np.copy, results.sites)), results.gated
    if not (cells.any() or sites.precision.any()):
        return Table(prior, sites)

    def factor(effects: Effects, variances: Floats) -> float:
        squares = (effects.means**2 / variances).sum()
        return float((squares + spread_weight) / (effects.known.sum() + spread_weight))

    # What all other cells say of each gated one, as a precision and a pull.
    others = 1 / (prior.features[cells] ** 2 @ prior.effects + (prior.levels + prior.cells)[cells])
    pull = others * prior.mean[cells]
    widened, logs = prior, results.log_likelihood + _LOG_WIDTHS
    for _ in range(PASSES):
        if len(logs):
            tilted = logs + pull[:, None] * SKILLS - others[:, None] * (_POWERS[2] / 2)
            mass, mean, square = _POWERS @ np.exp(tilted - tilted.max(axis=1, keepdims=True)).T
            mean /= mass
            precision = np.maximum(1 / np.maximum(square / mass - mean**2, LEAST_VARIANCE), others)
            sites.precision[cells], sites.pull[cells] = precision - others, precision * mean - pull
        table = Table(widened, sites)
        widened = prior.widened(
            factor(table.general, prior.effects[: len(cells)]),
            factor(table.levels, prior.levels),
            factor(table.interactions, prior.cells),
        )
        precision = 1 / table.variances[cells]
        others = precision - sites.precision[cells]
        pull = precision * table.means[cells] - sites.pull[cells]
    return table
