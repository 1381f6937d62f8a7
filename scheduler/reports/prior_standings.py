"""Adds intervals and P(best) to the smoothed priors, for the report of `labquota priors`."""

from collections.abc import Sequence
from dataclasses import asdict

import numpy as np

from labquota_base.arrays import Floats
from priors.summaries.estimates import AgentPrior
from scheduler.engine.belief import FINE_DRAWS
from scheduler.engine.comparison import DIGITS, Comparison, kinds_of
from scheduler.reports.replay import Document

MOST_CAMPAIGNS_DRAWN = 100

_LEAST_SHAPE = 1e-9  # Without pooling, a mean can be exactly 0 or 1.


def prior_standings(priors: Sequence[AgentPrior]) -> list[Document]:
    """Each agent's priors, with a 90% interval for their mean and its chance of being the best."""
    rng = np.random.default_rng(0)
    rates = np.column_stack([_draw_rates(prior, rng) for prior in priors])
    means = [sorted(round(cell.mean, DIGITS) for cell in p.campaigns.values()) for p in priors]
    estimates, everyone = np.array([prior.estimate for prior in priors]), range(len(priors))
    outlook = Comparison(estimates, rates, kinds_of(list(map(tuple, means))), tuple(everyone))
    return [
        asdict(prior)
        | {
            "interval": outlook.interval(column),
            "p_best": float(outlook.p_best[column]),
            "rank": outlook.rank(column),
            "successes": sum(cell.successes for cell in prior.campaigns.values()),
            "trials": sum(cell.trials for cell in prior.campaigns.values()),
        }
        for column, prior in enumerate(priors)
    ]


def _draw_rates(prior: AgentPrior, rng: np.random.Generator) -> Floats:
    shapes = np.array([(cell.alpha, cell.beta) for cell in prior.campaigns.values()])
    alpha, beta = shapes.clip(_LEAST_SHAPE).T
    if len(shapes) <= MOST_CAMPAIGNS_DRAWN:
        return np.asarray(rng.beta(alpha, beta, (FINE_DRAWS, len(shapes))).mean(axis=1))
    # The mean of so many is normal, and drawing each would take minutes on a large benchmark.
    variances = alpha * beta / (alpha + beta) ** 2 / (alpha + beta + 1)
    return rng.normal(prior.estimate, variances.sum() ** 0.5 / len(shapes), FINE_DRAWS).clip(0, 1)
