"""One lab's capacity for several campaigns, in every command."""

import json
import re
from datetime import timedelta
from itertools import pairwise
from types import SimpleNamespace

import pytest

import labquota
from lab_adapters import registry
from lab_adapters.replay import ReplayLab
from lab_adapters.settings import LabSettings
from labquota_base.errors import InputError, LabquotaError
from scheduler.campaigns.prepared import PreparedJobs
from scheduler.runner import foreground, live, preparation, runner
from scheduler.service.operator import overview
from scheduler.state import events as ev
from scheduler.store.database import Database
from scheduler.store.ledger import Ledger
from tests.scheduler.service import bench_lab, rig
from tests.small_study import AGENTS, CAMPAIGN, SOUTH, write_history, write_study
from tests.technician import Technician, write_bare_study

FULL = 'policy = "full"\nwaves = 1\nstop_regret = 0.0'


def on_robot(keys, campaigns=(CAMPAIGN, SOUTH)):
    tables = (each.replace("capacity = 9\n", "") + 'lab = "robot"\n' for each in campaigns)
    return f"{''.join(tables)}[labs.robot]\n{keys}\n"


def wells_by_period(db):
    with Database(db) as database:
        entries = Ledger.read(database).entries
    wells, sent = [], {}
    for event in (entry.event for entry in entries):
        if isinstance(event, ev.PeriodStarted):
            wells.append(0)
        elif isinstance(event, ev.JobSent):
            sent[event.key] = len(wells) - 1
        elif isinstance(event, ev.JobEnded):
            wells[sent[event.key]] += len(event.readings)
    return wells


@pytest.fixture
def clock(monkeypatch):
    """Moves the time that the runner and the status see."""

    class Clock(live.datetime):
        offset = timedelta()

        @classmethod
        def now(cls, tz):
            return real.now(tz) + cls.offset

    real = live.datetime
    for module in (live, runner, overview, preparation):
        monkeypatch.setattr(module, "datetime", Clock)
    for module in (foreground, preparation):
        monkeypatch.setattr(module, "POLL_SECONDS", 0.01)
    return Clock


@pytest.mark.parametrize("budget", ["", "\nbudget = 110"])
@pytest.mark.parametrize("capacity", [3, 10])
def test_run_takes_a_step_in_each_period_without_waiting(tmp_path, capacity, budget):
    own_jobs = CAMPAIGN + 'starts = "fresh"\ncontrols = ["d99"]\n'
    campaigns = on_robot(f'capacity = {capacity}\nperiod = "1w"', (own_jobs, SOUTH))
    study = write_study(
        tmp_path, scheduler='policy = "race"\nwaves = 2' + budget, campaigns=campaigns
    )
    result = labquota.run_study(study)
    wells = wells_by_period(study.with_suffix(".db"))
    assert result.ending is not None
    assert 0 < max(wells) <= capacity
    assert sum(wells) == result.measured
    assert result.to_json()["labs"][0]["wells"] == wells[: result.periods]
    assert all(trial.outcome is not None for trial in result.trials)
    assert labquota.audit(study.with_suffix(".db")).ok


def test_the_commands_say_how_many_periods_a_study_takes(tmp_path, cli):
    settings = FULL + "\nshare_measurements = false"
    study = write_study(tmp_path, scheduler=settings, campaigns=on_robot("capacity = 12"))
    checked = cli("check", study)[1]
    assert "robot takes 12 wells every 1d" in checked
    assert "each campaign: about 5" in checked
    took = "has taken 5 periods of robot, and used 60 of the 60 wells"
    assert took in cli("run", study)[1]
    assert cli("report", "--db", study.with_suffix(".db"), "--out", tmp_path / "r.html")[0] == 0
    assert took in (tmp_path / "r.html").read_text()
    for exact in ([], ["--exact"]):
        words = "--policy", "full", "--repeats", 2, "--runs", 2, "--jobs", 1, "--json", *exact
        status, out, err = cli("simulate", study, *words)
        assert status == 0, err
        assert json.loads(out)["policies"][0]["periods"] == 5
        assert json.loads(out)["reference"]["ordered"] == 3 * 60


