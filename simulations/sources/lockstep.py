"""The fast loop of banked simulations. It steps the same state as the runner, without a store.

Banked agents and labs answer at once, so nothing here waits, and a job is recorded as sent only
if its lab has a capacity.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import Protocol

from lab_adapters.lab import Reading, WellStatus
from scheduler.state import events as ev
from scheduler.state.campaign_state import CampaignState
from scheduler.state.study_state import StudyState
from scheduler.state.tasks import CollectOrders, DrawSeeds, Measure, Release
from scheduler.state.transitions import apply

Pick = Callable[[tuple[int, ...]], Sequence[int]]

# Banked agents have already seen their values, so a well need only say that it was measured.
MEASURED = Reading(WellStatus.MEASURED, {"banked": 1.0})


class Performer(Protocol):
    """The agents, the labs and the graders of a simulated study: all that knows hidden values."""

    def drive(self, state: StudyState, pick: Pick | None = None) -> Iterator[ev.Event]:
        """Play a study to its end, yielding each event. `pick` opens only some ready campaigns."""


class Scripted(ABC):
    """A performer whose orders and scores are known beforehand."""

    @abstractmethod
    def order(self, task: CollectOrders, agent: int) -> tuple[str, ...]:
        """An agent's designs, or none if it is silent."""

    def measure(self, task: Measure, name: str) -> ev.JobEnded:
        """The readings of a job of the campaign with this name. By default every well succeeds."""
        return ev.JobEnded(name, task.key, (MEASURED,) * len(task.designs))

    @abstractmethod
    def release(self, task: Release, state: StudyState) -> dict[str, ev.Progress]:
        """The scores of a round's trials."""

    def seeds(self, task: DrawSeeds, wells: int) -> tuple[str, ...]:
        """A wave's fresh seed designs. Only their number matters here."""
        return ("a seed design",) * wells

    def judging(self, task: Release, state: StudyState, wells: int) -> tuple[str, ...]:
        """The designs that judge the finished trials. By default only their number matters."""
        return ("the best design of a trial",) * wells

    def drive(self, state: StudyState, pick: Pick | None = None) -> Iterator[ev.Event]:
        next_period = ev.PeriodStarted(tuple(state.labs), timed=False)
        while not state.ended:
            for campaign in state.campaigns:
                if campaign.round:
                    yield from self._finish_round(state, campaign)
            events: Sequence[ev.Event | None]
            if state.labs and (not state.stepping or any(each.round for each in state.campaigns)):
                events = [next_period]
            elif ready := state.ready():
                events = state.decide(pick(ready) if pick else ready)
            else:
                events = [state.conclusion() or next_period]
            for event in filter(None, events):
                apply(state, event)
                yield event

    def _finish_round(self, state: StudyState, campaign: CampaignState) -> Iterator[ev.Event]:
        name = campaign.name
        event: ev.Event
        while open_round := campaign.round:
            task = open_round.task
            if isinstance(task, CollectOrders):
                for agent in open_round.awaited:
                    if designs := self.order(task, agent):
                        event = ev.OrderPlaced(name, state.plan.agents[agent], designs)
                        apply(state, event)
                        yield event
                event = ev.OrdersClosed(name)
            elif isinstance(task, Measure):
                if not campaign.shape.lab or open_round.sent == task.key:
                    event = self.measure(task, name)
                elif sending := state.sending(state.jobs[task.key]):
                    event = sending
                else:
                    return
            elif isinstance(task, DrawSeeds):
                event = ev.WellsOrdered(name, "seed", self.seeds(task, open_round.claim))
            elif open_round.confirmations:
                designs = self.judging(task, state, open_round.confirmations)
                event = ev.WellsOrdered(
                    name, "holdout" if campaign.shape.deferred else "confirm", designs
                )
            else:
                event = ev.RoundReleased(name, self.release(task, state))
            apply(state, event)
            yield event
