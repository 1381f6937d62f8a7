"""A later version is played by changing this one: its policies, its defaults, its libraries."""

import json
from dataclasses import replace
from functools import cache
from importlib.metadata import EntryPoint
from typing import ClassVar

import pytest

import labquota
from priors.record.loading import load_priors
from scheduler.engine import registry
from scheduler.engine.plan import SchedulerSettings
from scheduler.engine.policies.even import Full
from scheduler.results.audit import audit_events
from scheduler.state import defaults
from scheduler.state import events as ev
from scheduler.studyfile import study as file
from scheduler.studyfile.schema import LabSpec, StudySpec
from tests import support
from tests.compatibility.stored import contents
from tests.scheduler.service import rig
from tests.small_study import AGENTS, CAMPAIGN, write_study

MINE = 'policy = "mine"\nwaves = 2\nstop_regret = 0.0'


class First(Full):
    pass


class Second(Full):
    version: ClassVar[int] = 2

    def allocate(self, view):
        return view.fund(reversed(view.available()), "the last come first", "no room")


@pytest.fixture
def install(monkeypatch):
    """Replaces the policies of other packages."""
    ours = registry._known()

    def install(policies):
        points = {
            name: EntryPoint(name, f"{__name__}:{kind.__name__}", registry.GROUP)
            for name, kind in policies.items()
        }
        monkeypatch.setattr(registry, "_known", cache(lambda: ours | points))

    return install


def half_run(study, **options):
    """Leave a study unfinished, and return how it would have ended."""
    whole, seen = labquota.run_study(study, "sqlite://", **options), []

    def interrupt(event):
        seen.append(event)
        if len(seen) == 8:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        labquota.run_study(study, on_event=interrupt, **options)
    return json.loads(json.dumps(whole.to_json()))


def assert_resumes(cli, study, whole):
    """Returns what `run` said."""
    status, out, err = cli("run", study, "--json")
    assert (status, "Resuming" in err) == (0, True), err
    assert json.loads(out) == whole
    assert labquota.audit(study.with_suffix(".db")).ok
    return err


def test_a_study_keeps_the_version_of_the_policy_that_it_started_with(cli, tmp_path, install):
    install({"mine": First})
    study = write_study(tmp_path, scheduler=MINE)
    whole = half_run(study)
    install({"mine": Second, "mine@1": First})
    assert "keeps version 1 of the policy 'mine'" in assert_resumes(cli, study, whole)
    assert "has already finished" in cli("run", study)[2]

    newer = labquota.run_study(study, name="newer")
    assert newer.events[0].policy_version == 2
    assert newer.to_json()["rounds"][0]["quotas"] != whole["rounds"][0]["quotas"]
    assert labquota.audit(tmp_path / "study.db", "newer").ok
    assert "mine@1" not in registry.policy_names()
    pinned = labquota.run_study(study, name="pinned", policy="mine@1")
    assert pinned.to_json()["rounds"] == whole["rounds"]
    assert cli("run", study, "--policy", "mine@3")[0] == 2


def test_the_service_keeps_it_too(tmp_path, install):
    install({"mine": First})
    study = write_study(tmp_path, scheduler=MINE)
    whole = half_run(study)
    install({"mine": Second, "mine@1": First})
    with labquota.serve(study) as service:
        served = rig.Remote(service.keyring.links()).result()
    assert served["rounds"] == whole["rounds"]


@pytest.mark.parametrize(
    ("then", "now", "words"),
    [
        (First, {"mine": Second}, "version 1 of the policy 'mine', and this is version 2"),
        (Second, {"mine": First}, "version 2 of the policy 'mine', and this is version 1"),
        (First, {"mine": Second, "mine@1": Second}, "and this is version 2"),
        (First, {}, "policy 'mine'"),
    ],
)
def test_no_other_version_stands_in(cli, tmp_path, install, then, now, words):
    install({"mine": then})
    study, db = write_study(tmp_path, scheduler=MINE), tmp_path / "study.db"
    half_run(study)
    install(now)
    before = contents(tmp_path)
    for command in (
        ["run", study],
        ["serve", study, "--port", 0],
        ["report", "--db", db, "--out", tmp_path / "report.html"],
        ["export", "--db", db, "--out", tmp_path / "export"],
    ):
        status, _, err = cli(*command)
        assert (status, words in err, contents(tmp_path)) == (2, True, before), command
    status, out, _ = cli("audit", "--db", db)
    assert (status, "The ledger is intact" in out, words in out) == (2, True, True)
    found = json.loads(cli("audit", "--db", db, "--json")[1])
    assert (found["ok"], found["problems"], found["allocations"]) == (False, [], 0)


def test_without_its_policy_an_audit_still_finds_an_unlawful_event():
    _, (started, opened, *_), _ = support.run_study(support.make_plan(policy="full"))
    greedy = replace(opened, quotas=dict.fromkeys(opened.quotas, 4))
    found = audit_events([replace(started, policy_version=99), greedy])
    assert "Install a release of labquota that has version 99" in found.unchecked
    assert "event 2: its RoundOpened is unlawful" in found.problems[0]