def test_allocate_plans_one_period_as_run_does(tmp_path):
    settings = 'policy = "race"\nwaves = 2\nstop_regret = 0.0\nshare_measurements = false'
    study = write_study(tmp_path, scheduler=settings, campaigns=on_robot("capacity = 8"))
    ledger = labquota.run_study(study).events
    starts = [n for n, event in enumerate(ledger) if isinstance(event, ev.PeriodStarted)]
    assert len(starts) > 4
    for start, end in pairwise(starts):
        advice = labquota.allocate(study, write_history(tmp_path / "history.csv", ledger[:start]))
        opened = {e.campaign: e.quotas for e in ledger[start:end] if isinstance(e, ev.RoundOpened)}
        assert {r.campaign: r.quotas for r in advice.rounds if r.status == "open"} == opened
        assert sum(sum(quotas.values()) for quotas in advice.quotas.values()) <= 8
        for each in advice.rounds:
            assert each.status != "finished" or "all of its waves" in each.reasons["ada"]


def test_wells_wait_for_the_clock_through_a_restart(serve, clock, bench, tmp_path, cli):
    campaigns = on_robot('kind = "bench"\ncapacity = 3\nperiod = "1h"')
    remote = serve(agents=AGENTS, campaigns=campaigns)

    def waiting():
        (lab,) = remote.status()["labs"]
        steps = [each["step"] for each in remote.status()["campaigns"]]
        return steps == ["waiting"] * 2 and lab["waiting_wells"] and lab

    before = rig.until(waiting)
    assert (before["used"], before["waiting_wells"], before["periods"]) == (3, 1, 1)
    assert len(before["waiting_campaigns"]) == 1
    said = cli("status", "--links", tmp_path / "links.json")[1]
    assert "1 well must wait for a later period." in said
    assert f"The period ends at {before['period_ends']}." in said
    (reported,) = remote.operator.get("/api/result")["labs"]
    assert (reported["waiting_wells"], reported["period_ends"]) == (1, before["period_ends"])

    remote.stop()
    with pytest.raises(LabquotaError, match="in a period that lasts until"):
        labquota.run_study(remote.path)
    clock.offset = timedelta(days=-2)
    remote = serve(remote.path)
    remote.service._runner.step()
    assert rig.until(waiting) == before
    assert len(bench_lab.executions(bench)) == 1

    clock.offset = timedelta(hours=1)
    rig.until(lambda: (lab := waiting()) and lab["periods"] == 2)
    remote.stop()
    assert wells_by_period(remote.db) == [3, 3]
    assert labquota.audit(remote.db).ok


def test_a_served_study_can_be_finished_by_run(serve, clock):
    remote = serve(agents=AGENTS, campaigns=on_robot("capacity = 6"))
    rig.until(lambda: remote.status()["labs"][0]["waiting_wells"])
    remote.stop()
    assert labquota.run_study(remote.path).ending == "waves"
    assert max(wells_by_period(remote.db)) == 6
    assert labquota.audit(remote.db).ok


def test_serve_waits_out_the_period_in_which_run_was_stopped(serve, clock, tmp_path):
    def stop_after_a_round(event):
        if isinstance(event, ev.RoundReleased):
            raise KeyboardInterrupt

    keys, notices = 'kind = "bench"\ncapacity = 4', []
    study = rig.live_study(tmp_path, agents=AGENTS, campaigns=on_robot(keys))
    with pytest.raises(KeyboardInterrupt):
        labquota.run_study(study, on_event=stop_after_a_round, on_notice=notices.append)
    assert "use `labquota serve`" in notices[0]
    remote = serve(study)
    remote.service._runner.step()
    assert remote.status()["measured"] == 4
    clock.offset = timedelta(days=1)
    rig.until(lambda: remote.status()["measured"] == 8)
    assert wells_by_period(remote.db) == [4, 4]


