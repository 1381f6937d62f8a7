"""Agents that a study file gives with `python =`."""

import pickle
import random
import zipfile

import numpy as np
import pytest

import labquota
from scheduler.state import events as ev
from scheduler.studyfile.schema import AgentSpec
from simulations.agents import StudyAgent
from simulations.agents.optimisers.ask_and_tell import Factory
from simulations.sources.bank import bank_path, build_banks, load_bank
from simulations.sources.runs import run_trial
from tests.scheduler.service.rig import stored
from tests.simulations.optimisers.trials import SMALL, TWO, play, readings, space_brief
from tests.small_study import write_study

CORNER = """
import random

class Corner:
    def __init__(self, space, x=9):
        self.x, self.asked = x, 0

    def ask(self, n):
        self.asked += 1
        assert self.asked <= 2, "it was used for two trials"
        return [{"x": self.x, "y": random.uniform(5, 12)} for _ in range(n)]

    def tell(self, designs, scores):
        pass

one = Corner(None)

class Mute:
    pass

class Single(Corner):
    def ask(self):
        pass

class Broken(Corner):
    def tell(self, designs, scores):
        return 1 / 0

class First:
    def start(self, brief, rng):
        self.rows = list(brief.pool)
        return self

    def choose(self, round_number, quota):
        return [self.rows.pop(0) for _ in range(quota)]

    def observe(self, rows, values):
        pass
"""
FULL = 'policy = "full"\nwaves = 2\nstop_regret = 0.0'


def own_study(folder, python="own.py:Corner", more=""):
    (folder / "own.py").write_text(CORNER)
    agents = f'[[agents]]\nname = "ours"\npython = "{python}"\n{more}\n'
    agents += '[[agents]]\nname = "chance"\nbuiltin = "random"\n'
    return write_study(folder, agents=agents, scheduler=FULL)


def own_orders(db):
    return [order.designs for order in stored(db, ev.OrderPlaced) if order.agent == "ours"]


class Recorder:
    """Asks for the same designs in every round, and keeps all that it hears."""

    def __init__(self, heard, designs):
        self.heard, self.designs, self.count = heard, designs, 0

    def ask(self, n):
        self.count += len(self.designs)
        return [{**each, "_id": self.count + k} for k, each in enumerate(self.designs)]

    def tell(self, results):
        self.heard.append(("tell", results))

    def lost(self, designs):
        self.heard.append(("lost", designs))


def test_it_hears_what_was_measured_shared_and_lost():
    heard, asked = [], [{"a": 80, "b": 80}, {"a": 10.2, "b": 5}, {"a": 9.9, "b": 5}]
    brief = space_brief(**SMALL, rounds=3, batch=3, seed_designs=2)
    kept = {1: slice(0, 2), 2: slice(0, 0), 3: slice(0, 1)}
    agent = Factory(Recorder, {"heard": heard, "designs": asked})
    moved, rounded, _ = play(agent, brief, lose=lambda number, order: order[kept[number]])[0]
    assert (moved["a"] + moved["b"], rounded) == (100, {"a": 10, "b": 5})

    def result(design, **tag):
        return {**design, "error": readings(design)["error"], **tag}

    assert heard == [
        ("tell", list(map(result, brief.seed_designs))),
        ("tell", [result(moved, _id=3), result(rounded, _id=4), result(rounded, _id=5)]),
        ("lost", [moved | {"_id": 6}, rounded | {"_id": 7}, rounded | {"_id": 8}]),
        ("tell", [result(moved, _id=9)]),
        ("lost", [rounded | {"_id": 10}, rounded | {"_id": 11}]),
    ]


def test_scores_are_higher_for_better_designs_when_minimising():
    heard = []

    class Listener(Recorder):
        def tell(self, designs, scores):
            heard.extend(zip(designs, scores, strict=True))

    play(Factory(Listener, {"heard": [], "designs": [{"a": 1, "b": 2}]}), space_brief(**SMALL))
    assert len(heard) == 10
    assert all(score == -readings(design)["error"] for design, score in heard)


