"""What `race` pays for: shared wells, agents' prices, rehearsals, and trials that are lost."""

from dataclasses import replace

import pytest

from scheduler.engine.evidence import Clock, Rehearsal, Twin
from scheduler.engine.policies.race_v2.funding import real_costs
from scheduler.engine.registry import make_policy
from scheduler.engine.scheduling import Scheduler
from scheduler.state import events as ev
from scheduler.state.study_state import StudyState
from simulations.benchmark.race_variants import Finishing
from tests.support import (
    ToyPerformer,
    finished,
    make_plan,
    openings,
    run_study,
    shape,
    start,
    view_of,
)


def scheduler_of(campaigns, agents=3, prices=(), **settings):
    plan = make_plan(agents, campaigns, **{"policy": "race", "waves": 6, **settings})
    return Scheduler(replace(plan, prices=dict(prices)), make_policy("race"))


def first_quotas(scheduler):
    numbers = range(len(scheduler.plan.campaigns))
    return [list(each.quotas) for each in scheduler.allocate(numbers, [Clock() for _ in numbers])]


def test_a_trial_costs_its_wells_its_judging_its_share_of_the_wave_and_its_price():
    campaign = shape(cost=2.0, confirmations=3, fresh_seeds=4, controls=("0", "1"))
    costs = real_costs(replace(view_of(scheduler_of([campaign])), prices={"a1": 100}))
    assert costs[:, 0] == pytest.approx([2 * (8 + 3 + 6 / 2) + price for price in (0, 100, 0)])


def test_it_prefers_the_campaign_whose_wells_are_already_measured():
    scheduler = scheduler_of([shape(name, sharing="study") for name in ("c0", "c1")], 2)
    for agent in range(2):
        scheduler.observe(finished(agent, 1, True, 0))
        scheduler.observe(finished(agent, 1, True, 1)._replace(shared=8))
    scheduler.policy.thrift = make_policy("race", {"thrift": 0.6}).thrift
    assert first_quotas(scheduler) == [[0, 0], [4, 4]]


def test_it_tries_the_cheap_agents_first():
    assert first_quotas(scheduler_of([shape(capacity=12)], prices={"a1": 500})) == [[4, 0, 4]]


@pytest.mark.parametrize("sharing", [False, "round", "study"])
def test_the_trials_shared_designs_are_the_wells_that_were_saved(sharing):
    state, _, lab = run_study(make_plan(3, [shape(sharing=sharing)], policy="full"), pool=10)
    traces = state.scheduler.evidence.traces()
    assert sum(trace.ordered - trace.shared for trace in traces) == len(lab.wells)
    assert any(trace.shared for trace in traces) == bool(sharing)


def hard_study(policy=None, about=None, **lab):
    """One wave of eight agents, on a gate of 13 hits in 16 designs."""
    campaign = replace(shape(rounds=4, capacity=32), hits_needed=13)
    plan = make_plan(8, [campaign], policy="race", waves=1, options={"thrift": 0.0}, retries=0)
    started = start(plan).started
    source = started.source | {"campaigns": {"c0": about or {}}}
    state = StudyState(replace(started, source=source), policy)
    ledger = list(ToyPerformer(plan, **lab).drive(state))
    return state, ledger, state.scheduler.evidence.traces()


def test_ending_the_lost_trials_saves_wells_and_changes_no_outcome():
    (ending, ledger, traces), (finishing, _, whole) = hard_study(), hard_study(Finishing(thrift=0))
    assert [t.outcome for t in traces] == [t.outcome for t in whole]
    assert {t.outcome for t in traces} == {True, False}
    assert ending.measured < finishing.measured
    assert all(t.hits + 16 - t.offered < 13 for t in traces if t.offered < 16)
    assert any("no longer" in why for why in openings(ledger)[-1].reasons.values())


@pytest.mark.parametrize("keys", [{"about": {"verifier": "outside"}}, {"failure_rate": 1.0}])
def test_no_trial_is_ended_for_another_verifiers_gate_or_for_wells_that_the_lab_lost(keys):
    _, ledger, _ = hard_study(**keys)
    opened = [event for event in ledger if isinstance(event, ev.RoundOpened)]
    assert [sum(event.quotas.values()) for event in opened] == [32] * 4


def rehearsing(prices=(), **settings):
    scheduler = scheduler_of([shape(capacity=12)], 3, prices, rehearsals=10, **settings)
    scheduler.evidence.twins = {0: Twin(1, 40)}
    return scheduler


def ordered(scheduler):
    return scheduler.rehearse([0], [Clock()]).get(0, [0, 0, 0])


def rehearse(scheduler, results, fit=1, count=5, seconds=0.0):
    for agent, result in results.items():
        for draw in range(1, count + 1):
            scheduler.observe_rehearsal(Rehearsal(agent, 0, fit, draw, result, seconds=seconds))


def test_free_agents_have_half_their_rehearsals_on_one_twin_and_half_on_the_next():
    scheduler = rehearsing()
    for fit in (1, 2):
        scheduler.evidence.twins[0] = Twin(fit, 40 * fit)
        assert ordered(scheduler) == [5, 5, 5]
        rehearse(scheduler, {0: 1.0, 1: 0.0, 2: 0.0}, fit)
        assert ordered(scheduler) == [0, 0, 0]


def test_the_dearer_an_agent_is_beside_the_wells_the_fewer_rehearsals_it_has():
    cheap, middling, dear = ordered(rehearsing({"a0": 0.01, "a1": 0.3, "a2": 8}))
    assert cheap == 5 > middling > dear == 0


def test_a_slow_agent_has_no_more_rehearsals():
    scheduler = rehearsing()
    rehearse(scheduler, {0: 1.0}, count=1, seconds=1)
    rehearse(scheduler, {1: 1.0}, count=1, seconds=36_000)
    assert ordered(scheduler) == [4, 0, 5]


def test_no_agent_is_dropped_and_no_study_stops_on_rehearsals_alone():
    scheduler = rehearsing(stop_regret=0.2)
    rehearse(scheduler, {0: 1.0, 1: 1.0, 2: 0.0}, count=10)
    for wave in range(1, 6):
        scheduler.observe(finished(0, wave, True))
    scheduler.observe(finished(1, 1, True))
    assert scheduler.belief.outlook().regret < 0.2
    assert not scheduler.is_confident()
    (allocation,) = scheduler.allocate([0], [Clock(6)])
    assert (allocation.quotas[2], allocation.reasons[2]) == (4, "it has yet to finish a live trial")
    scheduler.observe(finished(2, 6, False))
    assert scheduler.is_confident()


@pytest.mark.parametrize(("prices", "trials"), [({}, 2), (dict.fromkeys(["a0", "a1"], 1), 3)])
def test_the_first_wave_only_feeds_the_twin_if_rehearsals_will_be_free(prices, trials):
    scheduler = scheduler_of([shape(capacity=12)], 3, prices, rehearsals=10)
    assert first_quotas(scheduler)[0].count(4) == trials
