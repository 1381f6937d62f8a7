"""Turns trials into readings of the skills in their own cells."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import log_ndtr, ndtri, softmax

from labquota_base.arrays import Bools, Floats, Ints
from scheduler.engine.policies.race_v2.assumptions import Columns

# The skills at which a likelihood is worked out. They lie closest where the pass rate is steep.
SKILLS = np.sinh(np.linspace(-3.2, 3.2, 65))
LOG_PASS, LOG_FAIL = log_ndtr(SKILLS), log_ndtr(-SKILLS)
PASS_MARK = 1 - 1e-9
SCORE_EDGE = 0.2  # A score's probit is taken on a range this much wider than 0 to 1.
LEAST_NOISE = 0.02  # Trials that happen to score alike do not prove an agent deterministic.
STUDY_REPEATS = 12.0  # How many repeats the whole study's noise counts for in a column's own.
# A study's variance between trials is one of these multiples of the usual one. Its prior is a
# mixture of log-normals, each given as a weight, a centre and a spread. The narrow one keeps a few
# trials that happen to agree from making the belief sure. The noise of scores is often far off.
RATIOS = np.geomspace(1e-3, 100, 100)
RATIO_PRIORS = {"gates": [(0.9, 0, 0.45), (0.1, 0, 2)], "scores": [(0.5, 0, 0.45), (0.5, -1, 1.8)]}
_LOG_PRIORS = [
    np.log(sum(w / s * np.exp(-(((np.log(RATIOS) - m) / s) ** 2) / 2) for w, m, s in parts))
    for parts in RATIO_PRIORS.values()
]


class Entry(NamedTuple):
    """Some trials of one agent on one campaign.

    Attributes:
        start: Trials with the same start had the same seed designs, or the same draw of a twin.
        result: How many of them passed, or the score of a single one.
    """

    agent: int
    campaign: int
    start: int
    result: float
    discovery: float | None = None
    learning: float | None = None
    trials: int = 1
    weight: float = 1.0


class Readings(NamedTuple):
    """Each entry's reading in each of its columns. The value of a bare outcome is NaN."""

    agent: Ints
    column: Ints
    start: Ints
    value: Floats


class Results(NamedTuple):
    """The sums of some trials. The arrays are agents x columns.

    Attributes:
        trials: The weight of the trials, and `totals` the sum of their outcomes or scores.
        bare: The columns whose trials have only outcomes. The rest have `counts` of readings.
        scatter: Two such arrays: the sum of the squared distances of a cell's readings from their
            mean, and its degrees of freedom.
    """

    readings: Readings
    trials: Floats
    totals: Floats
    bare: Bools
    counts: Floats
    means: Floats
    scatter: Floats

    def log_likelihoods(self) -> dict[tuple[int, int], Floats]:
        """That of each cell in the bare columns, at each of `SKILLS`."""
        cells = (self.trials > 0) & self.bare
        passed = self.totals[cells, None]
        logs = passed * LOG_PASS + (self.trials[cells, None] - passed) * LOG_FAIL
        return dict(zip(zip(*cells.nonzero(), strict=True), logs, strict=True))


def score_reading(score: Floats | float, unit: Floats | float) -> Floats:
    """Scores crowd together near 0 and 1, and their probits do not."""
    return np.asarray(ndtri((score + SCORE_EDGE) / (1 + 2 * SCORE_EDGE)) / unit)


def gate_reading(score: Floats, unit: Floats) -> Floats:
    """How far a normalised score is above its gate. Large distances count by their logarithm."""
    return np.asarray(np.arcsinh((score - 1) / unit))


def results_of(entries: Sequence[Entry], agents: int, columns: Columns) -> Results:
    table = np.array(entries, dtype=float).reshape(-1, len(Entry._fields)).T
    agent, column, start = table[:3].astype(int)
    result, discovery, learning, trials, weight = table[3:]
    # Where rounded or incomplete scores do not explain the outcome, only the outcome holds.
    explained = (trials == 1) & ((np.fmin(discovery, learning) >= PASS_MARK) == (result > 0))
    explained &= ~np.isnan(discovery)
    value = gate_reading(discovery + columns.half_hit[column], columns.unit[column])
    value[~explained] = np.nan
    scored = columns.scored[column]
    value[scored] = score_reading(result[scored], columns.unit[column[scored]])

    # A trial with a learning score has a second reading.
    shape = agents, len(columns.campaign)
    second = np.full(shape[1], -1)
    second[columns.campaign[columns.learning]] = np.flatnonzero(columns.learning)
    judged = np.flatnonzero(explained & ~np.isnan(learning) & (second[column] >= 0))
    rows = np.append(np.arange(len(agent)), judged)
    column = np.append(column, second[column[judged]])
    value = np.append(value, gate_reading(learning[judged], columns.unit[column[len(agent) :]]))
    agent, result, trials, weight = agent[rows], result[rows], trials[rows], weight[rows]

    def summed(values: Floats) -> Floats:
        cells = agent * shape[1] + column
        return np.bincount(cells, weight * values, agents * shape[1]).reshape(shape).astype(float)

    # Beside trials that have scores, a bare outcome is read as one unit above or below the gate.
    known, weights = ~np.isnan(value), summed(trials)
    bare = (weights.sum(axis=0) > 0) & (summed(1.0 * known).sum(axis=0) == 0)
    counts = weights * ~bare
    means = summed(np.where(known, value, 2 * result - trials)) / weights.clip(1e-9)
    squares = summed(np.where(known, value**2, trials)) - weights * means**2
    scatter = np.array([squares, counts - 1]).clip(0) * (counts > 1)
    readings = Readings(agent, column, start[rows], value)
    return Results(readings, weights, summed(result), bare, counts, means, scatter)


def noise_of(results: Results, columns: Columns, hinted: Floats | float = 0.0) -> Floats:
    """The variance between an agent's trials: its own, drawn towards its column's and the study's.

    Args:
        hinted: The weighted `scatter` of other trials.
    """
    usual, (scatter, repeats) = columns.usual.noise**2, results.scatter + hinted
    scatter = (scatter + repeats * LEAST_NOISE**2) / usual
    ratio = np.ones(len(usual))
    for alike, log_prior in zip((~columns.scored, columns.scored), _LOG_PRIORS, strict=True):
        logs = -(repeats[:, alike].sum() * np.log(RATIOS) + scatter[:, alike].sum() / RATIOS) / 2
        ratio[alike] = softmax(logs + log_prior) @ RATIOS
    ratio = (scatter.sum(axis=0) + STUDY_REPEATS * ratio) / (repeats.sum(axis=0) + STUDY_REPEATS)
    weight = columns.usual.noise_weight
    noise = usual * (scatter + weight * ratio) / (repeats + weight)
    return np.where(results.bare, 1 / (1 - columns.start_share), noise)
