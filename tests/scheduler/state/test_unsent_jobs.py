"""Taking an order out of an unsent job, and declining one. Each letter of an order is a design."""

import random

import pytest

from scheduler.engine.plan import LabLimit
from scheduler.state import events as ev
from scheduler.state.errors import TransitionError
from scheduler.state.tasks import Release
from scheduler.state.transitions import apply
from tests.scheduler.state.test_study_state import answer, opened, order
from tests.support import make_plan, shape, start

SIGNED = {"who": "kim", "why": "a test"}
WITHDRAWN = ev.AgentWithdrawn("a0", True, **SIGNED)


def closed(orders, **more):
    state = start(make_plan(campaigns=[shape(capacity=12, **more)], budget=100.0))
    if state.labs:
        apply(state, ev.PeriodStarted(("robot",), False))
    apply(state, opened([4, 4, 4]))
    for agent, designs in enumerate(orders):
        if designs:
            apply(state, order(agent, designs))
    apply(state, ev.OrdersClosed("c0"))
    return state


def accounts(state):
    campaign, job = state.campaigns[0], state.job("c0")
    return job and job.designs, campaign.ordered, campaign.shared, state.budget_left


@pytest.mark.parametrize("sharing", [False, "round", "study"])
@pytest.mark.parametrize("controls", [(), ("z",)])
def test_a_recall_leaves_the_job_that_the_others_alone_would_have_made(sharing, controls):
    lot = random.Random(1)
    for number in range(60):
        orders = [lot.sample("abcdef", lot.randint(agent == 0, 4)) for agent in range(3)]
        state = closed(orders, sharing=sharing, controls=controls)
        apply(state, ev.TrialVoided("c0", "a0", 1, True, **SIGNED) if number % 2 else WITHDRAWN)
        (designs, *counts), (expected, *right) = (
            accounts(each)
            for each in (state, closed([[], *orders[1:]], sharing=sharing, controls=controls))
        )
        assert (sorted(designs or ()), counts) == (sorted(expected or ()), right)
        if designs:
            answer(state)
        results = [set(state.campaigns[0].round.results(agent)) for agent in (1, 2)]
        assert results == list(map(set, orders[1:]))
        assert state.measured == len(expected or ())


def test_a_withdrawal_of_an_older_ledger_leaves_the_job_as_it_was():
    state = closed(["ab", "bc"], sharing="round")
    before = accounts(state)
    apply(state, ev.AgentWithdrawn("a0", **SIGNED))
    assert accounts(state) == before == (("a", "b", "c"), 4, 1, 97)


def test_a_job_at_the_lab_is_paid_for_but_a_withdrawn_agents_wells_are_not_retried():
    state = closed(["ab", "bc"], sharing="round")
    apply(state, ev.JobSent("c0", "c1-w1-r1-j1"))
    apply(state, WITHDRAWN)
    assert accounts(state) == (("a", "b", "c"), 4, 1, 97)
    assert answer(state, failing="abc").designs == ("b", "c")


def test_a_recall_takes_only_the_later_part_of_a_split_job():
    state = closed(["abcd", "de"], sharing="round", lab=LabLimit("robot", 2, 60))
    for _ in range(2):
        apply(state, state.sending(state.job("c0")))
    apply(state, WITHDRAWN)
    assert accounts(state) == (("a", "b"), 4, 0, 96)
    assert answer(state).designs == ("d", "e")
    apply(state, ev.PeriodStarted(("robot",), False))
    apply(state, state.sending(state.job("c0")))
    answer(state)
    assert (list(state.campaigns[0].round.results(1)), state.measured) == (["d", "e"], 4)


def test_a_declined_job_costs_nothing_and_counts_against_nobody():
    state = closed(["ab", "bc"], sharing="round", controls=("z",))
    apply(state, ev.RoundDeclined("c0", "c1-w1-r1-j1", **SIGNED))
    assert isinstance(state.task("c0"), Release)
    assert (accounts(state), state.all_in) == ((None, 4, 0, 100), 0)
    assert [trial.lost for trial in state.trials.values()] == [2, 2, 0]
    assert state.jobs["c1-w1-r1-j1"].outcome == "declined"


def test_declining_the_seed_designs_gives_up_their_wave():
    state = start(make_plan(campaigns=[shape(fresh_seeds=2)], budget=100.0))
    apply(state, opened([4, 4, 0]))
    apply(state, ev.WellsOrdered("c0", "seed", ("a", "b")))
    apply(state, ev.RoundDeclined("c0", "c1-w1-r1-j1", **SIGNED))
    assert (state.clock("c0").wave, state.task("c0"), state.budget_left) == (2, None, 100)


@pytest.mark.parametrize(
    "first", [ev.RoundApproved("c0", **SIGNED), ev.JobSent("c0", "c1-w1-r1-j1"), WITHDRAWN]
)
def test_only_the_job_that_waits_can_be_declined(first):
    state = closed(["ab", "bc"])
    apply(state, first)
    with pytest.raises(TransitionError, match="does not wait"):
        apply(state, ev.RoundDeclined("c0", "c1-w1-r1-j1", **SIGNED))
