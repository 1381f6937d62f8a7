"""A stand-in for a campaign that is only partly measured, to calibrate and simulate on."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from lab_adapters.twin import Accuracy, Surrogate
from labquota_base.errors import InputError
from scheduler.campaigns.campaign import Campaign, Preparation
from scheduler.campaigns.judging.feasibility import check_gradable

_WEAK_R2 = 0.3


class StandIn(NamedTuple):
    """A campaign with a value for every design, of which `predicted` come from a twin."""

    campaign: Campaign
    predicted: int = 0
    accuracy: tuple[Accuracy, ...] = ()

    @property
    def label(self) -> str:
        """What to say beside any result that rests on it."""
        weak = " It predicts little, so trust them little." * (self.accuracy[0].r2 < _WEAK_R2)
        return (
            f"{self.campaign.name}: These are surrogate results. A twin predicts "
            f"{self.predicted:,} of {len(self.campaign.ids):,} designs "
            f"({'; '.join(map(str, self.accuracy))}).{weak}"
        )


def stand_in(campaign: Campaign) -> StandIn:
    """The campaign with its gaps filled by a twin. One without gaps stands for itself."""
    recorded = campaign.recorded_values
    if campaign.task or not (gaps := int(np.count_nonzero(np.isnan(recorded[:, 0])))):
        return StandIn(campaign)
    twin = Surrogate(campaign.designs.features, recorded, campaign.readouts)
    values = twin.scattered(seed=0)
    values.flags.writeable = False
    designs = replace(campaign.designs, values=values)
    filled = replace(campaign, designs=designs, preparation=Preparation(campaign.preparation.wells))
    filled = replace(filled, recorded=True)
    try:
        check_gradable(filled)
    except InputError as error:
        problem = f"On its twin, which stays within the measured values: {error.problem}"
        raise InputError(problem, error.remedy) from None
    return StandIn(filled, gaps, twin.accuracy)
