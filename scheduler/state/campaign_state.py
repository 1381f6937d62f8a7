"""The part of a study's state that belongs to one campaign."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import NamedTuple, TypeVar

from lab_adapters.lab import Reading
from scheduler.engine.plan import CampaignShape
from scheduler.state.errors import TransitionError
from scheduler.state.events import SetupCorrected, Values
from scheduler.state.rounds import OpenRound
from scheduler.state.tasks import CollectOrders, DrawSeeds, Measure, Release, Task
from scheduler.state.trials import LabJob, Trial
from scheduler.state.wells import Wells

Awaited = TypeVar("Awaited", DrawSeeds, CollectOrders, Measure, Release)


class TimeLimits(NamedTuple):
    """How long a campaign waits for its agents' orders, and for their deliverables."""

    orders: timedelta = timedelta()
    delivery: timedelta = timedelta()


@dataclass(slots=True)
class CampaignState:
    """One campaign's open round, its trials in this wave, and what it has used.

    Attributes:
        number: Its place in the plan.
        seeds: By wave, the readings of its fresh seed designs, as its trials were given them.
        due: When it stops waiting for agents, if the study is not paused meanwhile.
        pace: The sum of the quotas of its latest funded round. Its lab keeps that much room for it.
        lost_job: The lab's latest job, if that gave no reading at all.
        ordered: Designs that agents ordered, replacements included.
        shared: Those of them that another order's well answered.
        measured: Physical measurements of every kind, of which `failed` gave the study nothing.
        own_wells: Those of them that were controls, or that the study ordered, by purpose.
        unpaid: Those that a lab added of its own accord when the budget had no room for them.
        control_wells: The wave and design of each control well, by its job and place in it.
        corrections: Those of its seed and held-out readings, each with the first wave to use it.
        values: In a space, the factors of each design that has been ordered.
        twin_wells: The usable readings, with their designs, that its latest twin is fitted to.
        rehearsing: How many ordered rehearsals have yet to end, by agent.
        rehearsing_since: When each outside agent's latest rehearsal began.
    """

    number: int
    shape: CampaignShape
    wells: Wells
    time_limits: TimeLimits
    round: OpenRound | None = None
    trials: dict[int, Trial] = field(default_factory=dict)
    seeds: dict[int, dict[str, Reading]] = field(default_factory=dict)
    due: datetime | None = None
    lost_job: LabJob | None = None
    pace: int = 0
    ordered: int = 0
    shared: int = 0
    measured: int = 0
    failed: int = 0
    own_wells: Counter[str] = field(default_factory=Counter)
    unpaid: int = 0
    control_wells: dict[tuple[str, int], tuple[int, str]] = field(default_factory=dict)
    corrections: list[tuple[int, SetupCorrected]] = field(default_factory=list)
    values: Values = field(default_factory=dict)
    twin_wells: list[tuple[str, Reading]] = field(default_factory=list)
    rehearsing: dict[str, int] = field(default_factory=dict)
    rehearsing_since: dict[str, datetime] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return self.shape.name

    @property
    def spent(self) -> float:
        """What the budget has paid for it."""
        return (self.measured - self.unpaid) * self.shape.well_cost

    @property
    def setup_wells(self) -> int:
        since = self.own_wells["seed"] + self.own_wells["holdout"] + self.own_wells["control"]
        return self.shape.given + self.shape.prepared + since

    @property
    def task(self) -> Task | None:
        """What its open round is waiting for."""
        return self.round.task if self.round else None

    @property
    def awaited(self) -> list[Trial]:
        """The trials that may still order in the open round."""
        return [self.trials[agent] for agent in self.round.awaited] if self.round else []

    def purpose_of(self, job: LabJob, well: int) -> str:
        """What a measured well was for: "order", "control", or the purpose of its job."""
        return job.purpose or ("control" if (job.key, well) in self.control_wells else "order")

    def unrecorded(self, values: Mapping[str, Mapping[str, str | float]]) -> Values | None:
        """Those of an order's designs whose values its event must hold."""
        return {
            name: dict(each) for name, each in values.items() if name not in self.values
        } or None

    def awaiting(self, kind: type[Awaited]) -> tuple[OpenRound, Awaited]:
        """Its open round and that round's task, which must be of this kind."""
        if self.round is None or not isinstance(self.round.task, kind):
            raise TransitionError(f"{self.name} is not at the step {kind.__name__}.")
        return self.round, self.round.task

    def abandon_unsent(self) -> None:
        """Give up the open round, unless the lab holds its job or has finished it."""
        if self.round is None or isinstance(task := self.round.task, Release):
            return
        if isinstance(task, Measure) and self.round.sent == task.key:
            return
        if self.round.released:
            self.round.end_own()  # Its trials are still scored on what they have.
        else:
            self.round = None
