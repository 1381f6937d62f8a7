"""Projects the final score of a trial that has only an interim one."""

from collections.abc import Iterable
from typing import NamedTuple

from scheduler.engine.evidence import Trace
from scheduler.engine.plan import CampaignShape

# Without finished trials to go by, a whole budget is taken to close this share of the gap to 1.
GUESSED_GAIN = 0.5


class ProjectedScore(NamedTuple):
    """A trial's expected final score, and the share of a full budget that it has not had."""

    trace: Trace
    score: float
    missing: float


def projected_scores(traces: Iterable[Trace], shape: CampaignShape) -> list[ProjectedScore]:
    """Add to each interim score of a campaign what its finished trials gained from that point on.

    A trial that had a full budget and has no final score was retracted, and is left out.
    """
    trials = list(traces)
    finished = [trial for trial in trials if trial.final]
    projected = []
    for trial in trials:
        if trial.score is not None and not trial.final and 0 < trial.offered < shape.full_budget:
            missing = 1 - trial.offered / shape.full_budget
            gains = [(each.score or 0) - each.discovery_at(trial.offered) for each in finished]
            gains.append(GUESSED_GAIN * missing * (1 - trial.score))
            score = min(max(trial.score + sum(gains) / len(gains), 0), 1)
            projected.append(ProjectedScore(trial, score, missing))
    return projected
