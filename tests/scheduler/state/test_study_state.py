from dataclasses import replace

import pytest

from scheduler.engine.evidence import Clock
from scheduler.engine.policies.even import Full
from scheduler.state import events as ev
from scheduler.state.errors import OrderRefusedError, TransitionError
from scheduler.state.study_state import StudyState
from scheduler.state.tasks import CollectOrders, Measure, Release
from scheduler.state.transitions import apply, replay
from tests.support import FAILED, GOOD, make_plan, record_of, run_study, shape, start, step


def opened(quotas, number=1, campaign="c0", wave=1):
    shares = {f"a{i}": quota for i, quota in enumerate(quotas)}
    return ev.RoundOpened(campaign, wave, number, shares, {}, (campaign,))


def order(agent, designs, campaign="c0"):
    return ev.OrderPlaced(campaign, f"a{agent}", tuple(designs))


def measuring(*orders, sharing=False, **settings):
    """A machine whose first job is with the lab. Each letter of an order is a design."""
    machine = start(make_plan(campaigns=[shape(sharing=sharing)], **settings))
    apply(machine, opened([4] * len(orders)))
    for agent, designs in enumerate(orders):
        apply(machine, order(agent, designs))
    apply(machine, ev.OrdersClosed("c0"))
    return machine


def answer(machine, failing="", campaign=0):
    job = machine.campaigns[campaign].task
    readings = tuple(FAILED if design in failing else GOOD for design in job.designs)
    return step(machine, ev.JobEnded(f"c{campaign}", job.key, readings))


def release(machine, campaign=0):
    progress = {
        f"a{agent}": ev.Progress(1, 0.25) for agent in machine.campaigns[campaign].task.agents
    }
    apply(machine, ev.RoundReleased(f"c{campaign}", progress))


def trace(machine, agent=0):
    return machine.scheduler.evidence.trials(agent, 0)[1]


def snapshot(machine):
    state = machine.campaigns[0]
    return repr(
        (
            (machine.clocks, machine.ordered, machine.measured, machine.budget_left, machine.ended),
            (machine.campaigns[0].task, machine.ready(), machine.unopened),
            (state.trials, state.failed, state.round and (state.round.orders, state.round.awaited)),
            machine.scheduler.evidence.traces(),
        )
    )


def assert_refused(machine, event, error):
    before = snapshot(machine)
    with pytest.raises(error):
        apply(machine, event)
    assert snapshot(machine) == before


def test_a_round_goes_from_orders_through_the_lab_to_release():
    machine = start(make_plan())
    assert step(machine, opened([4, 2, 0])) == CollectOrders(0, 1, 1, {0: 4, 1: 2})
    apply(machine, order(1, "xy"))
    apply(machine, order(0, "abc"))
    assert step(machine, ev.OrdersClosed("c0")).designs == tuple("abcxy")
    assert answer(machine) == Release(0, 1, 1, (0, 1), ())
    assert list(machine.campaigns[0].round.results(1)) == ["x", "y"]
    assert not machine.scheduler.evidence.traces()
    release(machine)
    assert machine.clocks == [Clock(1, 1, (0,))]
    assert (trace(machine).offered, trace(machine).ordered) == (4, 3)


@pytest.mark.parametrize(
    ("agent", "designs"),
    [(0, "pqrst"), (0, ""), (0, "pp"), (0, "pa"), (1, "z"), (2, "p")],
    ids=["over quota", "empty", "twice", "ordered before", "second order", "no quota"],
)
def test_a_refused_order_changes_nothing(agent, designs):
    machine = measuring("ab", "cd", budget=100.0)
    answer(machine)
    release(machine)
    apply(machine, opened([4, 4], number=2))
    apply(machine, order(1, "y"))
    assert_refused(machine, order(agent, designs), OrderRefusedError)
    apply(machine, order(0, "pq"))
    assert machine.ordered == 7


def test_orders_are_refused_outside_the_time_for_them():
    assert_refused(start(make_plan()), order(0, "a"), OrderRefusedError)
    assert_refused(measuring("ab"), order(0, "c"), OrderRefusedError)


