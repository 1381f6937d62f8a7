"""Scores a trial on its readings and its predictor."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from lab_adapters.lab import Reading, WellStatus
from labquota_base.arrays import Floats, Ints
from scheduler.campaigns.campaign import Campaign
from scheduler.campaigns.judging.gates import Discovery, passes
from scheduler.campaigns.judging.hits import Hits
from scheduler.campaigns.judging.out_of_range import for_grading
from scheduler.campaigns.judging.peaks import Peaks
from scheduler.campaigns.judging.scores import Score
from scheduler.state.events import Progress
from scheduler.state.trials import Trial

NO_PREDICTOR = "No usable predictor: "
MOST_LOST = 0.2  # A trial that lost a larger share of its wells has only an interim score.


class Learned(NamedTuple):
    """A normalised learning score, or 0 and the reason why there was no predictor to score.

    Attributes:
        top: The held-out designs that the score rests on, if they are measured on demand.
        verified: What the task's own verifier reported for the trial with this predictor.
    """

    score: float
    fault: str = ""
    top: tuple[str, ...] = ()
    verified: dict[str, Any] | None = None

    @classmethod
    def of(cls, campaign: Campaign, predictions: Floats) -> "Learned":
        assert campaign.learning
        if not campaign.spec.judging_wells:
            return cls(float(campaign.learning.score(predictions)))
        rows = campaign.holdout[campaign.learning.top(predictions)].tolist()
        return cls(0.0, top=tuple(campaign.ids[row] for row in rows))


def usable(campaign: Campaign, readings: Mapping[str, Reading]) -> dict[str, Reading]:
    """Without the measured wells that lack a number, which release 0.1 let into its ledgers."""
    return {
        design: well
        for design, well in readings.items()
        if well.status is not WellStatus.MEASURED
        or all(math.isfinite(well.values.get(name, math.nan)) for name in campaign.readouts)
    }


def arrays_of(campaign: Campaign, readings: Mapping[str, Reading]) -> tuple[Ints, Floats]:
    """The rows of some designs, and their readings with a column for each readout.

    A design of a space that is not in its table has the row -1.
    """
    rows = np.array([campaign.rows.get(design, -1) for design in readings], dtype=np.int64)
    values = [
        [well.values.get(name, np.nan) for name in campaign.readouts] for well in readings.values()
    ]
    return rows, np.array(values, dtype=float).reshape(len(rows), len(campaign.readouts))


def progress_of(campaign: Campaign, readings: Mapping[str, Reading], note: str) -> Progress:
    """A trial's discovery so far."""
    rows, values = arrays_of(campaign, readings)
    found = campaign.discovery.score(rows, for_grading(campaign, readings, values)[0])
    return Progress(int(found.hits), float(found.score), note=note)


def conclude(
    scores: Progress,
    campaign: Campaign,
    learned: Learned | None,
    lost: int,
    readings: Mapping[str, Reading],
) -> None:
    """Add the learning score and the outcome of a finished full-budget trial."""
    assert scores.discovery is not None
    delivered = learned is None or not learned.fault
    if learned is not None:
        scores.learning = learned.score
        scores.note = scores.note if delivered else NO_PREDICTOR + learned.fault
    scores.outcome = passes(scores.discovery) and (
        scores.learning is None or passes(scores.learning)
    )
    # An agent cannot be expected to deliver if the lab lost all of its wells.
    if scores.outcome or not (delivered or (lost and not readings)):
        return
    # Had every well in doubt been a hit, could it have passed? Then the failure may be the lab's.
    undecided = for_grading(campaign, readings, arrays_of(campaign, readings)[1])[1]
    doubt = lost + undecided
    if not (doubt and passes(scores.discovery + doubt * _most_per_design(campaign.discovery))):
        return
    if lost:
        scores.outcome = None
        scores.note = (
            f"No outcome: the lab lost {lost} of its wells, which could have changed a gate."
        )
    elif undecided and (scores.learning is None or passes(scores.learning)):
        scores.outcome = None
        scores.note = f"No outcome: {undecided} of its readings are bounds that do not decide."


def learned_in(scores: Progress) -> Learned | None:
    """What `conclude` was given for these scores."""
    if scores.learning is None and not scores.verified:
        return None
    fault = scores.note.removeprefix(NO_PREDICTOR) if scores.note.startswith(NO_PREDICTOR) else ""
    return Learned(scores.learning or 0.0, fault, verified=scores.verified)


def _most_per_design(gate: Discovery) -> float:
    """The most that one more design can add to a normalised discovery score."""
    if isinstance(gate, Peaks):
        return float(1 / gate.sizes.min() + 1 / gate.sizes.sum()) / 2 / gate.need
    if isinstance(gate, Hits) and gate.families:
        return 1 / (gate.families.per_hit * gate.need)
    return 1 / gate.need


def score_trial(
    rule: Score,
    trial: Trial,
    last_round: int,
    rounds: int,
    fault: str = "",
    confirmed: Sequence[Reading] = (),
) -> Progress:
    """A trial's score up to a round. It is final if that round ended a full budget.

    Args:
        rounds: How many rounds the campaign has.
        fault: What went wrong with the agent, for the note.
        confirmed: Fresh readings of the design that `rule.to_confirm` names. Without a usable
            one, the trial's own best reading flatters it, and is only an interim score.
    """
    orders = [order for order in trial.orders if order.round <= last_round and order.results]
    firsts: dict[str, tuple[int, Reading]] = {}
    for order in orders:  # In a space a trial may repeat a design, and its reading counts once.
        for design, well in (order.results or {}).items():
            firsts.setdefault(design, (order.round, well))
    wells = list(firsts.values())
    points = rule.points([well for _, well in wells])
    when = np.array([number for number, _ in wells], dtype=np.int64)
    score, note = rule.of(points, when, last_round), fault or trial.note
    if not trial.finished or last_round < rounds:
        return Progress(0, None, note=note, score=score)

    fresh = rule.points([well for well in confirmed if well.values])
    if len(fresh):
        score = float(fresh.mean().clip(0, 1))
    final = trial.ruling is None
    if rule.confirm and len(points) and not len(fresh):
        final, note = False, "No final score: its best design has no confirming reading."
    elif trial.lost > MOST_LOST * trial.offered and score < 1:
        final, note = False, f"No final score: the lab lost {trial.lost} of its wells."
    elif trial.lost and len(points) and score < 1:
        credit = min(trial.lost * _worth_of_a_well(rule, points, when, rounds), 1 - score)
        score += credit
        note = note or f"Its score includes {credit:.3f} for {trial.lost} wells that the lab lost."
    return Progress(0, None, note=note, score=score, final=final)


def _worth_of_a_well(rule: Score, points: Floats, when: Ints, rounds: int) -> float:
    """What one of a trial's wells added to its score on average, by leaving each out in turn."""
    kept = ~np.eye(len(points), dtype=bool)
    without = np.mean([rule.of(points[rows], when[rows], rounds) for rows in kept])
    return max(rule.of(points, when, rounds) - float(without), 0.0)
