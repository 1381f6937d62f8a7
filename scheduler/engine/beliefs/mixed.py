"""Chooses the pooled belief that fits a study: for gates, for scores, or for both."""

from dataclasses import replace

import numpy as np

from labquota_base.arrays import Floats
from scheduler.engine.belief import Belief
from scheduler.engine.beliefs.pooled import PooledBelief, PooledOutlook
from scheduler.engine.beliefs.pooled_prior import Assumptions
from scheduler.engine.beliefs.pooled_scores import ScoreBelief
from scheduler.engine.beliefs.wide import WideBelief
from scheduler.engine.evidence import Trace
from scheduler.engine.plan import Plan


class MixedBelief(Belief):
    """One belief for the campaigns with gates, and an independent one for those with scores."""

    def __init__(self, plan: Plan, assumptions: Assumptions | None = None) -> None:
        super().__init__(plan)
        scored = np.array([shape.scored for shape in plan.campaigns])
        self._numbers = np.flatnonzero(~scored).tolist(), np.flatnonzero(scored).tolist()
        gated_plan, scored_plan = (_part_of(plan, numbers) for numbers in self._numbers)
        self._parts = PooledBelief(gated_plan, assumptions), ScoreBelief(scored_plan, assumptions)

    def doubts(self) -> Floats:
        """For each agent, the chance that its record fails to hold in the more doubtful part."""
        return np.asarray(np.maximum(*(part.doubts() for part in self._parts)))

    def noise(self) -> Floats:
        """The standard deviation between one agent's margins or scores, on each campaign."""
        noise = np.empty(len(self.plan.campaigns))
        noise[self._numbers[0]], noise[self._numbers[1]] = (part.noise() for part in self._parts)
        return noise

    def _absorb(self, trace: Trace) -> bool:
        part = self.plan.campaigns[trace.campaign].scored
        number = self._numbers[part].index(trace.campaign)
        self._parts[part].observe(trace._replace(campaign=number))
        return True

    def _look(self, draws: int) -> PooledOutlook:
        agents, campaigns = self.plan.shape
        estimates, rates = np.zeros(agents), np.zeros((draws, agents))
        skills = np.empty((draws, agents, campaigns))
        # Both parts stratify their draws alike, so one is shuffled to keep them independent.
        orders = np.arange(draws), self.plan.rng("mixed belief").permutation(draws)
        for part, numbers, order in zip(self._parts, self._numbers, orders, strict=True):
            outlook = part.outlook(draws)
            assert isinstance(outlook, PooledOutlook)
            estimates += outlook.estimates * len(numbers) / campaigns
            rates += outlook.draws[order] * len(numbers) / campaigns
            skills[..., numbers] = outlook.skills[order]
        return PooledOutlook(estimates, rates, skills)


AnyPooledBelief = PooledBelief | ScoreBelief | MixedBelief


def pooled_belief(plan: Plan, assumptions: Assumptions | None = None) -> AnyPooledBelief:
    """The pooled belief for a study's kinds of campaign."""
    if not plan.has_scores:
        return (WideBelief if plan.is_wide else PooledBelief)(plan, assumptions)
    return (MixedBelief if plan.has_gates else ScoreBelief)(plan, assumptions)


def _part_of(plan: Plan, numbers: list[int]) -> Plan:
    on_file = plan.trials_on_file
    return replace(
        plan,
        campaigns=tuple(plan.campaigns[number] for number in numbers),
        trials_on_file=on_file and tuple(tuple(row[n] for n in numbers) for row in on_file),
        withdrawn=(),
    )
