"""A reading out of range is a bound, and counts where the bound decides."""

import math
from collections.abc import Mapping

import numpy as np

from lab_adapters.lab import Reading, WellStatus
from labquota_base.arrays import Floats
from scheduler.campaigns.campaign import Campaign
from scheduler.campaigns.judging.gate_specs import HitsSpec
from scheduler.campaigns.settings import Bounds


def for_grading(
    campaign: Campaign, readings: Mapping[str, Reading], values: Floats
) -> tuple[Floats, int]:
    """The values that the discovery gate should judge, and how many designs it cannot decide.

    Args:
        campaign: Whose gate it is. Only `hits` judges readings.
        readings: A trial's usable readings.
        values: The same as a row each. An undecided design comes back as NaN, which is no hit.
    """
    rule = campaign.spec.discovery
    bounded = [
        (row, reading)
        for row, reading in enumerate(readings.values())
        if reading.status is not WellStatus.MEASURED
    ]
    if not bounded or not isinstance(rule, HitsSpec):
        return values, 0
    demands: dict[str, Bounds] = {campaign.readouts[0]: rule, **rule.limits}
    values, undecided = values.copy(), 0
    for row, reading in bounded:
        verdicts = []
        for name, demand in demands.items():
            column = campaign.readouts.index(name)
            if side := reading.side(name):
                values[row, column] = math.nextafter(values[row, column], side * math.inf)
            verdicts.append(_meets(demand, float(values[row, column]), side))
        if False not in verdicts and None in verdicts:
            values[row] = np.nan
            undecided += 1
    return values, undecided


def _meets(demand: Bounds, value: float, side: int) -> bool | None:
    """Whether all that the truth could be meets a demand, or none of it; else None."""
    holds = bool(demand.hold(np.array([value]))[0])
    if not side or math.isnan(value):
        return holds
    far_end = demand.upper if side > 0 else demand.lower
    if far_end is None:
        return holds or None
    return None if holds or side * value < side * far_end else False
