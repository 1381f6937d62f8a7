"""A backup is older than the lab. The bench runs whatever it is sent, so a repeat would show."""

import errno
import json
import os
import shutil
import sqlite3
import stat
import threading
import zipfile
from contextlib import closing
from datetime import datetime, timedelta

import pytest

import labquota
from labquota._api.backups import restoring
from labquota_base.errors import InputError
from scheduler.runner import restoration
from scheduler.state import events as ev
from tests.postgres import postgres_server
from tests.scheduler.service import bench_lab, rig
from tests.small_study import AGENTS
from tests.technician import INBOX, Technician, gain

PLAIN = rig.NO_LEARNING + rig.ON_BENCH
FIRST, SECOND = "c1-w1-r1-j1", "c1-w1-r2-j1"


@pytest.fixture(scope="module")
def server():
    with postgres_server() as server:
        yield server


@pytest.fixture(params=["sqlite", pytest.param("postgresql", marks=pytest.mark.release)])
def new_database(request, tmp_path):
    if request.param == "sqlite":
        return lambda name: tmp_path / f"{name}.db"
    server = request.getfixturevalue("server")
    return lambda name: server.new_database(f"{name}_{os.urandom(4).hex()}")


@pytest.fixture
def taken(serve, tmp_path):
    """A backup of a study whose first round is open. Its service has stopped."""
    remote = serve(campaigns=PLAIN)
    remote.reach("ordering")
    path = labquota.backup(remote.path, tmp_path / "backup.zip").path
    remote.stop()
    return path


def on_shared_bench(folder, bench, **parts):
    """A study whose lab outlives its folder."""
    lab = f"lab = {{ kind = 'bench', path = '{bench}' }}\n"
    return rig.live_study(folder, campaigns=rig.NO_LEARNING + lab, **parts)


def steps_run(bench):
    return sorted(key[key.rindex("-c1-") + 1 :] for key in bench_lab.executions(bench))


def settle(remote, key):
    designs = remote.operator.get(f"/api/jobs/{key}")["job"]["designs"]
    rows = [{"id": design, "gain": float(gain(design))} for design in designs]
    assert remote.act("settle-job", job=key, outcome="measured", results=rows)["ok"]


def test_a_backup_of_a_running_service_resumes_and_repeats_nothing(
    spawn, cli, tmp_path, bench, new_database
):
    home, db = tmp_path / "home", new_database("first")
    first = spawn(on_shared_bench(home, bench), db)
    (bench / "hold").touch()
    first.play(1)
    rig.until(lambda: (first.campaign()["job"] or {}).get("state") == "running")
    status, out, err = cli("backup", home / "study.toml", "--db", db, "--out", tmp_path, "--json")
    assert (status, err) == (0, "")
    (bench / "hold").unlink()
    first.play(2)
    expected = first.result()
    first.process.kill()
    first.process.join()
    shutil.rmtree(home)

    home, db = tmp_path / "elsewhere", new_database("second")
    status, out, err = cli("restore", json.loads(out)["path"], "--out", home, "--db", db)
    assert (status, "is paused" in out, "hunter2" in out + err) == (0, True, False)
    second = spawn(home / "study.toml", db)
    links = ["--links", second.log.with_suffix(".json")]
    assert second.status()["state"] == "paused"
    assert "labquota reconcile" in second.alert("restored")["message"]
    second.reach("grading")  # The job that was running is followed to its end.
    assert FIRST in cli("reconcile", *links)[1]
    at_lab = bench_lab.executions(bench)
    assert cli("reconcile", "--received", *at_lab, "--why", "its log", *links)[0] == 0
    for trial in first.links["trials"]:  # The old links, at the new address.
        link = trial["url"].replace(first.links["url"], second.links["url"])
        rig.Caller(second.http, link).take_turn(2)
    assert second.alert("unknown")["subject"] == SECOND
    settle(second, SECOND)
    result = second.result()
    for key in ("recommended", "ordered", "measured", "agents", "trials"):
        assert result[key] == expected[key]
    assert (steps_run(bench), second.status()["alerts"]) == ([FIRST, SECOND], [])
    assert labquota.audit(db).ok


def test_a_backup_is_consistent_under_writes_and_moves_between_databases(
    serve, tmp_path, new_database
):
    remote, done = serve(db=new_database("busy"), service="requests_per_second = 9999"), []

    def write():
        while not done:
            assert remote.act("reissue", role="viewer")["ok"]

    writer = threading.Thread(target=write)
    writer.start()
    try:
        backups = [labquota.backup(remote.path, tmp_path / f"{n}.zip", remote.db) for n in range(3)]
    finally:
        done.append(True)
        writer.join()
    assert [each.problems for each in backups] == [[]] * 3
    assert len({each.studies["study"] for each in backups}) > 1
    for number, db in enumerate([tmp_path / "copy.db", new_database("moved")]):
        labquota.restore(backups[number].path, tmp_path / f"restored{number}", db)
        assert labquota.audit(db).ok
    other = rig.live_study(tmp_path / "other", agents=AGENTS, campaigns=rig.NO_LEARNING)
    assert labquota.run_study(other, db, name="next").measured  # Its row gets an id of its own.


