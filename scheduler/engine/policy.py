"""What a policy sees, and what it answers."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import ClassVar, NamedTuple

import numpy as np

from scheduler.engine.belief import Belief
from scheduler.engine.beliefs.beta import BetaBelief
from scheduler.engine.evidence import Clock, Evidence, Twin
from scheduler.engine.plan import CampaignShape, Plan


class Allocation(NamedTuple):
    """A quota for each agent, in the plan's order, and the reason for it."""

    quotas: Sequence[int]
    reasons: Sequence[str]


@dataclass(eq=False)
class RoundView:
    """One campaign's round as it opens. It holds only what a live lab has revealed by now.

    Attributes:
        clocks: Where each campaign stands, with the work that is pending there.
        campaign: The number of the campaign to allocate.
        opening: This campaign and those that will be allocated right after it.
        capacity: How many designs may be ordered, given the budget and the room at its lab.
        spare_budget: What is left after finishing every trial that is on track. May be infinite.
        lab_room: For each lab with a capacity, by name, the wells of this period that are free
            for new trials. A campaign's shape names its lab.
        prices: What a trial or a rehearsal costs, in the unit of a campaign's `cost`, for each
            agent that is not free. A harness's own figures replace the plan's as they come in.
    """

    plan: Plan
    belief: Belief
    evidence: Evidence
    clocks: Sequence[Clock]
    campaign: int
    opening: tuple[int, ...]
    capacity: int
    spare_budget: float
    lab_room: Mapping[str, int] = field(default_factory=dict)
    prices: Mapping[str, float] = field(default_factory=dict)

    @property
    def shape(self) -> CampaignShape:
        return self.plan.campaigns[self.campaign]

    @property
    def wave(self) -> int:
        return self.clocks[self.campaign].wave

    @property
    def round(self) -> int:
        return self.clocks[self.campaign].opened + 1

    @cached_property
    def rng(self) -> np.random.Generator:
        """The only randomness that a policy may use."""
        return self.plan.rng("allocate", self.campaign, self.wave, self.round)

    def available(self, campaign: int | None = None) -> Sequence[int]:
        """The agents that may be funded: not withdrawn, void in this wave, or out of runs."""
        number = self.campaign if campaign is None else campaign
        plan = self.plan
        on_file = plan.trials_on_file
        agents: Sequence[int] = range(len(plan.agents))
        if plan.withdrawn or plan.voided:
            wave = self.clocks[number].wave
            out = {*plan.withdrawn, *(t[0] for t in plan.voided if t[1:] == (number, wave))}
            agents = [i for i in agents if i not in out]
        if on_file is None:
            return agents
        return [i for i in agents if len(self.evidence.trials(i, number)) < on_file[i][number]]

    def price(self, agent: int) -> float:
        """What one of an agent's trials or rehearsals costs, apart from any wells."""
        return self.prices.get(self.plan.agents[agent], 0.0)

    @property
    def twin(self) -> Twin | None:
        """The twin that rehearsals would run on, if the campaign has had enough readings."""
        return self.evidence.twins.get(self.campaign)

    def rehearsals_left(self, agent: int) -> int:
        """How many more rehearsals an agent may have on this campaign, now or on later twins.

        An agent that has failed to finish one has none until the next twin.
        """
        plan, done = self.plan, self.evidence.rehearsed(agent, self.campaign)
        if done and done[-1].result is None and self.twin and done[-1].fit == self.twin.fit:
            return 0
        if agent in plan.withdrawn or plan.agents[agent] in plan.remembering:
            return 0
        return plan.settings.rehearsals - len(done)

    def running(self) -> list[int]:
        """How many trials of each agent are on track now, in all campaigns."""
        counts = [0] * len(self.plan.agents)
        for clock in self.clocks:
            for agent in clock.on_track:
                counts[agent] += 1
        return counts

    @property
    def can_finish(self) -> Sequence[int]:
        """The agents whose trial in this wave can still give an outcome."""
        return self.available() if self.round == 1 else self.clocks[self.campaign].on_track

    @property
    def slots(self) -> int:
        """How many full batches fit. In round 1, only as many as the budget can see through."""
        fitting = self.capacity // self.shape.batch
        if self.round > 1:
            return fitting
        affordable = self.spare_budget / self.shape.trial_cost + 1e-9
        return int(min(fitting, max(affordable, 0)))

    def fund(self, ranked: Iterable[int], reason: str, otherwise: str) -> Allocation:
        """A full batch for the first agents of `ranked` that can finish, as far as slots go."""
        agents = len(self.plan.agents)
        quotas, reasons = [0] * agents, [otherwise] * agents
        able, slots, batch = self.can_finish, self.slots, self.shape.batch
        for agent in able if slots == 0 else ():
            reasons[agent] = "the capacity and the budget have no room for a full trial"
        for agent in ranked:
            if slots == 0:
                break
            if agent in able and not quotas[agent]:
                quotas[agent], reasons[agent] = batch, reason
                slots -= 1
        return Allocation(quotas, reasons)

    def carry_on(self) -> Allocation:
        """A full batch for the trials that are on track."""
        able = self.can_finish
        quotas, reasons = self.fund(able, "finishing its trial", "there was no room for its trial")
        idle = "has no trial to finish"
        return Allocation(quotas, [why if i in able else idle for i, why in enumerate(reasons)])


class Policy(ABC):
    """Splits a round's capacity. Its constructor's arguments are the study's `options`.

    A policy keeps no state between calls, so that every answer can be recomputed from the ledger.
    Funding nobody in round 1 does not use up the wave: the policy is asked again when a wave
    ends in another campaign.

    Attributes:
        version: Goes into the ledger. Raise it whenever the policy's decisions, its belief or its
            options' defaults change, and keep the old class registered as NAME@VERSION.
        wants_every_score: Whether held-out designs are measured on demand even for a trial that
            has already failed its discovery gate, so that it too gets a learning score.
        ends_lost_trials: Whether a trial fails as soon as it could not reach its discovery gate
            even if all its remaining designs were hits. It then needs no more quota.
    """

    version: ClassVar[int] = 1
    wants_every_score: ClassVar[bool] = False
    ends_lost_trials: ClassVar[bool] = False

    def make_belief(self, plan: Plan) -> Belief:
        """The belief that the study stops on and recommends from."""
        return BetaBelief(plan)

    @abstractmethod
    def allocate(self, view: RoundView) -> Allocation:
        """Whole quotas from 0 to the batch that sum to at most `view.capacity`."""

    @property
    def rehearses(self) -> bool:
        """Whether it ever orders rehearsals."""
        return type(self).rehearse is not Policy.rehearse

    def rehearse(self, view: RoundView) -> Sequence[int]:
        """How many rehearsals each agent should have on `view.twin` before a wave opens.

        It is asked for each campaign that has a twin and is about to open a wave, and again when
        those rehearsals have ended, until it orders none. That is the default.
        """
        return [0] * len(view.plan.agents)

    def allocate_together(self, views: Iterator[RoundView]) -> Iterator[Allocation]:
        """An allocation for each of the campaigns that open together.

        Override this to plan them jointly. Yield each view's answer before taking the next view,
        whose clocks and budget take that answer into account.
        """
        return map(self.allocate, views)