@pytest.fixture
def new_scheduler_defaults(monkeypatch):
    def change(**values):
        table = StudySpec.model_fields["scheduler"]
        with monkeypatch.context() as patch:
            for key, value in values.items():
                patch.setattr(SchedulerSettings.model_fields[key], "default", value)
            patch.setattr(table, "default", SchedulerSettings.model_construct())
            for model in (SchedulerSettings, StudySpec):
                model.model_rebuild(force=True)

    yield change
    for model in (SchedulerSettings, StudySpec):
        model.model_rebuild(force=True)


def test_new_defaults_of_the_scheduler_leave_a_study_as_it_was(
    cli, tmp_path, new_scheduler_defaults
):
    study = write_study(tmp_path, scheduler="")
    whole = half_run(study)
    new = {"policy": "uniform", "waves": 1, "pooling": 9.0, "budget": 20.0, "stop_regret": 0.9}
    new_scheduler_defaults(**new, share_measurements=False, retries=0)
    assert labquota.load_study(study).settings.model_dump().items() >= new.items()
    assert "--study NEW-NAME" in cli("run", study, "--policy", "uniform")[2]
    assert_resumes(cli, study, whole)


def test_a_served_study_keeps_its_deadline(tmp_path, new_scheduler_defaults):
    study = rig.live_study(tmp_path, campaigns=CAMPAIGN)

    def deadline():
        with labquota.serve(study) as service:
            return rig.Remote(service.keyring.links()).reach("ordering")["deadline"]

    first = deadline()
    new_scheduler_defaults(round_deadline="1s")
    assert deadline() >= first


def test_other_new_defaults_leave_a_study_as_it_was(cli, tmp_path, monkeypatch):
    (tmp_path / "record.csv").write_text("agent,campaign,resolved\nada,north,yes\nbob,north,no\n")
    priors = '[priors]\nresults = ["record.csv"]\n'
    campaign = CAMPAIGN.replace("capacity = 9\n", "")
    study = write_study(tmp_path, agents=priors + AGENTS, campaigns=campaign)
    whole = half_run(study)

    class WiderLab(LabSpec):
        retries_at_night: int = 1

    def richer_priors(*given):
        loaded = load_priors(*given)
        return replace(loaded, records=[replace(r, marks=(("new", 1.0),)) for r in loaded.records])

    monkeypatch.setattr(file, "LabSpec", WiderLab)
    monkeypatch.setattr(WiderLab, "adapter_settings", {})
    monkeypatch.setattr(file, "load_priors", richer_priors)
    monkeypatch.setattr(file, "default_outcome_model", lambda: support.MODEL)
    monkeypatch.setattr("scheduler.campaigns.campaign.DEFAULT_CAPACITY_IN_BATCHES", 1)
    plan = labquota.load_study(study).plan()
    assert (plan.outcome_model, plan.campaigns[0].capacity) == (support.MODEL, 4)
    assert_resumes(cli, study, whole)


def test_a_study_keeps_the_gates_that_were_calibrated_for_it(cli, tmp_path, monkeypatch):
    def calibrate_to(need):
        def calibrated(campaign):
            return campaign.with_needs(discovery=need)

        monkeypatch.setattr("simulations.calibration.with_auto_gates", calibrated)

    study = write_study(tmp_path, campaigns=CAMPAIGN.replace("need = 4", 'need = "auto"'))
    calibrate_to(4)
    whole = half_run(study)
    calibrate_to(7)
    assert_resumes(cli, study, whole)


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("waves = 2", "", "waves was 2 and is now 6"),
        ("waves = 2", "waves = 2\npooling = 3", "pooling was 2.0 and is now 3.0"),
        ("waves = 2", "waves = 2\npooling = 2\nstop_regret = 0.02", "Resuming"),
        ("capacity = 9", "", "capacity of north was 9 and is now 12"),
        ("need = 4", "need = 5", "the gates of north changed"),
    ],
)
def test_what_the_user_changes_still_counts(cli, tmp_path, old, new, said):
    study = write_study(tmp_path)
    half_run(study)
    study.write_text(study.read_text().replace(old, new))
    assert said in cli("run", study)[2]


def test_new_libraries_are_mentioned_and_stop_nothing(cli, tmp_path, monkeypatch):
    study = write_study(tmp_path)
    whole = half_run(study)
    later = defaults._libraries() | {"numpy": "9.0"}
    monkeypatch.setattr(defaults, "_libraries", lambda: later)
    monkeypatch.setattr("simulations.agents.registry.LIBRARIES", "numpy 9.0")
    assert "(now 9.0)" in assert_resumes(cli, study, whole)

    started, opened, *_ = rig.stored(tmp_path / "study.db")
    assert isinstance(opened, ev.RoundOpened)
    problems = audit_events([started, replace(opened, quotas={"ada": 1})]).problems
    assert ("event 2" in problems[0], "(now 9.0)" in problems[1]) == (True, True)
