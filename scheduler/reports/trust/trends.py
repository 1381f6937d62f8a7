"""Checks for scores that rise from wave to wave, which suggests that an agent remembers trials."""

from collections import defaultdict
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import stdtr

from scheduler.reports.formats import listed
from scheduler.reports.trust.check import Check
from scheduler.results.result import StudyResult

FALSE_ALARMS = 0.02  # The chance of naming any agent when none remembers.
LEAST_NOISE = 0.05  # Of a normalised score. A few trials can line up by luck.


class Trend(NamedTuple):
    """A regression of one agent's scores on wave, with an intercept for each campaign."""

    slope: float
    leverage: float
    squares: float
    freedom: int
    trials: int


def rising_scores(result: StudyResult) -> Check:
    """Test each agent's slope with a one-sided t-test. The residual variance is pooled."""
    found = partial(Check, "rising_scores", "Scores across waves")
    scores: dict[int, dict[int, list[tuple[int, float]]]] = defaultdict(lambda: defaultdict(list))
    for trace in result.trials:
        if trace.result is not None and trace.so_far is not None:
            scores[trace.agent][trace.campaign].append((trace.wave, trace.so_far))
    trends = {
        agent: _trend(repeated)
        for agent, cells in scores.items()
        if (repeated := [cell for cell in cells.values() if len(cell) > 1])
    }
    freedom = sum(trend.freedom for trend in trends.values())
    if freedom < 2:
        return found("unchecked", "Too few trials have been repeated to show a trend.")
    noise = max((sum(trend.squares for trend in trends.values()) / freedom) ** 0.5, LEAST_NOISE)
    rows, names = [], []
    for agent, trend in trends.items():
        p_value = float(stdtr(freedom, -trend.slope * trend.leverage**0.5 / noise))
        name, rising = result.plan.agents[agent], p_value < FALSE_ALARMS / len(trends)
        names += [name] * rising
        rows.append(
            {"agent": name, "trials": trend.trials, "slope": trend.slope}
            | {"p_value": p_value, "rising": rising}
        )
    if names:
        what = "scores" if result.plan.has_scores else "discovery scores"
        sentence = (
            f"The {what} of {listed(names)} rise from wave to wave. An agent that "
            "remembers earlier trials looks better than it would on a new problem."
        )
        return found("caution", sentence, {"rows": rows})
    sentence = "No agent's scores rise from wave to wave by more than chance explains."
    return found("fine", sentence, {"rows": rows})


def _trend(cells: list[list[tuple[int, float]]]) -> Trend:
    waves, scores = np.concatenate([np.array(cell) - np.mean(cell, axis=0) for cell in cells]).T
    leverage = float(waves @ waves)
    slope = float(waves @ scores) / leverage
    squares = float(((scores - slope * waves) ** 2).sum())
    return Trend(slope, leverage, squares, len(waves) - len(cells) - 1, len(waves))
