"""What holds under every policy, in whole studies run by the real state machine."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from priors.record.records import Record
from scheduler.engine.registry import policy_names
from scheduler.engine.verdict import verdict_of
from scheduler.state import events as ev
from scheduler.state.transitions import apply, replay
from tests.support import ToyPerformer, make_plan, openings, record_of, run_study, shape, start

pytestmark = pytest.mark.parametrize("policy", [*policy_names(), "race@1"])


@st.composite
def studies(draw):
    """The arguments of a plan, and those of its lab."""
    agents = draw(st.integers(1, 5))
    campaigns = [
        shape(
            f"c{number}",
            rounds=draw(st.integers(1, 3)),
            batch=draw(st.integers(1, 5)),
            capacity=draw(st.integers(1, 20)),
            cost=draw(st.sampled_from([1.0, 0.1, 3.0])),
            sharing=draw(st.sampled_from([False, "round", "study"])),
        )
        for number in range(draw(st.integers(1, 3)))
    ]
    names = st.sampled_from([f"a{i}" for i in range(agents)]), st.sampled_from(["c0", "c1", "old"])
    plan = {
        "agents": agents,
        "campaigns": campaigns,
        "records": draw(st.lists(st.builds(Record, *names, st.integers(0, 3), st.just(3)))),
        "seed": draw(st.integers(0, 1000)),
        "waves": draw(st.integers(1, 3)),
        "budget": draw(st.none() | st.floats(0.5, 150)),
        "threshold": draw(st.sampled_from([None, 0.0, 0.4, 1.0])),
        "stop_regret": draw(st.sampled_from([0.0, 0.02, 0.1])),
        "retries": draw(st.integers(0, 2)),
    }
    lab = {"pool": draw(st.sampled_from([3, 40])), "failure_rate": draw(st.sampled_from([0, 0.3]))}
    return plan, lab


def check_limits(machine, ledger, performer):
    plan = machine.plan
    for event in openings(ledger):
        campaign = plan.campaigns[plan.campaign_numbers[event.campaign]]
        assert all(type(q) is int and 0 <= q <= campaign.batch for q in event.quotas.values())
        assert sum(event.quotas.values()) <= campaign.capacity
        assert event.wave <= plan.settings.waves
        assert all(event.reasons[agent] for agent in plan.agents)
    spent = sum(plan.campaigns[campaign].cost for campaign, _ in performer.wells)
    assert machine.spent == pytest.approx(spent)
    assert spent <= (plan.settings.budget or spent) + 1e-6
    assert isinstance(ledger[-1], ev.StudyEnded)
    standings = verdict_of(machine.scheduler).agents
    assert sum(agent.p_best for agent in standings) == pytest.approx(1)
    assert all(0 <= agent.estimate <= 1 for agent in standings)


def check_replay(machine, ledger):
    """Each decision is recomputed by a policy that has seen nothing but the ledger before it."""
    rebuilt, decisions = start(machine.plan), iter(())
    for event in ledger[1:]:
        if isinstance(event, ev.RoundOpened | ev.CampaignRested):
            if not rebuilt.unopened:
                decisions = iter(
                    rebuilt.decide([rebuilt.campaign(c).number for c in event.opening])
                )
            assert next(decisions) == event
        apply(rebuilt, event)
    for twin in (rebuilt, replay(ledger)):
        assert (twin.clocks, twin.ordered, twin.spent) == (
            machine.clocks,
            machine.ordered,
            machine.spent,
        )
        assert verdict_of(twin.scheduler) == verdict_of(machine.scheduler)


@settings(max_examples=20)
@given(study=studies(), in_step=st.booleans())
def test_any_study_keeps_its_limits_and_can_be_repeated(policy, study, in_step):
    plan, lab = make_plan(**study[0], policy=policy), study[1]
    pick = None if in_step else lambda ready: ready[-1:]
    machine, ledger, performer = run_study(plan, pick, **lab)
    check_limits(machine, ledger, performer)
    check_replay(machine, ledger)
    assert run_study(plan, pick, **lab)[1] == ledger


SIX = [f"c{number}" for number in range(6)]
EDGES = {
    "one agent": ({"agents": 1}, {}),
    "one campaign and no record": ({}, {}),
    "capacity below a batch": ({"campaigns": [shape(capacity=3)]}, {}),
    "room for everyone": ({"campaigns": [shape(capacity=50)]}, {}),
    "0 of 18": ({"campaigns": [shape(c) for c in SIX], "records": record_of([0, 2], 3, SIX)}, {}),
    "a pool that runs out": ({}, {"pool": 3}),
    "a lab that loses everything": ({}, {"failure_rate": 1.0}),
    "a budget below one well": ({"budget": 0.5}, {}),
}


@pytest.mark.parametrize("edge", EDGES)
def test_edge_cases(policy, edge):
    machine, ledger, performer = run_study(
        make_plan(**EDGES[edge][0], policy=policy), **EDGES[edge][1]
    )
    check_limits(machine, ledger, performer)
    check_replay(machine, ledger)


def test_only_a_trial_offered_every_batch_has_an_outcome(policy):
    machine, _, _ = run_study(make_plan(4, [shape(capacity=10)], policy=policy))
    traces = machine.scheduler.evidence.traces()
    assert traces
    assert all((trace.outcome is not None) == (trace.offered == 8) for trace in traces)


def test_a_study_resumed_at_any_event_ends_the_same(policy):
    plan = make_plan(campaigns=[shape("c0"), shape("c1", rounds=3)], policy=policy)
    _, ledger, _ = run_study(plan)
    decisions = ev.RoundOpened | ev.CampaignRested
    cuts = [k for k, event in enumerate(ledger) if isinstance(event, decisions) or k % 5 == 1]
    # An opening is stored whole. tests/scheduler/runner covers those that release 0.1 left cut.
    for cut in (cut for cut in cuts if not replay(ledger[:cut]).unopened):
        performer = ToyPerformer(plan)
        events = performer.drive(start(plan))
        for _ in range(cut - 1):
            next(events)
        assert list(performer.drive(replay(ledger[:cut]))) == ledger[cut:]


def test_sharing_changes_only_the_number_of_wells(policy):
    # `race` funds by what sharing leaves, which it learns in the first wave.
    waves = 1 if policy == "race" else 3

    def study(sharing):
        campaigns = [shape(name, capacity=12, sharing=sharing) for name in ("c0", "c1")]
        return run_study(make_plan(4, campaigns, policy=policy, waves=waves), pool=12)

    off, by_round, by_study = runs = [study(each) for each in (False, "round", "study")]
    for machine, ledger, performer in runs:
        assert openings(ledger) == openings(off[1])
        assert performer.seen == off[2].seen
        assert machine.ordered == off[0].measured
    assert off[0].measured > by_round[0].measured > by_study[0].measured
    assert sorted(by_study[2].wells) == sorted(set(off[2].wells))
