"""The belief of `race`, against the same model written out in full."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from scipy.stats import norm

from priors.record.records import Record
from scheduler.engine.evidence import Evidence, Rehearsal, Trace
from scheduler.engine.policies.race_v2.assumptions import Assumptions
from scheduler.engine.policies.race_v2.belief import SkillBelief
from scheduler.engine.policies.race_v2.worth import TrialWorth
from tests.scheduler.engine.scored_studies import final
from tests.support import finished, make_plan, shape

FIXED = Assumptions(spread_weight=1e9)


def after(plan, traces=(), rehearsals=(), assumptions=None):
    belief = SkillBelief(plan, assumptions)
    for trace in traces:
        belief.observe(trace)
    for rehearsal in rehearsals:
        belief.observe_rehearsal(rehearsal)
    return belief


def plan_of(agents, campaigns, **more):
    return make_plan(agents, [shape(f"c{n}", **more) for n in range(campaigns)])


def same(values):
    return np.equal.outer(values, values)


def prior_of(agent, campaign, level_spread):
    """The covariance of the skills of some cells, which may repeat."""
    general, own = FIXED.agent_spread**2, FIXED.interaction_spread**2
    return level_spread**2 * (1 + same(campaign)) + same(agent) * (general + own * same(campaign))


def outcome(agent, campaign, wave, passed):
    return finished(agent, wave, passed, campaign)._replace(discovery=None)


OUTCOMES = {(0, 0): [1, 1, 1], (0, 1): [1, 0], (1, 0): [1, 0], (1, 1): [0], (2, 0): [0]}


def sampled_skills(count=100_000):
    agent, campaign = np.array(list(product(range(3), range(2)))).T
    rng, prior = np.random.default_rng(0), prior_of(agent, campaign, FIXED.level_spread)
    return rng, rng.multivariate_normal(np.zeros(6), prior, count).reshape(-1, 3, 2)


def check_against(outlook, rates, weights):
    weights = weights / weights.sum()
    means = weights @ rates
    assert outlook.estimates == pytest.approx(means, abs=0.012)
    assert outlook.draws.std(axis=0) == pytest.approx(np.sqrt(weights @ (rates - means) ** 2), 0.1)
    assert outlook.regrets == pytest.approx(weights @ rates.max(axis=1) - means, abs=0.015)


def test_outcomes_agree_with_importance_sampling():
    chances = norm.cdf(sampled_skills()[1])
    trials = [(*cell, wave, y) for cell, own in OUTCOMES.items() for wave, y in enumerate(own, 1)]
    weights = np.prod([np.abs(1 - y - chances[:, a, c]) for a, c, _, y in trials], axis=0)
    belief = after(plan_of(3, 2), [outcome(*t[:3], bool(t[3])) for t in trials], (), FIXED)
    check_against(belief.outlook(20_000), chances.mean(axis=2), weights)


def test_margins_agree_with_importance_sampling():
    """Each cell has one trial, so that the campaign's noise stays the usual one."""
    assumptions = replace(FIXED, margin_weight=1, noise=0.2)
    scores = {(0, 0): 1.25, (0, 1): 0.75, (1, 0): 1.0, (1, 1): 0.5, (2, 0): 0.75}
    (rng, skills), weights = sampled_skills(), 1
    for (agent, campaign), score in scores.items():
        noise = 0.2 / np.sqrt(rng.chisquare(2, len(skills)) / 2)
        margin = 0.5 * np.arcsinh((score + 0.5 / 4 - 1) / 0.5)
        weights = weights * norm.pdf(margin, noise * skills[:, agent, campaign], noise)
    traces = [
        Trace(*cell, 1, 2, 8, 8, 0, score, None, score >= 1) for cell, score in scores.items()
    ]
    outlook = after(plan_of(3, 2), traces, (), assumptions).outlook(20_000)
    check_against(outlook, norm.cdf(skills).mean(axis=2), weights)


@pytest.mark.parametrize("seeds", [0, 5])
def test_scores_and_the_worth_of_two_more_trials_agree_with_the_dense_normal_model(seeds):
    seen = [(0, 0, 1, 0.7), (1, 0, 1, 0.6), (0, 0, 2, 0.5), (1, 1, 1, 0.45), (0, 0, 3, 0.55)]
    traces = [final(agent, wave, score, campaign) for agent, campaign, wave, score in seen]
    rates = after(plan_of(2, 2, scored=True, fresh_seeds=seeds), traces, (), FIXED).rates()

    # The trials seen, one more in each cell, and then the cells' true means.
    cells = list(product(range(2), range(2)))
    rows = [t[:3] for t in seen] + [(*cell, wave) for wave in (4, 0) for cell in cells]
    agent, campaign, wave = np.array(rows).T
    share, noise = FIXED.start_share * bool(seeds), rates.noise[0, campaign] * (wave > 0)
    joint = FIXED.score_unit**2 * prior_of(agent, campaign, 2 * FIXED.level_spread)
    joint += noise * (share * same(campaign) * same(wave) + (1 - share) * np.eye(len(rows)))
    means = np.zeros((2, len(rows)))
    means[0, 9:11] = means[1, 11:] = 0.5

    def given(known):
        return joint - joint[:, known] @ np.linalg.solve(joint[np.ix_(known, known)], joint[known])

    gain = means @ joint[:, :5] @ np.linalg.inv(joint[:5, :5])
    assert rates.estimates == pytest.approx(0.5 + gain @ [t[3] - 0.5 for t in seen])
    assert rates.covariance == pytest.approx(means @ given([*range(5)]) @ means.T)

    gap, worth = means[0] - means[1], TrialWorth(rates, np.array([3.0, 3.0]))
    worth.count_on(0, 1)
    before = gap @ given([*range(5), 6]) @ gap
    for place, cell in ((5, (0, 0)), (7, (1, 0)), (8, (1, 1))):
        removed = before - gap @ given([*range(5), 6, place]) @ gap
        assert worth.table[cell] == pytest.approx(3 * removed, rel=1e-4)


