"""Held-out designs that are measured only when a predictor ranks them first."""

import json
import math

import pytest

import labquota
from lab_adapters.lab import Reading, WellStatus
from lab_adapters.replay import ReplayLab
from scheduler.engine.policies.even import Full
from scheduler.state import events as ev
from scheduler.state.transitions import replay
from tests.scheduler.service import rig
from tests.small_study import CAMPAIGN, write_study
from tests.technician import INBOX, Technician, gain, write_bare_study

ON_DEMAND = 'holdout_measured = "on-demand"\n'
ROOMY = CAMPAIGN.replace("capacity = 9", "capacity = 12")
GAIN = ROOMY.replace("k = 5, tau = 8, need = 0.8", 'rule = "gain", k = 5, tau = 8, need = 15')
RANKS = ROOMY.replace("tau = 8, need = 0.8", "zero_at = 60, need = 0.7")
FULL = 'policy = "full"\nwaves = 4\nstop_regret = 0'


def run(folder, campaign, scheduler=FULL):
    folder.mkdir()
    return labquota.run_study(write_study(folder, scheduler=scheduler, campaigns=campaign))


def of_kind(result, kind):
    return [event for event in result.events if isinstance(event, kind)]


@pytest.mark.parametrize("campaign", [ROOMY, GAIN, RANKS], ids=["ndcg", "gain", "ranks"])
def test_judging_on_demand_gives_every_trial_the_outcome_of_judging_first(tmp_path, campaign):
    first, later = run(tmp_path / "a", campaign), run(tmp_path / "b", campaign + ON_DEMAND)
    assert [t.outcome for t in later.trials] == [t.outcome for t in first.trials]
    assert {t.outcome for t in first.trials} == {True, False}
    for before, after in zip(first.trials, later.trials, strict=True):
        assert after.learning == before.learning or (after.discovery < 1 and after.learning is None)
    wells = [design for event in of_kind(later, ev.WellsOrdered) for design in event.designs]
    tops = {design for e in of_kind(later, ev.PredictorRanked) if e.judged for design in e.top}
    assert sorted(wells) == sorted(tops)
    assert (first.setup_wells, later.setup_wells) == (3 + 25, 3 + len(wells))
    assert later.all_in - later.setup_wells == first.all_in - first.setup_wells == first.measured
    assert labquota.audit(tmp_path / "b" / "study.db").ok


def test_a_settled_trial_is_skipped_unless_the_policy_wants_its_score(tmp_path, monkeypatch):
    skipping = run(tmp_path / "a", GAIN + ON_DEMAND)
    judged = [event.judged for event in of_kind(skipping, ev.PredictorRanked)]
    assert 0 < sum(judged) == sum(trial.discovery >= 1 for trial in skipping.trials) < len(judged)
    monkeypatch.setattr(Full, "wants_every_score", True)
    assert None not in [trial.learning for trial in run(tmp_path / "b", GAIN + ON_DEMAND).trials]


def test_a_live_lab_measures_no_holdout_first_and_scores_the_gain_of_its_readings(tmp_path):
    path = write_bare_study(
        tmp_path, GAIN + ON_DEMAND + INBOX, scheduler='policy = "full"\nwaves = 1'
    )
    with Technician(tmp_path) as technician, pytest.MonkeyPatch.context() as patch:
        patch.setattr("scheduler.runner.foreground.POLL_SECONDS", 0.01)
        labquota.prepare_study(path)
        assert technician.wells.total() == 3
        result = labquota.run_study(path)
    assert result.all_in == result.measured == technician.wells.total()
    trials = [trial for trial in replay(result.events).trials.values() if trial.ranking.judged]
    assert trials
    for trial in trials:
        ranks = enumerate(trial.ranking.top, start=2)
        expected = sum(max(gain(design) - 8, 0) / math.log2(rank) for rank, design in ranks)
        assert trial.progress.learning == pytest.approx(expected / 15)


def test_ndcg_is_refused_where_the_holdout_has_no_values(tmp_path):
    with pytest.raises(labquota.InputError, match='rule = "gain"'):
        labquota.load_study(write_bare_study(tmp_path, ROOMY + ON_DEMAND + INBOX))


