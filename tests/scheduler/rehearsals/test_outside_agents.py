"""Rehearsals of agents that use links, under `serve` and `run`."""

import json
import sys

import pytest

import labquota
from labquota_base.errors import InputError
from scheduler.state import events as ev
from tests import rehearsing, small_task
from tests.scheduler.service import bench_lab, rig
from tests.small_study import CAMPAIGN

SETTINGS = 'policy = "eager"\nwaves = 2\nrehearsals = 2'
FORGETFUL = rig.outside("ada") + "keeps_memory = false\n" + rig.outside("bob")


def open_trials(remote, agent):
    (token,) = [each["token"] for each in remote.links["agents"] if each["name"] == agent]
    return remote.bearer(token).get("/v1/agent/trials")["trials"]


def rehearsal(remote, wave):
    (found,) = rig.until(lambda: [t for t in open_trials(remote, "ada") if t["wave"] == wave])
    assert found["rehearsal"]
    return rig.Caller(remote.http, found["url"])


def first_wave(remote):
    remote.play(1, 2)
    for agent in ("ada", "bob"):
        remote.trial(agent).reach("deliver")
        remote.trial(agent).deliver()


def test_a_rehearsal_outlives_a_kill_and_sends_nothing_to_the_lab(spawn, tmp_path, bench):
    path = rig.live_study(tmp_path, SETTINGS, agents=FORGETFUL)
    remote = spawn(path, tmp_path / "study.db", rehearsing.install)
    assert remote.trial("ada").get("/v1/campaign")["rehearsal"] is False
    first_wave(remote)
    trial = rehearsal(remote, 3)
    card = trial.get("/v1/campaign")
    assert card["rehearsal"] and "is a rehearsal" in card["objective"]
    assert open_trials(remote, "bob") == []
    trial.take_turn(1)
    trial.reach("order", next_stage=2, rehearsal=True)
    assert remote.reach("rehearsing", awaited=["ada"])["deadline"]
    before = trial.get("/v1/experiments/job-0001")
    remote.process.kill()
    remote.process.join()

    remote = spawn(path, tmp_path / "study.db", rehearsing.install)
    trial, secret = rehearsal(remote, 3), trial.base.rpartition("/")[2]
    assert trial.base.endswith(secret) and trial.get("/v1/experiments/job-0001") == before
    for wave, stages in ((3, [2]), (4, [1, 2])):
        trial = rehearsal(remote, wave)
        for stage in stages:
            trial.take_turn(stage)
        trial.reach("deliver")
        assert trial.deliver()["ok"]
        trial.reach("done")
    remote.trial("ada", wave=2).reach("order", rehearsal=False)
    result = remote.operator.get("/api/result")
    assert [(r["agent"], r["draw"]) for r in result["rehearsal_results"]] == [
        ("ada", 1),
        ("ada", 2),
    ]
    assert all(r["learning"] > 0 and r["seconds"] > 0 for r in result["rehearsal_results"])
    assert (len(result["trials"]), len(bench_lab.executions(bench))) == (2, 2)
    assert labquota.audit(tmp_path / "study.db").ok


def test_silence_costs_one_deadline_which_a_pause_moves(serve):
    remote = serve(scheduler=SETTINGS, agents=FORGETFUL)
    first_wave(remote)
    trial = rehearsal(remote, 3)
    assert remote.act("pause")["code"] == 200
    assert trial.get("/v1/status")["paused"]
    remote.act("resume")
    with remote.service.live.writing() as writer:
        writer.record(ev.DeadlineExtended("north", -9 * 3600, who="kim", why="time passes"))
    remote.trial("bob", wave=2).reach("order")
    assert trial.get("/v1/status")["state"] == "dropped"
    (ended,) = rig.stored(remote.db, ev.RehearsalEnded)
    assert ended.progress.note == "No order arrived in round 1."


