"""`labquota plan`, against sums worked out by hand and against studies that are then run."""

import json
from dataclasses import replace
from pathlib import Path

import pytest

import labquota
from scheduler.engine.beliefs.mixed import pooled_belief
from scheduler.engine.policies.even import Full
from scheduler.state import events as ev
from scheduler.state.transitions import replay
from simulations.planning import play
from simulations.planning.forecast import Forecaster
from simulations.planning.outline import Outline
from simulations.planning.truths import usual_assumptions
from simulations.sweeps.advice import Goal
from tests.small_space import SCORE, write_space
from tests.small_study import CAMPAIGN, SOUTH, write_study
from tests.small_task import CAMPAIGN as TASK
from tests.small_task import copy_task

EXAMPLES = Path(__file__).parents[2] / "examples"
EVERY_TRIAL = 'policy = "full"\nwaves = 2\nstop_regret = 0\nshare_measurements = false'
OUTSIDE = '\n[[agents]]\nname = "ada"\nprice = 10\n\n[[agents]]\nname = "bob"\nprice = 1\n'
ROBOT = '\n[labs.robot]\nkind = "replay"\ncapacity = 12\nperiod = "2d"\n'
ON_DEMAND = CAMPAIGN + 'holdout_measured = "on-demand"\n'


def forecast(path, repeats=4, **settings):
    return labquota.plan_study(path, repeats=repeats, jobs=1, progress=False, **settings)


def ends(interval):
    return interval.low, interval.high


@pytest.mark.parametrize("table", ["with values", "without values", "missing"])
def test_a_study_without_luck_costs_what_its_sizes_say(cli, tmp_path, table):
    campaign = CAMPAIGN.replace("0.25", "25") + 'cost = 3\nturnaround = "2d"\n'
    settings = f'{EVERY_TRIAL}\nround_deadline = "12h"'
    path = write_study(tmp_path, scheduler=settings, agents=OUTSIDE, campaigns=campaign)
    designs = tmp_path / "designs.csv"
    if table == "missing":
        designs.unlink()
    elif table == "without values":
        designs.write_text("\n".join(r.rpartition(",")[0] for r in designs.read_text().split()))
    status, out, _ = cli("plan", path, "--repeats", 9, "--jobs", 1, "--json")
    found, wells = json.loads(out), 3 + 25 + 2 * 2 * 8
    assert status == 0
    assert found["wells"] == {"low": wells, "median": wells, "high": wells}
    assert found["money"]["median"] == 3 * wells + 2 * (10 + 1)
    at_the_lab = 2 * (4 + (table != "with values"))
    assert at_the_lab < found["days"]["low"] < found["days"]["high"] < at_the_lab + 4 * 0.5
    assert found["full_evaluation"]["wells"]["median"] == 3 + 25 + 3 * 2 * 8
    assert all({"wells", "money", "days", "p_correct", "regret"} <= {*o} for o in found["options"])
    assert ("designs.csv" in " ".join(found["notes"])) == (table == "missing")


def test_a_robot_limits_the_days_and_the_full_evaluation_is_the_reports(tmp_path):
    quick = 'lab = "robot"\nturnaround = "1m"\n'
    campaigns = ON_DEMAND + quick + SOUTH + quick + ROBOT
    path = write_study(tmp_path, scheduler=EVERY_TRIAL, campaigns=campaigns)
    found, result = forecast(path, capacities=["3x"]), labquota.run_study(path)
    given = result.all_in - result.measured
    assert found.full_evaluation.wells.median == result.saving.full_evaluation
    assert found.course.days.median == pytest.approx(
        2 * (found.course.wells.median - given) / 12, abs=0.1
    )
    assert found.options[0].days.high < found.course.days.low
    assert '# In the lab "robot":\ncapacity = 36' in found.options[0].paste


def test_an_options_lines_make_the_study_into_that_option(tmp_path):
    endless = write_study(tmp_path, scheduler="stop_regret = 0")  # So that the budget ends it.
    (option,) = forecast(endless, budgets=[20]).options
    pasted = write_study(tmp_path, scheduler=option.paste.removeprefix("[scheduler]"))
    again = forecast(pasted, budgets=[40])
    assert (again.course.wells, again.course.p_correct) == (option.wells, option.p_correct)
    assert option.wells.high <= 3 + 25 + 20 < again.options[0].wells.high


def test_agents_that_differ_more_are_told_apart_sooner_and_more_surely(tmp_path):
    agents = ['name = "ada"', 'name = "bob"', 'python = "absent.py:Never"\nname = "cy"']
    path = write_space(tmp_path, 'starts = "fresh"', judged=SCORE, agents=agents, lab="")
    rest = path.read_text().partition("[service]")[1:]
    path.write_text("".join(['[scheduler]\npolicy = "race@1"\nstop_regret = 0.012\n', *rest]))
    alike, apart = (forecast(path, 12, spread=each, capacities=["1b"]) for each in (0.002, 0.25))
    assert (alike.spread, apart.spread) == pytest.approx((0.002, 0.25), rel=0.1)
    assert alike.course.p_correct == pytest.approx(1 / 3, abs=0.08)
    assert alike.course.p_within > 0.99
    assert apart.course.p_correct > 0.85