@pytest.mark.parametrize(
    ("designs", "problem"),
    [([{"a": 101, "b": 0}], "a is 101, and must be at most 100"), ([{"a": 1}], "b has no value")],
)
def test_a_design_outside_the_ranges_is_a_fault(designs, problem):
    with pytest.raises(labquota.InputError, match=problem):
        play(Factory(Recorder, {"heard": [], "designs": designs}), space_brief(**SMALL))


def test_a_sequence_has_a_factor_for_each_site(hill, tmp_path):
    variants = [f"M{a}K{b}" for a in "ACDE" for b in "FGH"]
    table = tmp_path / "variants.csv"
    table.write_text("seq,height\n" + "".join(f"{v},{n}\n" for n, v in enumerate(variants)))
    campaign = hill(
        designs=str(table), factors=["seq"], sequence="seq", seed_designs=None, holdout=None,
        learning=None, discovery={"rule": "hits", "at_least": 5, "need": 1},
    )  # fmt: skip
    agent = Factory(Recorder, {"heard": [], "designs": [{"seq[1]": "D", "seq[2]": "G"}] * 8})
    first, second = run_trial(campaign, agent, [6, 8], np.random.default_rng(0)).orders
    ordered = [campaign.designs.factors["seq"][row] for row in first]
    assert ordered[0] == "MDKG"
    assert set(ordered[1:]) == {"MDKF", "MDKH", "MAKG", "MCKG", "MEKG"}
    assert len(second) == 6


def test_a_restart_replays_a_trial_that_uses_the_global_generator(tmp_path):
    path = own_study(tmp_path, more="options = { x = 0 }")
    labquota.run_study(path, tmp_path / "whole.db")
    whole = own_orders(tmp_path / "whole.db")
    assert len(set(whole)) == 4
    assert all(design[1] in "012" for order in whole for design in order)

    def interrupt(event):
        if isinstance(event, ev.RoundReleased):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        labquota.run_study(path, on_event=interrupt)
    random.seed(99)
    (tmp_path / "own.py").write_text(CORNER + "# changed\n")
    with pytest.raises(labquota.InputError, match="the agent ours changed"):
        labquota.run_study(path)
    (tmp_path / "own.py").write_bytes(CORNER.replace("\n", "\r\n").encode())
    labquota.run_study(path)
    assert own_orders(tmp_path / "study.db") == whole


def test_a_module_may_hold_an_agent_and_a_backup_takes_a_file(tmp_path, monkeypatch):
    path = own_study(tmp_path)
    labquota.run_study(path)
    backup = labquota.backup(path, tmp_path / "copy.zip")
    assert not backup.problems
    assert any(name.endswith("/own.py") for name in zipfile.ZipFile(backup.path).namelist())

    (tmp_path / "own_module.py").write_text(CORNER)
    monkeypatch.syspath_prepend(tmp_path)
    path = own_study(tmp_path, "own_module:First")
    result = labquota.run_study(path, tmp_path / "module.db")
    assert result.source["agents"]["ours"].startswith("own_module:First ")
    first = labquota.load_study(path).campaigns[0]
    assert own_orders(tmp_path / "module.db")[0] == tuple(first.ids[r] for r in first.pool[:4])


@pytest.mark.parametrize(
    ("python", "more", "problem"),
    [
        ("other.py:Corner", "", "there is no file"),
        ("own.py:Cornre", "", "Did you mean 'Corner'"),
        ("own.py:one", "", "Name its class"),
        ("own.py:Mute", "", "a Mute is not an agent or an optimiser"),
        ("own.py:Single", "", "Define ask(self, n)"),
        ("own.py:Corner", "options = { y = 1 }", "unexpected keyword argument 'y'"),
        ("own.py:Corner", "options = { seed = 1 }", "each trial is given its own seed"),
        ("own.py:Corner", 'builtin = "random"', "give python without builtin"),
    ],
)
def test_check_refuses_code_that_cannot_run(tmp_path, cli, python, more, problem):
    status, _, error = cli("check", own_study(tmp_path, python, more))
    assert status == 2
    assert problem in error
    assert "'ours'" in error