def test_estimates_reach_the_pass_rate_though_margins_are_far_from_normal():
    passes = [wave % 5 > 0 for wave in range(200)]
    traces = [Trace(0, 0, w, 2, 8, 8, 0, 1.0 if y else 0.0, None, y) for w, y in enumerate(passes)]
    assert after(plan_of(2, 1), traces).outlook().estimates[0] == pytest.approx(0.8, abs=0.02)


def test_a_replay_knows_a_rate_once_every_run_is_seen():
    plan = replace(plan_of(2, 2), trials_on_file=((2, 1), (2, 1)))
    traces = [outcome(0, 0, 1, True), outcome(0, 0, 2, False), outcome(0, 1, 1, True)]
    outlook = after(plan, traces).outlook()
    assert outlook.interval(0) == pytest.approx((0.75, 0.75), abs=1e-4)
    assert np.ptp(outlook.interval(1)) > 0.5


def test_dropping_the_worse_half_of_identical_agents_leaves_little_bias():
    estimates = []
    for seed in range(16):
        rng, evidence = np.random.default_rng(seed), Evidence(8, 1)
        for wave in range(1, 7):
            first, second = rng.normal(0.48, 0.11, (2, 8))
            for agent, (half, whole) in enumerate(zip(first, first + second, strict=True)):
                evidence.add(Trace(agent, 0, wave, 1, 4, 4, 0, half))
                if half > np.median(first):
                    evidence.add(Trace(agent, 0, wave, 2, 8, 8, 0, whole, None, whole >= 1))
        plan = make_plan(8, [replace(shape(), hits_needed=1e6)])
        estimates.append(after(plan, evidence.traces()).outlook(16).estimates.mean())
    assert np.mean(estimates) == pytest.approx(norm.sf(1, 0.96, 0.11 * 2**0.5), abs=0.04)


LEVELS = np.linspace(0.8, 0.2, 6)


def scores_of(levels, waves=3, agents=range(6)):
    cells = product(agents, range(3), range(1, waves + 1))
    return [final(a, w, levels[a] + 0.03 * (-1) ** (a + c + w), c) for a, c, w in cells]


def rehearsals_of(levels):
    return [Rehearsal(t.agent, t.campaign, 1, t.wave, t.score) for t in scores_of(levels, 5)]


def test_rehearsals_count_as_far_as_they_predicted_the_live_trials_of_others():
    """Agent 0 rehearses best, and has no live trial."""
    plan, others = plan_of(6, 3, scored=True), range(1, 6)
    true, idle = (
        after(plan, scores_of(live, agents=others), rehearsals_of(LEVELS))
        for live in (LEVELS, np.full(6, 0.5))
    )
    assert true.outlook().estimates[0] == pytest.approx(0.8, abs=0.05)
    assert idle.outlook().estimates[0] < 0.68
    assert true.rehearsal_slopes()[0] > idle.rehearsal_slopes()[0] + 0.2


@pytest.mark.parametrize("hint", ["rehearsals", "record"])
def test_live_trials_overturn_the_hint_of_one_agent_and_leave_the_others(hint):
    live = np.array([*LEVELS[:5], 0.9])  # The twin hides what the last agent knows.
    plan, rehearsals = plan_of(6, 3, scored=True), rehearsals_of(LEVELS)
    if hint == "record":
        records = [Record(f"a{r[0]}", f"c{r[1]}", r.result, scored=True) for r in rehearsals]
        plan, rehearsals = replace(plan, records=tuple(records)), []
    assert after(plan, (), rehearsals).outlook().leader == 0
    belief = after(plan, scores_of(live), rehearsals)
    assert belief.outlook().estimates == pytest.approx(live, abs=0.03)
    if rehearsals:
        slopes = belief.rehearsal_slopes()
        assert slopes[5] < 0.5 * slopes[:5].min()


def test_the_order_of_the_evidence_does_not_matter():
    plan = plan_of(6, 3, scored=True, fresh_seeds=4)
    traces, rehearsals = scores_of(LEVELS, 2), rehearsals_of(LEVELS[::-1])
    belief = after(plan, (), rehearsals[::-2])
    belief.outlook()
    for trace in traces[::-1]:
        belief.observe(trace)
    for rehearsal in rehearsals[::2]:
        belief.observe_rehearsal(rehearsal)
    assert belief.outlook().draws == pytest.approx(after(plan, traces, rehearsals).outlook().draws)
