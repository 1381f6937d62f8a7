"""The belief of `race`, against the same model written out in full."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from scipy.stats import beta, multivariate_normal, norm

from priors.record.records import Record
from scheduler.engine.evidence import Evidence, Rehearsal, Trace
from scheduler.engine.policies.race_v2.assumptions import KINDS, Assumptions
from scheduler.engine.policies.race_v2.belief import SkillBelief
from scheduler.engine.policies.race_v2.table import Prior, Sites, Table, mixed
from scheduler.engine.policies.race_v2.worth import TrialWorth
from tests.scheduler.engine.scored_studies import final
from tests.support import finished, make_plan, shape

FIXED = Assumptions(model_trials=1e9)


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


def prior_of(agent, column, kinds):
    """The covariance of the skills of some cells, which may repeat. Each column has a kind."""
    usual = [KINDS[kinds[each]] for each in column]
    general, own, level = np.array([(k.general, k.interaction, k.level) for k in usual]).T
    levels = np.outer(level, level) * (0.6**2 + same(column))
    return levels + same(agent) * (np.outer(general, general) + own**2 * same(column))


def outcome(agent, campaign, wave, passed):
    return finished(agent, wave, passed, campaign)._replace(discovery=None)


OUTCOMES = {(0, 0): [1, 1, 1], (0, 1): [1, 0], (1, 0): [1, 0], (1, 1): [0], (2, 0): [0]}


def sampled_skills(kinds, count=200_000):
    agent, column = np.array(list(product(range(3), range(len(kinds))))).T
    prior = prior_of(agent, column, kinds)
    draws = np.random.default_rng(0).multivariate_normal(np.zeros(len(agent)), prior, count)
    return draws.reshape(count, 3, -1)


def check_against(outlook, rates, weights):
    weights = weights / weights.sum()
    means = weights @ rates
    assert outlook.estimates == pytest.approx(means, abs=0.012)
    assert outlook.draws.std(axis=0) == pytest.approx(np.sqrt(weights @ (rates - means) ** 2), 0.1)
    assert outlook.regrets == pytest.approx(weights @ rates.max(axis=1) - means, abs=0.015)


def test_outcomes_agree_with_importance_sampling():
    chances = norm.cdf(sampled_skills(["discovery, fixed start"] * 2))
    trials = [(*cell, wave, y) for cell, own in OUTCOMES.items() for wave, y in enumerate(own, 1)]
    weights = np.prod([np.abs(1 - y - chances[:, a, c]) for a, c, _, y in trials], axis=0)
    belief = after(plan_of(3, 2), [outcome(*t[:3], bool(t[3])) for t in trials], (), FIXED)
    check_against(belief.outlook(20_000), chances.mean(axis=2), weights)


def test_the_scores_of_two_gates_agree_with_importance_sampling():
    """Each cell has one trial, so that the noise stays the usual one."""
    kinds = ["discovery, fixed start", "learning, fixed start"]
    noise = np.array([KINDS[kind].noise for kind in kinds]) * 1.2  # The prior mean, with its tail.
    skills, weights = sampled_skills(kinds) + np.array([0, 0.8 * KINDS[kinds[1]].noise]), 1
    scores = [(1.25, 1.1), (1.5, 0.9), (0.75, None)]
    for agent, (discovery, learning) in enumerate(scores):
        readings = [(discovery + 0.5 / 4 - 1) / 5**0.5, *([learning - 1] if learning else [])]
        for gate, reading in enumerate(np.arcsinh(np.array(readings) / (1.2 * 0.16))):
            spread = noise[gate] * KINDS[kinds[gate]].caution ** 0.5
            weights = weights * norm.pdf(reading, skills[:, agent, gate], spread)
    traces = [Trace(a, 0, 1, 2, 8, 8, 0, *own, a == 0) for a, own in enumerate(scores)]
    outlook = after(plan_of(3, 1), traces, (), FIXED).outlook(20_000)
    rng, counts = np.random.default_rng(1), np.array([[1, 1], [1, 1], [1, 0]])
    erratic = rng.random(skills.shape) < [KINDS[kind].erratic for kind in kinds]
    unsure = skills + rng.normal(size=skills.shape) / np.sqrt(2 + counts)
    rates = norm.cdf(np.where(erratic, unsure, skills / (noise * 0.7**0.5))).prod(axis=2)
    assert outlook.estimates == pytest.approx(weights @ rates / weights.sum(), abs=0.02)
    variances = np.cov(rates.T, aweights=weights).diagonal()
    assert outlook.draws.std(axis=0) == pytest.approx(variances**0.5, rel=0.1)


def test_from_a_fixed_start_a_narrow_pass_is_sure_only_once_many_trials_agree():
    def lowest_rate(trials):
        traces = [Trace(0, 0, wave, 2, 8, 8, 5, 1.25, None, True) for wave in range(trials)]
        return after(plan_of(2, 1), traces).outlook().interval(0)[0]

    assert lowest_rate(2) < 0.7 and lowest_rate(6) > 0.9


# So little noise keeps a score in proportion to its reading, which allows exact algebra.
TINY = replace(FIXED, score_noise=0.13e-3, score_spread=0.08e-3)
SCORE_UNIT = 1.4 * norm.pdf(0) * TINY.score_noise / 0.4
CELLS = list(product(range(2), range(2)))


def given(joint, known):
    return joint - joint[:, known] @ np.linalg.solve(joint[np.ix_(known, known)], joint[known])


def scores_prior(agent, campaign):
    """Levels are left free, since they are far wider than the differences between these agents."""
    usual = KINDS["score"]
    agents = same(agent) * (usual.general**2 + usual.interaction**2 * same(campaign))
    return agents + 1e6 * same(campaign)


@pytest.mark.parametrize("seeds", [0, 5])
def test_scores_and_the_worth_of_two_more_trials_agree_with_the_dense_normal_model(seeds):
    seen = [(0, 0, 1, 1.5), (1, 0, 1, 0.7), (1, 1, 1, -0.4), (0, 1, 2, 0.3)]
    traces = [final(a, wave, 0.5 + SCORE_UNIT * reading, c) for a, c, wave, reading in seen]
    rates = after(plan_of(2, 2, scored=True, fresh_seeds=seeds), traces, (), TINY).rates()

    # The trials seen, one more in each cell, and then the cells' true means.
    rows = [t[:3] for t in seen] + [(*cell, wave) for wave in (4, 0) for cell in CELLS]
    agent, campaign, wave = np.array(rows).T
    share, noise = TINY.start_share * bool(seeds), rates.noise[0, 0] / SCORE_UNIT**2 * (wave > 0)
    own = (1 - share) * np.diag(np.where(wave < 4, KINDS["score"].caution, 1))
    joint = scores_prior(agent, campaign) + noise * (share * same(campaign) * same(wave) + own)
    means = np.zeros((2, len(rows)))
    means[0, 8:10] = means[1, 10:] = 0.5

    expected = means @ joint[:, :4] @ np.linalg.solve(joint[:4, :4], [t[3] for t in seen])
    assert (rates.estimates - 0.5) / SCORE_UNIT == pytest.approx(expected, rel=1e-3)
    covariance = means @ given(joint, [*range(4)]) @ means.T
    assert rates.covariance / SCORE_UNIT**2 == pytest.approx(covariance, rel=0.01)

    gap, worth = means[0] - means[1], TrialWorth(rates, np.array([3.0, 3.0]))
    worth.count_on(0, 1)
    before = gap @ given(joint, [*range(4), 5]) @ gap
    for place, cell in ((4, (0, 0)), (6, (1, 0)), (7, (1, 1))):
        removed = before - gap @ given(joint, [*range(4), 5, place]) @ gap
        assert worth.table[cell] / SCORE_UNIT**2 == pytest.approx(3 * removed, rel=0.01)


def test_a_record_and_rehearsals_agree_with_one_dense_model_of_all_three_sources():
    """Each source has levels of its own, and the hints have errors for each agent and each cell."""
    assumptions, usual = replace(TINY, doubt=0), KINDS["score"]
    readings = np.random.default_rng(1).normal(size=(3, 2, 2))
    record, twin, live = 0.5 + SCORE_UNIT * readings
    records = [Record(f"a{a}", f"c{c}", record[a, c], scored=True) for a, c in CELLS]
    plan = replace(plan_of(2, 2, scored=True), records=tuple(records))
    rehearsals = [Rehearsal(a, c, 1, 1, twin[a, c]) for a, c in CELLS]
    traces = [final(a, 1, live[a, c], c) for a, c in CELLS]
    rates = after(plan, traces, rehearsals, assumptions).rates()

    source, agent, campaign = np.array([(s, *cell) for s in range(4) for cell in CELLS]).T
    noise = rates.noise[0, 0] / SCORE_UNIT**2 * np.array([1, 0.6, usual.caution, 0])
    likeness = np.array([usual.like_record, usual.like_twin, 1, 1])[source]
    own = same(agent) * (assumptions.hint_error * usual.general) ** 2 + 1e6 * same(campaign)
    joint = (
        scores_prior(agent, campaign) + np.diag(noise[source]) + same(source) * (source < 2) * own
    )
    unlike = same(agent) * same(campaign) * ~same(source) * (1 - np.outer(likeness, likeness))
    joint -= usual.interaction**2 * unlike
    gap = (source == 3) * (0.5 - agent)
    expected = gap @ joint[:, :12] @ np.linalg.solve(joint[:12, :12], readings.ravel())
    assert -np.diff(rates.estimates)[0] / SCORE_UNIT == pytest.approx(expected, rel=0.01)
    variance = [1, -1] @ rates.covariance @ [1, -1] / SCORE_UNIT**2
    assert variance == pytest.approx(gap @ given(joint, [*range(12)]) @ gap, rel=0.03)


def random_prior(rng):
    """That of three agents and two columns, and its cells' mean and covariance in full."""
    root, features = rng.normal(size=(3, 3)), rng.normal(size=(3, 2, 5))
    effects, levels, cells = (rng.uniform(0.2, 2, size) for size in (5, 2, (3, 2)))
    known = Sites(root @ root.T, rng.normal(size=3))
    prior = Prior(rng.normal(size=(3, 2)), features, effects, levels, cells, known)
    covariance = np.linalg.inv(np.diag(1 / effects) + np.pad(known.precision, (0, 2)))
    flat, column = features.reshape(6, 5), np.tile([0, 1], 3)
    mean = prior.mean.ravel() + flat @ covariance[:, :3] @ known.pull
    return (
        prior,
        mean,
        flat @ covariance @ flat.T + same(column) * levels[column] + np.diag(cells.flat),
    )