def test_a_job_that_the_backup_had_only_meant_to_send_is_not_sent_again(serve, tmp_path, bench):
    remote = serve(on_shared_bench(tmp_path / "home", bench))
    (bench / "away").touch()
    remote.play(1)
    remote.alert("unreachable")
    path = labquota.backup(remote.path, tmp_path / "b.zip").path
    (bench / "away").unlink()
    remote.reach("ordering", round=2)
    remote = serve(labquota.restore(path, tmp_path / "new").study)
    assert remote.act("resume")["ok"]  # Which does not say what the lab has.
    assert "labquota reconcile" in remote.alert("unknown")["message"]
    assert remote.act("reconcile", received=[FIRST])["ok"]
    settle(remote, FIRST)
    remote.play(2)
    remote.result()
    assert steps_run(bench) == [FIRST, SECOND]


def test_a_job_whose_designs_the_backup_has_keeps_its_name(serve, tmp_path, bench):
    """As with a job that `run` is waiting for, the ledger does not say that it was sent."""
    remote = serve(on_shared_bench(tmp_path / "home", bench, service="approve_rounds = true"))
    remote.play(1)
    name = rig.until(lambda: remote.operator.get(f"/api/jobs/{FIRST}").get("job"))["lab_key"]
    path = labquota.backup(remote.path, tmp_path / "b.zip").path
    remote = serve(labquota.restore(path, tmp_path / "new").study)
    assert remote.operator.get(f"/api/jobs/{FIRST}")["job"]["lab_key"] == name


def test_a_restore_that_fails_amid_an_inbox_can_be_run_again(serve, tmp_path, monkeypatch):
    remote, new, place = (
        serve(campaigns=rig.NO_LEARNING + INBOX),
        tmp_path / "new",
        restoring._place,
    )
    (tmp_path / "inbox" / "old").mkdir(parents=True)
    for name in ("batch.csv", "results.csv"):
        (tmp_path / "inbox" / "old" / name).write_text(name)
    path = labquota.backup(remote.path, tmp_path / "b.zip").path

    def until_full(source, target):
        if target.name == "results.csv":
            raise OSError(errno.ENOSPC, "No space left on device")
        place(source, target)

    with monkeypatch.context() as full:
        full.setattr(restoring, "_place", until_full)
        with pytest.raises(InputError, match="No space"):
            labquota.restore(path, new)
    labquota.restore(path, new)
    assert (new / "inbox" / "old" / "results.csv").read_text() == "results.csv"


def test_other_designs_under_a_reused_key_go_out_under_a_new_name(serve, tmp_path, bench):
    remote = serve(on_shared_bench(tmp_path / "home", bench))
    remote.reach("ordering")
    path = labquota.backup(remote.path, tmp_path / "b.zip").path
    remote.play(1)
    remote.reach("ordering", round=2)
    for folder in ("once", "twice"):
        remote = serve(labquota.restore(path, tmp_path / folder).study)
        assert remote.act("reconcile", received=["c2-w1-r1-j1"])["code"] == 400
        assert remote.act("reconcile", received=[FIRST])["ok"]
        designs = remote.trial("ada").best(8)[4:]
        assert [remote.trial(name).order(designs)["ok"] for name in ("ada", "bob")] == [True] * 2
        assert "other designs" in remote.alert("unknown")["message"]
        assert remote.act("reconcile", received=[])["ok"]
        remote.reach("ordering", round=2)
        rows = remote.operator.get(f"/api/jobs/{FIRST}")["job"]["results"]
        assert {row["id"]: row["gain"] for row in rows} == {d: gain(d) for d in designs}
    assert len(set(bench_lab.executions(bench))) == 3
    name = remote.operator.get(f"/api/jobs/{FIRST}")["job"]["lab_key"]
    again = labquota.backup(remote.path, tmp_path / "again.zip").path
    remote = serve(labquota.restore(again, tmp_path / "thrice").study)
    assert remote.operator.get(f"/api/jobs/{FIRST}")["job"]["lab_key"] == name
    assert name in bench_lab.executions(bench)


