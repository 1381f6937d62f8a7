"""Agents, the bank and simulated studies in a space."""

import numpy as np
import pytest

import labquota
from labquota._api.studies import load_for_simulation
from scheduler.state import events as ev
from simulations.agents import ROSTER, builtin_agent
from simulations.agents.study_agent import agents_of
from simulations.sources.bank import load_bank
from simulations.sources.runs import full_quotas, run_trial
from tests.small_space import BEST, FUNCTION, HITS, SCORE, measure, write_space

INBOX = '{ kind = "inbox" }'


def simulated(folder, *more, **parts):
    return load_for_simulation(write_space(folder, *more, **parts))[0].campaigns[0]


def play(campaign, agent, seed=0):
    return run_trial(campaign, agent, full_quotas(campaign), np.random.default_rng(seed))


def test_every_built_in_agent_fills_its_quotas_with_new_designs(tmp_path):
    campaign = simulated(tmp_path, rounds=2)
    for name in ROSTER:
        assert len(set(play(campaign, builtin_agent(name)).ids)) == 8, name


def test_an_agent_with_a_model_gets_closer_to_the_best_than_any_design_of_the_catalog(tmp_path):
    campaign = simulated(tmp_path, rounds=8, batch=8)
    found = [play(campaign, builtin_agent("gp-greedy"), seed).values.max() for seed in range(3)]
    assert np.median(found) > max(campaign.values.max(), 97.5)


def test_an_agent_goes_on_ordering_once_it_has_tried_all_of_a_small_space(tmp_path):
    path = write_space(tmp_path, seeds="2", judged=SCORE)
    path.write_text(path.read_text().replace("step = 1 ", "step = 100 ").replace("0.5", "90"))
    campaign = load_for_simulation(path)[0].campaigns[0]
    assert len(campaign.ids) == 12
    run = play(campaign, builtin_agent("gp-ucb"))
    assert len(set(run.ids[:10])) == 10


OWN = f"""
class Stubborn:
    def start(self, brief, rng): return self
    def choose(self, number, quota): return [{BEST}, {BEST | {"a": 34.9}}, {BEST | {"a": 0}}]
    def observe(self, designs, values):
        assert designs == [{BEST}, {BEST}, {BEST | {"a": 0}}] and values[:2, 0].tolist() == [98, 98]

class Rows:
    def start(self, brief, rng):
        self.pool = brief.pool
        return self
    def choose(self, number, quota):
        self.rows = self.pool[number : number + 2]
        return self.rows
    def observe(self, rows, values):
        assert rows.tolist() == self.rows.tolist()

class Stray(Stubborn):
    def choose(self, number, quota): return [{BEST | {"t": 130}}]
"""


def test_own_agents_order_values_or_rows_and_a_repeat_counts_once_live_and_banked(tmp_path):
    (tmp_path / "own.py").write_text(OWN)
    agents = [
        f'name = "{name}"\npython = "own.py:{name}"' for name in ("Stubborn", "Rows", "Stray")
    ]
    judged = 'score = { rule = "top-mean", k = 2, range = [0, 100] }'
    result = labquota.run_study(write_space(tmp_path, agents=agents, judged=judged))
    *_, last = (each.progress for each in result.events if isinstance(each, ev.RoundReleased))
    expected = (98 + measure(BEST | {"a": 0})) / 200
    assert (last["Stubborn"].score, last["Stubborn"].note) == (pytest.approx(expected), "")
    assert (last["Rows"].score > 0, last["Rows"].note) == (True, "")
    assert "Design 1 of the order: t is 130, and must be at most 120" in last["Stray"].note
    assert sum(len(each.readings) for each in result.events if isinstance(each, ev.JobEnded)) == 6

    study = load_for_simulation(tmp_path / "study.toml")[0]
    banked = load_bank(study.campaigns[0], agents_of(study)["Stubborn"], 2)
    assert banked.scores == pytest.approx([expected] * 2)


def test_the_bank_grows_alike_in_steps_and_follows_the_noise(tmp_path, monkeypatch):
    noisy = FUNCTION.replace("}", ", noise = 3 }")
    campaign = simulated(tmp_path, lab=noisy, judged=SCORE, rounds=1)
    load_bank(campaign, "random", 2)
    grown = load_bank(campaign, "random", 25)
    exact = load_bank(simulated(tmp_path, judged=SCORE, rounds=1), "random", 25)
    assert grown.ids == exact.ids
    assert 2.4 < np.std(grown.values - exact.values) < 3.6
    monkeypatch.setenv("LABQUOTA_CACHE", str(tmp_path / "another"))
    assert load_bank(campaign, "random", 25).scores.tolist() == grown.scores.tolist()


@pytest.mark.parametrize(
    ("judged", "exact"), [(SCORE + '\nstarts = "fresh"', False), (SCORE, True), (HITS, False)]
)
def test_a_study_for_an_inbox_is_simulated_from_the_same_file(tmp_path, judged, exact):
    parts = {"lab": INBOX, "judged": judged, "rounds": 4}
    options = {"repeats": 2, "runs": 3, "jobs": 1, "curves": False, "exact": exact}
    with pytest.raises(labquota.InputError, match="Add simulate_on"):
        labquota.simulate(write_space(tmp_path, **parts), **options)
    path = write_space(tmp_path, f"simulate_on = {FUNCTION}", **parts)
    comparison = labquota.simulate(path, ["full"], **options)
    assert "surrogate results, from the function model.py:measure" in comparison.notes[-1]
    assert not (tmp_path / "inbox").exists()


def test_fresh_starts_confirmations_and_controls_reach_the_lab_and_the_report(tmp_path):
    judged = SCORE.replace("}", ", confirm = 2 }")
    path = write_space(tmp_path, 'starts = "fresh"\ncontrols = 2', judged=judged)
    result = labquota.run_study(path)
    readings = [r for each in result.events if isinstance(each, ev.JobEnded) for r in each.readings]
    assert len(readings) == 6 + 2 + 2 * 12 + 2 * 2
    best = labquota.report_facts(result)["campaigns"][0]["best_designs"][0]
    design = {name: type(BEST[name])(level) for name, level in best["factors"].items()}
    assert best["readings"]["yield"] == measure(design)