@pytest.mark.usefixtures("own_cache")
def test_workers_bank_it_until_its_file_or_options_change(tmp_path):
    (campaign,) = labquota.load_study(own_study(tmp_path)).campaigns

    def loaded(python="own.py:Corner", **options):
        return StudyAgent(AgentSpec(name="ours", python=python, options=options), tmp_path)

    agent = loaded()
    assert build_banks([campaign], [agent, loaded(x=0)], 3, jobs=2) == 6
    assert build_banks([campaign], [loaded()], 3, jobs=2) == 0
    in_worker = load_bank(campaign, agent, 3).orders
    bank_path(campaign, agent).unlink()
    assert (load_bank(campaign, agent, 3).orders == in_worker).all()
    with pytest.raises(labquota.InputError, match=r"ZeroDivisionError.* on line 27"):
        load_bank(campaign, loaded("own.py:Broken"), 1)

    (tmp_path / "own.py").write_text(CORNER.replace("x=9", "x=8"))
    assert build_banks([campaign], [loaded()], 3, jobs=1) == 3
    with pytest.raises(labquota.InputError, match="has changed since it was loaded"):
        load_bank(campaign, pickle.loads(pickle.dumps(agent)), 4)


@pytest.mark.usefixtures("own_cache")
def test_it_is_simulated_exactly_in_workers(tmp_path):
    comparison = labquota.simulate(
        own_study(tmp_path), ["full"], repeats=2, runs=2, exact=True, jobs=2, progress=False
    )
    assert comparison.to_json()["repeats"] == 2


GENERATOR = """
import numpy as np
from gest_api.generator import Generator

class Sampler(Generator):
    returns_id = True

    def __init__(self, problem, log):
        super().__init__(problem)
        self.vocs, self.log, self.count = problem, log, 0

    def _validate_vocs(self, vocs):
        self.variables = vocs.variables

    def draw(self, variable):
        if hasattr(variable, "domain"):
            return np.random.uniform(*variable.domain)
        return list(variable.values)[np.random.randint(len(variable.values))]

    def suggest(self, num_points):
        self.count += num_points
        ids = range(self.count - num_points, self.count)
        return [{n: self.draw(v) for n, v in self.variables.items()} | {"_id": k} for k in ids]

    def ingest(self, results):
        self.log += results

    def finalize(self):
        self.log.append(self.vocs)
"""


@pytest.mark.extras
def test_a_gest_generator_runs_in_a_space_and_on_a_table(hill):
    vocs = pytest.importorskip("gest_api.vocs")
    exec(GENERATOR, code := {})
    log, brief = [], space_brief(objectives=TWO)
    orders = play(Factory(code["Sampler"], {"log": log}), brief)
    *results, problem = log
    assert [each.get("_id") for each in results] == [None] * 6 + list(range(16))
    assert results[-1] == orders[-1][-1] | readings(orders[-1][-1]) | {"_id": 15}
    assert problem.variables["dose"].domain == [0.001, 10]
    assert problem.variables["base"].values == {"DBU", "TEA"}
    letters = space_brief(space={"x": list("hgfedcba")}, constraints=[], seed_designs=None)
    play(Factory(code["Sampler"], {"log": log}), letters, lose=lambda *_: [])
    assert list(log[-1].variables["x"].values) == list("abcdefgh")  # In every process.
    kinds = [type(objective) for objective in problem.objectives.values()]
    assert kinds == [vocs.MinimizeObjective, vocs.MaximizeObjective]
    run = run_trial(hill(), Factory(code["Sampler"], {"log": []}), [8], np.random.default_rng(0))
    assert len(run.orders[0]) == 8
