import numpy as np
import pytest
from scipy.stats import norm

from priors.record.margins import margin, margins
from scheduler.engine.beliefs.pooled import PooledBelief
from scheduler.engine.beliefs.pooled_prior import Assumptions
from scheduler.engine.beliefs.projection import project
from scheduler.engine.evidence import Evidence, Trace
from tests.support import make_plan, shape

SHAPE = shape("c0", rounds=2, batch=4)


def half(agent, score, wave=1):
    return Trace(agent, 0, wave, 1, 4, 4, 0, score)


def whole(agent, so_far, score, learning=None, wave=1):
    passed = min(score, learning or 1) >= 1
    return [half(agent, so_far, wave), Trace(agent, 0, wave, 2, 8, 8, 0, score, learning, passed)]


def kept(traces, agents=8):
    evidence = Evidence(agents, 1)
    for trace in traces:
        evidence.add(trace)
    return evidence.traces()


def outlook_after(traces, assumptions=None):
    belief = PooledBelief(make_plan(8, [SHAPE]), assumptions)
    for trace in kept(traces):
        belief.observe(trace)
    return belief.outlook(256)


def test_dropping_the_worse_half_of_identical_agents_leaves_no_bias():
    truth = norm.sf(1, loc=0.96, scale=0.11 * 2**0.5)
    heard, unheard = [], []
    for seed in range(60):
        rng, traces = np.random.default_rng(seed), []
        for wave in range(1, 7):
            first, second = rng.normal(0.48, 0.11, (2, 8))
            for agent, ahead in enumerate(first > np.median(first)):
                trial = whole(agent, first[agent], first[agent] + second[agent], wave=wave)
                traces += trial if ahead else trial[:1]
        heard.append(outlook_after(traces).estimates.mean())
        unheard.append(outlook_after(traces, Assumptions(unfinished_overlap=None)).estimates.mean())
    assert np.mean(unheard) > truth + 0.12
    assert np.mean(heard) == pytest.approx(truth, abs=0.03)


def test_a_dropped_trial_gains_what_the_finished_ones_did():
    finished = [t for a, x in enumerate([0.5, 0.6, 0.7]) for t in whole(a, x, x + 0.55)]
    (projection,) = project(kept([*finished, half(3, 0.3)]), [SHAPE])
    assert projection.margin == pytest.approx(margin(0.85, None))
    assert projection.chance == 0


def test_a_late_bloomers_own_trials_outweigh_the_others():
    others = [t for agent in (1, 2, 3) for t in whole(agent, 0.2, 0.4)]
    own = [t for wave in (2, 3, 4) for t in whole(0, 0.2, 1.3, wave=wave)]
    (projection,) = project(kept([half(0, 0.2), *others, *own]), [SHAPE])
    assert projection.chance == pytest.approx(3 / 4)


def test_the_learning_gate_counts_in_a_projection():
    finished = [t for agent in range(3) for t in whole(agent, 0.6, 1.4, learning=0.8)]
    (projection,) = project(kept([*finished, half(3, 0.6)]), [SHAPE])
    assert (projection.margin, projection.chance) == pytest.approx((margin(1.4, 0.8), 0))


def test_trials_under_way_and_those_without_comparison_are_not_projected():
    finished = [trace for agent in range(3) for trace in whole(agent, 0.5, 1.0)]
    assert not project(kept([*finished, half(3, 0.1, wave=2)]), [SHAPE])
    assert not project(kept([*finished[:4], half(3, 0.1)]), [SHAPE])


def test_an_agent_that_was_always_dropped_stays_in_doubt():
    traces = []
    for wave in range(1, 7):
        traces += [t for a in range(7) for t in whole(a, 0.5, 0.9 + a / 30, wave=wave)]
        traces.append(half(7, 0.1, wave))
    assert outlook_after(traces).interval(7)[1] > 0.3


def test_a_trial_keeps_its_course_when_the_evidence_is_rebuilt():
    (trace,) = kept(kept(whole(0, 0.2, 1.0)))
    assert [trace.discovery_at(offered) for offered in (2, 4, 6)] == pytest.approx([0.1, 0.2, 0.6])


def test_margins_of_many_are_those_of_each():
    scores = [-1, 0, 0.4, 1, 2.5, 9]
    assert margins(np.array(scores)) == pytest.approx([margin(score, None) for score in scores])
