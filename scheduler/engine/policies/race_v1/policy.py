"""Funds the trials that remove the most expected regret for their cost, and no others."""

from collections.abc import Iterator
from typing import Annotated

from pydantic import Field

from scheduler.engine.beliefs.mixed import AnyPooledBelief, pooled_belief
from scheduler.engine.beliefs.pooled_prior import Assumptions
from scheduler.engine.plan import Plan
from scheduler.engine.policies.race_v1.joint_plan import FundingBar, JointPlan
from scheduler.engine.policy import Allocation, Policy, RoundView

Spread = Annotated[float, Field(ge=1e-3, le=100)]
ScoreSpread = Annotated[float, Field(ge=1e-3, le=0.5)]
Chance = Annotated[float, Field(ge=0, lt=1)]


class JointPolicy(Policy):
    """Starts the trials that a joint plan chooses, and then sees them through."""

    joint_plan = JointPlan
    thrift: FundingBar

    def allocate(self, view: RoundView) -> Allocation:
        if view.round > 1:
            return (
                view.carry_on()
                if view.shape.capacity >= view.shape.batch
                else _carry_on_short(view)
            )
        if len(view.plan.agents) == 1:
            return view.fund([0], "the only agent", "no full trial fits")
        return self.joint_plan(view, self.thrift).allocation(view)

    def allocate_together(self, views: Iterator[RoundView]) -> Iterator[Allocation]:
        joint = None
        for view in views:
            if view.round > 1 or len(view.plan.agents) == 1:
                yield self.allocate(view)
                continue
            if joint is None or not joint.is_next(view.campaign):
                joint = self.joint_plan(view, self.thrift)
            yield joint.allocation(view)


class Race(JointPolicy):
    """The default policy of release 0.1. `Assumptions` and `FundingBar` explain its options.

    It finishes every trial that it starts: a finished trial says far more than its first rounds,
    and dropping slow starters saves little and wrongs late bloomers.
    """

    version = 1

    def __init__(
        self,
        agent_spread: Spread = Assumptions.agent_spread,
        interaction_spread: Spread = Assumptions.interaction_spread,
        noise: Spread = Assumptions.noise,
        doubt: Chance = Assumptions.doubt,
        thrift: Chance = FundingBar.bar,
        score_noise: ScoreSpread = Assumptions.score_noise,
        score_spread: ScoreSpread = Assumptions.score_spread,
    ) -> None:
        self.assumptions = Assumptions(
            agent_spread,
            interaction_spread,
            noise,
            doubt=doubt,
            score_noise=score_noise,
            score_spread=score_spread,
        )
        self.thrift = FundingBar(thrift)

    def make_belief(self, plan: Plan) -> AnyPooledBelief:
        return pooled_belief(plan, self.assumptions)


def _carry_on_short(view: RoundView) -> Allocation:
    """With less than a batch to give, it all stays with the wave's one trial."""
    agents = range(len(view.plan.agents))
    begun = [i for i in view.available() if view.wave in view.evidence.trials(i, view.campaign)][:1]
    return Allocation(
        [view.capacity if i in begun else 0 for i in agents],
        ["continuing its trial" if i in begun else "has no trial to continue" for i in agents],
    )
