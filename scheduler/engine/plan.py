"""All that a study fixes at its start, and all that a policy may know of it."""

import zlib
from dataclasses import dataclass, field
from datetime import timedelta
from functools import cached_property
from statistics import fmean
from typing import Annotated, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from priors.outcome.model import OutcomeModel
from priors.record.records import Record
from scheduler.engine.goals import BestSpec, Challenge, ChallengeSpec, Goal, GoalSpec, Top, TopSpec
from scheduler.engine.scale import Scale

Sharing = Literal["round", "study", False]
Positive = Annotated[float, Field(gt=0, strict=True)]
Share = Annotated[float, Field(ge=0, le=1, strict=True)]

# The stops at which `race` safely matches a full evaluation's regret on the tuning world.
STOP_REGRET_WITH_RECORD = 0.03
STOP_REGRET_WITHOUT = 0.02
WIDE_TASKS = 40
# A score tells more than an outcome, so a full evaluation has less regret, and less again with
# more campaigns. This is for one campaign, and was chosen on the tuning world.
STOP_REGRET_OF_SCORES = 0.04


class SchedulerSettings(BaseModel):
    """The `[scheduler]` table of a study file."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True
    )

    goal: GoalSpec = BestSpec()
    """The question that the study answers. By default it asks which agent is best."""
    policy: str = "race"
    """The policy that divides each round's capacity among the agents."""
    options: dict[str, bool | int | float | str] = {}
    """The policy's own settings. They are ignored if `--policy` names another policy."""
    waves: Annotated[int, Field(ge=1, strict=True)] = 6
    """The most trials of one agent on one campaign."""
    rehearsals: Annotated[int, Field(ge=0, le=1000, strict=True)] = 0
    """The most trials of one agent on a twin of one campaign. They use no wells."""
    threshold: Share | None = None
    """Agents whose estimate reaches this are funded first. `paper` defaults to 0.5."""
    prior_strength: Positive = 2.0
    """How many trials the prior of one agent on one campaign is worth."""
    pooling: Positive = 2.0
    """How many trials an agent's record on other campaigns is worth."""
    stop_regret: Share | None = None
    """No wave starts once expected regret is below this, and 0 never stops early. The default is
    0.03 if every agent has a record, and otherwise 0.02. With scores it is 0.04 divided by the
    square root of the number of campaigns."""
    share_measurements: Sharing | None = None
    """When trials share a reading. By default `"study"` on a replay lab, else `"round"`."""
    budget: Positive | None = None
    """The most that all physical measurements may cost, each at its campaign's `cost`."""
    retries: Annotated[int, Field(ge=0, strict=True)] = 1
    """How many times a failed well is measured again."""
    round_deadline: str = "8h"
    """How long agents have to order. A campaign may set its own."""
    lockstep: bool = False
    """Whether all campaigns open their rounds together. Under `run` they always do."""
    outcome_model: str | None = None
    """A file from `labquota fit`, to use in place of the default outcome model."""


@dataclass(frozen=True)
class LabLimit:
    """A lab's `capacity` in physical wells, for all of its campaigns, in each period."""

    name: str
    capacity: int
    seconds: float

    @property
    def period(self) -> timedelta:
        return timedelta(seconds=self.seconds)


@dataclass(frozen=True)
class CampaignShape:
    """A campaign without its designs or values.

    Attributes:
        hits_needed: About how many hits pass its discovery gate.
        cost: The price of measuring one design, in all of its `replicates` wells.
        prepared: The physical measurements that were made before the study began.
        controls: The designs that are measured again as each wave starts.
        fresh_seeds: How many new seed designs are measured as each wave starts.
        scored: Whether its trials get a score from 0 to 1. It then has no gates and no hits.
        scale: What its scores stand for, if it has a score on one objective.
        lab: The limit of its lab, if that has a capacity.
        confirmations: The most designs that are measured to judge one finished trial.
        given: The wells of seed and held-out designs whose values the table already held.
        deferred: The wells of the held-out designs that are measured only on demand.
        has_space: Whether agents order by values. A trial may then repeat a design.
    """

    name: str
    rounds: int
    batch: int
    capacity: int
    hits_needed: float
    cost: float = 1.0
    sharing: Sharing = False
    replicates: int = 1
    prepared: int = 0
    controls: tuple[str, ...] = ()
    scored: bool = False
    scale: Scale | None = None
    fresh_seeds: int = 0
    confirmations: int = 0
    lab: LabLimit | None = None
    given: int = 0
    deferred: int = 0
    has_space: bool = False

    @cached_property
    def well_cost(self) -> float:
        """The price of one physical measurement."""
        return self.cost / self.replicates

    @cached_property
    def controls_cost(self) -> float:
        """The price of one wave's controls."""
        return len(self.controls) * self.cost

    @cached_property
    def wave_cost(self) -> float:
        """What a wave costs besides its trials: its controls and its fresh seed designs."""
        return (len(self.controls) + self.fresh_seeds) * self.cost

    @cached_property
    def wave_wells(self) -> int:
        """The physical wells of a wave's controls and fresh seed designs."""
        return (len(self.controls) + self.fresh_seeds) * self.replicates

    def first_round_in(self, room: int) -> int:
        """How many designs a new wave may offer in so many free wells of its lab.

        That is none unless a whole batch fits. An idle lab always takes one batch, over several
        periods if it must.
        """
        assert self.lab
        fitting, least = (room - self.wave_wells) // self.replicates, min(self.batch, self.capacity)
        if fitting >= least:
            return fitting
        return least if room >= self.lab.capacity else 0

    @cached_property
    def trial_cost(self) -> float:
        """What a full-budget trial costs if it shares no well."""
        return (self.full_budget + self.confirmations) * self.cost

    @cached_property
    def full_budget(self) -> int:
        """How many designs a full-budget trial is offered."""
        return self.rounds * self.batch


