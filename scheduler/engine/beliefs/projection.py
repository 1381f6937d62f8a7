"""Projects the final scores of trials that were cut short.

If a policy drops the trials that look poor, the finished ones are a biased sample. So each dropped
trial is extrapolated from its own score, by what its campaign's finished trials gained from the
same point on. That is valid if the decision to drop it depended only on the scores so far.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from labquota_base.arrays import Bools, Floats
from priors.record.margins import margins
from priors.record.tallies import Tallies
from scheduler.engine.beliefs.tallies import broke_down
from scheduler.engine.evidence import Trace
from scheduler.engine.plan import CampaignShape

FEWEST_FINISHED = 3
# Among one agent's trials, final discovery and learning rise by this much with the score so far.
OWN_SLOPES = np.array([1.0, 0.25])
SLOPE_PRIOR = 0.01  # The sum of squares that those slopes count for when others' are fitted.
TRIAL_WEIGHT = 0.5  # How much a projected trial tells, beside a finished one.


class Projection(NamedTuple):
    """A trial's expected margin and chance of passing, had it finished."""

    trace: Trace
    margin: float
    chance: float


def project(traces: Iterable[Trace], campaigns: Sequence[CampaignShape]) -> list[Projection]:
    """Project each trial that was cut short, in campaigns with enough finished trials."""
    by_campaign = defaultdict(list)
    for trace in traces:
        if trace.discovery is not None and not broke_down(trace):
            by_campaign[trace.campaign].append(trace)
    return [
        projection
        for number, trials in by_campaign.items()
        for projection in _project_campaign(trials, campaigns[number])
    ]


def _project_campaign(trials: Sequence[Trace], shape: CampaignShape) -> list[Projection]:
    latest = max((trial.wave, trial.round) for trial in trials)
    cut_short = [
        trial
        for trial in trials
        if trial.outcome is None
        and trial.offered < shape.full_budget
        and (trial.round == shape.rounds or (trial.wave, trial.round) < latest)
    ]
    finished = [trial for trial in trials if trial.outcome is not None]
    if not cut_short or len(finished) < FEWEST_FINISHED:
        return []
    finals = np.array([(trial.discovery, trial.learning) for trial in finished], dtype=float)
    agents = np.array([trial.agent for trial in finished])
    so_far = {
        offered: np.array([trial.discovery_at(offered) for trial in finished])
        for offered in {trial.offered for trial in cut_short}
    }
    return [
        _project_trial(trial, agents == trial.agent, so_far[trial.offered], finals)
        for trial in cut_short
    ]


def _project_trial(trial: Trace, own: Bools, so_far: Floats, finals: Floats) -> Projection:
    """Move each finished trial's final scores by how far this trial was behind it."""
    assert trial.discovery is not None
    centred = so_far - so_far.mean()
    fitted = (centred @ np.nan_to_num(finals) + SLOPE_PRIOR * OWN_SLOPES) / (
        centred @ centred + SLOPE_PRIOR
    )
    slopes = np.where(own[:, None], OWN_SLOPES, fitted)
    scores = finals + slopes * (trial.discovery - so_far)[:, None]
    scores[:, 0] = scores[:, 0].clip(trial.discovery)
    if trial.learning is not None:
        scores[:, 1] = trial.learning
    outcomes = margins(np.fmin(*scores.T))
    # All the other agents' trials together weigh as much as one of this agent's own.
    weights = np.where(own, 1.0, 1 / max(len(own) - own.sum(), 1))
    weights /= weights.sum()
    return Projection(trial, float(weights @ outcomes), float(weights @ (outcomes >= 0)))


def with_projections(live: Tallies, projections: Sequence[Projection]) -> tuple[Tallies, Floats]:
    """Add projected trials to the tallies. Also returns each agent's share of such trials.

    A projected trial counts in full towards its cell's means, or they would stay biased, but adds
    less to their weight. The squares are left as they were, so take the noise first.
    """
    counts, chances, sums = np.zeros((3, *live.trials.shape))
    for trace, margin, chance in projections:
        cell = trace.agent, trace.campaign
        counts[cell] += 1
        chances[cell] += chance
        sums[cell] += margin
    scored = live.scored + TRIAL_WEIGHT * counts
    scale = scored / (live.scored + counts).clip(1)
    scored_resolved = (live.scored_resolved + chances) * scale
    tallies = replace(
        live,
        trials=live.trials - live.scored + scored,
        resolved=live.resolved - live.scored_resolved + scored_resolved,
        scored=scored,
        scored_resolved=scored_resolved,
        margins=(live.margins + sums) * scale,
    )
    return tallies, (counts / (live.trials + counts).clip(1)).mean(axis=1)
