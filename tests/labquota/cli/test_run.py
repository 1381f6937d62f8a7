import json

import numpy as np
import pytest

from lab_adapters.conformance import wait_for
from lab_adapters.lab import Health, JobReport, JobState, LabUnreachableError, Reading, WellStatus
from lab_adapters.replay import ReplayLab
from labquota import ACTIONS, LabquotaError, audit, serve
from labquota._api.report import read_result
from labquota._api.run import run_study
from labquota._api.studies import load_study
from scheduler.state import events as ev
from scheduler.store.database import Database
from scheduler.store.ledger import Ledger
from simulations.agents.roster import RECIPES
from tests.small_study import AGENTS, CAMPAIGN, SOUTH, study_text, write_study


def stored(db, name=None):
    with Database(db) as database:
        return Ledger.read(database, name).events


def interrupt(study, db, after):
    heard = []

    def hear(event):
        heard.append(event)
        if len(heard) == after:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run_study(study, db, on_event=hear)


@pytest.fixture
def use_lab(monkeypatch):
    def use(kind):
        def make(_, context):
            return kind(context.rows, context.readouts, context.values)

        monkeypatch.setattr("lab_adapters.replay.make", make)

    return use


class Repeater:
    """Orders one design over and over, and never delivers."""

    def start(self, brief, rng):
        self.first = brief.pool[:1]
        return self

    def choose(self, round_number, quota):
        return np.repeat(self.first, quota + 1)

    def predict(self):
        raise RuntimeError("no model")

    def __repr__(self):
        return "Repeater()"


class LeakyLab(ReplayLab):
    def _read(self, design, wanted):
        return Reading(WellStatus.FAILED) if design[-1] in "79" else super()._read(design, wanted)


def test_run_prints_quotas_and_a_verdict_that_match_its_json(cli, tmp_path):
    path = write_study(tmp_path)
    status, out, err = cli("run", path)
    result = json.loads(cli("run", path, "--json")[1])
    assert (status, "Wave 1" in err) == (0, True)
    assert result["sentence"] in " ".join(out.split())
    assert 0 < result["measured"] <= result["ordered"]
    assert {"name", "estimate", "beta_estimate", "p_best"} <= result["agents"][0].keys()
    printed = [line.split()[1:] for line in out.splitlines() if line.startswith("north")]
    assert printed == [
        list(map(str, [each["wave"], each["round"], *each["quotas"]["north"].values()]))
        for each in result["rounds"]
    ]


# Campaigns of three prices make `race` plan them jointly, in ways that depend on each other.
PRICED = {
    "scheduler": 'policy = "race"\nwaves = 2\nstop_regret = 0',
    "agents": AGENTS + '[[agents]]\nname = "di"\nbuiltin = "random"\n',
    "campaigns": CAMPAIGN + SOUTH + CAMPAIGN.replace("north", "west") + "cost = 3\n",
}


@pytest.mark.parametrize("troubled", [False, True])
def test_a_run_interrupted_at_every_event_ends_as_one_that_was_not(
    tmp_path, monkeypatch, use_lab, troubled
):
    parts = PRICED
    if troubled:
        monkeypatch.setitem(RECIPES, "random", Repeater())
        use_lab(LeakyLab)
        parts = {"scheduler": 'policy = "full"\nwaves = 2\nstop_regret = 0'}
    study = load_study(write_study(tmp_path, **parts))
    whole = run_study(study, tmp_path / "whole.db")
    events = stored(tmp_path / "whole.db")
    assert len(events) > 20
    assert bool(whole.notes) == bool(whole.costs[0].failed) == troubled
    for count, event in enumerate(events, start=1):
        interrupt(study, tmp_path / "parts.db", count)
        rest_of_opening = len(event.opening) - 1 if isinstance(event, ev.Decision) else 0
        assert stored(tmp_path / "parts.db") == events[: count + rest_of_opening]
    assert run_study(study, tmp_path / "parts.db").to_json() == whole.to_json()
    assert audit(tmp_path / "parts.db").ok


@pytest.mark.parametrize("decisions", [1, 2])
def test_an_opening_that_release_0_1_left_half_stored_is_finished_as_it_began(tmp_path, decisions):
    study = load_study(write_study(tmp_path, **PRICED))
    whole = run_study(study, tmp_path / "whole.db")
    with Database(tmp_path / "cut.db", writable=True) as database:
        ledger = Ledger.create(database, whole.events[0])
        for event in whole.events[1 : 1 + decisions]:
            ledger.append(event)
    assert run_study(study, tmp_path / "cut.db").events == whole.events
    assert audit(tmp_path / "cut.db").ok


