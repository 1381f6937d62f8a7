import hashlib
import sys
from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.gaussian_process import kernels

from labquota_base.errors import InputError
from scheduler.campaigns.rules import Rules
from simulations.agents import (
    LATE_BLOOMERS,
    ROSTER,
    TUNING_ROSTER,
    agent_key,
    agent_names,
    builtin_agent,
    recipe,
)
from simulations.agents.kernels import Similarity, squared_distances
from simulations.agents.roster import BEHAVIOUR_VERSION, RECIPES
from simulations.sources.runs import full_quotas, run_trial

NON_ADAPTIVE = {"random", "space-filling", "random-neighbours"}
EVERY_AGENT = pytest.mark.parametrize("name", RECIPES)
GOLDEN_ORDERS = {1: "5324454b54dbc3c4"}


def trial(campaign, name, seed=0, quotas=None):
    rng = np.random.default_rng(seed)
    return run_trial(campaign, builtin_agent(name), quotas or full_quotas(campaign), rng)


def ordered(run):
    return np.concatenate(run.orders).tolist()


def test_the_rosters_share_no_agent_and_no_settings():
    assert (len(ROSTER), len(TUNING_ROSTER)) == (24, 14)
    assert len({agent_key(name) for name in ROSTER + TUNING_ROSTER}) == 38
    assert len(set(LATE_BLOOMERS) & set(ROSTER)) == 5
    assert len(set(LATE_BLOOMERS) & set(TUNING_ROSTER)) == 3


def test_behaviour_changes_only_with_its_version(hill):
    campaign = hill(rules=Rules.TABLE_ORDER, group_by=["side"])  # As the digests were recorded.
    orders = [ordered(trial(campaign, name)) for name in ROSTER + TUNING_ROSTER]
    found = hashlib.sha256(repr(orders).encode()).hexdigest()[:16]
    assert found == GOLDEN_ORDERS.get(BEHAVIOUR_VERSION), (
        "Agents order other designs than they did. Raise BEHAVIOUR_VERSION, so that banked runs "
        "are made again, and add this digest under the new version."
    )


@EVERY_AGENT
def test_orders_follow_the_readings_unless_the_agent_is_non_adaptive(hill, name):
    upward, downward = trial(hill(), name), trial(hill(direction="min"), name)
    assert (ordered(upward) == ordered(downward)) == (name in NON_ADAPTIVE)
    heights = hill().values[:, 0]
    if name not in NON_ADAPTIVE:
        assert heights[upward.orders[-1]].mean() > heights[downward.orders[-1]].mean() + 1


@EVERY_AGENT
def test_the_predictor_ranks_the_holdout(hill, name):
    campaign = hill()
    attempt = builtin_agent(name).start(campaign.brief(), np.random.default_rng(0))
    attempt.observe(campaign.pool[:60], campaign.values[campaign.pool[:60]])
    assert np.corrcoef(attempt.predict(), campaign.values[campaign.holdout, 0])[0, 1] > 0.5


@EVERY_AGENT
def test_no_seeds_no_holdout_odd_quotas_and_a_pool_that_runs_out(hill, name):
    campaign = hill(
        sample=14,
        rounds=6,
        seed_designs=None,
        holdout=None,
        learning=None,
        discovery={"rule": "standouts", "top": 3, "need": 1},
    )
    run = trial(campaign, name, quotas=[1, 0, 1, 8, 8, 8])
    assert [len(rows) for rows in run.orders] == [1, 0, 1, 8, 4, 0]
    assert sorted(ordered(run)) == campaign.pool.tolist()
    assert np.isnan(run.learning)


@EVERY_AGENT
def test_failed_wells_are_not_ordered_again(hill, name):
    campaign = hill(seed_designs=None)
    attempt = builtin_agent(name).start(campaign.brief(), np.random.default_rng(0))
    assert not attempt.predict().any()
    orders = []
    for round_number, succeeded in enumerate([0, 2, 5], 1):
        rows = attempt.choose(round_number, 5)
        attempt.observe(rows[:succeeded], campaign.values[rows[:succeeded]])
        orders += rows.tolist()
    assert len(set(orders)) == 15
    assert not len(attempt.choose(4, 0))
    assert np.isfinite(attempt.predict()).all()


