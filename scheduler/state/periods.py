"""What a lab with a capacity has been sent in each period, and what room it has left.

A period lasts from one `PeriodStarted` to the next. A job's wells count in the period in which it
is sent, whatever becomes of it.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from scheduler.engine.evidence import Clock
from scheduler.engine.plan import LabLimit
from scheduler.state.campaign_state import CampaignState
from scheduler.state.tasks import Measure


@dataclass(slots=True)
class LabPeriods:
    """One lab's periods so far, including those of `prepare`.

    Attributes:
        wells: The physical wells of each period. The last one is under way.
        began: When that one began.
        timed: Whether the study began it by the clock, as `serve` does.
        served: The campaigns that have sent a job in it.
    """

    limit: LabLimit
    campaigns: list[CampaignState] = field(default_factory=list)
    wells: list[int] = field(default_factory=list)
    began: datetime | None = None
    timed: bool = False
    served: set[int] = field(default_factory=set)

    @property
    def used(self) -> int:
        """The wells of the period that is under way."""
        return self.wells[-1] if self.wells else 0

    @property
    def left(self) -> int:
        return max(self.limit.capacity - self.used, 0)

    @property
    def count(self) -> int:
        """How many periods there have been, up to the last one that had any wells."""
        return max((number for number, wells in enumerate(self.wells, 1) if wells), default=0)

    @property
    def ends(self) -> datetime | None:
        """When the period is over by the clock. A clock that is set back only makes it longer."""
        return self.began and self.began + self.limit.period

    def is_over(self, now: datetime) -> bool:
        return self.ends is None or now >= self.ends

    def start(self, at: datetime, timed: bool) -> None:
        self.wells.append(0)
        self.began, self.timed, self.served = at, timed, set()

    def waiting(self, left: int) -> int:
        """The wells of unsent jobs that must wait for a later period, if this one has `left`."""
        wells = 0
        for campaign in self.campaigns:
            if campaign.round and isinstance(campaign.task, Measure):
                designs = campaign.round.unsent - campaign.round.reserved
                replicates = campaign.shape.replicates
                fitting = min(designs, left // replicates)
                left -= fitting * replicates
                wells += (designs - fitting) * replicates
        return wells

    def room(self, clocks: Sequence[Clock], stepped: set[int]) -> int:
        """The wells of this period that no wave under way needs. It is negative if they wait."""
        needed = sum(
            self._needs(each, clocks[each.number], each.number in stepped) * each.shape.replicates
            for each in self.campaigns
        )
        return self.left - needed

    def _needs(self, campaign: CampaignState, clock: Clock, stepped: bool) -> int:
        """How many more designs a campaign's wave is expected to send in this period."""
        if campaign.round is None:
            return campaign.pace if clock.opened and not stepped else 0
        if unsent := campaign.round.unsent:
            return unsent
        # Its round was sent in an earlier period, so this one is for its next round.
        goes_on = clock.opened < campaign.shape.rounds and campaign.number not in self.served
        return sum(clock.quotas) if goes_on else 0


def labs_of(
    campaigns: Sequence[CampaignState], prepared: Mapping[str, Any]
) -> dict[str, LabPeriods]:
    """The labs that have a capacity, by name. Each goes on from the periods of `prepare`."""
    labs: dict[str, LabPeriods] = {}
    for campaign in campaigns:
        if limit := campaign.shape.lab:
            labs.setdefault(limit.name, LabPeriods(limit)).campaigns.append(campaign)
    for name, lab in labs.items():
        for began, wells in prepared.get(name, {}).items():
            lab.wells.append(wells)
            lab.began = datetime.fromisoformat(began)
    return labs
