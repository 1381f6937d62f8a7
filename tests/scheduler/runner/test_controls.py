"""Controls, replicates and prepared wells are paid for, and controls reach no agent."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lab_adapters.lab import Reading, WellStatus
from scheduler.results.result import result_of
from scheduler.state import events as ev
from scheduler.state.tasks import Measure, Release
from scheduler.state.transitions import apply
from tests.control_wells import controls_by_wave
from tests.support import FAILED, GOOD, make_plan, openings, run_study, shape, start, step

CONTROL = Reading(WellStatus.MEASURED, {"y": 9.0})


def first_job(designs, **more):
    """A machine whose one funded agent has ordered these designs, and the job that follows."""
    machine = start(make_plan(campaigns=[shape(sharing="study", controls=("1",), **more)]))
    apply(machine, ev.RoundOpened("c0", 1, 1, {"a0": 4}, {}, ("c0",)))
    if designs:
        apply(machine, ev.OrderPlaced("c0", "a0", designs))
    return machine, step(machine, ev.OrdersClosed("c0"))


@given(
    st.integers(30, 150), st.integers(1, 3), st.sampled_from(["paper", "uniform"]), st.booleans()
)
def test_every_well_is_charged_and_the_budget_holds(budget, replicates, policy, failing):
    extras = {"replicates": replicates, "prepared": 7, "controls": ("0", "1", "1")}
    shapes = [shape(name, cost=replicates * 1.0, **extras) for name in ("c0", "c1")]
    plan = make_plan(campaigns=shapes, budget=float(budget), policy=policy)
    machine, ledger, lab = run_study(plan, failure_rate=0.2 * failing)
    assert machine.spent == machine.measured == 14 + replicates * len(lab.wells) <= budget
    for name, controls in controls_by_wave(ledger).items():
        waves = {event.wave for event in openings(ledger) if event.campaign == name}
        assert controls["0"].keys() == controls["1"].keys() == waves


def test_a_control_answers_no_order_even_once_corrected():
    machine, job = first_job(("1", "2"))
    assert job.designs == ("1", "2", "1")
    apply(machine, ev.JobEnded("c0", job.key, (GOOD, GOOD, CONTROL)))
    apply(machine, ev.ReadingCorrected("c0", job.key, 2, "1", CONTROL, who="Ada", why="a slip"))
    assert machine.campaigns[0].round.results(0) == {"1": GOOD, "2": GOOD}


def test_controls_are_measured_when_nobody_orders_and_are_not_reused():
    machine, job = first_job(())
    apply(machine, ev.JobEnded("c0", job.key, (CONTROL,)))
    apply(machine, ev.RoundReleased("c0", {"a0": ev.Progress(0, 0.0)}))
    apply(machine, ev.RoundOpened("c0", 1, 2, {"a0": 4}, {}, ("c0",)))
    apply(machine, ev.OrderPlaced("c0", "a0", ("1",)))
    assert step(machine, ev.OrdersClosed("c0")).designs == ("1",)


def test_a_failed_control_is_retried_only_with_other_wells():
    machine, job = first_job(("2",))
    assert isinstance(step(machine, ev.JobEnded("c0", job.key, (GOOD, FAILED))), Release)
    machine, job = first_job(("2",))
    retry = step(machine, ev.JobEnded("c0", job.key, ()))
    assert isinstance(retry, Measure)
    assert retry.designs == ("2", "1")


def test_replicates_that_the_lab_added_are_charged():
    machine, job = first_job(("2",), replicates=2, cost=6.0)
    apply(machine, ev.JobEnded("c0", job.key, (GOOD, CONTROL), extra_wells=1))
    assert (machine.measured, machine.spent) == (5, 15)


def test_replicates_that_the_lab_added_neither_overdraw_the_budget_nor_stall_the_study():
    machine = start(make_plan(campaigns=[shape("c0"), shape("c1")], budget=10.0))
    for name in ("c0", "c1"):
        apply(machine, ev.RoundOpened(name, 1, 1, {"a0": 4}, {}, (name,)))
    apply(machine, ev.OrderPlaced("c0", "a0", tuple("1234")))
    job = step(machine, ev.OrdersClosed("c0"))
    apply(machine, ev.JobEnded("c0", job.key, (GOOD,) * 4, extra_wells=8))
    assert (machine.measured, machine.spent, machine.budget_left) == (12, 6, 0)
    apply(machine, ev.RoundReleased("c0", {"a0": ev.Progress(0, 0.0)}))
    apply(machine, machine.decide([0])[0])


def test_wells_that_a_lab_added_beyond_the_budget_are_reported():
    machine = start(make_plan(budget=10.0))
    ledger = [machine.started, ev.RoundOpened("c0", 1, 1, {"a0": 4}, {}, ("c0",))]
    ledger += [ev.OrderPlaced("c0", "a0", tuple("1234")), ev.OrdersClosed("c0")]
    ledger.append(ev.JobEnded("c0", "c1-w1-r1-j1", (GOOD,) * 4, extra_wells=8))
    result = result_of(ledger).to_json()
    (costs,) = result["campaigns"]
    assert (costs["measured"], costs["spent"], costs["over_budget"]) == (12, 10, 2)
    assert "2 wells" in result["notes"][0]


@pytest.mark.parametrize("budget", range(12, 64, 3))
def test_race_starts_only_the_trials_that_it_can_finish_beside_the_controls(budget):
    shapes = [shape(name, controls=tuple("01234")) for name in ("c0", "c1", "c2")]
    machine, _, _ = run_study(make_plan(campaigns=shapes, budget=float(budget), policy="race"))
    trials = machine.scheduler.evidence.traces()
    assert {trial.offered for trial in trials} == ({8} if budget >= 13 else set())
    assert machine.spent <= budget