def test_a_seed_repeats_a_trial_and_another_does_not(hill):
    first, again, other = (trial(hill(), "forest-thompson", seed) for seed in (0, 0, 1))
    assert (ordered(first), first.learning) == (ordered(again), again.learning)
    assert ordered(first) != ordered(other)


@pytest.mark.parametrize("name", LATE_BLOOMERS)
def test_late_bloomers_find_most_hits_in_the_second_half(hill, name):
    early = late = 0
    for seed in range(3):
        campaign = hill(seed)
        found = campaign.discovery.qualifying[np.array(trial(campaign, name, seed).orders)]
        early, late = early + found[:2].sum(), late + found[2:].sum()
    assert late > 2 * early


def test_a_poor_groups_best_outranks_a_rich_groups_worst():
    merits = np.concatenate([np.linspace(0, 10, 40), np.linspace(80, 90, 40)])
    scores = recipe.standardise(merits, np.repeat([0, 1], 40))
    assert scores[39] > 0 > scores[40]


def test_only_a_sample_of_very_many_seed_designs_is_studied(hill, monkeypatch):
    sizes = []

    class Spy:
        def fit(self, points, targets, rng):
            sizes.append(len(points))
            return RECIPES["gp-ucb"].model.fit(points, targets, rng)

    monkeypatch.setattr(recipe, "MOST_SEED_DESIGNS", 20)
    agent = replace(RECIPES["gp-ucb"], model=Spy())
    run_trial(hill(seed_designs=100), agent, [8], np.random.default_rng(0))
    assert sizes == [20, 28]


@pytest.mark.parametrize(
    ("shape", "reference"),
    [
        ("rbf", kernels.RBF(0.7)),
        ("matern", kernels.Matern(0.7, nu=1.5)),
        ("exponential", kernels.Matern(0.7, nu=0.5)),
        ("rational", kernels.RationalQuadratic(0.7, alpha=1)),
        ("linear", 0.7**-2 * kernels.DotProduct(0.7)),
    ],
)
def test_kernels_agree_with_scikit_learns(shape, reference):
    left, right = np.random.default_rng(0).random((2, 6, 3))
    assert squared_distances(left, right) == pytest.approx(cdist(left, right) ** 2)
    assert Similarity(shape, 0.7)(left, right) == pytest.approx(reference(left, right))
    assert Similarity(shape, 0.7).diag(left) == pytest.approx(reference.diag(left))


def test_an_unknown_agent_suggests_the_nearest():
    for find in (builtin_agent, agent_key):
        with pytest.raises(InputError, match="Did you mean 'gp-ucb'"):
            find("gp_ucb")


def test_another_package_adds_the_agent_in_the_manual(tmp_path, monkeypatch, request, hill):
    manual = (request.config.rootpath / "docs/guides/write-an-agent.md").read_text(encoding="utf-8")
    (tmp_path / "my_agents.py").write_text(manual.split("```python\n")[2].split("```")[0])
    info = tmp_path / "my_agents-1.2.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Name: my-agents\nVersion: 1.2\n")
    (info / "entry_points.txt").write_text(
        "[labquota.agents]\nnear-best = my_agents:NearBest\nbroken = my_agents:Missing\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    request.addfinalizer(lambda: sys.modules.pop("my_agents", None))

    assert "near-best" in agent_names()
    assert "behaviour 1, my-agents 1.2" in agent_key("near-best")
    assert trial(hill(), "near-best").hits > 2 * trial(hill(), "random").hits
    assert len(ordered(trial(hill(seed_designs=None), "near-best"))) == 32
    with pytest.raises(InputError, match="could not be made from my_agents:Missing"):
        builtin_agent("broken")