def test_the_odds_between_two_priors_and_their_mixture_agree_with_dense_models():
    rng = np.random.default_rng(2)
    readings, noise = rng.normal(size=(3, 2)), rng.uniform(0.3, 1, (3, 2))
    tables, logs, means, squares = [], [], [], []
    for prior, mean, covariance in (random_prior(rng), random_prior(rng)):
        tables.append(Table(prior, Sites(1 / noise, readings / noise)))
        seen = covariance + np.diag(noise.flat)
        logs.append(multivariate_normal.logpdf(readings.ravel(), mean, seen))
        gain = covariance @ np.linalg.inv(seen)
        means.append(mean + gain @ (readings.ravel() - mean))
        squares.append((covariance - gain @ covariance).diagonal() + means[-1] ** 2)
    assert np.diff([table.log_evidence() for table in tables]) == pytest.approx(np.diff(logs))

    both = mixed(*(table.skills(np.zeros((3, 2, 0))) for table in tables), 0.3)
    assert both.means.ravel() == pytest.approx(np.dot([0.7, 0.3], means))
    square = both.own + both.shared + both.means**2
    assert square.ravel() == pytest.approx(np.dot([0.7, 0.3], squares))


def test_a_trial_that_broke_down_counts_as_a_failure_whatever_its_scores():
    steady = [Trace(0, 0, wave, 2, 8, 8, 6, 1.5, 1.2, True) for wave in range(1, 7)]
    crashes = [
        each._replace(agent=1, **({"learning": 0.0, "outcome": False} if each.wave % 2 else {}))
        for each in steady
    ]
    estimates = after(plan_of(2, 1, fresh_seeds=4), steady + crashes).outlook().estimates
    assert estimates[0] > 0.85 and estimates[1] == pytest.approx(0.5, abs=0.15)


def test_estimates_reach_the_pass_rate_though_readings_are_far_from_normal():
    passes = [wave % 5 > 0 for wave in range(200)]
    traces = [Trace(0, 0, w, 2, 8, 8, 0, 1.0 if y else 0.0, None, y) for w, y in enumerate(passes)]
    outlook = after(plan_of(2, 1), traces).outlook()
    assert outlook.interval(0) == pytest.approx(beta.interval(0.9, 160, 40), abs=0.02)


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
    assert idle.outlook().estimates[0] == pytest.approx(0.5, abs=0.05)
    assert true.rehearsal_slopes()[0] > 0.9 > 0.1 > idle.rehearsal_slopes()[0]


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
