"""Which agents the evidence can rank, and which it cannot tell apart.

An outlook is sampled, so agents with the same evidence get slightly different figures from it, and
it ranks agents of which nothing is known. That steers a study well enough, but must not be shown.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from labquota_base.arrays import Floats
from labquota_base.words import listed
from scheduler.engine.belief import Outlook
from scheduler.engine.evidence import Evidence
from scheduler.engine.goals import Top
from scheduler.engine.plan import Plan

# What is known of an agent: live results, only a record, nothing, or that it placed no order.
Basis = Literal["live", "record", "none", "silent"]
DIGITS = 9  # Estimates that agree to so many are equal.


def kinds_of(keys: Sequence[Hashable]) -> tuple[int, ...]:
    """For each key, the place of the first that equals it."""
    firsts: dict[Hashable, int] = {}
    return tuple(firsts.setdefault(key, place) for place, key in enumerate(keys))


@dataclass(frozen=True, eq=False)
class Comparison(Outlook):
    """An outlook that gives one figure to agents of one kind, and answers from the `ranked` alone.

    Attributes:
        kinds: A number for each agent, the same for those with the same evidence.
        ranked: The agents that have evidence, and have not been withdrawn.
    """

    kinds: tuple[int, ...]
    ranked: tuple[int, ...]

    @cached_property
    def _means(self) -> Floats:
        return _means_by_kind(self.kinds)

    @cached_property
    def _merits(self) -> Floats:
        """The estimates, with the unranked agents put below every rate."""
        unranked = ~np.isin(np.arange(len(self.kinds)), self.ranked)
        return np.asarray(self.estimates.round(DIGITS) - 2 * unranked)

    @cached_property
    def answer(self) -> tuple[int, ...]:
        return self.goal.answer(self._merits)

    @cached_property
    def runner_up(self) -> int | None:
        others = (agent for agent in self.ranked if agent != self.leader)
        return max(others, key=self._merits.__getitem__, default=None)

    @cached_property
    def tied(self) -> tuple[int, ...]:
        """The agents that are level for the answer's last place, if it cannot take them all."""
        level = [i for i in self.ranked if self._merits[i] == self._merits[self.answer[-1]]]
        return tuple(level) if isinstance(self.goal, Top) and set(level) - {*self.answer} else ()

    def chance_of(self, answer: tuple[int, ...]) -> float:
        """The chance that some answer is right."""
        if self.goal == Top():
            return float(self.p_best[answer[0]])
        return float((self.goal.losses(self.draws, answer) == 0).mean())

    def rank(self, agent: int) -> int | None:
        """An agent's place from 1, which equals share."""
        above = int((self._merits > self._merits[agent]).sum())
        return above + 1 if agent in self.ranked else None

    @cached_property
    def p_best(self) -> Floats:
        return self._means @ super().p_best

    @cached_property
    def regrets(self) -> Floats:
        return self._means @ super().regrets

    @cached_property
    def regret(self) -> float:
        return float(self.regrets[self.leader]) if self.goal == Top() else super().regret

    @cached_property
    def head_to_head(self) -> Floats:
        """The chance that the agent of a row is better than that of a column. A tie counts half."""
        signs = [np.sign(own[:, None] - self.draws).mean(axis=0) for own in self.draws.T]
        return np.asarray(self._means @ np.array(signs) @ self._means / 2 + 0.5)

    def interval(
        self, agent: int, over: int | None = None, mass: float = 0.9
    ) -> tuple[float, float]:
        if over is not None:
            return super().interval(agent, over, mass)
        alike = self.draws[:, np.equal(self.kinds, self.kinds[agent])].reshape(-1, 1)
        return Outlook(self.estimates[[agent]], alike).interval(0, mass=mass)


class Contenders:
    """What is known of each agent, whatever belief is made of it."""

    def __init__(self, plan: Plan, evidence: Evidence) -> None:
        known: dict[int, Counter[Hashable]] = defaultdict(Counter)
        self._finished: Counter[int] = Counter()
        self.bases: list[Basis] = ["none"] * len(plan.agents)
        for each in plan.records:
            agent = plan.agent_numbers.get(each.agent)
            if agent is not None and each.weight and each.trials:
                scores = each.successes, each.trials, each.discovery, each.learning
                known[agent][each.campaign, *scores, each.weight] += 1
                self._finished[agent] += each.trials
                self.bases[agent] = "record"
        for trace in evidence.traces():
            grades = trace.hits, trace.discovery, trace.learning, trace.score, trace.result
            known[trace.agent][trace.campaign, trace.round, trace.offered, *grades] += 1
            self._finished[trace.agent] += trace.result is not None
            if trace.offered and self.bases[trace.agent] != "live":  # Else the lab lost it all.
                self.bases[trace.agent] = "live" if trace.ordered else "silent"
        for rehearsal in evidence.rehearsals:
            known[rehearsal.agent][rehearsal._replace(agent=0, seconds=0.0)] += 1
        agents = range(len(plan.agents))
        self.kinds = kinds_of([(i in plan.withdrawn, frozenset(known[i].items())) for i in agents])
        self.ranked = tuple(
            i for i in agents if self.bases[i] in ("live", "record") and i not in plan.withdrawn
        )
        self._plan = plan

    def compare(self, outlook: Outlook) -> Comparison:
        """An outlook on this evidence, as it should be shown."""
        estimates = _means_by_kind(self.kinds) @ outlook.estimates
        # A belief may ignore some differences, such as by how much two agents failed.
        keys = [
            (estimate, self._finished[agent], agent in self._plan.withdrawn)
            for agent, estimate in enumerate(estimates.round(DIGITS).tolist())
        ]
        return Comparison(estimates, outlook.draws, kinds_of(keys), self.ranked, goal=outlook.goal)

    def with_ties(self, quotas: Mapping[str, int], reasons: Mapping[str, str]) -> dict[str, str]:
        """A policy's reasons, and who got more than each agent on the very same evidence."""
        plan, told = self._plan, dict(reasons)
        # A policy may prefer the cheaper of two agents, which is no tie.
        kinds = {a: (k, plan.prices.get(a)) for a, k in zip(plan.agents, self.kinds, strict=True)}
        for agent, quota in quotas.items():
            if won := [
                a for a, more in quotas.items() if more > quota and kinds[a] == kinds[agent]
            ]:
                told[agent] += f"; it had the same evidence as {listed(won)}, and lost the tie here"
        return told


def _means_by_kind(kinds: Sequence[int]) -> Floats:
    """The matrix that replaces each agent's figure by the mean over its kind."""
    same = np.equal.outer(kinds, kinds)
    return np.asarray(same / same.sum(axis=1))
