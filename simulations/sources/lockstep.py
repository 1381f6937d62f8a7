"""Drives a study with all campaigns in step. `run` and `simulate` both use it."""

from collections.abc import Callable, Iterator, Sequence
from typing import Protocol

from scheduler.state import events as ev
from scheduler.state.machine import StudyMachine
from scheduler.state.rounds import OrderRefusedError
from scheduler.state.tasks import CollectOrders, Measure, Release


class Performer(Protocol):
    """The agents, the labs and the graders: all that knows hidden values."""

    def order(self, task: CollectOrders, agent: int) -> tuple[str, ...]:
        """An agent's designs; none if it is silent."""

    def refused(self, task: CollectOrders, agent: int, reason: str) -> None:
        """Hear that an order was refused, so that the agent forfeits its quota."""

    def measure(self, task: Measure) -> ev.JobEnded:
        """See a job through the lab."""

    def release(self, task: Release, machine: StudyMachine) -> dict[str, ev.Progress]:
        """Give the trials their results, and score them."""


def drive(
    machine: StudyMachine,
    performer: Performer,
    pick: Callable[[tuple[int, ...]], Sequence[int]] | None = None,
) -> Iterator[ev.Event]:
    """Run a study from where it stands to its end, yielding each event as it is accepted.

    Nothing more happens until the caller asks for the next event, so one that stores each event
    has stored the intent before the lab hears of it. `pick` opens only some of the ready campaigns.
    """
    campaigns = range(len(machine.campaigns))
    opening = machine.still_opening()
    while not machine.ended:
        for decision in machine.decide(opening):
            machine.apply(decision)
            yield decision
        for campaign in campaigns:
            if machine.campaigns[campaign].round:
                yield from _finish_round(machine, performer, campaign)
        opening = machine.ready()
        if opening and pick:
            opening = tuple(pick(opening))
        if not opening and (ending := machine.conclusion()):
            machine.apply(ending)
            yield ending


def _finish_round(machine: StudyMachine, performer: Performer, campaign: int) -> Iterator[ev.Event]:
    name = machine.plan.campaign_names[campaign]
    event: ev.Event
    while open_round := machine.campaigns[campaign].round:
        task = open_round.task
        if isinstance(task, CollectOrders):
            for agent in open_round.awaited:
                if designs := performer.order(task, agent):
                    event = ev.OrderPlaced(name, machine.plan.agents[agent], designs)
                    try:
                        machine.apply(event)
                    except OrderRefusedError as refusal:
                        performer.refused(task, agent, str(refusal))
                    else:
                        yield event
            event = ev.OrdersClosed(name)
        elif isinstance(task, Measure):
            event = performer.measure(task)
        else:
            event = ev.RoundReleased(name, performer.release(task, machine))
        machine.apply(event)
        yield event
