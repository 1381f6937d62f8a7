"""A lab's capacity in each period, on the state alone."""

import random
from collections import Counter
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from scheduler.engine.plan import LabLimit
from scheduler.engine.policy import Allocation, Policy
from scheduler.results.audit import audit_events
from scheduler.state import events as ev
from scheduler.state.errors import TransitionError
from scheduler.state.transitions import apply
from tests.support import (
    ToyPerformer,
    make_plan,
    openings,
    record_of,
    run_study,
    shape,
    start,
    step,
)

POLICIES = ("race", "paper", "uniform", "full", "thompson", "halving", "ucb-e")
NOON = datetime(2030, 1, 1, 12, tzinfo=UTC)


def robot(capacity, name="robot"):
    return LabLimit(name, capacity, 86_400)


def shared(wells, campaigns=2, **more):
    more = {"capacity": 100, "lab": robot(wells)} | more
    return [shape(f"c{number}", **more) for number in range(campaigns)]


def wells_by_period(ledger):
    """The wells of each lab and period, counted from the readings and not by the state."""
    shapes = {each.name: each for each in ledger[0].plan.campaigns}
    period, sent_in, wells = Counter(), {}, Counter()
    for event in ledger:
        if isinstance(event, ev.PeriodStarted):
            period.update(event.labs)
        elif isinstance(event, ev.JobSent | ev.JobEnded) and (lab := shapes[event.campaign].lab):
            place = sent_in.setdefault(event.key, (lab, period[lab.name]))
            if isinstance(event, ev.JobEnded):
                wells[place] += len(event.readings) * shapes[event.campaign].replicates
    return wells


def rounds_by_period(ledger):
    """The funded rounds that open in each period, as campaign and sum of quotas."""
    periods = []
    for event in ledger:
        if isinstance(event, ev.PeriodStarted):
            periods.append([])
        elif isinstance(event, ev.RoundOpened):
            periods[-1].append((event.campaign, sum(event.quotas.values())))
    return periods


class Seeding(ToyPerformer):
    def seeds(self, task, wells):
        return ("0",) * wells

    def judging(self, task, state, wells):
        return ("1",) * wells


def any_plan(seed):
    lot = random.Random(seed)
    labs = [robot(lot.randint(3, 40)), robot(lot.randint(3, 40), "other")]
    campaigns = [
        shape(
            f"c{number}",
            rounds=lot.randint(1, 3),
            batch=lot.randint(1, 5),
            capacity=lot.choice([3, 10, 100]),
            cost=lot.choice([1.0, 2.5]),
            sharing=lot.choice([False, "round", "study"]),
            replicates=lot.randint(1, 3),
            controls=("100", "101")[: lot.randrange(3)],
            fresh_seeds=lot.choice([0, 0, 7]),
            confirmations=lot.choice([0, 0, 2]),
            lab=lot.choice([labs[0], *labs, None]) if number else labs[0],
        )
        for number in range(lot.randint(1, 4))
    ]
    settings = {"policy": POLICIES[seed % len(POLICIES)], "budget": lot.choice([None, None, 90.0])}
    return make_plan(lot.randint(1, 4), campaigns, seed=seed, **settings), lot.choice([0, 0.3])


@pytest.mark.parametrize("seed", range(70))
def test_no_period_exceeds_its_capacity_and_nothing_is_dropped(seed):
    plan, failure_rate = any_plan(seed)
    state, performer = start(plan), Seeding(plan, pool=20, failure_rate=failure_rate)
    ledger = [state.started, *performer.drive(state)]

    assert all(wells <= lab.capacity for (lab, _), wells in wells_by_period(ledger).items())
    assert state.ended
    assert state.budget_left >= -1e-9
    assert all(job.state == "ended" for job in state.jobs.values())
    assert audit_events(ledger).problems == ()
    for key, trial in state.trials.items():
        number = plan.campaign_numbers[key.campaign]
        assert {(number, design) for design in trial.designs} <= set(performer.wells)
        readings = trial.readings(3)
        assert all(each.values["y"] == int(design) % 2 for design, each in readings.items())
        assert failure_rate or readings.keys() == trial.designs
    for campaign in state.campaigns:
        for (key, well), (_, design) in campaign.control_wells.items():
            assert state.jobs[key].designs[well] == design in campaign.shape.controls
        if not failure_rate:
            waves = sum(e.campaign == campaign.name and e.round == 1 for e in openings(ledger))
            assert len(campaign.control_wells) == waves * len(campaign.shape.controls)
    if plan.settings.policy in ("race", "full") and plan.settings.budget is None:
        whole = {each.name for each in plan.campaigns if each.capacity >= each.batch}
        assert all(trial.finished for key, trial in state.trials.items() if key.campaign in whole)
    for period in rounds_by_period(ledger):
        assert len(period) == len(dict(period)), "a campaign took two steps in one period"


@pytest.mark.parametrize("policy", POLICIES)
def test_every_policy_fills_the_lab_without_overfilling_it(policy):
    _, ledger, _ = run_study(make_plan(4, shared(12, 3), policy=policy))
    totals = [sum(total for _, total in period) for period in rounds_by_period(ledger)]
    assert max(totals) == 12
    assert not any(isinstance(event, ev.JobSplit) for event in ledger)


