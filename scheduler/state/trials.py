"""What the state keeps of each trial and each lab job."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import NamedTuple

from lab_adapters.lab import Reading
from scheduler.state import events as ev
from scheduler.state.errors import OrderRefusedError


class TrialKey(NamedTuple):
    """A trial, by the names of its agent and campaign."""

    agent: str
    campaign: str
    wave: int

    @classmethod
    def of(cls, event: ev.OfTrial) -> "TrialKey":
        return cls(event.agent, event.campaign, event.wave)


class Asked(NamedTuple):
    """A trial had its turn to order."""

    round: int
    quota: int


class Told(NamedTuple):
    """A trial was given a round's results, as they stood at the time."""

    round: int
    results: dict[str, Reading]


@dataclass(eq=False, slots=True)
class Order:
    """An accepted order. It has `results` once the trial may see them.

    Attributes:
        refusal: Why it could not be placed, if it was queued and then did not fit its round.
        waits: Whether it stays queued through rounds that give its trial no quota.
    """

    round: int
    designs: tuple[str, ...]
    results: dict[str, Reading] | None = None
    refusal: str = ""
    waits: bool = False


@dataclass(eq=False, slots=True)
class Trial:
    """A trial that has had a quota.

    Attributes:
        offered: The sum of its quotas.
        designs: Every design that it has ordered.
        shared: How many of them another trial's well answered.
        missing: The round in which the lab lost each design. A later round may order it again.
        steps: All that its agent did and learned, enough to bring a built-in one back.
        orders: Those that were placed.
        submitted: Those and the ones that were queued, which its agent sees as jobs.
        queued: The one that waits for its next quota.
        funded: The last round whose results it was given.
        scored: The last round that `progress` covers.
        finished: Whether it has seen the results of a full budget, so that it gets an outcome.
        gave_up: Whether its agent has gone, or has said that it will deliver no more.
        ruling: The operator's outcome for it, which outranks any other.
        held_since: When labquota began to keep its agent from working, if it does now.
        delay: How long it was kept from working before that, in the step that it is at.
    """

    key: TrialKey
    offered: int = 0
    designs: set[str] = field(default_factory=set)
    missing: dict[str, int] = field(default_factory=dict)
    steps: list[Asked | Told] = field(default_factory=list)
    orders: list[Order] = field(default_factory=list)
    submitted: list[Order] = field(default_factory=list)
    queued: Order | None = None
    deliveries: list[ev.DeliverableReceived] = field(default_factory=list)
    funded: int = 0
    scored: int = 0
    progress: ev.Progress | None = None
    finished: bool = False
    deliver_by: datetime | None = None
    lost_to_lab: int = 0
    shared: int = 0
    retracted: int = 0
    gave_up: bool = False
    ranking: ev.PredictorRanked | None = None
    posted: ev.OutcomePosted | None = None
    ruling: ev.OutcomeCorrected | None = None
    note: str = ""
    held_since: datetime | None = None
    delay: timedelta = timedelta()
    runs: list[ev.AgentExited] = field(default_factory=list)

    @property
    def lost(self) -> int:
        """How many of its wells the lab lost or the operator retracted."""
        return self.lost_to_lab + self.retracted

    @property
    def quotas(self) -> dict[int, int]:
        """Its quota in each round in which it has had its turn. Replacements are not part."""
        return {s.round: s.quota for s in reversed(self.steps) if isinstance(s, Asked)}

    @property
    def reported_cost(self) -> float | None:
        """The sum over its runs, unless one of them used its model for an unknown cost."""
        costs = [run.cost for run in self.runs if run.cost is not None or not run.fault]
        return sum(filter(None, costs), 0.0) if self.runs and None not in costs else None

    @property
    def latest_delivery(self) -> ev.DeliverableReceived | None:
        return self.deliveries[-1] if self.deliveries else None

    @property
    def is_revising(self) -> bool:
        """Whether its agent has delivered, and is still at work on a better deliverable."""
        return bool(self.deliveries) and self.deliveries[-1].provisional and not self.gave_up

    @property
    def answered_round(self) -> int:
        """The round of its latest order if that has readings, and else 0."""
        return self.orders[-1].round if self.orders and self.orders[-1].results else 0

    def delay_at(self, now: datetime) -> timedelta:
        """How much later than its campaign's its own deadline is."""
        return self.delay + (now - (self.held_since or now))

    def begin_step(self, at: datetime) -> None:
        """Forget the delays of earlier steps, as a new deadline starts."""
        self.delay, self.held_since = timedelta(), self.held_since and at

    def refuse_repeats(self, designs: Sequence[str], repeatable: Collection[str]) -> None:
        """Refuse a design that is there twice, or was ordered before and is not repeatable."""
        taken = self.designs.difference(repeatable)
        for design in designs:
            if design in taken:
                raise OrderRefusedError(f"This trial has ordered {design!r} more than once.")
            taken.add(design)

    def place(self, order: Order) -> None:
        """Add an order. One that was queued keeps its place among the jobs."""
        if self.queued is None:
            self.submitted.append(order)
        else:
            self.queued.round = order.round
        self.orders.append(self.queued or order)
        self.queued = None

    def show(self, round_number: int, results: dict[str, Reading]) -> None:
        """Answer a round's orders. Another trial's replacement may have filled an earlier gap."""
        unshown = dict(results)
        for order in reversed(self.orders):
            if order.round == round_number:
                answers = {d: unshown.pop(d) for d in order.designs if d in unshown}
                order.results = answers | (order.results or {})

    def readings(self, last_round: int) -> dict[str, Reading]:
        """Its usable readings up to a round, as corrected."""
        shown = [order.results or {} for order in self.orders if order.round <= last_round]
        return {design: reading for results in shown for design, reading in results.items()}


@dataclass(eq=False, slots=True)
class LabJob:
    """One job, from the closing of its orders.

    Attributes:
        state: "waiting" until it is sent, then the lab's word, then "ended".
        outcome: Once it has ended, "completed", "failed", "not-run" or "declined".
        purpose: What the study ordered it for, unless it measures agents' orders.
        retracted: The orders that each retracted well answered, in case it is restored.
    """

    campaign: str
    key: str
    wave: int
    round: int
    designs: tuple[str, ...]
    since: datetime
    purpose: ev.Purpose | None = None
    state: str = "waiting"
    outcome: str | None = None
    upload: ev.ResultsUploaded | None = None
    message: str = ""
    sent_at: datetime | None = None
    readings: Sequence[Reading] = ()
    retracted: dict[int, list[tuple[Trial, Order]]] = field(default_factory=dict)
