"""The wells that a study orders for itself: fresh seed designs, and confirmations."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scheduler.engine.registry import policy_names
from scheduler.state import events as ev
from scheduler.state.errors import OrderRefusedError, TransitionError
from scheduler.state.tasks import CollectOrders, Release
from scheduler.state.transitions import apply
from tests.support import FAILED, GOOD, ToyPerformer, make_plan, shape, start, step

SIGNED = {"who": "pat", "why": "a test"}


class Seeding(ToyPerformer):
    def seeds(self, task, wells):
        return "100", "101", "102"

    def judging(self, task, state, wells):
        return ("103",) * wells


def opened(budget=100.0, **more):
    state = start(make_plan(campaigns=[shape(rounds=1, sharing="study", **more)], budget=budget))
    apply(state, ev.RoundOpened("c0", 1, 1, {"a0": 4, "a1": 4}, {}, ("c0",)))
    return state


def with_results(**more):
    state = opened(**more)
    apply(state, ev.OrderPlaced("c0", "a0", ("a",)))
    apply(state, ev.JobEnded("c0", step(state, ev.OrdersClosed("c0")).key, (GOOD,)))
    return state


def test_orders_wait_for_the_seed_designs_which_are_retried_and_charged():
    state = opened(fresh_seeds=2)
    assert (state.budget_left, state.trials) == (100 - 8 - 2, {})
    with pytest.raises(OrderRefusedError):
        apply(state, ev.OrderPlaced("c0", "a0", ("a",)))
    job = step(state, ev.WellsOrdered("c0", "seed", ("a", "b")))
    retry = step(state, ev.JobEnded("c0", job.key, (GOOD, FAILED)))
    assert (retry.designs, state.budget_left) == (("b",), 100 - 8 - 3)
    assert step(state, ev.JobEnded("c0", retry.key, (GOOD,))) == CollectOrders(
        0, 1, 1, {0: 4, 1: 4}
    )
    assert state.own_readings("c0", 1, "seed") == [("a", GOOD), ("b", GOOD)]
    assert (state.measured, state.budget_left, len(state.trials)) == (3, 100 - 8 - 3, 2)


def test_an_agent_withdrawn_during_the_seed_job_is_not_awaited():
    state = opened(fresh_seeds=1)
    job = step(state, ev.WellsOrdered("c0", "seed", ("a",)))
    apply(state, ev.AgentWithdrawn("a1", **SIGNED))
    assert step(state, ev.JobEnded("c0", job.key, (GOOD,))).quotas == {0: 4}
    assert state.budget_left == 100 - 4 - 1


def test_confirmations_are_fresh_wells_within_what_was_reserved_and_are_ordered_once():
    state = with_results(confirmations=2)
    assert state.budget_left == 100 - 1 - 4
    with pytest.raises(TransitionError):
        apply(state, ev.WellsOrdered("c0", "confirm", ("a",) * 5))
    job = step(state, ev.WellsOrdered("c0", "confirm", ("a", "a")))
    assert isinstance(step(state, ev.JobEnded("c0", job.key, (GOOD, GOOD))), Release)
    assert (state.measured, state.budget_left) == (3, 97)
    assert [len(trial.steps) for trial in state.trials.values()] == [2, 2]  # Told only once.
    with pytest.raises(TransitionError):
        apply(state, ev.WellsOrdered("c0", "confirm", ()))


def test_a_stop_drops_unsent_confirmations_and_keeps_the_rounds_results():
    state = with_results(confirmations=2)
    apply(state, ev.WellsOrdered("c0", "confirm", ("a", "a")))
    apply(state, ev.StudyStopped(**SIGNED))
    assert (type(state.task("c0")), state.budget_left) == (Release, 99)


@pytest.mark.parametrize("policy", policy_names())
@settings(max_examples=10)
@given(budget=st.integers(5, 120), failure_rate=st.sampled_from([0, 0.3]))
def test_every_well_is_charged_and_the_budget_holds(policy, budget, failure_rate):
    extras = {"fresh_seeds": 3, "confirmations": 2, "controls": ("1",)}
    shapes = [shape("c0", **extras), shape("c1", rounds=1, cost=2.0, **extras)]
    plan = make_plan(campaigns=shapes, budget=float(budget), policy=policy)
    state, lab = start(plan), Seeding(plan, failure_rate=failure_rate)
    ledger = list(lab.drive(state))
    assert state.spent == sum(shapes[campaign].cost for campaign, _ in lab.wells) <= budget
    if policy == "race" and not failure_rate:  # It starts only what it can see through.
        confirmed = [e for e in ledger if isinstance(e, ev.WellsOrdered) and e.purpose == "confirm"]
        assert sum(len(e.designs) for e in confirmed) == 2 * len(state.trials)
