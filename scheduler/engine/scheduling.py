"""Asks the policy for a round's quotas, and holds it to the study's limits."""

import math
import operator
from collections.abc import Sequence

from labquota_base.errors import LabquotaError
from scheduler.engine.belief import QUICK_DRAWS
from scheduler.engine.evidence import Clock, Evidence, Trace
from scheduler.engine.plan import Plan
from scheduler.engine.policy import Allocation, Policy, RoundView


class PolicyError(LabquotaError):
    """A policy broke a limit. Nothing was ordered."""


class Scheduler:
    """A policy with its belief and the evidence so far."""

    def __init__(self, plan: Plan, policy: Policy) -> None:
        self.plan = plan
        self.policy = policy
        self.belief = policy.make_belief(plan)
        self.evidence = Evidence(*plan.shape)

    def observe(self, trace: Trace) -> None:
        """Take the latest state of one trial."""
        self.belief.observe(self.evidence.add(trace))

    def is_confident(self) -> bool:
        """Whether expected regret is below `stop_regret`. A record alone is never enough."""
        limit = self.plan.stop_regret
        if limit == 0 or not self.evidence.updates:
            return False
        return (
            self.belief.outlook(QUICK_DRAWS).regret < limit and self.belief.outlook().regret < limit
        )

    def allocate(
        self,
        campaign: int,
        clocks: Sequence[Clock],
        opening: tuple[int, ...],
        budget_left: float = math.inf,
    ) -> Allocation:
        """The quotas of a campaign's next round. No wave starts once the answer is known."""
        shape, agents = self.plan.campaigns[campaign], len(self.plan.agents)
        if clocks[campaign].opened == 0 and self.is_confident():
            return Allocation([0] * agents, ["expected regret is below `stop_regret`"] * agents)
        capacity, spare = shape.capacity, budget_left
        if budget_left < math.inf:
            if shape.controls and clocks[campaign].opened == 0:
                spare = budget_left = budget_left - shape.controls_cost
            capacity = int(min(capacity, max(budget_left, 0) / shape.cost + 1e-9))
            spare -= sum(
                len(clock.on_track) * (other.rounds - clock.opened) * other.batch * other.cost
                for clock, other in zip(clocks, self.plan.campaigns, strict=True)
            )
        if capacity == 0:
            return Allocation([0] * agents, ["the budget is spent"] * agents)
        view = RoundView(
            self.plan, self.belief, self.evidence, tuple(clocks), campaign, opening, capacity, spare
        )
        return self._checked(self.policy.allocate(view), view)

    def _checked(self, allocation: Allocation, view: RoundView) -> Allocation:
        agents, batch = len(self.plan.agents), view.shape.batch
        try:
            quotas = list(map(operator.index, allocation.quotas))
        except TypeError:
            quotas = []
        if (
            len(quotas) != agents
            or len(allocation.reasons) != agents
            or min(quotas) < 0
            or max(quotas) > batch
            or sum(quotas) > view.capacity
            or sum([quotas[agent] for agent in view.available()]) != sum(quotas)
        ):
            raise PolicyError(
                f"{type(self.policy).__name__} gave the quotas {list(allocation.quotas)} in "
                f"{view.shape.name}. It must give each of the {agents} agents a reason and a whole "
                f"number from 0 to {batch}, {view.capacity} at most in all, and fund only those "
                "that are available."
            )
        if self.plan.withdrawn or self.plan.voided:
            reasons = list(allocation.reasons)
            for agent, *trial in self.plan.voided:
                if trial == [view.campaign, view.wave]:
                    reasons[agent] = "the operator voided its trial"
            for agent in self.plan.withdrawn:
                reasons[agent] = "the operator withdrew it"
            return Allocation(quotas, reasons)
        return Allocation(quotas, allocation.reasons)
