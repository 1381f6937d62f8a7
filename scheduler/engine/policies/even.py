"""The policies that do not look at results."""

from scheduler.engine.policy import Allocation, Policy, RoundView


class Uniform(Policy):
    """Gives equal quotas, and assigns the remainder at random."""

    def allocate(self, view: RoundView) -> Allocation:
        agents = len(view.plan.agents)
        available = view.available()
        quotas = [0] * agents
        if available:
            each, extra = divmod(view.capacity, len(available))
            order = view.rng.permutation(available).tolist() if extra else available
            for place, agent in enumerate(order):
                quotas[agent] = min(each + (place < extra), view.shape.batch)
        most = max(quotas)
        reasons = [f"an equal share{', rounded down by lot' * (quota < most)}" for quota in quotas]
        return Allocation(quotas, reasons)


class Full(Policy):
    """Full-budget trials for everyone; where they do not all fit, agents take turns."""

    def allocate(self, view: RoundView) -> Allocation:
        if view.round > 1:
            return view.carry_on()
        agents = len(view.plan.agents)
        # Each campaign starts its turns elsewhere, so that one wave tries every agent somewhere.
        first = view.campaign * (view.shape.capacity // view.shape.batch)
        turns = sorted(
            range(agents),
            key=lambda i: (len(view.evidence.trials(i, view.campaign)), (i - first) % agents),
        )
        return view.fund(turns, "its turn for a full-budget trial", "no room for a full trial")