@pytest.mark.parametrize(
    "event",
    [
        opened([5]),
        opened([-1, 2]),
        opened([4, 4, 1]),
        opened([4, 4]),
        opened([4], number=2),
        opened([4], wave=2),
        ev.OrdersClosed("c0"),
        ev.JobEnded("c0", "c1-w1-r1-j1", ()),
        ev.RoundReleased("c0", {}),
        ev.StudyStarted(make_plan(), 1),
        opened([4], campaign="nowhere"),
        ev.DeadlineExtended("nowhere", 1, who="kim", why="a slip"),
        ev.DeliveryForfeited("c0", "nobody", 1, ""),
    ],
)
def test_an_event_that_cannot_begin_a_study_changes_nothing(event):
    assert_refused(start(make_plan(budget=7.0)), event, TransitionError)


def test_an_event_that_does_not_fit_an_open_round_changes_nothing():
    machine = measuring("ab", "cd", budget=50.0)
    key = machine.campaigns[0].task.key
    for event in (
        ev.JobEnded("c0", "another", (GOOD,) * 4),
        ev.JobEnded("c0", key, (GOOD,) * 3),
        opened([4], number=2),
        ev.CampaignRested("c0", {}, ("c0",)),
        ev.StudyEnded("waves"),
        order(99, "e"),
    ):
        assert_refused(machine, event, TransitionError)
    answer(machine)
    score, too_early = ev.Progress(1, 0.25), ev.Progress(4, 1.0, None, True)
    for event in (
        ev.JobEnded("c0", key, (GOOD,) * 4),
        ev.RoundReleased("c0", {"a0": score}),
        ev.RoundReleased("c0", {"a0": score, "a1": too_early}),
    ):
        assert_refused(machine, event, TransitionError)


def test_a_ledger_has_one_start_and_one_end():
    machine, ledger, _ = run_study(make_plan())
    assert_refused(machine, opened([4], wave=3), TransitionError)
    with pytest.raises(TransitionError):
        replay(ledger[1:])


def test_silence_forfeits_a_quota_and_frees_its_budget():
    machine = start(make_plan(budget=20.0))
    apply(machine, opened([4, 4]))
    assert machine.budget_left == 12
    assert isinstance(step(machine, ev.OrdersClosed("c0")), Release)
    release(machine)
    assert (machine.budget_left, trace(machine).offered, trace(machine).ordered) == (20, 4, 0)


def test_a_retry_is_a_new_charged_job_of_the_failed_wells_alone():
    machine = measuring("abc")
    first, retry = machine.campaigns[0].task, answer(machine, failing="b")
    assert retry.designs == ("b",)
    assert retry.key != first.key
    assert isinstance(answer(machine), Release)
    assert (machine.ordered, machine.measured, machine.campaigns[0].failed) == (3, 4, 1)
    assert list(machine.campaigns[0].round.results(0)) == ["a", "b", "c"]


@pytest.mark.parametrize(
    ("replacement", "failing", "lost"), [("xy", "", 0), ("xy", "x", 1), ("x", "", 1), ("", "", 2)]
)
def test_a_lost_well_may_be_replaced_once_and_is_otherwise_not_counted(replacement, failing, lost):
    machine = measuring("abcd", "ef", retries=0)
    assert answer(machine, failing="bc") == CollectOrders(0, 1, 1, {0: 2})
    assert_refused(machine, order(0, "b"), OrderRefusedError)
    assert_refused(machine, order(1, "z"), OrderRefusedError)
    if replacement:
        apply(machine, order(0, replacement))
    if isinstance(step(machine, ev.OrdersClosed("c0")), Measure):
        answer(machine, failing)
    assert len(machine.campaigns[0].round.results(0)) == 4 - lost
    release(machine)
    assert (trace(machine).offered, trace(machine, 1).offered) == (4 - lost, 4)
    assert machine.clocks[0].on_track == (0, 1)


def test_nothing_is_retried_or_replaced_beyond_the_budget():
    machine = measuring("abcd", budget=5.0)
    assert isinstance(answer(machine, failing="ab"), Release)
    release(machine)
    assert (machine.spent, trace(machine).offered) == (4, 2)


@pytest.mark.parametrize(
    ("readings", "charged", "spent"), [((), False, 0), ((), True, 2), ((FAILED,) * 2, False, 2)]
)
def test_a_job_is_refunded_only_if_nothing_ran(readings, charged, spent):
    machine = measuring("ab")
    retry = step(machine, ev.JobEnded("c0", machine.campaigns[0].task.key, readings, charged))
    assert (machine.spent, retry.designs) == (spent, ("a", "b"))