def test_an_inbox_gives_back_the_same_job_and_never_another(serve, tmp_path):
    remote = serve(campaigns=rig.NO_LEARNING + INBOX)
    with Technician(tmp_path) as technician:
        remote.reach("ordering")
        path = labquota.backup(remote.path, tmp_path / "b.zip").path
        remote.play(1, 2)
        remote.result()
        lost = sorted(technician.batches)
        db = tmp_path / "restored.db"
        remote = serve(labquota.restore(path, tmp_path, db).study, db)
        assert remote.operator.get("/api/restoration")["in_inboxes"] == lost
        assert remote.act("reconcile", received=lost[:1])["ok"]
        remote.play(1)
        remote.reach("ordering", round=2)
        assert sorted(technician.batches) == lost
        designs = remote.trial("ada").best(12)[8:]
        assert [remote.trial(name).order(designs)["ok"] for name in ("ada", "bob")] == [True] * 2
        remote.result()
    first, second = (remote.operator.get(f"/api/jobs/{key}")["job"] for key in (FIRST, SECOND))
    assert (first["lab_key"], len(technician.batches)) == (lost[0], 3)
    assert sorted(technician.batches[second["lab_key"]]) == sorted(designs)
    assert {row["id"]: row["gain"] for row in second["results"]} == {d: gain(d) for d in designs}
    assert labquota.audit(db).ok


def test_the_age_of_a_backup_costs_no_agent_its_deadline(serve, tmp_path, monkeypatch):
    class Later(datetime):
        @classmethod
        def now(cls, zone):
            return datetime.now(zone) + timedelta(days=1)

    monkeypatch.setattr(restoration, "datetime", Later)
    remote = serve(campaigns=PLAIN)
    before = datetime.fromisoformat(remote.reach("ordering")["deadline"])
    path = labquota.backup(remote.path, tmp_path / "b.zip").path
    assert remote.act("reconcile", received=[])["code"] == 409
    remote = serve(labquota.restore(path, tmp_path / "new").study)
    assert datetime.fromisoformat(remote.campaign()["deadline"]) >= before + timedelta(days=1)


def test_an_agent_that_ran_after_the_backup_is_started_again_in_the_same_folder(serve, tmp_path):
    command = json.dumps(["{python}", str(rig.PLAYER), "1"])
    agents = f"{rig.outside('bob', 'ada')}command = {command}\n"
    campaigns = rig.NO_LEARNING.replace("rounds = 2", "rounds = 1")

    def ordered_by_ada(remote):
        for wave in (1, 2):
            remote.trial("bob", wave=wave).take_turn(1)
        trials = remote.result()["trials"]
        remote.stop()
        return [trial["ordered"] for trial in trials if trial["agent"] == "ada"]

    remote = serve(scheduler="waves = 2", agents=agents, campaigns=campaigns)
    remote.reach("ordering", awaited=["bob"])
    path = labquota.backup(remote.path, tmp_path / "backup.zip").path
    assert ordered_by_ada(remote) == [4, 4]
    for file in tmp_path.glob("study.db*"):
        file.unlink()
    assert ordered_by_ada(serve(labquota.restore(path, tmp_path).study)) == [4, 4]


def test_a_backup_holds_what_the_study_names_and_is_private(serve, tmp_path, monkeypatch):
    monkeypatch.setenv("LABQUOTA_KEY", "k" * 40)
    home, script = tmp_path / "project" / "study", "#!/bin/sh\n"
    agents = rig.outside("ada") + 'command = ["{python}", "agent.py"]\n'
    agents += 'reads = ["notes.txt"]\n' + rig.outside("bob")
    campaigns = rig.NO_LEARNING.replace("designs.csv", "../data/d.csv") + INBOX
    campaigns = campaigns.replace("seed_designs = 3", 'seed_designs = "seeds.csv"')
    path = rig.live_study(
        home, agents=agents, campaigns=campaigns + '[priors]\nresults = "past.csv"'
    )
    (home / "../data").mkdir()
    (home / "designs.csv").rename(home / "../data/d.csv")
    texts = {"seeds.csv": "id\nd11\nd22\n", "agent.py": script, "helper.py": "", "diary.txt": ""}
    texts |= {"past.csv": "agent,campaign,successes,trials\nada,north,1,2\nbob,north,0,2\n"}
    texts |= {"notes.txt": ""}
    for name, text in texts.items():
        (home / name).write_text(text)
    (home / "agent.py").chmod(0o755)
    for name in ("inbox/old/results.csv", "inbox/.drafts/a/batch.csv", "prepared/a/entry.json"):
        (home / name).parent.mkdir(parents=True)
        (home / name).write_text("{}")
    first = serve(path)
    backup = labquota.backup(path, f"{tmp_path}/backups/", include=[home / "helper.py"])
    assert (backup.problems, list(backup.path.parent.iterdir())) == ([], [backup.path])
    monkeypatch.delenv("LABQUOTA_KEY")
    new = tmp_path / "new"
    restored = labquota.restore(backup.path, new)
    files = {file.relative_to(new).as_posix() for file in new.rglob("*") if file.is_file()}
    named = {"study.toml", "study.db", "inbox/old/results.csv", "prepared/a/entry.json"}
    named |= texts.keys() - {"diary.txt"}
    others = {name for name in files if not name.startswith("study/.labquota/keys/")}
    assert others == {"data/d.csv", *(f"study/{name}" for name in named)}
    if os.name == "posix":
        modes = {p: stat.S_IMODE(p.stat().st_mode) for p in [backup.path, new, *new.rglob("*")]}
        assert modes == {p: 0o700 if p.is_dir() or p.name == "agent.py" else 0o600 for p in modes}
    assert serve(restored.study).links["operator_token"] == first.links["operator_token"]