def test_a_job_that_completes_without_readings_is_held_and_not_sent_again(cli, tmp_path, use_lab):
    keys = []

    class Empty(ReplayLab):
        def submit(self, job):
            keys.append(job.key)
            return JobReport(JobState.COMPLETED)

    use_lab(Empty)
    status, _, err = cli("run", write_study(tmp_path))
    assert (status, len(keys), "gave 0 readings" in err) == (1, 1, True)
    sent, seen = stored(tmp_path / "study.db")[-2:]
    assert (type(sent), seen.state) == (ev.JobSent, "unknown")


def test_a_job_that_run_left_at_an_inbox_is_cancelled_when_the_study_is_stopped(tmp_path):
    inbox = CAMPAIGN + 'lab = { kind = "inbox" }\n[service]\npoll_every = "0.05s"\n'
    path = write_study(tmp_path, campaigns=inbox)

    def die_once_queued(event):
        if isinstance(event, ev.JobSeen):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run_study(path, on_event=die_once_queued)
    path.write_text(path.read_text() + "approve_rounds = true\n")
    with serve(path) as service:
        service.controls.perform(ACTIONS["stop"](who="pat", why="wrong plate"))
        wait_for(lambda: list(tmp_path.glob("inbox/*/cancel")), "the lab to be told")


def test_a_second_run_of_the_same_study_is_refused(tmp_path):
    path, refusals = write_study(tmp_path), []

    def run_another(event):
        if isinstance(event, ev.StudyStarted):
            with pytest.raises(LabquotaError, match="another process") as refusal:
                run_study(path)
            refusals.append(refusal)

    assert run_study(path, on_event=run_another).ending
    assert len(refusals) == 1


def test_a_study_may_name_its_policys_version(cli, tmp_path):
    path = write_study(tmp_path, scheduler='policy = "race"\nwaves = 1')
    interrupt(path, None, 3)
    status, out, err = cli("run", path, "--policy", "race@2", "--json")
    assert (status, "Resuming" in err) == (0, True)
    path.write_text(path.read_text().replace('"race"', '"race@2"'))
    assert run_study(path, tmp_path / "pinned.db").to_json()["rounds"] == json.loads(out)["rounds"]
    assert audit(tmp_path / "pinned.db").ok
    status, _, err = cli("run", path, "--policy", "race@9")
    assert (status, "has no version '9'" in err) == (2, True)


def test_the_intent_is_stored_before_the_lab_hears_and_keys_are_never_reused(tmp_path, use_lab):
    keys = []

    class Watching(ReplayLab):
        def submit(self, job):
            assert isinstance(stored(tmp_path / "study.db")[-1], ev.JobSent)
            keys.append(job.key)
            return super().submit(job)

    use_lab(Watching)
    path = write_study(tmp_path)
    run_study(path)
    jobs = len(keys)
    run_study(path)
    assert len(keys) == jobs > 0
    run_study(path, name="again")
    assert len(set(keys)) == 2 * jobs


def test_a_job_in_doubt_stops_the_run_and_keeps_its_key(cli, tmp_path, use_lab):
    keys = []

    class Forgetful(ReplayLab):
        def submit(self, job):
            keys.append(job.key)
            return JobReport(JobState.UNKNOWN) if len(keys) == 1 else super().submit(job)

    use_lab(Forgetful)
    path = write_study(tmp_path)
    status, _, err = cli("run", path)
    assert (status, "cannot tell whether job" in err) == (1, True)
    status, _, err = cli("run", path)
    assert (status, "Resuming" in err, keys[1]) == (0, True, keys[0])


def test_a_lab_that_does_not_answer_is_asked_again_for_a_while(cli, tmp_path, use_lab, monkeypatch):
    keys = []

    class Flaky(ReplayLab):
        def submit(self, job):
            keys.append(job.key)
            if len(keys) <= 3:
                raise LabUnreachableError("no route")
            return super().submit(job)

    use_lab(Flaky)
    path = write_study(tmp_path)
    monkeypatch.setattr("scheduler.runner.foreground.POLL_SECONDS", 0)
    with monkeypatch.context() as impatient:
        impatient.setattr("scheduler.runner.foreground.PATIENCE_SECONDS", 0)
        status, _, err = cli("run", path)
    assert (status, "no route" in err) == (1, True)
    assert (cli("run", path)[0], keys[:4]) == (0, keys[:1] * 4)


