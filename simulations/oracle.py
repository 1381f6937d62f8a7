"""A policy that knows the true rates, as a bound on what allocation can achieve in simulations."""

from labquota_base.arrays import Floats
from scheduler.engine.plan import Plan
from scheduler.engine.policies.race_v2.belief import SkillBelief
from scheduler.engine.policy import Allocation, Policy, RoundView


class Oracle(Policy):
    """Knows the truth, but must recommend from the belief of `race`.

    While the leader is more than `tolerance` below the best, it tests the two against each other.
    """

    truth: Floats  # The simulator sets this, for this class alone.

    def __init__(self, tolerance: float = 0.05) -> None:
        self.tolerance = tolerance

    def make_belief(self, plan: Plan) -> SkillBelief:
        return SkillBelief(plan)

    def allocate(self, view: RoundView) -> Allocation:
        if view.round > 1:
            return view.carry_on()
        leader, best = view.belief.outlook().leader, int(self.truth.argmax())
        wrong = self.truth[best] - self.truth[leader] > self.tolerance
        pair = [best, leader] if wrong else []
        return view.fund(pair, "the best agent, or wrongly in the lead", "no need to test it")