def test_held_out_wells_that_the_lab_loses_fail_no_agent(tmp_path, monkeypatch):
    (campaign,) = labquota.load_study(write_study(tmp_path, campaigns=GAIN)).campaigns
    held_out, read = {campaign.ids[row] for row in campaign.holdout}, ReplayLab._read
    monkeypatch.setattr(
        ReplayLab,
        "_read",
        lambda *given: Reading(WellStatus.FAILED) if given[1] in held_out else read(*given),
    )
    trials = run(tmp_path / "a", GAIN + ON_DEMAND).trials
    assert {(trial.discovery >= 1, trial.outcome) for trial in trials} == {
        (True, None),
        (False, False),
    }


@pytest.mark.parametrize("budget", [12, 13, 30, 47])
def test_race_starts_only_trials_that_the_budget_can_judge(tmp_path, budget):
    result = run(tmp_path / "a", GAIN + ON_DEMAND, f"budget = {budget}\nshare_measurements = false")
    assert result.spent <= budget
    assert bool(result.trials) == (budget >= 8 + 5)
    assert None not in [trial.outcome for trial in result.trials]


def test_a_delivery_is_final_and_its_agent_sees_no_held_out_reading(tmp_path):
    easy = GAIN.replace("at_least = 11", "at_least = -5") + ON_DEMAND
    path = rig.live_study(tmp_path, agents=rig.outside("ada"), campaigns=easy)
    with labquota.serve(path) as service:
        remote = rig.Remote(service.keyring.links())
        ada = remote.trial("ada")
        ada.take_turn(1), ada.take_turn(2)
        ada.reach("deliver")
        assert ada.deliver()["ok"]
        assert remote.result()["trials"][0]["learning"] is not None
        assert "is final" in ada.deliver()["error"]
        (ranking,) = of_kind(service.overview.result(), ev.PredictorRanked)
        paths = ("status", "campaign", "seed", "experiments", "experiments/job-0002")
        seen = json.dumps([ada.get(f"/v1/{path}") for path in paths])
        assert not [design for design in ranking.top if f'"{design}"' in seen]
        assert "gain" not in json.dumps(ada.get("/v1/holdout"))
        assert ada.get("/v1/experiments/job-0003")["code"] == 404


def test_calibrate_gives_a_gain_need_and_check_says_what_on_demand_saves(cli, tmp_path):
    path = write_study(tmp_path, campaigns=GAIN.replace("0.25", "0.5"), scheduler="waves = 1")
    assert "would save a lab 34 to 44 of the 49 wells" in "".join(cli("check", path)[1:])
    quickly = "--splits", 2, "--reference", "ridge-greedy", "--json"
    (gates,) = json.loads(cli("calibrate", path, *quickly)[1])["campaigns"]
    assert 10 < gates["learning"] < 30


def test_banked_simulations_count_the_wells_of_judging_and_split_the_saving(tmp_path):
    quickly = {"policies": ["full"], "repeats": 30, "runs": 6, "jobs": 1, "curves": False}
    found = {}
    for name, campaign in {"first": GAIN, "later": GAIN + ON_DEMAND}.items():
        (tmp_path / name).mkdir()
        path = write_study(tmp_path / name, scheduler=FULL.replace("4", "3"), campaigns=campaign)
        found[name] = labquota.simulate(path, **quickly).to_json()
    first, later = (found[name]["policies"][0] for name in found)
    reference = found["later"]["reference"]
    assert later["regret"] == first["regret"]
    assert first["setup_wells"] == 3 + 25 > later["setup_wells"] > 3 + 4
    assert later["all_in_first"] == pytest.approx(first["all_in"])
    assert reference["all_in_first"] == pytest.approx(3 * 3 * 8 + 3 + 25)
    assert later["saving_all_in"] == pytest.approx(reference["all_in_first"] / later["all_in"])
    assert later["saving_all_in"] > later["saving_after_on_demand"] > 1
    assert later["saving_from_allocation"] == pytest.approx(1)  # It is a full evaluation too.
