"""The built-in optimisers, through their real packages."""

from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import PackageNotFoundError, version

import numpy as np
import pytest

import labquota
from simulations.agents import builtin_agent, registry
from simulations.sources.runs import run_trial
from tests.simulations.optimisers.trials import SMALL, TWO, play, readings, space_brief
from tests.small_study import write_study

QUICK = {
    "optuna-tpe": {"n_startup_trials": 4},
    "optuna-gp": {"n_startup_trials": 4},
    "baybe": {"n_restarts": 1, "n_raw_samples": 16},
}
NEEDING_TORCH = [pytest.param(name, marks=pytest.mark.torch) for name in ("optuna-gp", "baybe")]


@pytest.fixture(params=[pytest.param("optuna-tpe", marks=pytest.mark.extras), *NEEDING_TORCH])
def name(request):
    pytest.importorskip(request.param.partition("-")[0])
    return request.param


@pytest.fixture
def agent(name):
    return builtin_agent(name, **QUICK[name])


def errors(designs):
    return [readings(design)["error"] for design in designs]


def test_it_minimises_in_a_space_with_every_kind_of_factor(agent, name):
    brief = space_brief(rounds=2, batch=4 if name == "optuna-tpe" else 1, seed_designs=40)
    orders = play(agent, brief)
    for design in (design for order in orders for design in order):
        assert design == brief.space.rounded(design)
    at_random = errors(brief.space.draw(500, np.random.default_rng(0)))
    assert np.median(errors(orders[0] + orders[1])) < np.quantile(at_random, 0.2)


def test_it_keeps_to_a_mixture_without_seed_designs_and_survives_lost_wells(agent):
    mixture = [{"sum": ["a", "b"], "equals": 100}]
    brief = space_brief(**SMALL, constraints=mixture, seed_designs=None, rounds=3, batch=2)
    orders = play(agent, brief, lose=lambda number, designs: designs[1:] if number > 1 else [])
    assert [[d["a"] + d["b"] for d in order] for order in orders] == [[100] * 2] * 3


def test_it_follows_the_direction_of_each_objective(agent, name):
    rounds = 10 if name == "optuna-tpe" else 2
    brief = space_brief(**SMALL, objectives=TWO, constraints=[], rounds=rounds, batch=2)
    late = [design for order in play(agent, brief)[rounds // 2 :] for design in order]
    # The front runs from (70, 30) up to (100, 100). The other directions lead away from it.
    assert np.median([design["a"] for design in late]) > 60
    assert np.median([design["b"] for design in late]) > 25


def test_a_trial_is_the_same_on_threads_and_leaves_the_global_generator_alone(agent):
    brief = space_brief(**SMALL, rounds=2, batch=1)
    np.random.seed(5)  # noqa: NPY002
    alone = [play(agent, brief, seed) for seed in (1, 2)]
    assert np.random.random() == np.random.RandomState(5).random()  # noqa: NPY002
    with ThreadPoolExecutor(3) as pool:
        together = list(pool.map(lambda seed: play(agent, brief, seed), (1, 2, 1)))
    assert together == [*alone, alone[0]]
    unseeded = space_brief(**SMALL, rounds=1, seed_designs=None)
    assert play(agent, unseeded, 1) != play(agent, unseeded, 2)


def test_it_finds_hits_in_a_table_and_passes_a_learning_gate(agent, name, hill):
    quotas = [8] * 4 if name == "optuna-tpe" else [4] * 3
    campaign = hill(seed_designs=12)
    run = run_trial(campaign, agent, quotas, np.random.default_rng(0))
    assert [len(order) for order in run.orders] == quotas  # run_trial refuses a repeated design.
    assert run.hits > 2 * sum(quotas) * campaign.discovery.qualifying[campaign.pool].mean()
    assert run.learning > 0.7


def test_a_study_records_its_version_and_refuses_a_wrong_option(name, tmp_path, cli):
    table = f'[[agents]]\nname = "it"\nbuiltin = "{name}"\n'
    path = write_study(tmp_path, agents=table, scheduler='policy = "full"\nwaves = 1')
    result, package = labquota.run_study(path), name.partition("-")[0]
    assert f"{package} {version(package)}" in result.source["agents"]["it"]
    (trial,) = result.to_json()["trials"]
    assert (trial["ordered"], trial["learning"] > 0.8) == (8, True)
    status, _, error = cli("check", write_study(tmp_path, agents=table + "options = { speed = 1 }"))
    assert status == 2
    assert "key options" in error
    assert "'speed'" in error


@pytest.mark.parametrize(("builtin", "extra"), [("optuna-tpe", "optuna"), ("baybe", "baybe")])
def test_a_missing_package_is_refused_with_its_install_line(
    builtin, extra, tmp_path, cli, monkeypatch
):
    def missing(package):
        raise PackageNotFoundError(package)

    monkeypatch.setattr(registry, "version", missing)
    path = write_study(tmp_path, agents=f'[[agents]]\nname = "it"\nbuiltin = "{builtin}"\n')
    status, _, error = cli("check", path)
    assert status == 2
    assert f'pip install ".[{extra}]"' in error
