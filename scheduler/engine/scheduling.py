"""Asks the policy for the quotas of the rounds that open, and holds it to the study's limits."""

import math
import operator
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from labquota_base.errors import LabquotaError
from scheduler.engine.belief import QUICK_DRAWS
from scheduler.engine.evidence import Clock, Evidence, Rehearsal, Trace
from scheduler.engine.plan import CampaignShape, Plan
from scheduler.engine.policy import Allocation, Policy, RoundView


class PolicyError(LabquotaError):
    """A policy broke a limit. Nothing was ordered."""


NO_ROOM = "its lab has no room left in this period"


class LabRoom(NamedTuple):
    """What the labs with a capacity can still take in this period.

    Attributes:
        free: By lab, the wells that no wave under way needs.
        kept: By campaign, the designs that are kept for the next round of its wave.
    """

    free: Mapping[str, int]
    kept: Mapping[int, int]

    def capacity(self, number: int, clock: Clock, shape: CampaignShape) -> int:
        """The most designs that a campaign's next round may offer."""
        assert shape.lab
        free = self.free[shape.lab.name]
        if clock.opened == 0:
            return shape.first_round_in(free)
        return self.kept[number] + max(free, 0) // shape.replicates

    def after(self, number: int, clock: Clock, shape: CampaignShape, designs: int) -> "LabRoom":
        """The room once that round has offered so many designs."""
        assert shape.lab
        more = -self.kept[number] * shape.replicates if clock.opened else shape.wave_wells
        free = self.free[shape.lab.name] - designs * shape.replicates - more
        return LabRoom({**self.free, shape.lab.name: free}, self.kept)


UNLIMITED = LabRoom({}, {})


def _designs_to_come(clock: Clock, shape: CampaignShape) -> int:
    """What a trial on track has yet to have measured, beyond what its open round has claimed."""
    rounds_left = shape.rounds - clock.opened
    return rounds_left * shape.batch + (shape.confirmations if rounds_left else 0)


def _whole(numbers: Sequence[int]) -> list[int]:
    """A policy's numbers as plain integers, or none if any is not whole."""
    try:
        return list(map(operator.index, numbers))
    except TypeError:
        return []


