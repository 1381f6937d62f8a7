"""Rehearsals under `run`, of agents in this process."""

from dataclasses import replace

import pytest

import labquota
from lab_adapters.twin.surrogate import Surrogate
from labquota_base.errors import InputError
from scheduler.results.audit import audit_events
from scheduler.runner.rehearsals.playing import Rehearsals
from scheduler.state import events as ev
from scheduler.studyfile.study import load_study
from tests.scheduler.service import rig
from tests.small_space import SCORE, write_space
from tests.small_study import AGENTS, CAMPAIGN, write_study

SETTINGS = 'policy = "eager"\nwaves = 3\nstop_regret = 0.0\nrehearsals = 3\noptions = { each = 2 }'
ON_DEMAND = CAMPAIGN + 'holdout_measured = "on-demand"\nstarts = "fresh"\n'
SPY = """
from pathlib import Path

class Spy:
    def start(self, brief, rng):
        self.brief, self.seen = brief, brief.seed_values.tolist()
        return self

    def choose(self, round_number, quota):
        if self.brief.rehearsal and FAILS:
            raise ValueError("no model for me")
        return self.brief.pool[(round_number - 1) * quota :][:quota]

    def observe(self, rows, values):
        self.seen += values.tolist()

    def predict(self):
        with Path(__file__).with_name("seen.txt").open("a") as file:
            print(self.brief.rehearsal, self.seen, file=file)
        return self.brief.features[self.brief.holdout, 0]
"""


def spies(folder, fails=False):
    (folder / "spy.py").write_text(f"FAILS = {fails}\n{SPY}")
    return "".join(f'[[agents]]\nname = "{name}"\npython = "spy.py:Spy"\n' for name in "ab")


def of_kind(result, kind):
    return [event for event in result.events if isinstance(event, kind)]


def test_rehearsals_cost_their_price_and_no_wells_and_change_no_live_trial(tmp_path, monkeypatch):
    agents = AGENTS.replace('"random"', '"random"\nprice = 2.5')
    parts = {"agents": agents, "campaigns": ON_DEMAND}
    result = labquota.run_study(write_study(tmp_path, scheduler=SETTINGS, **parts))
    (tmp_path / "plain").mkdir()
    without = SETTINGS.replace("rehearsals = 3", "")
    plain = labquota.run_study(write_study(tmp_path / "plain", scheduler=without, **parts))
    assert (result.trials, result.all_in) == (plain.trials, plain.all_in)
    assert result.money - plain.money == 3 * 2.5
    document = result.to_json()
    assert (document["rehearsals"], plain.to_json()["rehearsals"]) == (9, 0)
    own = [(r["fit"], r["draw"]) for r in document["rehearsal_results"] if r["agent"] == "ada"]
    assert own == [(1, 1), (1, 2), (2, 1)]

    first, second = of_kind(result, ev.TwinFitted)
    before = result.events[: result.events.index(first)]
    ordered = {d for event in before if isinstance(event, ev.OrderPlaced) for d in event.designs}
    seeds = next(event for event in before if isinstance(event, ev.WellsOrdered)).designs
    assert len(ordered) + len(seeds) == first.readings < second.readings

    monkeypatch.delattr(Surrogate, "drawn")
    assert labquota.audit(tmp_path / "study.db").ok
    events = list(result.events)
    place = events.index(of_kind(result, ev.RehearsalsOrdered)[0])
    events[place] = replace(events[place], counts={"north": {"ada": 3, "bob": 2, "cy": 2}})
    assert "but the policy orders" in audit_events(events).problems[0]


def test_all_agents_meet_the_same_draws_and_are_told_of_a_rehearsal(tmp_path):
    labquota.run_study(
        write_study(tmp_path, None, scheduler=SETTINGS, agents=spies(tmp_path), campaigns=ON_DEMAND)
    )
    seen = [line for line in (tmp_path / "seen.txt").read_text().splitlines() if "True" in line]
    assert [seen.count(line) for line in set(seen)] == [2, 2, 2]


def test_an_agent_that_fails_a_rehearsal_has_no_more_on_that_twin(tmp_path):
    path = write_study(tmp_path, scheduler=SETTINGS, agents=spies(tmp_path, fails=True))
    result = labquota.run_study(path)
    assert {(each.draw, each.result) for each in result.rehearsals} == {(1, None)}
    assert any("a in a rehearsal of north" in n and "no model for me" in n for n in result.notes)
    assert len([trace for trace in result.trials if trace.outcome is not None]) == 6


def test_an_interrupted_run_goes_on_to_the_same_rehearsals(tmp_path, monkeypatch):
    path = write_study(tmp_path, scheduler=SETTINGS, campaigns=ON_DEMAND)
    whole = labquota.run_study(path, tmp_path / "whole.db")
    advance, calls = Rehearsals._advance, iter(range(100))

    def interrupt(*arguments):
        if next(calls) == 3:
            raise KeyboardInterrupt
        return advance(*arguments)

    monkeypatch.setattr(Rehearsals, "_advance", interrupt)
    with pytest.raises(KeyboardInterrupt):
        labquota.run_study(path)
    assert len(rig.stored(tmp_path / "study.db", ev.RehearsalEnded)) == 3
    assert labquota.run_study(path).rehearsals == whole.rehearsals


def test_a_space_on_a_lab_with_a_capacity_is_rehearsed(tmp_path):
    lab = '{ kind = "function", call = "model.py:measure", capacity = 20 }'
    confirmed = SCORE.replace(" }", ", confirm = 2 }")
    path = write_space(
        tmp_path, 'starts = "fresh"', lab=lab, judged=confirmed, scheduler="rehearsals = 1"
    )
    path.write_text(path.read_text().replace('"full"\nwaves = 1', '"eager"\nwaves = 2'))
    result = labquota.run_study(path)
    assert [0 < each.result <= 1 for each in result.rehearsals] == [True, True]
    assert labquota.audit(tmp_path / "study.db").ok


def test_rehearsals_that_cannot_happen_are_pointed_out(tmp_path):
    path = write_study(tmp_path, scheduler='policy = "race@1"\nrehearsals = 2')
    assert "orders no rehearsals" in load_study(path).warnings[-1]
    path = write_study(
        tmp_path, scheduler=SETTINGS, agents=rig.outside("ada", "bob") + "keeps_memory = false\n"
    )
    assert load_study(path).warnings[-1].startswith("ada will not rehearse")
    with pytest.raises(InputError, match="only for an agent that connects by its link"):
        load_study(write_study(tmp_path, agents=AGENTS + "keeps_memory = true\n"))
