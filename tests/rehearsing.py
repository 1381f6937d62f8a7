"""A policy that orders every rehearsal that it may."""

from importlib.metadata import EntryPoint

from scheduler.engine import registry
from scheduler.engine.policies.even import Full

EAGER = EntryPoint("eager", "tests.rehearsing:Eager", registry.GROUP)


def install(put=dict.__setitem__):
    """Lets a study name it as `eager`."""
    put(registry._known(), "eager", EAGER)


class Eager(Full):
    """Orders `each` rehearsals of every agent on each twin."""

    def __init__(self, each: int = 1000):
        self.each = each

    def rehearse(self, view):
        counts = []
        for agent in range(len(view.plan.agents)):
            done = view.evidence.rehearsed(agent, view.campaign)
            wanted = self.each - sum(one.fit == view.twin.fit for one in done)
            counts.append(min(wanted, view.rehearsals_left(agent)))
        return counts