class Scheduler:
    """A policy with its belief and the evidence so far."""

    def __init__(
        self,
        plan: Plan,
        policy: Policy,
        traces: Iterable[Trace] = (),
        rehearsals: Iterable[Rehearsal] = (),
    ) -> None:
        self.plan = plan
        self.policy = policy
        self.belief = policy.make_belief(plan)
        self.evidence = Evidence(*plan.shape)
        self.prices = dict(plan.prices)
        for trace in traces:
            self.observe(trace)
        for rehearsal in rehearsals:
            self.observe_rehearsal(rehearsal)

    def observe(self, trace: Trace) -> None:
        """Take the latest state of one trial."""
        self.belief.observe(self.evidence.add(trace))

    def observe_rehearsal(self, rehearsal: Rehearsal) -> None:
        """Take the result of one trial on a twin."""
        self.evidence.add_rehearsal(rehearsal)
        self.belief.observe_rehearsal(rehearsal)

    def may_stop(self) -> bool:
        """Whether the live trials have begun, and no agent is owed one."""
        return bool(self.evidence.updates) and not self.evidence.owed_a_trial(self.plan)

    def is_confident(self) -> bool:
        """Whether the study may stop, and expected regret is below `stop_regret`."""
        limit = self.plan.stop_regret
        if limit == 0 or not self.may_stop():
            return False
        return (
            self.belief.outlook(QUICK_DRAWS).regret < limit and self.belief.outlook().regret < limit
        )

    def rehearse(
        self,
        opening: Sequence[int],
        clocks: Sequence[Clock],
        budget_left: float = math.inf,
        room: LabRoom = UNLIMITED,
    ) -> dict[int, list[int]]:
        """Each agent's new rehearsals, for those campaigns in `opening` that get any."""
        ordered = {}
        for place, number in enumerate(opening):
            if clocks[number].opened or number not in self.evidence.twins:
                continue
            view = self._view(tuple(opening[place:]), list(clocks), budget_left, room)
            left = [view.rehearsals_left(agent) for agent in range(len(self.plan.agents))]
            if not any(left) or self._why_nothing(view, room):
                continue
            counts = _whole(answer := self.policy.rehearse(view))
            if len(counts) != len(left) or min(counts) < 0 or any(map(operator.gt, counts, left)):
                raise PolicyError(
                    f"{type(self.policy).__name__} ordered the rehearsals {answer} in "
                    f"{view.shape.name}. It must give each agent a whole number, from 0 to what "
                    f"the agent has left: {left}."
                )
            if any(counts):
                ordered[number] = counts
        return ordered

    def allocate(
        self,
        opening: Sequence[int],
        clocks: Sequence[Clock],
        budget_left: float = math.inf,
        room: LabRoom = UNLIMITED,
    ) -> list[Allocation]:
        """The next round's quotas for each campaign in `opening`. The policy is asked once."""
        clocks, opening = list(clocks), tuple(opening)
        allocations: list[Allocation] = []
        unanswered: list[RoundView] = []

        def views() -> Iterator[RoundView]:
            nonlocal budget_left, room
            for place, number in enumerate(opening):
                view = self._view(opening[place:], clocks, budget_left, room)
                if reason := self._why_nothing(view, room):
                    agents = len(self.plan.agents)
                    allocations.append(Allocation([0] * agents, [reason] * agents))
                else:
                    unanswered.append(view)
                    yield view
                    if unanswered:
                        raise self._out_of_turn()
                quotas, clock, shape = allocations[-1].quotas, clocks[number], view.shape
                if not clock.would_rest(quotas):
                    if shape.lab:
                        room = room.after(number, clock, shape, sum(quotas))
                    clocks[number] = clock.after_opening(quotas, shape)
                    budget_left -= sum(quotas) * shape.cost + shape.wave_cost * (clock.opened == 0)
                    if clocks[number].opened == shape.rounds:
                        confirmations = len(clocks[number].on_track) * shape.confirmations
                        budget_left -= min(confirmations * shape.cost, max(budget_left, 0))

        remaining = views()
        for allocation in self.policy.allocate_together(remaining):
            if not unanswered:
                raise self._out_of_turn()
            allocations.append(self._checked(allocation, unanswered.pop()))
        if next(remaining, None):
            raise self._out_of_turn()
        return allocations

    def _view(
        self, opening: tuple[int, ...], clocks: list[Clock], budget_left: float, room: LabRoom
    ) -> RoundView:
        campaign = opening[0]
        shape = self.plan.campaigns[campaign]
        capacity, spare = shape.capacity, budget_left
        if shape.lab:
            capacity = min(capacity, room.capacity(campaign, clocks[campaign], shape))
        if budget_left < math.inf:
            if clocks[campaign].opened == 0:
                spare = budget_left = budget_left - shape.wave_cost
            capacity = int(min(capacity, max(budget_left, 0) / shape.cost + 1e-9))
            spare -= sum(
                len(clock.on_track) * _designs_to_come(clock, other) * other.cost
                for clock, other in zip(clocks, self.plan.campaigns, strict=True)
            )
        known = self.plan, self.belief, self.evidence, tuple(clocks)
        return RoundView(*known, campaign, opening, capacity, spare, room.free, self.prices)

    def _why_nothing(self, view: RoundView, room: LabRoom) -> str | None:
        """Why a round gets no quotas whatever the policy would say, if that is so."""
        if view.round == 1 and self.is_confident():
            return "expected regret is below `stop_regret`"
        if view.capacity:
            return None
        clock, shape = view.clocks[view.campaign], view.shape
        full = shape.lab and not room.capacity(view.campaign, clock, shape)
        return NO_ROOM if full else "the budget is spent"

    def _out_of_turn(self) -> PolicyError:
        return PolicyError(
            f"{type(self.policy).__name__}.allocate_together must yield one allocation for each "
            "view, before it takes the next view."
        )

    def _checked(self, allocation: Allocation, view: RoundView) -> Allocation:
        agents, batch = len(self.plan.agents), view.shape.batch
        quotas = _whole(allocation.quotas)
        if (
            len(quotas) != agents
            or len(allocation.reasons) != agents
            or min(quotas) < 0
            or max(quotas) > batch
            or sum(quotas) > view.capacity
            or sum([quotas[agent] for agent in view.available()]) != sum(quotas)
        ):
            raise PolicyError(
                f"{type(self.policy).__name__} gave the quotas {list(allocation.quotas)} in "
                f"{view.shape.name}. It must give each of the {agents} agents a reason and a whole "
                f"number from 0 to {batch}, {view.capacity} at most in all, and fund only those "
                "that are available."
            )
        if self.plan.withdrawn or self.plan.voided:
            reasons = list(allocation.reasons)
            for agent, *trial in self.plan.voided:
                if trial == [view.campaign, view.wave]:
                    reasons[agent] = "its trial was voided"
            for agent in self.plan.withdrawn:
                reasons[agent] = "the operator withdrew it"
            return Allocation(quotas, reasons)
        return Allocation(quotas, allocation.reasons)
