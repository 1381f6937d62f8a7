"""A policy orders rehearsals within their limits, and they are never live evidence."""

from dataclasses import replace

import numpy as np
import pytest

from scheduler.engine.evidence import Clock, Rehearsal, Twin
from scheduler.engine.policies.even import Uniform
from scheduler.engine.registry import make_policy
from scheduler.engine.scheduling import PolicyError, Scheduler
from tests.support import make_plan, shape


class Eager(Uniform):
    def __init__(self, answer=None):
        self.answer = answer

    def rehearse(self, view):
        return self.answer or [view.rehearsals_left(agent) for agent in range(3)]


def scheduler_of(policy, **changes):
    plan = make_plan(3, [shape("c0"), shape("c1"), shape("c2")], rehearsals=4)
    scheduler = Scheduler(replace(plan, **changes), policy)
    scheduler.evidence.twins = {0: Twin(1, 40), 1: Twin(1, 40)}
    return scheduler


def test_only_a_campaign_with_a_twin_rehearses_and_only_between_waves():
    scheduler = scheduler_of(Eager())
    scheduler.observe_rehearsal(Rehearsal(1, 0, 1, 1, 1.0))
    assert scheduler.rehearse([0, 1, 2], [Clock(), Clock(1, 1), Clock()]) == {0: [4, 3, 4]}


def test_an_agent_that_remembers_or_is_withdrawn_has_no_rehearsals():
    remembering = make_plan(3).agents[:1]
    scheduler = scheduler_of(Eager(), remembering=remembering, withdrawn=(2,))
    assert scheduler.rehearse([0], [Clock()] * 3) == {0: [0, 4, 0]}


@pytest.mark.parametrize("answer", [[5, 0, 0], [-1, 1, 1], [1, 1], [0.5, 1, 1]])
def test_rehearsals_beyond_the_limits_are_refused(answer):
    with pytest.raises(PolicyError, match="what the agent has left"):
        scheduler_of(Eager(answer)).rehearse([0], [Clock()] * 3)


@pytest.mark.parametrize("name", ["race@1", "paper"])
def test_released_policies_neither_order_nor_believe_rehearsals(name):
    scheduler, untouched = scheduler_of(make_policy(name)), scheduler_of(make_policy(name))
    scheduler.observe_rehearsal(Rehearsal(1, 0, 1, 1, 1.0, 2.0))
    assert scheduler.rehearse([0], [Clock()] * 3) == {}
    assert np.array_equal(scheduler.belief.outlook().draws, untouched.belief.outlook().draws)
    assert not scheduler.evidence.traces()
