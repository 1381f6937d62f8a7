"""From a bare list of designs to a verdict."""

import json
import shutil

import pytest

from lab_adapters.conformance import wait_for
from lab_adapters.inbox import InboxLab
from labquota import load_study, run_study
from labquota._api.serve import serve
from scheduler.campaigns.prepared import PreparedJobs
from scheduler.runner import foreground
from scheduler.service.operator.actions import Action
from scheduler.state import events as ev
from tests.control_wells import controls_by_wave
from tests.small_study import CAMPAIGN, HISTORY_COLUMNS, SOUTH, write_study
from tests.technician import INBOX, Technician, gain, write_bare_study

SEEDS_AND_HELD_OUT = 3 + 25
BUDGET = 'policy = "paper"\nwaves = 2\nbudget = {}'


@pytest.fixture(autouse=True)
def quick_polls(monkeypatch):
    monkeypatch.setattr(foreground, "POLL_SECONDS", 0.01)


@pytest.fixture
def ask(cli):
    def ask(*words):
        status, out, err = cli(*words, "--json")
        assert status == 0, err
        return json.loads(out)

    return ask


def kill_at(monkeypatch, owner, method):
    def die(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(owner, method, die)


def test_a_bare_list_of_designs_comes_to_a_verdict_through_the_inbox(tmp_path, cli, ask):
    lab = 'controls = ["d99"]\nlab = { kind = "inbox", settle = 0, replicates = 2, plate = 96 }\n'
    study = write_bare_study(tmp_path, CAMPAIGN + lab, scheduler=BUDGET.format(130))
    checked = cli("check", study)[1]
    assert "will make 56 measurements" in checked
    assert "readings will show which designs qualify" in checked
    status, _, err = cli("run", study)
    assert status == 2
    assert "labquota prepare study.toml" in err
    assert not (tmp_path / "inbox").exists()

    ledger = []
    with Technician(tmp_path) as technician:
        assert ask("prepare", study)["budget_left"] == 130 - 56
        assert ask("prepare", study)["measured"] == technician.wells.total() == 56
        assert ask("allocate", study)["budget_left"] == 130 - 56
        result = run_study(study, on_event=ledger.append)
    assert result.ending is not None
    assert any(trial.outcome is not None for trial in result.trials)
    assert 56 < result.measured == result.spent == technician.wells.total() <= 130
    assert ask("run", study)["recommended"] == result.recommended
    assert len(ledger[0].source["campaigns"]["north"]["prepared"]) == SEEDS_AND_HELD_OUT
    waves = {e.wave for e in ledger if isinstance(e, ev.RoundOpened)}
    drift = controls_by_wave(ledger)["north"]["d99"]
    assert {wave: [r.values["gain"] for r in drift[wave]] for wave in drift} == {
        wave: [gain("d99")] for wave in waves
    }
    assert cli("audit", "--db", study.with_suffix(".db"))[0] == 0


@pytest.mark.parametrize("sharing", ['"round"', "false"])
def test_replay_and_the_inbox_give_the_same_quotas_and_verdict(tmp_path, ask, sharing):
    scheduler = f'policy = "paper"\nwaves = 2\nshare_measurements = {sharing}'
    recorded, bench = tmp_path / "recorded", tmp_path / "bench"
    recorded.mkdir(), bench.mkdir()
    replayed = ask("run", write_study(recorded, scheduler=scheduler))
    study = write_bare_study(bench, scheduler=scheduler)
    with Technician(bench):
        ask("prepare", study)
        live = ask("run", study)
    assert live["measured"] == replayed["measured"] + SEEDS_AND_HELD_OUT
    for key in ("rounds", "trials", "agents", "recommended", "ordered", "ending"):
        assert live[key] == replayed[key]


def test_a_served_study_raises_an_alert_for_a_held_plate_and_takes_an_upload(tmp_path, ask):
    study = write_bare_study(tmp_path, CAMPAIGN + INBOX + '[service]\npoll_every = "0.05s"\n')
    technician = Technician(tmp_path)
    with technician:
        ask("prepare", study)
    with serve(study) as service:
        wait_for(lambda: list(tmp_path.glob("inbox/*-j1/batch.csv"))[1:], "the first round's job")
        technician.read = lambda design: "twelve"
        technician.work()
        wait_for(lambda: service.overview.status()["alerts"], "an alert")
        assert [alert["kind"] for alert in service.overview.status()["alerts"]] == ["held"]
        with service.live.reading() as state:
            job = state.job("north")
        rows = [f"{design},{gain(design)}\n" for design in (*job.designs, job.designs[0])]
        mended = "".join(["id,gain\n", *rows]).encode()
        signed = Action(who="kim", why="mended")
        service.bench.upload(job.key, "mended.csv", mended, signed, reduce="replicates")
        status = service.overview.status()
    assert status["alerts"] == []
    assert status["measured"] == SEEDS_AND_HELD_OUT + len(job.designs) + 1


@pytest.mark.parametrize(
    ("owner", "method"),
    [(InboxLab, "submit"), (InboxLab, "_send"), (InboxLab, "_look"), (PreparedJobs, "end")],
)
def test_no_kill_has_a_design_measured_twice(tmp_path, cli, ask, monkeypatch, owner, method):
    study = write_bare_study(tmp_path)
    with Technician(tmp_path) as technician:
        with monkeypatch.context() as patch:
            kill_at(patch, owner, method)
            assert cli("prepare", study)[0] == 130
        assert cli("run", study)[0] == 2
        assert ask("prepare", study)["measured"] == SEEDS_AND_HELD_OUT
    assert list(technician.wells.values()) == [1] * SEEDS_AND_HELD_OUT


@pytest.mark.parametrize(("end", "charged"), [("not-run", 1), ("failed", 2)])
def test_an_unknown_job_waits_for_the_operator(tmp_path, cli, ask, monkeypatch, end, charged):
    study = write_bare_study(tmp_path)
    with monkeypatch.context() as patch:
        kill_at(patch, InboxLab, "_look")
        cli("prepare", study)
    (job,) = tmp_path.glob("inbox/prepare-*")
    assert "the lab knows" in cli("prepare", study, "--resolve", f"{job.name}={end}")[2]
    shutil.rmtree(job)
    status, _, err = cli("prepare", study)
    assert (status, list(tmp_path.glob("inbox/prepare-*"))) == (1, [])
    assert f"--resolve {job.name}=not-run" in err
    with Technician(tmp_path):
        done = ask("prepare", study, "--resolve", f"{job.name}={end}")
    assert done["measured"] == charged * SEEDS_AND_HELD_OUT


def test_a_well_that_keeps_failing_is_charged_and_its_design_returns_to_the_pool(tmp_path, ask):
    study = write_bare_study(tmp_path)
    (before,) = load_study(study).campaigns
    dry = before.ids[before.holdout[0]]
    with Technician(tmp_path, lambda design: "Invalid" if design == dry else gain(design)):
        done = ask("prepare", study)
    assert (done["measured"], done["campaigns"][0]["lost"]) == (SEEDS_AND_HELD_OUT + 1, [dry])
    (after,) = load_study(study).campaigns
    assert set(after.pool) - set(before.pool) == {before.rows[dry]}


def test_nothing_is_sent_that_the_budget_cannot_pay_for(tmp_path, cli):
    study = write_bare_study(tmp_path, scheduler=BUDGET.format(27))
    for command in ("check", "prepare"):
        status, _, err = cli(command, study)
        assert status == 2
        assert "comes to 28, and the budget is 27" in err
    assert not (tmp_path / "inbox").exists()


def test_campaigns_on_one_robot_take_turns(tmp_path, cli, ask, monkeypatch):
    robot = 'lab = "bench"\n'
    tables = CAMPAIGN + robot + SOUTH + robot + '[labs.bench]\nkind = "inbox"\nsettle = 0\n'
    study = write_bare_study(tmp_path, tables)
    with monkeypatch.context() as patch:
        kill_at(patch, foreground.time, "sleep")
        cli("prepare", study)
    assert len(list(tmp_path.glob("inbox/prepare-*"))) == 1
    with Technician(tmp_path):
        assert ask("prepare", study)["spent"] == 3 * SEEDS_AND_HELD_OUT


def test_readings_stay_with_their_designs_and_their_split(tmp_path, ask):
    study = write_bare_study(tmp_path)
    other = tmp_path / "other.toml"
    other.write_text(study.read_text().replace("seed = 3", "seed = 4"))
    with Technician(tmp_path) as technician:
        ask("prepare", study)
        identity = load_study(study).campaigns[0].identity
        assert ask("prepare", other)["measured"] == SEEDS_AND_HELD_OUT
    assert set(technician.wells.values()) == {1}
    assert load_study(study).campaigns[0].identity == identity
    rows = [f"d{x}{y},{x + 10},{y}" for x in range(10) for y in range(10)]
    (tmp_path / "designs.csv").write_text("\n".join(["id,x,y", *rows, ""]))
    assert ask("prepare", study, "--dry-run")["to_measure"] == SEEDS_AND_HELD_OUT


@pytest.mark.parametrize(
    ("gate", "remedy"),
    [
        ('rule = "standouts", top = 9, need = 4', 'rule = "hits"'),
        ('rule = "hits", at_least = 11, need = "auto"', "labquota calibrate"),
    ],
)
def test_check_refuses_a_gate_that_cannot_be_graded_live(tmp_path, cli, gate, remedy):
    campaign = CAMPAIGN.replace('rule = "hits", at_least = 11, need = 4', gate)
    status, _, err = cli("check", write_bare_study(tmp_path, campaign + INBOX))
    assert status == 2
    assert remedy in err


def test_prepared_values_serve_calibration_simulation_and_a_rehearsal(tmp_path, cli, ask):
    study = write_bare_study(tmp_path)
    assert "labquota prepare" in cli("calibrate", study)[2]
    with Technician(tmp_path):
        ask("prepare", study)

    (gates,) = ask("calibrate", study, "--splits", 2, "--reference", "ridge-greedy")["campaigns"]
    assert gates["surrogate"]["predicted"] == 100 - SEEDS_AND_HELD_OUT
    quickly = ("--policy", "paper", "--repeats", 2, "--runs", 2, "--jobs", 1, "--no-curves")
    assert "surrogate results" in " ".join(ask("simulate", study, *quickly)["notes"])

    study.write_text(study.read_text().replace(INBOX, 'lab = { kind = "twin", noise = 1 }\n'))
    (accuracy,) = ask("check", study)["campaigns"][0]["lab"]["accuracy"]
    assert accuracy == gates["surrogate"]["accuracy"][0]
    ledgers = [[], []]
    for number, ledger in enumerate(ledgers):
        run_study(study, tmp_path / f"{number}.db", on_event=ledger.append)
    first, second = ([e.readings for e in each if isinstance(e, ev.JobEnded)] for each in ledgers)
    assert first == second
    assert all(reading.predicted for readings in first for reading in readings)


def test_a_twin_predicts_its_own_seed_values_and_a_real_lab_never_gets_them(tmp_path, ask):
    study = write_bare_study(tmp_path, CAMPAIGN + 'lab = { kind = "twin" }\n')
    rows = [
        f"d{x}{y},{x},{y},{gain(f'd{x}{y}') if x == y else ''}"
        for x in range(10)
        for y in range(10)
    ]
    (tmp_path / "designs.csv").write_text("\n".join(["id,x,y,gain", *rows, ""]))
    rehearsed = ask("prepare", study)
    assert rehearsed["prepared"]
    study.write_text(study.read_text().replace('"twin"', '"inbox"'))
    assert ask("check", study)["prepare"]["to_measure"] == rehearsed["measured"] > 0


def test_allocate_charges_replicates_and_controls(tmp_path, ask):
    lab = 'controls = 3\nlab = { kind = "inbox", replicates = 2 }\n'
    study = write_study(tmp_path, campaigns=CAMPAIGN + lab, scheduler=BUDGET.format(100))
    (tmp_path / "history.csv").write_text(f"{HISTORY_COLUMNS}\nada,north,1,1,4,4,1\n")
    advice = ask("allocate", study, "--history", tmp_path / "history.csv")
    assert advice["budget_left"] == 100 - 2 * (4 + 3)