def test_a_shared_well_that_fails_is_retried_once_and_lost_to_all():
    machine = measuring("ab", "bc", sharing="round")
    assert machine.campaigns[0].task.designs == ("a", "b", "c")
    assert answer(machine, failing="b").designs == ("b",)
    assert answer(machine, failing="b").quotas == {0: 1, 1: 1}


@pytest.mark.parametrize(("sharing", "wells"), [(False, "cxax"), ("round", "cxa"), ("study", "x")])
def test_sharing_decides_which_designs_need_a_well(sharing, wells):
    machine = measuring("ab", "bc", sharing=sharing)
    answer(machine)
    release(machine)
    for event in (opened([4, 4], number=2), order(0, "cx"), order(1, "ax")):
        apply(machine, event)
    assert step(machine, ev.OrdersClosed("c0")).designs == tuple(wells)
    assert answer(machine).finishing == (0, 1)
    assert list(machine.campaigns[0].round.results(1)) == ["a", "x"]


def test_a_quick_campaign_does_not_wait_for_a_slow_one_and_sees_its_pending_work():
    pending = []

    class Watchful(Full):
        def allocate(self, view):
            pending.append(view.clocks[0].quotas)
            return super().allocate(view)

    machine = start(make_plan(campaigns=[shape("c0"), shape("c1")]), Watchful())
    apply(machine, opened([4, 0, 2]))
    while machine.ready() == (1,):
        apply(machine, machine.decide([1])[0])
        apply(machine, ev.OrdersClosed("c1"))
        release(machine, campaign=1)
    assert pending == [(4, 0, 2)] * 4
    assert [clock.wave for clock in machine.clocks] == [1, 3]
    assert machine.conclusion() is None


def test_budget_promised_to_one_campaign_is_not_offered_to_another():
    machine = start(make_plan(campaigns=[shape("c0", cost=2.0), shape("c1")], budget=19.0))
    apply(machine, opened([4, 4]))
    assert sum(machine.decide([1])[0].quotas.values()) == 3


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ({}, "waves"),
        ({"budget": 10.0}, "budget"),
        ({"stop_regret": 0.05, "prior_strength": 50.0}, "confident"),
        ({"policy": "full", "campaigns": [shape(capacity=3)]}, "nothing_to_gain"),
    ],
)
def test_a_study_says_why_it_ended(settings, reason):
    assert run_study(make_plan(records=record_of([0, 0, 9], 9), **settings))[0].ended == reason


@pytest.mark.parametrize(("rules", "readings"), [(2, 4), (1, 8)])
def test_replacements_that_swap_designs_give_no_trial_more_than_its_quota(rules, readings):
    """A ledger of release 0.1 is read as it was written, so that it still audits."""
    plan = make_plan(2, [shape(sharing="round")], retries=0)
    state = StudyState(ev.StudyStarted(plan, 1, {"rules": rules}))
    apply(state, ev.RoundOpened("c0", 1, 1, {"a0": 4, "a1": 4}, {}, ("c0",)))
    for orders, wells in (("abcd", "efgh"), ()), (("efgh", "abcd"), (GOOD,) * 8):
        for agent, designs in zip(plan.agents, orders, strict=True):
            apply(state, ev.OrderPlaced("c0", agent, tuple(designs)))
        apply(state, ev.JobEnded("c0", step(state, ev.OrdersClosed("c0")).key, wells))
    for trial in state.trials.values():
        assert len(trial.readings(1)) == len(trial.steps[-1].results) == readings
        assert set(trial.orders[1].results) == set(trial.orders[1].designs)


@pytest.mark.parametrize(("hits", "outcome"), [(1, False), (2, None)])
def test_a_trial_that_was_ended_as_lost_stays_failed_unless_a_new_grade_saves_it(hits, outcome):
    state = start(make_plan(campaigns=[replace(shape(), hits_needed=6)], policy="race@2"))
    apply(state, opened([4, 0, 0]))
    apply(state, order(0, "abcd"))
    apply(state, ev.OrdersClosed("c0"))
    answer(state)
    apply(state, ev.RoundReleased("c0", {"a0": ev.Progress(1, 1 / 6)}))
    apply(state, ev.TrialRegraded("c0", "a0", 1, ev.Progress(hits, hits / 6)))
    assert [trace.outcome for trace in state.scheduler.evidence.traces()] == [outcome]
