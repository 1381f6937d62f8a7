"""Studies of built-in agents on measured tables."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Self

import numpy as np

from labquota_base.arrays import Floats, Ints
from labquota_base.errors import InputError
from priors.record.records import Record
from scheduler.campaigns.campaign import Campaign
from scheduler.engine.plan import Plan
from simulations.agents import LATE_BLOOMERS, StudyAgent
from simulations.rehearsals.play import StudyTwins, TwinBank
from simulations.sources.bank import Bankable, BankedRuns, build_banks, load_bank
from simulations.sources.banked import BankedPerformer, PreparedRuns
from simulations.sources.commands import CommandAgent
from simulations.sources.exact import ExactRun
from simulations.sources.informed import Informed
from simulations.sources.lockstep import Performer
from simulations.sources.source import Draw

RECORDED_TRIALS = 3
Bank = Sequence[Sequence[BankedRuns]]  # By agent, then campaign.


def banked(
    campaigns: Sequence[Campaign], builtins: Sequence[Bankable], runs: int, jobs: int
) -> Bank:
    """The agents' runs on each campaign, made first where they are not on disk."""
    build_banks(campaigns, builtins, runs, jobs)
    return [[load_bank(campaign, name, runs) for campaign in campaigns] for name in builtins]


@dataclass(frozen=True, eq=False)
class TableSource:
    """Draws agents from a roster and their trials from a bank. The bank's pass rate is the truth.

    Attributes:
        plan: The study, with the whole roster as its agents.
        builtins: The agent behind each of them, or the name of a built-in one.
        record_bank: Their runs on another split, from which records are drawn.
        entrants: How many agents each study draws. None enters them all.
        exact: Run the agents afresh under their real quotas; the bank then gives only the truth.
    """

    plan: Plan
    campaigns: Sequence[Campaign]
    builtins: Sequence[Bankable]
    bank: Bank
    record_bank: Bank | None = None
    entrants: int | None = None
    exact: bool = False

    @cached_property
    def truth(self) -> Floats:
        """The resolution rate of each agent of the roster."""
        return np.asarray(np.mean([[runs.pass_rate for runs in row] for row in self.bank], axis=1))

    @cached_property
    def prepared(self) -> list[list[PreparedRuns]]:
        return [list(map(PreparedRuns, self.campaigns, row)) for row in self.bank]

    @cached_property
    def twins(self) -> TwinBank:
        return TwinBank(self.campaigns, self.builtins)

    @cached_property
    def informed(self) -> Self:
        """The source in which the roster's best agent has a noisy view of the true values."""
        best, builtins, bank = int(self.truth.argmax()), list(self.builtins), list(self.bank)
        if isinstance(plain := builtins[best], CommandAgent):
            problem = f"the best agent, {plain.name!r}, is a command, so it cannot be informed"
            raise InputError(problem, "Choose another scenario.")
        builtins[best] = agent = Informed(StudyAgent.of(plain), self.campaigns)
        runs = len(bank[best][0].orders)
        bank[best] = [load_bank(campaign, agent, runs) for campaign in self.campaigns]
        return replace(self, builtins=builtins, bank=bank)

    def of_roster(self, roster: Sequence[int]) -> Self:
        """A source with only these agents. An agent that is listed twice competes with itself."""
        return replace(
            self,
            plan=replace(self.plan, agents=tuple(f"agent {place}" for place in range(len(roster)))),
            builtins=[self.builtins[agent] for agent in roster],
            bank=[self.bank[agent] for agent in roster],
            record_bank=self.record_bank and [self.record_bank[agent] for agent in roster],
        )

    def of_campaigns(self, numbers: Sequence[int]) -> Self:
        """The source of some of these campaigns."""
        return replace(
            self,
            plan=replace(self.plan, campaigns=tuple(self.plan.campaigns[c] for c in numbers)),
            campaigns=[self.campaigns[c] for c in numbers],
            bank=[[row[c] for c in numbers] for row in self.bank],
            record_bank=self.record_bank
            and [[row[c] for c in numbers] for row in self.record_bank],
        )

    def draw(self, scenario: str, seed: int) -> Draw:
        rng = np.random.default_rng(seed)
        if scenario == "informed":
            return self._draw_informed(seed, rng)
        late = scenario == "late-bloomer"
        chosen = self._draw_late(rng) if late and self.entrants else self._draw_agents(rng)
        names = tuple(self.plan.agents[agent] for agent in chosen)
        plan = replace(
            self.plan, seed=seed, agents=names, records=self._record(scenario, chosen, rng)
        )
        truth = self.truth[chosen]
        delayed = int(truth.argmax()) if late else None
        if delayed is not None and self.builtins[chosen[delayed]] in LATE_BLOOMERS:
            delayed = None
        return self._with_twins(
            Draw(plan, truth, partial(self._performer, chosen, delayed)), chosen
        )

    def _draw_informed(self, seed: int, rng: np.random.Generator) -> Draw:
        chosen, best, source = self._draw_agents(rng), self.truth.argmax(), self.informed
        if best not in chosen:
            chosen[rng.integers(len(chosen))] = best
        names = tuple(self.plan.agents[agent] for agent in chosen)
        plan = replace(self.plan, seed=seed, agents=names, records=())
        draw = Draw(plan, source.truth[chosen], partial(source._performer, chosen, None))
        return self._with_twins(draw, chosen)  # On a twin, its view is of no use to it.

    def _with_twins(self, draw: Draw, chosen: Ints) -> Draw:
        if self.exact:
            return draw
        return replace(draw, twins=partial(StudyTwins, self.twins, chosen.tolist()))

    def _draw_agents(self, rng: np.random.Generator) -> Ints:
        # Shuffled even when all enter, since ties go to the first agent.
        size = len(self.builtins)
        return rng.choice(size, self.entrants or size, replace=False)

    def _draw_late(self, rng: np.random.Generator) -> Ints:
        """Choose agents so that the best is a late bloomer, if the roster allows it."""
        assert self.entrants is not None
        rivals = self.entrants - 1
        able = [
            agent
            for agent, name in enumerate(self.builtins)
            if name in LATE_BLOOMERS and (self.truth < self.truth[agent]).sum() >= rivals
        ]
        if not able:
            return self._draw_agents(rng)
        best = rng.choice(able)
        weaker = rng.choice(np.flatnonzero(self.truth < self.truth[best]), rivals, replace=False)
        return np.asarray(rng.permutation([best, *weaker]))

    def _record(self, scenario: str, chosen: Ints, rng: np.random.Generator) -> tuple[Record, ...]:
        if scenario in ("own", "cold"):
            return self.plan.records if scenario == "own" else ()
        assert self.record_bank is not None
        sources = chosen.tolist()
        uniforms = rng.random((len(chosen), len(self.campaigns), RECORDED_TRIALS)).tolist()
        behind = np.flatnonzero(self.truth[chosen] < self.truth[chosen].max())
        if scenario == "memorised" and len(behind):
            sources[rng.choice(behind)] = int(self.truth.argmax())
        return tuple(
            _recorded(self.plan.agents[agent], campaign, runs, int(uniform * len(runs.resolved)))
            for agent, source, row in zip(chosen, sources, uniforms, strict=True)
            for campaign, runs, cell in zip(
                self.campaigns, self.record_bank[source], row, strict=True
            )
            for uniform in cell
        )

    def _performer(self, chosen: Ints, delayed: int | None, plan: Plan) -> Performer:
        if not self.exact:
            prepared = [self.prepared[agent] for agent in chosen]
            if delayed is not None:
                prepared[delayed] = [
                    PreparedRuns(s.campaign, s.runs, hits_last=True) for s in prepared[delayed]
                ]
            return BankedPerformer(plan, prepared)
        if delayed is not None:
            raise InputError(
                "the late-bloomer scenario reorders banked runs, which exact runs cannot do",
                "Leave out --exact, or choose another scenario.",
            )
        listed = [self.builtins[agent] for agent in chosen]
        agents = [StudyAgent.of(each) for each in listed if not isinstance(each, CommandAgent)]
        return ExactRun(self.campaigns, dict(zip(plan.agents, agents, strict=True)))


def _recorded(agent: str, campaign: Campaign, runs: BankedRuns, run: int) -> Record:
    if runs.scores is not None:
        return Record(agent, campaign.name, runs.scores.item(run), scored=True)
    learning = runs.learning.item(run) if campaign.learning else None
    resolved = int(runs.resolved.item(run))
    return Record(agent, campaign.name, resolved, 1, runs.discovery.item(run), learning)