@pytest.mark.parametrize(
    "action", [{"action": "stop"}, {"action": "withdraw-agent", "agent": "ada"}]
)
def test_the_operator_can_end_a_rehearsal(serve, action):
    remote = serve(scheduler=SETTINGS, agents=FORGETFUL)
    first_wave(remote)
    trial = rehearsal(remote, 3)
    assert remote.act(**action)["code"] == 200
    trial.reach("dropped")
    if action["action"] == "stop":
        assert remote.result()["ending"] == "stopped"
    else:
        remote.trial("bob", wave=2).reach("order")
    assert labquota.audit(remote.db).ok


def test_a_rehearsal_that_is_called_off_awaits_no_deliverable(serve):
    remote = serve(scheduler=SETTINGS, agents=FORGETFUL)
    first_wave(remote)
    trial = rehearsal(remote, 3)
    for stage in (1, 2):
        trial.take_turn(stage)
    trial.reach("deliver")
    remote.act("stop")
    remote.result()
    assert open_trials(remote, "ada") == []


def test_the_age_of_a_backup_costs_no_rehearsal_its_deadline(serve, tmp_path):
    remote = serve(scheduler=SETTINGS, agents=FORGETFUL)
    first_wave(remote)
    rehearsal(remote, 3).reach("order")
    restored = labquota.restore(labquota.backup(remote.path, tmp_path).path, tmp_path / "new")
    *_, extended, _ = rig.stored(restored.study.with_suffix(".db"))
    assert isinstance(extended, ev.DeadlineExtended) and "restored" in extended.why


def test_a_study_does_not_resume_once_an_agent_that_may_rehearse_keeps_memory(serve):
    remote = serve(scheduler=SETTINGS, agents=FORGETFUL)
    remote.path.write_text(remote.path.read_text().replace("keeps_memory = false", ""))
    with pytest.raises(InputError, match="ada had keeps_memory = false"):
        serve(remote.path)


def test_a_command_is_started_afresh_for_a_rehearsal_under_run(tmp_path):
    command = json.dumps([sys.executable, str(rig.PLAYER), "1"])
    agents = f'[[agents]]\nname = "ada"\ncommand = {command}\nprice = 3\n'
    agents += '[[agents]]\nname = "bob"\nbuiltin = "random"\n'
    fresh = CAMPAIGN + 'starts = "fresh"\n'
    settings = SETTINGS.replace("rehearsals = 2", "rehearsals = 1")
    result = labquota.run_study(rig.live_study(tmp_path, settings, "", agents, fresh))
    assert [each.learning > 0 for each in result.rehearsals if each.agent == 0] == [True]
    assert (result.agent_money, result.notes) == (9, ())
    assert len(list(tmp_path.glob(".labquota/trials/*/*-ada-*/run-1"))) == 3


def test_a_task_is_rehearsed_without_its_verifier_or_its_held_out_values(serve, tmp_path):
    small_task.copy_task(tmp_path)
    agents = rig.outside("ada") + "keeps_memory = false\n"
    settings = 'policy = "eager"\nrehearsals = 1'
    remote = serve(scheduler=settings, agents=agents, campaigns=small_task.CAMPAIGN)
    (campaign,) = remote.service.live.campaigns.values()

    def play(trial):
        left = iter(small_task.TRUTH["pool"])
        for stage in range(1, campaign.rounds + 1):
            quota = trial.reach("order", next_stage=stage)["quota"]
            assert trial.order([next(left) for _ in range(quota)])["ok"]
        trial.reach("deliver")
        body = {"kind": "js-predictor", "format_version": 1, "source": small_task.PERFECT}
        assert trial.post("/v1/deliverables", body)["ok"]

    play(rehearsal(remote, 2))  # Its seed data are enough for a twin.
    play(remote.trial("ada", campaign.name))
    remote.result()
    (ended,) = rig.stored(remote.db, ev.RehearsalEnded)
    live = rig.stored(remote.db, ev.RoundReleased)[-1].progress["ada"]
    assert live.verified and not ended.progress.verified
    assert ended.progress.learning < live.learning and not ended.progress.note