def test_an_included_folder_brings_no_second_copy_of_the_database(serve, tmp_path):
    remote = serve()
    with zipfile.ZipFile(labquota.backup(remote.path, tmp_path, include=[tmp_path]).path) as file:
        assert [name for name in file.namelist() if ".db" in name] == ["ledger.db"]
        assert "files/links.json" in file.namelist()


def test_a_study_that_uses_no_reagents_goes_on_at_once(serve, tmp_path):
    remote = serve(campaigns=rig.NO_LEARNING)
    remote.play(1)
    restored = labquota.restore(labquota.backup(remote.path, tmp_path).path, tmp_path / "new")
    remote = serve(restored.study)
    remote.play(2)
    assert (restored.paused, remote.result()["ordered"]) == ([], 16)


def test_a_backup_that_would_not_resume_is_written_and_fails(taken, cli, tmp_path):
    study = tmp_path / "study.toml"
    study.write_text(study.read_text().replace("capacity = 9", "capacity = 8"))
    shutil.rmtree(tmp_path / ".labquota")
    status, _, err = cli("backup", study, "--out", tmp_path / "poor.zip")
    assert (status, "key that is missing" in err, "was 9 and is now 8" in err) == (1, True, True)
    assert labquota.restore(tmp_path / "poor.zip", tmp_path / "new").paused == ["study"]


def test_nothing_is_overwritten(taken, cli, tmp_path):
    (tmp_path / "edited").mkdir()
    (tmp_path / "edited" / "designs.csv").write_text("mine")
    (tmp_path / "gone.db-wal").write_text("the latest events")

    def everything():
        return {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}

    before, new = everything(), ["restore", taken, "--out", tmp_path / "new", "--db"]
    for words, problem in [
        (["backup", tmp_path / "study.toml", "--out", taken], "already exists"),
        (["restore", taken, "--out", tmp_path / "edited"], "differs from the backup's"),
        (["restore", taken, "--out", taken], "not a folder"),
        ([*new, tmp_path / "study.db"], "already holds the study"),
        ([*new, tmp_path / "gone.db"], "log of a database that is gone"),
        ([*new, tmp_path / "designs.csv"], "not a database"),
    ]:
        status, _, err = cli(*words)
        assert (status, problem in err) == (2, True), err
    assert everything() == before


def test_a_broken_chain_is_not_backed_up(taken, cli, tmp_path):
    with closing(sqlite3.connect(tmp_path / "study.db")) as database, database:
        database.execute(
            "UPDATE events SET payload = replace(payload, '4', '3') WHERE sequence = 2"
        )
    status, _, err = cli("backup", tmp_path / "study.toml", "--out", tmp_path / "out" / "b.zip")
    assert (status, "study.db, study 'study', event 2" in err) == (2, True), err
    assert list((tmp_path / "out").iterdir()) == []


@pytest.mark.parametrize(
    ("member", "old", "new", "problem"),
    [
        ("files/designs.csv", b"d00", b"d0O", "designs.csv was changed"),
        ("manifest.json", b'"format": 1', b'"format": 2', "newer labquota"),
        ("manifest.json", b'"study": "', b'"study": "0', "not the one that it lists"),
        ("manifest.json", b'"study.toml"', b'"../study.toml"', "not a backup"),
        (None, None, None, "damaged"),
    ],
)
def test_a_damaged_backup_restores_nothing(taken, cli, tmp_path, member, old, new, problem):
    bad = tmp_path / "bad.zip"
    with zipfile.ZipFile(taken) as source, zipfile.ZipFile(bad, "w") as copy:
        for name in source.namelist():
            data = source.read(name)
            copy.writestr(name, data.replace(old, new) if name == member else data)
    if member is None:
        bad.write_bytes(taken.read_bytes()[:-100])
    status, _, err = cli("restore", bad, "--out", tmp_path / "new")
    assert (status, problem in err, list((tmp_path / "new").iterdir())) == (2, True, []), err
    assert rig.stored(tmp_path / "study.db", ev.StudyPaused) == []