def test_it_follows_the_goal_and_the_record(tmp_path):
    rows = "".join(f"{a},north,{n},30\n" for a, n in {"ada": 21, "bob": 21, "cy": 0}.items())
    (tmp_path / "record.csv").write_text(f"agent,campaign,successes,trials\n{rows}")
    chances = []
    for goal in ('{ kind = "best" }', '{ kind = "top", k = 2 }'):
        settings = f'goal = {goal}\nwaves = 1\n[priors]\nresults = ["record.csv"]'
        path = write_study(tmp_path, scheduler=settings, campaigns=CAMPAIGN + SOUTH)
        chances.append(forecast(path, 6, budgets=[1]).options[0].p_correct)
        plan = labquota.load_study(path).plan()
        before = pooled_belief(plan, usual_assumptions(plan)).outlook()
        assert chances[-1] == pytest.approx(before.probability, abs=0.05)
    assert chances[0] + 0.05 < chances[1]


def test_what_is_left_adds_up_to_the_whole_from_any_moment(tmp_path):
    scored = SOUTH.partition("holdout")[0] + 'score = { rule = "best" }\nstarts = "fresh"\n'
    campaigns = f'{CAMPAIGN}lab = "robot"\n{scored}lab = "robot"\n{ROBOT}'.replace("12", "30")
    study = labquota.load_study(write_study(tmp_path, scheduler=EVERY_TRIAL, campaigns=campaigns))
    result, outline = labquota.run_study(study), Outline.of(study)
    decided = [n for n, event in enumerate(result.events) if not isinstance(event, ev.Decision)]
    kinds = {type(result.events[n]): n for n in decided[: len(decided) // 2]}
    assert len(kinds) > 6
    for last in (*kinds.values(), len(result.events)):
        found = Forecaster(2, Goal()).rest(outline, replay(result.events[: last + 1]))
        assert ends(found.course.wells) == (result.all_in - found.so_far["wells"],) * 2


def test_one_more_wave_of_a_finished_study_is_likely_to_help(cli, tmp_path):
    path = write_study(tmp_path, scheduler="waves = 1\nshare_measurements = false")
    result = labquota.run_study(path, db := tmp_path / "study.db")
    found = forecast(path, 30, db=db)
    assert (found.so_far["wells"], found.course.wells.high) == (result.all_in, 0)
    assert found.stop_now.p_correct == pytest.approx(result.verdict.p_best)
    assert found.one_more_wave.regret < found.stop_now.regret
    assert 8 <= found.one_more_wave.wells.low <= found.one_more_wave.wells.high <= 16
    assert "One more wave takes" in cli("plan", path, "--db", db, "--repeats", 2, "--jobs", 1)[1]


class Rehearsing(Full):
    def rehearse(self, view):
        return [view.rehearsals_left(agent) for agent in range(len(view.plan.agents))]


def test_rehearsals_cost_money_but_no_wells_and_inform_the_chances(tmp_path, monkeypatch):
    agents = OUTSIDE.replace("price", 'builtin = "random"\nprice')
    study = labquota.load_study(write_study(tmp_path, scheduler=EVERY_TRIAL, agents=agents))
    monkeypatch.setattr(play, "make_policy", lambda *_: Rehearsing())
    settings = study.settings.model_copy(update={"rehearsals": 3})
    plain, rehearsed = (
        forecast(s, budgets=[99]).course for s in (study, replace(study, settings=settings))
    )
    assert rehearsed.wells == plain.wells
    assert rehearsed.money.median - plain.money.median == 3 * (10 + 1)
    assert rehearsed.p_correct != plain.p_correct


def test_a_task_is_forecast_from_its_folder(tmp_path):
    copy_task(tmp_path)
    path = write_study(tmp_path, scheduler=EVERY_TRIAL, agents=OUTSIDE, campaigns=TASK)
    (shape,) = labquota.load_study(path).plan().campaigns
    trials, wells = 2 * 2 * shape.full_budget, forecast(path, 2, budgets=[99]).course.wells
    assert 0 <= wells.low - shape.given - trials <= shape.deferred


def test_the_published_record_is_forecast_and_plotted(cli, tmp_path):
    flags = "--repeats", 2, "--jobs", 1, "--budget", 12_000, "--plot", tmp_path / "plan.png"
    status, out, _ = cli("plan", EXAMPLES / "asb-plan.toml", *flags)
    assert (status, "\n[scheduler]\nwaves = " in out) == (0, True)
    assert (tmp_path / "plan.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--spread", "nan"], "spread is nan"),
        (["--spread", "0.9"], "Give a number between"),
        (["--budget", "0"], "'budget' is 0"),
        (["--capacity", "0x"], "a multiple such as 2x"),
        (["--repeats", "1"], "2 or more"),
        (["--plot", "study.toml"], "End its name in .png"),
        (["--db", "study.db", "--budget", "5"], "keeps its settings"),
    ],
)
def test_a_mistake_is_named(cli, tmp_path, flags, message):
    status, _, err = cli("plan", write_study(tmp_path), *flags)
    assert (status, message in err) == (2, True)


def test_a_missing_table_needs_counts(cli, tmp_path):
    path = write_study(tmp_path)
    (tmp_path / "designs.csv").unlink()
    status, _, err = cli("plan", path)
    assert (status, "holdout" in err, "there is no file designs.csv" in err) == (2, True, True)
