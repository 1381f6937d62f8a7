"""Funds the trials and rehearsals that remove the most expected regret for their real cost."""

from collections.abc import Sequence
from typing import Annotated

from pydantic import Field

from scheduler.engine.belief import Belief
from scheduler.engine.plan import Plan
from scheduler.engine.policies.race_v1 import policy as first
from scheduler.engine.policies.race_v1.joint_plan import FundingBar
from scheduler.engine.policies.race_v2.assumptions import Assumptions
from scheduler.engine.policies.race_v2.belief import SkillBelief
from scheduler.engine.policies.race_v2.funding import RealCostPlan, rehearsals_worth_having
from scheduler.engine.policy import Allocation, RoundView


class Race(first.JointPolicy):
    """The default policy. `Assumptions` explains most of its options.

    Args:
        thrift: A trial starts only if its worth for its cost is at least this share of the best
            on offer. More of it saves wells and takes more rounds.
        hour_cost: What an hour of waiting for a rehearsal costs, in the unit of `cost`.
    """

    version = 2
    ends_lost_trials = True
    joint_plan = RealCostPlan

    def __init__(
        self,
        agent_spread: first.Spread = Assumptions.agent_spread,
        interaction_spread: first.Spread = Assumptions.interaction_spread,
        noise: first.Spread = Assumptions.noise,
        doubt: first.Chance = Assumptions.doubt,
        thrift: first.Chance = 0.35,
        score_noise: first.ScoreSpread = Assumptions.score_noise,
        score_spread: first.ScoreSpread = Assumptions.score_spread,
        hour_cost: Annotated[float, Field(ge=0)] = 1.0,
    ) -> None:
        self.assumptions = Assumptions(
            agent_spread=agent_spread,
            interaction_spread=interaction_spread,
            noise=noise,
            doubt=doubt,
            score_noise=score_noise,
            score_spread=score_spread,
        )
        self.thrift = FundingBar(thrift)
        self.hour_cost = hour_cost

    def make_belief(self, plan: Plan) -> Belief:
        return SkillBelief(plan, self.assumptions)

    def rehearse(self, view: RoundView) -> Sequence[int]:
        if len(view.plan.agents) == 1:
            return [0]
        return rehearsals_worth_having(view, self.hour_cost)

    def allocate(self, view: RoundView) -> Allocation:
        latest = {i: view.evidence.trials(i, view.campaign).get(view.wave) for i in view.can_finish}
        lost = [i for i, trace in latest.items() if trace and trace.outcome is not None]
        if not lost:
            return super().allocate(view)
        going = [agent for agent in view.can_finish if agent not in lost]
        quotas, reasons = view.fund(going, "finishing its trial", "has no trial to finish")
        why = "its trial can no longer reach the discovery gate"
        return Allocation(quotas, [why if i in lost else each for i, each in enumerate(reasons)])
