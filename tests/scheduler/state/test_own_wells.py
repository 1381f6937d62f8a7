"""The wells that a study orders for itself: fresh seed designs, and confirmations."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scheduler.engine.evidence import Clock
from scheduler.engine.registry import policy_names
from scheduler.results.result import result_of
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


@pytest.mark.parametrize("fate", ["declined", "lost", "deserted", "deserted at the lab"])
def test_a_wave_is_given_up_if_it_has_no_seed_reading_or_no_agent_left(fate):
    state = opened(fresh_seeds=1, controls=("z",))
    job = step(state, ev.WellsOrdered("c0", "seed", ("a",)))
    if fate == "declined":
        apply(state, ev.RoundDeclined("c0", job.key, **SIGNED))
    elif fate == "lost":
        retry = step(state, ev.JobEnded("c0", job.key, ()))
        apply(state, ev.JobEnded("c0", retry.key, (FAILED,)))
    else:
        if fate.endswith("lab"):
            apply(state, ev.JobSent("c0", job.key))
        for agent in ("a0", "a1"):
            apply(state, ev.AgentWithdrawn(agent, True, **SIGNED))
        if fate.endswith("lab"):
            apply(state, ev.JobEnded("c0", job.key, (GOOD,)))
    assert (state.task("c0"), state.trials, state.clocks[0]) == (None, {}, Clock(2))
    assert 100 - state.budget_left == {"lost": 2, "deserted at the lab": 1}.get(fate, 0)


def test_the_result_says_that_a_wave_was_given_up():
    ledger = [opened(fresh_seeds=1).started, ev.RoundOpened("c0", 1, 1, {"a0": 4}, {}, ("c0",))]
    ledger.append(ev.WellsOrdered("c0", "seed", ("a",)))
    ledger += [ev.JobEnded("c0", f"c1-w1-r1-j{number}", ()) for number in (1, 2)]
    (note,) = result_of(ledger).notes
    assert note.startswith("c0, wave 1: No trial began")


def test_unsent_confirmations_go_with_the_last_finished_trial():
    state = with_results(confirmations=2)
    apply(state, ev.WellsOrdered("c0", "confirm", ("a", "a")))
    for agent in ("a1", "a0"):
        assert state.job("c0")
        apply(state, ev.TrialVoided("c0", agent, 1, True, **SIGNED))
    assert (state.job("c0"), state.budget_left) == (None, 99)


def test_the_approval_of_a_rounds_orders_does_not_cover_its_confirmations():
    state = opened(confirmations=2)
    apply(state, ev.OrderPlaced("c0", "a0", ("a",)))
    job = step(state, ev.OrdersClosed("c0"))
    apply(state, ev.RoundApproved("c0", **SIGNED))
    apply(state, ev.JobEnded("c0", job.key, (GOOD,)))
    job = step(state, ev.WellsOrdered("c0", "confirm", ("a", "a")))
    assert isinstance(step(state, ev.RoundDeclined("c0", job.key, **SIGNED)), Release)
    assert state.budget_left == 99


def test_a_trial_that_the_operator_funds_has_its_confirmations_too():
    state = opened(confirmations=2, capacity=12)
    apply(state, ev.QuotaOverridden("c0", "a2", 4, **SIGNED))
    assert state.budget_left == 100 - 3 * (4 + 2)
    apply(state, ev.QuotaOverridden("c0", "a0", 1, **SIGNED))
    assert state.budget_left == 100 - 2 * (4 + 2) - 1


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
