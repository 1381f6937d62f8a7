"""The learning gate when only a predictor's top k are measured."""

import math
from collections.abc import Container, Iterable, Mapping, Sequence

from lab_adapters.lab import Reading, WellStatus
from scheduler.campaigns.campaign import Campaign
from scheduler.campaigns.judging.gates import normalised


def lacking(
    campaign: Campaign, designs: Iterable[str], readings: Container[str]
) -> dict[str, None]:
    """Those of some held-out designs that must be measured before they can be judged."""
    stand_ins = campaign.recorded or campaign.task
    return {
        design: None
        for design in designs
        if design not in readings
        and (stand_ins or math.isnan(campaign.values[campaign.rows[design], 0]))
    }


def learning_on(
    campaign: Campaign, top: Sequence[str], readings: Mapping[str, Reading]
) -> tuple[float, int]:
    """The learning score of a top k on these readings, and how many of it are in doubt.

    A design without a reading adds nothing, and one with only a bound adds that bound.
    """
    assert campaign.learning
    known = {design: readings[design] for design in top if design in readings}
    places = campaign.holdout.searchsorted([campaign.rows[design] for design in top])
    is_replayed = campaign.task and campaign.recorded  # Scaling back could change a last digit.
    gate = campaign.learning if is_replayed else campaign.learning_by(campaign.with_readings(known))
    relevance, unread = gate.relevance[places], lacking(campaign, top, known)
    relevance[[design in unread for design in top]] = 0
    bounds = sum(reading.status is not WellStatus.MEASURED for reading in known.values())
    score = normalised(campaign.learning.raw_of(relevance), campaign.learning.need)
    return score, len(unread) + bounds