def test_a_new_default_stop_alters_neither_a_stored_study_nor_its_audit(tmp_path, monkeypatch):
    path, db = write_study(tmp_path), tmp_path / "study.db"
    interrupt(path, db, after=3)
    assert stored(db)[0].plan.settings.stop_regret == 0.02
    assert load_study(path).plan().settings.stop_regret is None  # Each scenario resolves its own.
    monkeypatch.setattr("scheduler.engine.plan.STOP_REGRET_WITHOUT", 0.99)
    assert run_study(path, db).plan.stop_regret == 0.02
    assert audit(db).ok


def test_a_lab_that_is_not_ready_fails_check_and_run(cli, tmp_path, use_lab):
    class Closed(ReplayLab):
        def health(self):
            return Health(False, "door open")

    use_lab(Closed)
    for command in ("check", "run"):
        status, out, err = cli(command, write_study(tmp_path))
        assert (status, "door open" in out + err) == (1, True)


def test_a_finished_study_is_shown_and_a_changed_one_gets_a_fresh_name(cli, tmp_path):
    path = write_study(tmp_path)
    first = cli("run", path, "--json")[1]
    events = stored(tmp_path / "study.db")
    path.write_text("# A new comment\n" + path.read_text())
    _, out, err = cli("run", path, "--json")
    assert (out, "already finished" in err) == (first, True)
    _, out, err = cli("run", path, "--policy", "full", "--json")
    assert 'policy was "paper" and is now "full"' in err
    assert json.loads(out)["study"] == "study-2"
    assert "'study-2' has already finished" in cli("run", path, "--policy", "full")[2]
    assert "'study-3'" in cli("run", path, "--seed", "4")[2]
    assert stored(tmp_path / "study.db", "study") == events


@pytest.mark.parametrize(
    ("file", "old", "new", "expected"),
    [
        ("study.toml", "waves = 2", "waves = 3", "waves was 2 and is now 3"),
        ("study.toml", "batch = 4", "batch = 3", "batch of north was 4 and is now 3"),
        ("study.toml", "need = 0.8", "need = 0.7", "the gates of north changed"),
        ("study.toml", "at_least = 11", "at_least = 12", "rules of north changed"),
        ("study.toml", '"random"', '"gp-ucb"', "the agent bob"),
        ("study.toml", '"bob"', '"rob"', "the agents were ada, bob, cy"),
        ("designs.csv", "d00,0,0,-2", "d00,0,0,-3", "the data of north changed"),
    ],
)
def test_an_unfinished_study_that_changed_is_explained(cli, tmp_path, file, old, new, expected):
    path = write_study(tmp_path)
    interrupt(path, None, 5)
    (tmp_path / file).write_text((tmp_path / file).read_text().replace(old, new))
    status, out, err = cli("run", path)
    assert (status, out) == (2, "")
    assert expected in err
    assert "--study NEW-NAME" in err
    assert len(stored(tmp_path / "study.db")) == 5
    assert read_result(tmp_path / "study.db").ending is None


def test_a_budget_is_kept(tmp_path):
    path = write_study(tmp_path, scheduler="budget = 20\nshare_measurements = false")
    assert 0 < run_study(path, policy="uniform").measured <= 20


@pytest.mark.parametrize(
    ("text", "flags", "expected"),
    [
        (study_text(agents=AGENTS + '[[agents]]\nname = "far"'), [], "labquota allocate"),
        (study_text().replace('"random"', '"randm"'), [], "line 13, [[agents]] 'bob'"),
        (study_text(agents=""), [], "no agents"),
        (None, ["--policy", "papr"], "Did you mean 'paper'?"),
        (None, ["--seed", "-1"], "0 or more"),
        (None, ["--study", " "], "blank"),
        (None, ["--db", "mysql://app@127.0.0.1/lab"], "cannot be kept in 'mysql'"),
    ],
    ids=range(7),
)
def test_a_mistake_gives_status_2_and_no_database(cli, tmp_path, text, flags, expected):
    status, out, err = cli("run", write_study(tmp_path, text), *flags)
    assert (status, out) == (2, "")
    assert expected in err
    assert not (tmp_path / "study.db").exists()