def test_a_policy_that_takes_all_that_it_may_leaves_every_campaign_its_turns():
    class Greedy(Policy):
        def allocate(self, view):
            quotas = [min(max(view.capacity - 4 * agent, 0), 4) for agent in range(3)]
            return Allocation(quotas, ["greed"] * 3)

    firsts = set()
    for seed in range(12):
        plan = make_plan(3, shared(8, 3), seed=seed)
        ledger = list(ToyPerformer(plan).drive(start(plan, Greedy())))
        waves = [(event.wave, event.campaign) for event in openings(ledger) if event.round == 1]
        assert [wave for wave, _ in waves] == [1, 1, 1, 2, 2, 2]
        firsts.add(waves[0][1])
    assert firsts == {"c0", "c1", "c2"}


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("cheap", [0, 1])
def test_race_gives_the_lab_to_the_campaign_that_is_worth_most(cheap, seed):
    campaigns = shared(8, cost=20.0)
    campaigns[cheap] = replace(campaigns[cheap], cost=1.0)
    _, ledger, _ = run_study(make_plan(3, campaigns, seed=seed, policy="race"))
    assert rounds_by_period(ledger)[0] == [(f"c{cheap}", 8)]


@pytest.mark.parametrize("policy", ["race", "paper", "full"])
def test_a_lab_with_room_for_everything_changes_no_first_decision(policy):
    def first(lab):
        campaigns = shared(0, 1, capacity=8, lab=lab)
        plan = make_plan(3, campaigns, record_of([1, 2, 3], 4), policy=policy)
        return [event.quotas for event in openings(run_study(plan)[1])][:2]

    assert first(robot(1000)) == first(None)


def test_wells_that_sharing_frees_go_to_another_campaign_in_the_same_period():
    def first_period(sharing):
        plan = make_plan(3, shared(12, rounds=1, sharing=sharing), policy="full", waves=1)
        return [total for _, total in rounds_by_period(run_study(plan, pool=4)[1])[0]]

    assert first_period(False) == [12]
    assert first_period("round") == [12, 8]


def test_a_job_larger_than_a_period_is_split():
    plan = make_plan(1, shared(7, 1, rounds=1, batch=8, replicates=2), policy="full", waves=1)
    state, _, _ = run_study(plan)
    assert state.labs["robot"].wells == [6, 6, 4]
    assert [len(trial.readings(1)) for trial in state.trials.values()] == [8]


def waiting_job():
    """A state whose first job has four designs, on a lab of three wells."""
    state = start(make_plan(1, shared(3, 1), policy="full"))
    apply(state, ev.PeriodStarted(("robot",), timed=True), NOON)
    apply(state, *state.decide([0]))
    apply(state, ev.OrderPlaced("c0", "a0", ("1", "2", "3", "4")))
    return state, step(state, ev.OrdersClosed("c0")).key


def test_the_state_refuses_a_job_beyond_the_capacity_and_one_that_was_never_sent():
    state, key = waiting_job()
    with pytest.raises(TransitionError, match="exceeds its lab's capacity"):
        apply(state, ev.JobSent("c0", key))
    with pytest.raises(TransitionError, match="not sent in any period"):
        apply(state, ev.JobEnded("c0", key, ()))
    with pytest.raises(TransitionError, match="cannot be split"):
        apply(state, ev.JobSplit("c0", key, 4))


def test_only_the_part_of_a_job_that_failed_is_measured_again():
    state, key = waiting_job()
    apply(state, ev.JobSplit("c0", key, 3))
    apply(state, ev.JobSent("c0", key))
    rest = step(state, ev.JobEnded("c0", key, ()))
    assert rest.designs == ("4",)
    assert state.sending(state.job("c0")) is None
    apply(state, ev.PeriodStarted(("robot",), timed=False))
    apply(state, ev.JobSent("c0", rest.key))
    retry = step(state, ToyPerformer(state.plan).measure(rest, "c0"))
    assert retry.designs == ("1", "2", "3")


@pytest.mark.parametrize(("rounds", "free"), [(1, 8), (2, 0)])
def test_a_new_period_keeps_room_for_a_wave_whose_job_is_still_at_the_lab(rounds, free):
    state = start(make_plan(2, shared(8, rounds=rounds), policy="full"))
    apply(state, ev.PeriodStarted(("robot",), timed=True))
    for decision in state.decide([0, 1]):
        apply(state, decision)
    for agent in ("a0", "a1"):
        apply(state, ev.OrderPlaced("c0", agent, ("1", "2", "3", "4")))
    apply(state, ev.JobSent("c0", step(state, ev.OrdersClosed("c0")).key))
    assert state.awaits_period(1)
    apply(state, ev.PeriodStarted(("robot",), timed=True))
    assert sum(sum(each.quotas.values()) for each in state.decide(state.ready())) == free


def test_a_confident_study_does_not_wait_for_another_period_to_end():
    plan = make_plan(2, shared(8), policy="full", stop_regret=1.0, waves=5)
    state, ledger, _ = run_study(plan)
    assert state.ended == "confident"
    assert all(rounds_by_period(ledger))


@pytest.mark.parametrize(("hours", "lawful"), [(-48, False), (23.9, False), (24, True)])
def test_the_audit_finds_a_period_that_was_cut_short(hours, lawful):
    period = ev.PeriodStarted(("robot",), timed=True)
    ledger = [start(make_plan(1, shared(3, 1))).started, period, period]
    assert audit_events(ledger, [NOON, NOON, NOON + timedelta(hours=hours)]).ok == lawful
