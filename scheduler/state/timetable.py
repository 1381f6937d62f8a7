"""Where each campaign stands in its waves and rounds, and which of them may open a round."""

from collections.abc import Sequence

from scheduler.engine.evidence import Clock
from scheduler.engine.plan import CampaignShape, Plan


def claim_of(shape: CampaignShape, round_number: int, quotas: Sequence[int]) -> float:
    """What the budget keeps free for a round as it opens."""
    starts_wave = round_number == 1 and any(quotas)
    return sum(quotas) * shape.cost + starts_wave * shape.controls_cost


class Timetable:
    """The rules of waves and rounds, for the state machine and for a lab's own history.

    Attributes:
        resting: The policy's reasons, for each campaign on which it started no wave. Such a
            campaign is not asked again until a wave ends elsewhere.
    """

    def __init__(self, plan: Plan, clocks: Sequence[Clock] = ()) -> None:
        self.clocks = list(clocks) or [Clock()] * len(plan.campaigns)
        self.resting: dict[int, Sequence[str]] = {}
        self._shapes = plan.campaigns
        self._waves = plan.settings.waves

    def is_finished(self, number: int) -> bool:
        """Whether a campaign has used all of its waves."""
        return self.clocks[number].wave > self._waves

    def is_due(self, number: int) -> bool:
        """Whether a campaign is between rounds, and neither resting nor finished."""
        clock = self.clocks[number]
        return not clock.quotas and clock.wave <= self._waves and number not in self.resting

    def due(self) -> tuple[int, ...]:
        """The campaigns whose next round may be allocated."""
        return tuple([number for number in range(len(self.clocks)) if self.is_due(number)])

    def would_rest(self, number: int, quotas: Sequence[int]) -> bool:
        """Whether these quotas start no wave. Funding nobody in round 1 does not use one up."""
        return self.clocks[number].opened == 0 and not any(quotas)

    def open(self, number: int, quotas: Sequence[int]) -> Clock:
        """Open a campaign's next round, and give its clock. If it funds nobody, it closes."""
        clock, batch = self.clocks[number], self._shapes[number].batch
        earlier = clock.on_track if clock.opened else range(len(quotas))
        on_track = tuple([agent for agent in earlier if quotas[agent] == batch])
        opened = self.clocks[number] = Clock(clock.wave, clock.opened + 1, on_track, tuple(quotas))
        if not any(quotas):
            self.close(number)
        return opened

    def close(self, number: int) -> None:
        """End a campaign's open round, and with its last round the wave."""
        clock = self.clocks[number]
        if clock.opened == self._shapes[number].rounds:
            self.clocks[number] = Clock(clock.wave + 1)
            self.resting.clear()
        else:
            self.clocks[number] = Clock(clock.wave, clock.opened, clock.on_track)