def test_prepare_keeps_to_the_capacity_and_the_study_goes_on_from_it(serve, clock, tmp_path, cli):
    keys = 'kind = "inbox"\nsettle = 0\nreplicates = 2\ncapacity = 45\nmax_jobs = 2'
    study = write_bare_study(tmp_path, on_robot(keys), scheduler=FULL)

    def interrupt(notice):
        if "wait for the next period" in notice:
            raise KeyboardInterrupt

    with Technician(tmp_path) as technician:
        for day, total in enumerate([44, 44, 88]):
            clock.offset = timedelta(days=day // 2)
            with pytest.raises(KeyboardInterrupt):
                labquota.prepare_study(study, on_notice=interrupt)
            assert technician.wells.total() == total
            if day == 0:
                assert re.search(r"wells that wait until \S+: 67\n", cli("check", study)[1])
        clock.offset = timedelta(days=2)
        labquota.prepare_study(study)
        assert technician.wells.total() == 2 * 2 * 28
        assert len(list(PreparedJobs(tmp_path, "north"))) == 2

        remote = serve(study)
        lab = rig.until(lambda: (lab := remote.status()["labs"][0])["waiting_wells"] and lab)
        assert lab["periods"] == 3
        remote.stop()
    assert 2 * 2 * 28 < technician.wells.total() <= 88 + 45


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ('period = "1d"', "a period but no capacity"),
        ('capacity = 96\nperiod = "daily"', "not a length of time"),
        ('capacity = 96\nperiod = "999999999w"', "the limit is"),
        ("capacity = 0", "capacity"),
        ('capacity = "96"', "capacity"),
        ('kind = "inbox"\ncapacity = 2\nreplicates = 3', "one design takes 3 wells"),
        ('kind = "inbox"\ncapacty = 2', "capacity"),
    ],
)
def test_a_limit_that_cannot_be_kept_is_refused(tmp_path, keys, message):
    with pytest.raises(InputError, match=message):
        labquota.load_study(write_study(tmp_path, campaigns=on_robot(keys)))


def test_a_stated_lab_is_never_left_idle_in_silence(tmp_path):
    study = labquota.load_study(write_study(tmp_path, campaigns=on_robot("capacity = 96")))
    assert [campaign.capacity for campaign in study.campaigns] == [96, 96]
    assert not study.warnings
    own = labquota.load_study(write_study(tmp_path, campaigns=CAMPAIGN + "lab = { capacity = 96 }"))
    assert "at most 9 of the 96 wells" in own.warnings[0]


def test_a_stored_study_does_not_resume_under_another_capacity(serve, tmp_path):
    remote = serve(campaigns=on_robot("capacity = 8"))
    remote.stop()
    remote.path.write_text(remote.path.read_text().replace("capacity = 8", "capacity = 9"))
    with pytest.raises(InputError, match="capacity of the lab of north changed"):
        serve(remote.path)


@pytest.mark.parametrize(
    ("keys", "limited"),
    [
        ({"capacity": 384}, False),
        ({"capacity": "large", "period": "1d"}, False),
        ({"capacity": 96, "period": 0.5}, False),
        ({"period": 0}, False),
        ({"capacity": 96, "period": "1d"}, True),
    ],
)
def test_an_adapter_of_another_package_still_gets_its_keys(tmp_path, monkeypatch, keys, limited):
    given = []

    def make(settings, context):
        given.append(settings)
        return ReplayLab(context.rows, context.readouts, context.values)

    monkeypatch.setattr(registry, "_LABS", SimpleNamespace(load=lambda kind: make))
    lines = [f"{key} = {json.dumps(value)}" for key, value in {"kind": "theirs", **keys}.items()]
    study = labquota.load_study(write_study(tmp_path, campaigns=on_robot("\n".join(lines))))
    assert given == [keys, keys]
    assert bool(study.campaigns[0].lab) == limited
    assert study.lab_specs["north"].model_dump().items() >= keys.items()


def test_an_adapter_need_not_declare_the_keys_of_a_limit():
    class Own(LabSettings):
        capacity: int = 0

    limit = {"capacity": 96, "period": "1d"}
    assert LabSettings.read("theirs", limit) == LabSettings()
    assert Own.read("theirs", limit).capacity == 96
