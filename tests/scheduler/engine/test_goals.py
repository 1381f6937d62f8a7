"""The goals `top` and `challenge`: their answers, and what the default policy funds for them."""

from collections import Counter
from itertools import combinations

import numpy as np
import pytest
from scipy import integrate, stats

from scheduler.engine.belief import Outlook
from scheduler.engine.goals import Challenge, Top
from scheduler.engine.policies.paper import Paper
from scheduler.engine.scheduling import Scheduler
from scheduler.engine.verdict import verdict_of
from scheduler.state import events as ev
from scheduler.state.errors import TransitionError
from tests.support import apply, finished, make_plan, record_of, run_study, shape, start

RATES = [stats.beta(a, b) for a, b in [(9, 4), (7, 5), (3, 3), (2, 9)]]
CHALLENGE = {"kind": "challenge", "champion": "a0", "margin": 0.05}


def outlook_of(goal):
    rng = np.random.default_rng(0)
    draws = np.column_stack([rate.rvs(100_000, rng) for rate in RATES])
    return Outlook(np.array([rate.mean() for rate in RATES]), draws, goal=goal)


def area(function):
    grid = np.linspace(0, 1, 4001)
    return integrate.simpson(function(grid), x=grid)


def scheduler_after(successes, trials, goal, **settings):
    scheduler = Scheduler(make_plan(len(successes), goal=goal, **settings), Paper())
    for agent, resolved in enumerate(successes):
        for wave in range(1, trials + 1) if resolved is not None else ():
            scheduler.observe(finished(agent, wave, wave <= resolved))
    return scheduler


def test_the_chance_of_the_top_two_matches_quadrature():
    a, b, c, d = RATES
    exact = area(lambda x: (a.pdf(x) * b.sf(x) + b.pdf(x) * a.sf(x)) * c.cdf(x) * d.cdf(x))
    outlook = outlook_of(Top(2))
    assert outlook.answer == (0, 1)
    assert outlook.probability == pytest.approx(exact, abs=0.005)


def test_the_loss_of_a_top_set_is_its_gap_to_the_best_of_all_sets():
    rates = np.random.default_rng(1).random((20, 5))
    sums = {chosen: rates[:, chosen].sum(axis=1) for chosen in combinations(range(5), 3)}
    best = np.max(list(sums.values()), axis=0)
    for chosen, total in sums.items():
        assert Top(3).losses(rates, chosen) == pytest.approx(best - total)


def test_a_champion_that_stands_matches_quadrature():
    a, _, c, d = RATES
    outlook = outlook_of(Challenge(0, (2, 3), 0.05))
    stands = area(lambda x: a.pdf(x) * c.cdf(x + 0.05) * d.cdf(x + 0.05))
    loss = area(lambda x: a.cdf(x - 0.05) * (1 - c.cdf(x) * d.cdf(x)))
    assert outlook.answer == (0,)
    assert outlook.probability == pytest.approx(stands, abs=0.005)
    assert outlook.regret == pytest.approx(loss, abs=0.001)
    assert outlook.stakes[1] < 1e-9 < outlook.stakes[3] < outlook.stakes[2]


def test_a_newcomer_that_wins_matches_quadrature():
    a, _, c, _ = RATES
    outlook = outlook_of(Challenge(2, (0, 3), 0.1))
    assert outlook.answer == (0,)
    assert outlook.probability == pytest.approx(area(lambda x: c.pdf(x) * a.sf(x + 0.1)), abs=0.005)


@pytest.mark.parametrize(
    ("successes", "goal", "agents", "words"),
    [
        ([1, 29, 20], {"kind": "top", "k": 2}, ("a1", "a2"), "a1 and a2 should go on"),
        ([29, 15, 14], {"kind": "top", "k": 2}, ("a0", "a1"), "not yet separate a1 and a2"),
        ([25, 3, 4], CHALLENGE, ("a0",), "a1 and a2 do not beat the champion, a0, by 0.05"),
        ([3, 4, 25], CHALLENGE, ("a2",), "a2 beats the champion, a0, by 0.05"),
        ([20, 21], CHALLENGE, ("a0",), "a1 does not beat the champion"),
    ],
)
def test_the_verdict_answers_the_goal(successes, goal, agents, words):
    verdict = verdict_of(scheduler_after(successes, 30, goal))
    assert (verdict.answer.kind, verdict.answer.agents) == (goal["kind"], agents)
    assert words in verdict.sentence


def test_a_study_stops_when_its_own_goal_is_settled():
    def is_settled(goal):
        return scheduler_after([20, 20, 1], 30, goal, stop_regret=0.02).is_confident()

    assert not is_settled({"kind": "best"})
    assert is_settled({"kind": "top", "k": 2})
    assert is_settled(CHALLENGE | {"newcomers": ["a2"]})
    assert not is_settled(CHALLENGE | {"margin": 0.0})


def test_no_newcomer_is_turned_away_without_a_trial():
    goal = CHALLENGE | {"margin": 0.5}
    scheduler = scheduler_after([30, None], 30, goal, stop_regret=0.02)
    assert scheduler.belief.outlook().regret < 0.02
    assert not scheduler.is_confident()
    scheduler.observe(finished(1, 1, False))
    assert scheduler.is_confident()


def test_a_challenge_funds_only_the_agents_that_could_change_its_answer():
    record = record_of([5, 5, 4, 5], 8)
    settings = {"policy": "race", "stop_regret": 0.005, "waves": 6, "goal": CHALLENGE}
    plan = make_plan(5, [shape(capacity=20)], record, **settings)
    assert plan.goal == Challenge(0, (4,), 0.05)
    _, ledger, _ = run_study(plan)
    ordering = Counter(event.agent for event in ledger if isinstance(event, ev.OrderPlaced))
    assert "a4" in ordering
    assert set(ordering) <= {"a0", "a4"}


@pytest.mark.parametrize(
    ("goal", "gone", "last"),
    [({"kind": "top", "k": 2}, "a0", "a1"), (CHALLENGE, "a1", "a2"), (CHALLENGE, "a1", "a0")],
)
def test_a_withdrawal_must_leave_the_goal_an_answer(goal, gone, last):
    state = start(make_plan(3, goal=goal))
    apply(state, ev.AgentWithdrawn(gone, who="me", why="test"))
    with pytest.raises(TransitionError, match="has no answer"):
        apply(state, ev.AgentWithdrawn(last, who="me", why="test"))


@pytest.mark.parametrize(("listed", "before"), [({}, (1, 2)), ({"newcomers": ["a2"]}, (2,))])
def test_an_added_agent_joins_the_challengers_and_displaces_none(listed, before):
    state = start(make_plan(3, records=record_of([5, 20, 5], 20), goal=CHALLENGE | listed))
    assert state.plan.goal.newcomers == before
    apply(state, ev.AgentAdded("late", "", who="me", why="test"))
    assert state.plan.goal.newcomers == (*before, 3)
