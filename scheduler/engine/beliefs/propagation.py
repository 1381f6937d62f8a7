"""Brings outcomes and unfinished trials into the Gaussian table, by expectation propagation."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import log_ndtr, ndtr, ndtri

from labquota_base.arrays import Floats, Ints
from priors.record.tallies import Tallies
from scheduler.engine.beliefs.two_way import Sites, TablePosterior, TablePrior

NODES, NODE_WEIGHTS = np.polynomial.hermite_e.hermegauss(15)
OUTCOME_PASSES = 4
DAMPING = 0.8


class UnfinishedTrial(NamedTuple):
    """A trial without an outcome: the log likelihood ratio of its history, and its weight."""

    agent: int
    campaign: int
    log_ratio: float
    weight: float


def solve(
    prior: TablePrior,
    tallies: Tallies,
    noise: Floats,
    score_weight: float,
    unfinished: Sequence[UnfinishedTrial] = (),
    kind: type[TablePosterior] = TablePosterior,
) -> TablePosterior:
    """The posterior of the skills. A skill is a mean margin in units of its campaign's `noise`."""
    exact = Sites(score_weight * tallies.scored, score_weight * tallies.margins / noise)
    trials = tallies.trials - tallies.scored
    passed = tallies.resolved - tallies.scored_resolved
    approximated = trials > 1e-9
    passes = OUTCOME_PASSES if approximated.any() else int(bool(unfinished))
    if not passes:
        return kind(prior, exact)

    for trial in unfinished:
        approximated[trial.agent, trial.campaign] = True
    passed, failed = passed[approximated], (trials - passed)[approximated]
    precision, pull = _first_guess(passed, failed)
    places = np.cumsum(approximated).reshape(approximated.shape) - 1

    def posterior() -> TablePosterior:
        sites = Sites(exact.precision.copy(), exact.pull.copy())
        sites.precision[approximated] += precision
        sites.pull[approximated] += pull
        return kind(prior, sites)

    for _ in range(passes):
        mean, variance = (moment[approximated] for moment in posterior().moments())
        skills = mean[:, None] + np.sqrt(variance)[:, None] * NODES
        # Swap each cell's Gaussian stand-in for its real likelihood, and match the moments.
        log_mass = (0.5 * precision[:, None] * skills - pull[:, None]) * skills
        if passes > 1:
            log_mass += passed[:, None] * log_ndtr(skills) + failed[:, None] * log_ndtr(-skills)
        if unfinished:
            _add_unfinished(log_mass, skills, unfinished, places)
        mass = NODE_WEIGHTS * np.exp(log_mass - log_mass.max(axis=1, keepdims=True))
        mass /= mass.sum(axis=1, keepdims=True)
        new_mean = (mass * skills).sum(axis=1)
        new_variance = (mass * (skills - new_mean[:, None]) ** 2).sum(axis=1).clip(variance / 25)
        sharpening = np.maximum(1 / new_variance - 1 / variance, -precision)
        step = DAMPING if passes > 1 else 1.0
        pull += step * (new_mean * (1 / variance + sharpening) - mean / variance)
        precision += step * sharpening
    return posterior()


def _first_guess(passed: Floats, failed: Floats) -> tuple[Floats, Floats]:
    rate = (passed + 0.5) / (passed + failed + 1)
    skill = ndtri(rate)
    precision = (passed + failed) * np.exp(-(skill**2)) / (2 * np.pi * rate * (1 - rate))
    return precision, precision * skill


def _add_unfinished(
    log_mass: Floats, skills: Floats, unfinished: Sequence[UnfinishedTrial], places: Ints
) -> None:
    agents, campaigns, log_ratios, weights = map(np.array, zip(*unfinished, strict=True))
    cells = places[agents, campaigns]
    factors = np.log1p(ndtr(skills[cells]) * np.expm1(log_ratios.clip(-8, 8))[:, None])
    np.add.at(log_mass, cells, weights[:, None] * factors)