@dataclass(frozen=True)
class Plan:
    """A study's agents, campaigns, settings and record. The engine numbers them by position.

    Attributes:
        trials_on_file: When recorded runs are replayed, how many there are of each agent on
            each campaign. No more can be run, and their mean is the agent's true rate.
        withdrawn: The agents that the operator has taken out. They are neither funded nor named.
        voided: The trials that the operator has struck out, as agent, campaign and wave.
        prices: What one trial or rehearsal costs, for each agent that has a `price`.
        remembering: The agents that could remember a rehearsal, and so may have none.
    """

    name: str
    seed: int
    agents: tuple[str, ...]
    campaigns: tuple[CampaignShape, ...]
    settings: SchedulerSettings
    outcome_model: OutcomeModel
    records: tuple[Record, ...] = ()
    trials_on_file: tuple[tuple[int, ...], ...] | None = None
    withdrawn: tuple[int, ...] = ()
    voided: tuple[tuple[int, int, int], ...] = ()
    prices: dict[str, float] = field(default_factory=dict)
    remembering: tuple[str, ...] = ()

    @cached_property
    def campaign_names(self) -> tuple[str, ...]:
        return tuple(campaign.name for campaign in self.campaigns)

    @cached_property
    def agent_numbers(self) -> dict[str, int]:
        return {name: number for number, name in enumerate(self.agents)}

    @cached_property
    def campaign_numbers(self) -> dict[str, int]:
        return {name: number for number, name in enumerate(self.campaign_names)}

    @cached_property
    def has_scores(self) -> bool:
        return any(shape.scored for shape in self.campaigns)

    @cached_property
    def has_gates(self) -> bool:
        return not all(shape.scored for shape in self.campaigns)

    @cached_property
    def scale(self) -> Scale | None:
        """How to show rates in a study with scores: in the campaigns' units, if all share them."""
        if not self.has_scores:
            return None
        first, *others = {shape.scale or Scale() for shape in self.campaigns}
        return Scale() if others else first

    @cached_property
    def goal(self) -> Goal:
        """The study's goal, with its agents by number."""
        spec = self.settings.goal
        if not isinstance(spec, ChallengeSpec):
            return Top(spec.k if isinstance(spec, TopSpec) else 1)
        names = spec.challengers(self.agents, self.records)
        newcomers = tuple(self.agent_numbers[name] for name in names)
        return Challenge(self.agent_numbers[spec.champion], newcomers, spec.margin)

    @cached_property
    def stop_regret(self) -> float:
        """The expected regret below which no wave starts."""
        if self.settings.stop_regret is not None:
            return self.settings.stop_regret
        recorded = {record.agent for record in self.records}.issuperset(self.agents)
        return self._usual_stop(STOP_REGRET_WITH_RECORD if recorded else STOP_REGRET_WITHOUT)

    @property
    def tolerance(self) -> float:
        """The regret that counts as small, even in a study that never stops early."""
        return self.stop_regret or self._usual_stop(STOP_REGRET_WITHOUT)

    def _usual_stop(self, gated: float) -> float:
        if not self.has_scores:
            return gated
        scored = STOP_REGRET_OF_SCORES / len(self.campaigns) ** 0.5
        return round(fmean(scored if shape.scored else gated for shape in self.campaigns), 5)

    @property
    def spent_before(self) -> float:
        """What the budget has already paid for seed and held-out designs."""
        return sum(shape.prepared * shape.well_cost for shape in self.campaigns)

    @property
    def is_wide(self) -> bool:
        """Whether it replays so many tasks that a mean over them may be taken as normal."""
        return self.trials_on_file is not None and len(self.campaigns) >= WIDE_TASKS

    @property
    def shape(self) -> tuple[int, int]:
        """Agents by campaigns."""
        return len(self.agents), len(self.campaigns)

    def is_rehearsal(self, wave: int) -> bool:
        """Whether a trial of this wave is a rehearsal. Their waves follow the study's last."""
        return wave > self.settings.waves

    def rng(self, *purpose: str | int) -> np.random.Generator:
        """A generator that depends on the study's seed and on `purpose` alone."""
        words = (zlib.crc32(part.encode()) if isinstance(part, str) else part for part in purpose)
        return np.random.default_rng([self.seed, *words])
