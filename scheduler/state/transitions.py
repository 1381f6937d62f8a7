"""The state machine that runs every study, simulated or live.

It takes events and says what to do next. It knows no clock, socket, database or hidden value, so
the same events always give the same state. An event that it refuses changes nothing.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Self, TypeVar

from scheduler.engine.evidence import Clock, Trace
from scheduler.engine.plan import CampaignShape, Plan
from scheduler.engine.policy import Policy
from scheduler.engine.registry import make_policy
from scheduler.engine.scheduling import Scheduler
from scheduler.state import events as ev
from scheduler.state.interventions import agent_number, campaign_number, intervene
from scheduler.state.rounds import OpenRound, OrderRefusedError, TransitionError, TrialAccount
from scheduler.state.tasks import CollectOrders, Measure, Release, Task
from scheduler.state.timetable import Timetable
from scheduler.state.wells import Wells, usable_wells

__all__ = ["CampaignState", "StudyMachine", "TransitionError", "ending_of"]

Awaited = TypeVar("Awaited", CollectOrders, Measure, Release)


def ending_of(scheduler: Scheduler, clocks: Sequence[Clock], budget_left: float) -> ev.Ending:
    """Why a study is over, given that no campaign has anything left to do."""
    if scheduler.is_confident():
        return "confident"
    waves = scheduler.plan.settings.waves
    pairs = zip(scheduler.plan.campaigns, clocks, strict=True)
    prices = [s.full_budget * s.cost + s.controls_cost for s, clock in pairs if clock.wave <= waves]
    if not prices:
        return "waves"
    return "budget" if budget_left < max(prices) else "nothing_to_gain"


@dataclass(slots=True)
class CampaignState:
    """One campaign's open round, its trials in this wave, and what it has used.

    Attributes:
        ordered: Designs that agents ordered, replacements included.
        measured: Physical measurements of every kind, of which `failed` gave the study nothing.
        unpaid: Those that a lab added of its own accord when the budget had no room for them.
        control_wells: The wave and design of each control well, by its job and place in it.
    """

    shape: CampaignShape
    wells: Wells
    round: OpenRound | None = None
    trials: dict[int, TrialAccount] = field(default_factory=dict)
    ordered: int = 0
    measured: int = 0
    failed: int = 0
    unpaid: int = 0
    control_wells: dict[tuple[str, int], tuple[int, str]] = field(default_factory=dict)

    @property
    def spent(self) -> float:
        """What the budget has paid for it."""
        return (self.measured - self.unpaid) * self.shape.well_cost


class StudyMachine:
    """A study's state, which `apply` moves forward in place."""

    def __init__(self, started: ev.StudyStarted, policy: Policy | None = None) -> None:
        self.started = started
        self.plan = plan = started.plan
        name, options = plan.settings.policy, plan.settings.options
        policy = policy or make_policy(name, options, started.policy_version)
        self.scheduler = Scheduler(plan, policy)
        self._timetable = Timetable(plan)
        self.clocks = self._timetable.clocks
        self.campaigns = [
            CampaignState(shape, Wells(shape.sharing), measured=shape.prepared)
            for shape in plan.campaigns
        ]
        self.ended: ev.Ending | None = None
        self.paused = self.stopping = False
        self.opens_rounds = True
        self._last_decision: ev.RoundOpened | ev.CampaignRested | None = None

    @classmethod
    def replay(cls, ledger: Iterable[ev.Event], policy: Policy | None = None) -> Self:
        """The state that a ledger leads to."""
        events = iter(ledger)
        first = next(events, None)
        if not isinstance(first, ev.StudyStarted):
            raise TransitionError("A ledger must begin with the start of a study.")
        machine = cls(first, policy)
        for event in events:
            machine.apply(event)
        return machine

    @property
    def ordered(self) -> int:
        return sum([state.ordered for state in self.campaigns])

    @property
    def measured(self) -> int:
        return sum([state.measured for state in self.campaigns])

    @property
    def spent(self) -> float:
        """Physical measurements, each at its campaign's cost."""
        return sum([state.spent for state in self.campaigns])

    @property
    def budget_left(self) -> float:
        """What is neither spent nor promised to an open round."""
        budget = self.plan.settings.budget
        if budget is None:
            return math.inf
        claims = (state.round.claim * state.shape.cost for state in self.campaigns if state.round)
        return budget - self.spent - sum(claims)

    def task(self, campaign: int) -> Task | None:
        """What a campaign's open round is waiting for."""
        open_round = self.campaigns[campaign].round
        return open_round.task if open_round else None

    def ready(self) -> tuple[int, ...]:
        """The campaigns whose next round may be allocated."""
        return self._timetable.due() if self.opens_rounds else ()

    def still_opening(self) -> tuple[int, ...]:
        """The campaigns yet to be allocated, if the ledger stops amid a joint opening."""
        rest = self._last_decision.opening[1:] if self._last_decision else ()
        return tuple(self.plan.campaign_numbers[name] for name in rest)

    def decide(self, opening: Sequence[int]) -> Iterator[ev.RoundOpened | ev.CampaignRested]:
        """The policy's decision for each campaign. Apply one before asking for the next."""
        agents, campaigns = self.plan.agents, self.plan.campaign_names
        all_names = tuple([campaigns[number] for number in opening])
        for place, number in enumerate(opening):
            together, names = tuple(opening[place:]), all_names[place:]
            quotas, why = self.scheduler.allocate(number, self.clocks, together, self.budget_left)
            clock, reasons = self.clocks[number], dict(zip(agents, why, strict=True))
            if self._timetable.would_rest(number, quotas):
                yield ev.CampaignRested(campaigns[number], reasons, names)
            else:
                shares = dict(zip(agents, quotas, strict=True))
                yield ev.RoundOpened(
                    campaigns[number], clock.wave, clock.opened + 1, shares, reasons, names
                )

    def conclusion(self) -> ev.StudyEnded | None:
        """The event that ends the study, once nothing is open or ready."""
        if self.ended or self.ready() or any(state.round for state in self.campaigns):
            return None
        if self.stopping:
            return ev.StudyEnded("stopped")
        return ev.StudyEnded(ending_of(self.scheduler, self.clocks, self.budget_left))

    def apply(self, event: ev.Event) -> Task | None:
        """Take an event. After a step of a round, return what its campaign needs next."""
        if isinstance(event, ev.Occasional):
            self._apply_occasional(event)
            return None
        if self.ended:
            raise TransitionError("The study has already ended.")
        number = campaign_number(self, event.campaign)
        if isinstance(event, ev.OrderPlaced):
            self._order(number, event)
        elif isinstance(event, ev.RoundOpened):
            self._open(number, event)
            self._last_decision = event
        elif isinstance(event, ev.OrdersClosed):
            self.awaiting(number, CollectOrders)[0].close_orders()
        elif isinstance(event, ev.JobEnded):
            self._end_job(number, event)
        elif isinstance(event, ev.RoundReleased):
            self._release(number, event)
        elif self.clocks[number].opened:
            raise TransitionError(f"{event.campaign} cannot rest in the middle of a wave.")
        else:
            self._timetable.resting[number] = tuple(event.reasons.values())
            self._last_decision = event
        return self.task(number)

    def check_next_order(self, event: ev.OrderQueued) -> None:
        """Refuse designs that a trial could not order in its next round, whatever its quota."""
        number = campaign_number(self, event.campaign)
        state, clock = self.campaigns[number], self.clocks[number]
        trial, batch = state.trials.get(agent_number(self, event.agent)), state.shape.batch
        if trial is None or clock.opened == state.shape.rounds:
            raise OrderRefusedError("This trial has no next round.")
        if not 1 <= (size := len(event.designs)) <= batch:
            raise OrderRefusedError(f"The order has {size} designs; a batch has {batch} at most.")
        trial.refuse_repeats(event.designs, trial.missing)

    def rebuild(self, plan: Plan, traces: Iterable[Trace] | None = None) -> None:
        """Go on under another plan or on other evidence. Resting campaigns are asked again."""
        scheduler = Scheduler(plan, self.scheduler.policy)
        for trace in self.scheduler.evidence.traces() if traces is None else traces:
            scheduler.observe(trace)
        self.plan, self.scheduler = plan, scheduler
        for state, shape in zip(self.campaigns, plan.campaigns, strict=True):
            state.shape = shape
        self._timetable.resting.clear()

    def abandon_unsent(self, number: int) -> None:
        """Give up a campaign's round, unless the lab holds its job or has finished it."""
        state = self.campaigns[number]
        if state.round is None or isinstance(task := state.round.task, Release):
            return
        if not isinstance(task, Measure) or state.round.sent != task.key:
            state.round = None

    def _apply_occasional(self, event: ev.StudyStarted | ev.StudyEnded | ev.LiveEvent) -> None:
        if not isinstance(event, ev.StudyStarted | ev.StudyEnded):
            intervene(self, event)
        elif self.ended or isinstance(event, ev.StudyStarted):
            raise TransitionError(f"The study has already {'ended' if self.ended else 'started'}.")
        elif any(state.round for state in self.campaigns):
            raise TransitionError("The study cannot end while a round is open.")
        else:
            self.ended, self.opens_rounds = event.reason, False

    def awaiting(self, number: int, kind: type[Awaited]) -> tuple[OpenRound, Awaited]:
        """A campaign's round and its task, which must be of this kind."""
        state = self.campaigns[number]
        if state.round is None or not isinstance(state.round.task, kind):
            raise TransitionError(f"{state.shape.name} is not at the step {kind.__name__}.")
        return state.round, state.round.task

    def affords(self, wells: int, shape: CampaignShape) -> bool:
        """Whether what is left of the budget pays for more wells."""
        return wells * shape.cost <= self.budget_left + 1e-9 * shape.cost

    def _open(self, number: int, event: ev.RoundOpened) -> None:
        state, clock = self.campaigns[number], self.clocks[number]
        shape = state.shape
        is_ready = self.opens_rounds and self._timetable.is_due(number)
        if not is_ready or (event.wave, event.round) != (clock.wave, clock.opened + 1):
            raise TransitionError(
                f"{shape.name} cannot open wave {event.wave}, round {event.round}."
            )
        quotas = tuple([event.quotas.get(agent, 0) for agent in self.plan.agents])
        total = sum(quotas)
        fits = min(quotas) >= 0 and max(quotas) <= shape.batch and total <= shape.capacity
        controls = shape.controls if shape.controls and total and event.round == 1 else ()
        if not fits or not self.affords(total + len(controls), shape):
            raise TransitionError(f"The quotas of {shape.name} exceed its capacity or the budget.")

        funded = {agent: quota for agent, quota in enumerate(quotas) if quota}
        on_track = self._timetable.open(number, quotas).on_track
        if not funded:
            self._leave_round(number)
            return
        for agent, quota in funded.items():
            if agent not in state.trials:
                state.trials[agent] = TrialAccount()
            state.trials[agent].offered += quota
        state.round = OpenRound(
            CollectOrders(number, event.wave, event.round, funded),
            on_track if event.round == shape.rounds else (),
            state.wells,
            state.trials,
            self.plan.settings.retries,
        )
        if controls:
            state.round.add_controls(controls)

    def _order(self, number: int, event: ev.OrderPlaced) -> None:
        state = self.campaigns[number]
        if state.round is None:
            raise OrderRefusedError(f"{event.campaign} has no open round.")
        state.round.place(agent_number(self, event.agent), event.designs)
        state.ordered += len(event.designs)

    def _end_job(self, number: int, event: ev.JobEnded) -> None:
        state = self.campaigns[number]
        open_round, job = self.awaiting(number, Measure)
        if event.key != job.key or len(event.readings) not in (0, len(job.designs)):
            raise TransitionError(
                f"{event.campaign} awaits {len(job.designs)} readings for {job.key}, "
                f"not {len(event.readings)} for {event.key}."
            )
        if event.charged or event.readings:
            replicates = state.shape.replicates
            state.measured += len(job.designs) * replicates
            state.failed += (len(job.designs) - usable_wells(event.readings)) * replicates
        if state.shape.controls:
            for well in open_round.control_wells():
                state.control_wells[job.key, well] = job.wave, job.designs[well]
        open_round.claim = 0
        if event.extra_wells:
            # Nobody asked for them, so they may not overdraw what other rounds were promised.
            room = max(self.budget_left / state.shape.well_cost + 1e-9, 0)
            state.measured += event.extra_wells
            state.unpaid += event.extra_wells - int(min(event.extra_wells, room))
        open_round.end_job(event.readings, lambda wells: self.affords(wells, state.shape))
        if self.stopping:
            self.abandon_unsent(number)

    def _release(self, number: int, event: ev.RoundReleased) -> None:
        _, task = self.awaiting(number, Release)
        traces = []
        for agent in task.agents:
            trial = self.campaigns[number].trials[agent]
            name = self.plan.agents[agent]
            progress = event.progress.get(name)
            if progress is None or (progress.outcome is not None and agent not in task.finishing):
                raise TransitionError(
                    f"{name} needs a score, with an outcome only at the end of a full-budget trial."
                )
            offered, ordered = trial.offered - trial.lost, len(trial.designs)
            scores = progress.hits, progress.discovery, progress.learning, progress.outcome
            traces.append(Trace(agent, number, task.wave, task.round, offered, ordered, *scores))
        for trace in traces:
            self.scheduler.observe(trace)
        self._timetable.close(number)
        self._leave_round(number)

    def _leave_round(self, number: int) -> None:
        state = self.campaigns[number]
        state.round = None
        if self.clocks[number].opened == 0:
            state.trials = {}
