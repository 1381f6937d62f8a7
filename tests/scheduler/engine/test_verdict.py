import pytest

from scheduler.engine.evidence import Clock, Trace
from scheduler.engine.policies.paper import Paper
from scheduler.engine.policy import Allocation, Policy
from scheduler.engine.scheduling import PolicyError, Scheduler
from scheduler.engine.verdict import verdict_of
from tests.support import finished, make_plan, record_of, shape


def verdict_after(successes, trials):
    scheduler = Scheduler(make_plan(len(successes)), Paper())
    for agent, resolved in enumerate(successes):
        for wave in range(1, trials + 1):
            scheduler.observe(finished(agent, wave, wave <= resolved))
    return verdict_of(scheduler)


def test_a_clear_winner_is_never_called_certain():
    verdict = verdict_after([1, 29], 30)
    assert verdict.sentence == (
        "a1 is recommended: its chance of being the best is over 99%, and the expected regret "
        "is 0.000."
    )
    assert (verdict.runner_up, verdict.too_close, verdict.either_will_do) == ("a0", (), False)
    assert verdict.lead_interval[0] > 0.5


@pytest.mark.parametrize(
    ("successes", "trials", "ending", "either"),
    [
        ([190, 189, 5], 200, "a0 and a1 are too close to call, and either will do.", True),
        (
            [381, 380, 379],
            400,
            "a0, a1 and a2 are too close to call, and any of them will do.",
            True,
        ),
        ([3, 2], 5, "The evidence does not yet separate a0 and a1, and the gap may matter.", False),
        ([2, 2], 3, "More trials could show a gap.", False),
        ([190, 190], 200, "Either will do.", True),
        ([3, 2, 2, 2, 2, 2], 5, " and 2 more, and the gap may matter.", False),
        ([1], 2, "a0 is the only agent, so there is nothing to compare.", False),
    ],
)
def test_wording(successes, trials, ending, either):
    verdict = verdict_after(successes, trials)
    assert verdict.sentence.endswith(ending)
    assert verdict.either_will_do is either


def test_standings_count_dropped_trials_apart_from_outcomes():
    scheduler = Scheduler(make_plan(2), Paper())
    for trace in (finished(0, 1, True), finished(0, 2, False), Trace(0, 0, 3, 1, 2, 2, 1, 0.25)):
        scheduler.observe(trace)
    first, second = verdict_of(scheduler).agents
    assert (first.trials, first.outcomes, first.resolved, second.trials) == (3, 2, 1, 0)
    assert first.beta_estimate == pytest.approx(first.estimate)
    assert first.p_best + second.p_best == pytest.approx(1)


def test_a_record_alone_never_stops_a_study():
    plan = make_plan(2, records=record_of([99, 1], 100), prior_strength=50.0, stop_regret=0.02)
    scheduler = Scheduler(plan, Paper())
    assert not scheduler.is_confident()
    scheduler.observe(finished(0, 1, True))
    assert scheduler.is_confident()


@pytest.mark.parametrize("quotas", [[5, 0, 0], [-1, 0, 0], [4, 4, 1], [1.5, 0, 0], [1, 1]])
def test_a_policy_that_breaks_a_limit_is_stopped(quotas):
    class Rogue(Policy):
        def allocate(self, view):
            return Allocation(quotas, ["because"] * 3)

    with pytest.raises(PolicyError, match="Rogue gave the quotas"):
        Scheduler(make_plan(), Rogue()).allocate([0], [Clock()])


@pytest.mark.parametrize("answers", [list, lambda views: [next(views)], lambda v: [next(v)] * 2])
def test_a_policy_must_answer_each_view_of_an_opening_in_turn(answers):
    class Hasty(Paper):
        def allocate_together(self, views):
            return map(self.allocate, answers(views))

    scheduler = Scheduler(make_plan(campaigns=[shape("c0"), shape("c1")]), Hasty())
    with pytest.raises(PolicyError, match="one allocation for each view"):
        scheduler.allocate([0, 1], [Clock()] * 2)
