"""Simulating an agent that has a `command`."""

import shutil
from unittest.mock import DEFAULT, patch

import numpy as np
import pytest

import labquota
from labquota._api.studies import load_for_simulation
from simulations.sources.bank import NO_ORDER, build_banks, load_bank, run_start
from simulations.sources.commands import CommandAgent
from simulations.sources.runs import run_trial
from tests.scheduler.service.player import LocalPlayer
from tests.scheduler.service.rig import PLAYER
from tests.small_study import CAMPAIGN, write_study

pytestmark = pytest.mark.usefixtures("own_cache")
AGENT = '[[agents]]\nname = "ada"\ncommand = ["{python}", "player.py", "1"]\n'
SPACE = """
[[campaigns]]
name = "line"
space = { x = { low = 0, high = 100, step = 1 } }
objective = "gain"
score = { rule = "best", range = [0, 200] }
rounds = 2
batch = 2
seed_designs = 2
starts = "fresh"
lab = { kind = "inbox", path = "inbox" }
simulate_on = { kind = "function", call = "model.py:measure" }
"""
FROM_THE_SEEDS = """
from labquota import Client

lab = Client()
best = max(float(row["x"]) for row in lab.seed())
for number, quota in enumerate(lab.quotas()):
    lab.submit([{"x": best}, {"x": number}])
"""


def loaded(path):
    study, _ = load_for_simulation(path)
    return study.campaigns[0], CommandAgent(study.agents[0], study)


def test_its_banked_runs_are_those_of_the_same_agent_in_this_process(tmp_path, capsys):
    shutil.copy(PLAYER, tmp_path)
    path = write_study(tmp_path, agents=AGENT, campaigns=CAMPAIGN)
    campaign, agent = loaded(path)
    with (
        patch.object(agent, "run", wraps=agent.run, side_effect=[DEFAULT, KeyboardInterrupt]),
        pytest.raises(KeyboardInterrupt),
    ):
        build_banks([campaign], [agent], 2)
    assert "'ada' will be started 2 times" in capsys.readouterr().err
    assert build_banks([campaign], [agent], 2) == 1

    bank = load_bank(campaign, agent, 2)
    local = run_trial(campaign, LocalPlayer(1.0), [4, 4], np.random.default_rng(0))
    assert bank.orders.tolist() == [np.concatenate(local.orders).tolist()] * 2
    assert bank.learning * campaign.learning.need == pytest.approx([local.learning] * 2)
    assert bank.tops[0].tolist() == local.top.tolist()
    assert "will be started 1 time," in capsys.readouterr().err
    labquota.simulate(path, ["full"], repeats=2, runs=2, jobs=1, progress=False)
    assert "will be started" not in capsys.readouterr().err
    assert not (tmp_path / ".labquota").exists()

    (tmp_path / "player.py").write_text(PLAYER.read_text() + "# changed\n")
    assert loaded(path)[1].key != agent.key


def test_in_a_space_it_gets_its_run_s_seed_designs_and_never_the_real_lab(tmp_path):
    (tmp_path / "player.py").write_text(FROM_THE_SEEDS)
    (tmp_path / "model.py").write_text("def measure(design):\n    return 2 * design['x']\n")
    campaign, agent = loaded(write_study(tmp_path, agents=AGENT, campaigns=SPACE))
    bank = load_bank(campaign, agent, 2)
    best = [max(d["x"] for d in run_start(campaign, n).brief().seed_designs) for n in (0, 1)]
    assert best[0] != best[1]
    assert bank.scores == pytest.approx(np.array(best) / 100)
    first = bank.orders[0]
    assert bank.values[first[first != NO_ORDER], 0].tolist() == [2 * best[0], 0, 2]
    assert not (tmp_path / "inbox").exists()


def test_a_command_that_fails_stops_the_simulation_with_its_log(tmp_path, cli):
    (tmp_path / "player.py").write_text("import no_such_module")
    path = write_study(tmp_path, agents=AGENT)
    status, _, error = cli("simulate", path, "--exact")
    assert (status, "Leave out --exact" in error, "started" in error) == (2, True, False)
    status, _, error = cli("simulate", path, "--runs", 2)
    assert status == 2
    assert "'ada' ordered nothing in north" in error
    assert "No module named 'no_such_module'" in error
