"""What trials say of the skill in their own cell."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import log_ndtr, softmax

from labquota_base.arrays import Bools, Floats
from priors.record.tallies import Tallies
from scheduler.engine.plan import CampaignShape
from scheduler.engine.policies.race_v2.assumptions import Assumptions, Columns
from scheduler.engine.policies.race_v2.table import Sites

# The skills at which a likelihood is worked out. They lie closest where the pass rate is steep.
SKILLS = np.sinh(np.linspace(-3.2, 3.2, 65))
LOG_PASS, LOG_FAIL = log_ndtr(SKILLS), log_ndtr(-SKILLS)
MIDDLE = 0.5  # The score of a skill of 0.
LEAST_NOISE = 0.005  # Trials that happen to score alike do not prove an agent deterministic.
STUDY_REPEATS = 6.0  # How many repeats the whole study's noise counts for in a campaign's own.
# The study's variance between trials is a multiple of the usual one, log-normal with a mean of 1.
_RATIOS = np.geomspace(1e-3, 100, 100)
_LOG_PRIOR = -((np.log(_RATIOS) + 0.5) ** 2) / 2


class Entry(NamedTuple):
    """Some trials of one cell, as `Tallies` takes them."""

    agent: int
    campaign: int
    weight: float
    trials: int
    result: float
    discovery: float | None = None
    learning: float | None = None


class Results(NamedTuple):
    """The evidence on each cell.

    Attributes:
        sites: That of scores.
        gated: The cells that have any under gates. `log_likelihood` has a row for each of them.
        noise: The variance of a margin or a score between one agent's trials.
    """

    sites: Sites
    gated: Bools
    log_likelihood: Floats
    noise: Floats


def with_half_a_hit(entries: Iterable[Entry], shapes: Sequence[CampaignShape]) -> list[Entry]:
    """Hits are whole, so a trial that just passes is half a hit above where it would fail."""
    return [
        Entry(*entry[:5], entry.discovery + 0.5 / shape.hits_needed, entry.learning)
        if entry.discovery is not None and (shape := shapes[entry.campaign]).full_budget > 1
        else entry
        for entry in entries
    ]


def results_of(tallies: Tallies, columns: Columns, assumptions: Assumptions) -> Results:
    noise, unit = _noise(tallies, columns, assumptions), assumptions.score_unit
    per_trial = columns.scored * unit / (noise * (1 - columns.start_share))
    pull = per_trial * (tallies.resolved - MIDDLE * tallies.trials)
    gated = (tallies.trials > 0) & ~columns.scored
    logs = _log_likelihood(tallies, gated, noise, assumptions)
    return Results(Sites(per_trial * unit * tallies.trials, pull), gated, logs, noise)


def _noise(tallies: Tallies, columns: Columns, assumptions: Assumptions) -> Floats:
    """Each campaign's scatter among repeated trials, drawn towards the whole study's."""
    scored = columns.scored
    counts = np.where(scored, tallies.trials, tallies.scored)
    sums = np.where(scored, tallies.resolved, tallies.margins)
    squares = np.where(scored, tallies.result_squares, tallies.squares)
    repeats = (counts - 1).clip(0)
    scatter = (squares - sums**2 / counts.clip(1e-9)).clip(0) * (repeats > 0)
    scatter = (scatter + repeats * LEAST_NOISE**2) / columns.noise
    logs = _LOG_PRIOR - (repeats.sum() * np.log(_RATIOS) + scatter.sum() / _RATIOS) / 2
    ratio = softmax(logs) @ _RATIOS
    ratios = (scatter.sum(axis=0) + STUDY_REPEATS * ratio) / (repeats.sum(axis=0) + STUDY_REPEATS)
    noise = ratios * columns.noise
    # Noisy scores near 0 or 1 must be skewed, about as much as a Beta distribution would be.
    mean = np.where(scored, (sums.sum(axis=0) + MIDDLE) / (counts.sum(axis=0) + 1), MIDDLE)
    skew = 2 * np.sqrt(noise) * (1 - 2 * mean) / (mean * (1 - mean))
    noise *= 1 + assumptions.skew_allowance * np.minimum(skew**2, 1)
    return np.broadcast_to(noise, counts.shape)


def _log_likelihood(
    tallies: Tallies, cells: Bools, noise: Floats, assumptions: Assumptions
) -> Floats:
    """That of the outcomes, and with less weight that of the margins given the outcomes.

    A margin is normal, with a mean of the skill times the cell's own noise. The inverse square of
    that noise has a gamma prior, and is integrated out by Laplace's method.
    """
    trials, passed = tallies.trials[cells, None], tallies.resolved[cells, None]
    outcomes = passed * LOG_PASS + (trials - passed) * LOG_FAIL
    count, passed = tallies.scored[cells, None], tallies.scored_resolved[cells, None]
    if not count.any():
        return np.asarray(outcomes)
    degrees = count + assumptions.noise_weight
    squares = (tallies.squares + assumptions.noise_weight * noise)[cells, None]
    lean = tallies.margins[cells, None] / np.sqrt(squares) * SKILLS
    root = np.sqrt(lean**2 + 4 * degrees)
    peak = (lean + root) / 2
    margins = degrees * np.log(peak) + (peak * lean - count * SKILLS**2 - np.log(peak * root)) / 2
    margins -= passed * LOG_PASS + (count - passed) * LOG_FAIL
    weight = assumptions.margin_weight / np.maximum(count / assumptions.margin_trials, 1)
    return np.asarray(outcomes + weight * margins)
