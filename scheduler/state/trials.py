"""What a live study keeps of each trial and each lab job."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from lab_adapters.lab import Reading
from scheduler.state import events as ev


class TrialKey(NamedTuple):
    """A trial, by the names of its agent and campaign."""

    agent: str
    campaign: str
    wave: int


class Asked(NamedTuple):
    """A trial had its turn to order."""

    round: int
    quota: int


class Told(NamedTuple):
    """A trial was given a round's results, as they stood at the time."""

    round: int
    results: dict[str, Reading]


@dataclass(eq=False)
class Order:
    """An accepted order. It has `results` once the trial may see them.

    Attributes:
        refusal: Why it could not be placed, if it was queued and then did not fit its round.
    """

    round: int
    designs: tuple[str, ...]
    results: dict[str, Reading] | None = None
    refusal: str = ""


@dataclass(eq=False)
class Trial:
    """A trial that has had a quota.

    Attributes:
        steps: All that its agent did and learned, enough to bring a built-in one back.
        orders: Those that were placed.
        submitted: Those and the ones that were queued, which its agent sees as jobs.
        queued: The one that waits for the next round.
        funded: The last round whose results it was given.
        scored: The last round that `progress` covers.
        finished: Whether it has seen the results of a full budget, so that it gets an outcome.
        lost: Its wells that the lab lost or the operator retracted.
        gave_up: Whether its agent has gone without delivering.
        ruling: The operator's outcome for it, which outranks any other.
    """

    key: TrialKey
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
    lost: int = 0
    lost_to_lab: int = 0
    gave_up: bool = False
    posted: ev.OutcomePosted | None = None
    ruling: ev.OutcomeCorrected | None = None
    note: str = ""

    @property
    def quotas(self) -> dict[int, int]:
        """Its quota in each round in which it has had its turn. Replacements are not part."""
        return {s.round: s.quota for s in reversed(self.steps) if isinstance(s, Asked)}

    @property
    def latest_delivery(self) -> ev.DeliverableReceived | None:
        return self.deliveries[-1] if self.deliveries else None

    @property
    def answered_round(self) -> int:
        """The round of its latest order if that has readings, and else 0."""
        return self.orders[-1].round if self.orders and self.orders[-1].results else 0

    def place(self, order: Order) -> None:
        """Add an order. One that was queued keeps its place among the jobs."""
        if self.queued is None:
            self.submitted.append(order)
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


@dataclass(eq=False)
class LabJob:
    """One job, from the closing of its orders.

    Attributes:
        state: "waiting" until it is sent, then the lab's word, then "ended".
        retracted: The orders that each retracted well answered, in case it is restored.
    """

    campaign: str
    key: str
    wave: int
    round: int
    designs: tuple[str, ...]
    since: datetime
    state: str = "waiting"
    message: str = ""
    sent_at: datetime | None = None
    readings: list[Reading] = field(default_factory=list)
    retracted: dict[int, list[tuple[Trial, Order]]] = field(default_factory=dict)
