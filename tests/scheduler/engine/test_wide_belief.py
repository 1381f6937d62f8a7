from dataclasses import replace

import numpy as np
import pytest

from priors.record.records import Record
from scheduler.engine.beliefs.beta import BetaBelief
from scheduler.engine.beliefs.mixed import pooled_belief
from scheduler.engine.beliefs.pooled import PooledBelief
from scheduler.engine.beliefs.wide import WideBelief
from scheduler.engine.evidence import Trace
from scheduler.engine.plan import WIDE_TASKS
from scheduler.engine.policies.race_v1.worth import TrialWorth
from simulations.sources.matrix import MatrixSource

AGENTS, DRAWS = 4, 4096


def replay(scenario, runs):
    """A wide plan, and some of its runs: many of the first two agents, and few of the others."""
    rng = np.random.default_rng(0)
    chances = rng.random(WIDE_TASKS) * np.linspace(0.7, 1, AGENTS)[:, None]
    records = [
        Record(f"a{agent}", f"t{task}", int(rng.binomial(runs, chance)), runs)
        for (agent, task), chance in np.ndenumerate(chances)
    ]
    traces = [
        Trace(agent, task, 1, 1, 1, 1, 0, None, None, bool(rng.random() < chance))
        for (agent, task), chance in np.ndenumerate(chances)
        if rng.random() < (0.6 if agent < 2 else 0.2)
    ]
    return MatrixSource.of(records).draw(scenario, 0).plan, traces


def outlook(belief, traces):
    for trace in traces:
        belief.observe(trace)
    return belief.outlook(DRAWS)


@pytest.mark.parametrize(("scenario", "runs"), [("cold", 1), ("honest", 4)])
def test_it_agrees_with_drawing_every_cell(scenario, runs):
    plan, traces = replay(scenario, runs)
    wide, dense = (outlook(kind(plan), traces) for kind in (WideBelief, PooledBelief))
    assert wide.estimates == pytest.approx(dense.estimates, abs=0.003)
    leads = [np.diff(each.draws).std(axis=0) for each in (wide, dense)]
    assert leads[0] == pytest.approx(leads[1], rel=0.08)
    assert wide.regret == pytest.approx(dense.regret, abs=0.003)
    tasks = list(range(3, 23))
    worths = [TrialWorth(each, tasks).table[:, tasks].mean(axis=1) for each in (wide, dense)]
    assert worths[0] == pytest.approx(worths[1], abs=0.2 * worths[1].max())


def test_the_normal_rates_of_the_beta_belief_agree_with_drawing_every_cell():
    plan, traces = replay("honest", 4)
    normal, exact = (
        outlook(BetaBelief(each), traces) for each in (plan, replace(plan, trials_on_file=None))
    )
    assert normal.draws.std(axis=0) == pytest.approx(exact.draws.std(axis=0), rel=0.05)
    assert normal.regret == pytest.approx(exact.regret, abs=0.002)


def test_a_live_study_is_never_approximated():
    plan, _ = replay("cold", 1)
    assert type(pooled_belief(plan)) is WideBelief
    assert type(pooled_belief(replace(plan, trials_on_file=None))) is PooledBelief
