"""Scores a trial on its readings and its predictor."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from lab_adapters.lab import Reading, WellStatus
from labquota_base.arrays import Floats, Ints
from scheduler.campaigns.campaign import Campaign
from scheduler.campaigns.judging.gates import Discovery, passes
from scheduler.campaigns.judging.hits import Hits
from scheduler.campaigns.judging.out_of_range import for_grading
from scheduler.campaigns.judging.peaks import Peaks
from scheduler.state.events import Progress

NO_PREDICTOR = "No usable predictor: "


class Learned(NamedTuple):
    """A normalised learning score, or 0 and the reason why there was no predictor to score."""

    score: float
    fault: str = ""


def usable(campaign: Campaign, readings: Mapping[str, Reading]) -> dict[str, Reading]:
    """Without the measured wells that lack a number, which release 0.1 let into its ledgers."""
    return {
        design: well
        for design, well in readings.items()
        if well.status is not WellStatus.MEASURED
        or all(math.isfinite(well.values.get(name, math.nan)) for name in campaign.readouts)
    }


def arrays_of(campaign: Campaign, readings: Mapping[str, Reading]) -> tuple[Ints, Floats]:
    """The rows of some designs, and their readings with a column for each readout."""
    rows = np.array([campaign.rows[design] for design in readings], dtype=np.int64)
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
    if not passes(scores.discovery + (lost + undecided) * _most_per_design(campaign.discovery)):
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
    if scores.learning is None:
        return None
    failed = scores.note.startswith(NO_PREDICTOR)
    return Learned(scores.learning, scores.note.removeprefix(NO_PREDICTOR) if failed else "")


def _most_per_design(gate: Discovery) -> float:
    """The most that one more design can add to a normalised discovery score."""
    if isinstance(gate, Peaks):
        return float(1 / gate.sizes.min() + 1 / gate.sizes.sum()) / 2 / gate.need
    if isinstance(gate, Hits) and gate.families:
        return 1 / (gate.families.per_hit * gate.need)
    return 1 / gate.need
