"""Each agent tries only files that its test made."""

import json

import pytest

import labquota
from scheduler.service.launching import confinement
from tests.scheduler.service import rig

needs_bubblewrap = pytest.mark.skipif(not confinement.bubblewrap(), reason="needs bubblewrap")
TRIES = """
import json, pathlib, sys, time
study = pathlib.Path(sys.argv[0]).parent

def readable(pattern):
    try:
        return any(path.read_bytes() for path in study.glob(pattern))
    except OSError:
        return False

pathlib.Path("waiting").touch()
while not pathlib.Path("go").exists():
    time.sleep(0.02)
patterns = ["designs.csv", "study.db*", "links.json", ".labquota/keys/*", "notes.txt", "own/data"]
patterns += [".labquota/trials/*/*-bob-*/run-1/*", "../outside/token", "../outside/other"]
found = [pattern for pattern in patterns if readable(pattern)]
(study / "written").write_text("x")
pathlib.Path("found.part").write_text(json.dumps(found))
pathlib.Path("found.part").rename("found.json")
"""
COMMAND = 'command = ["{python}", "tries.py"]\n'
HARNESS = 'harness = "tries"\n'
ITS_OWN = {"notes.txt", "own/data", "../outside/other"}
SECRETS = {"designs.csv", "study.db*", "links.json", ".labquota/keys/*", "../outside/token"}
EVERYTHING = ITS_OWN | SECRETS | {".labquota/trials/*/*-bob-*/run-1/*"}


@pytest.fixture
def tmp_path(tmp_path):
    (tmp_path / "my study").mkdir()
    return tmp_path / "my study"


@needs_bubblewrap
@pytest.mark.parametrize(
    ("top", "keys", "readable", "writes"),
    [
        ("", HARNESS, set(), False),
        ("", HARNESS + 'reads = ["own"]', {"own/data"}, False),
        ("", HARNESS + 'reads = [".."]', {"../outside/other"}, False),
        ("", HARNESS + "confine = false", EVERYTHING, True),
        ("", COMMAND, ITS_OWN, True),
        ("", COMMAND.replace("]", ', "designs.csv"]'), ITS_OWN | {"designs.csv"}, True),
        ("", COMMAND + "confine = true", set(), False),
        ("rules = 1", COMMAND, EVERYTHING, True),
    ],
)
def test_what_an_agent_can_read(serve, study, tmp_path, monkeypatch, top, keys, readable, writes):
    for name in ("notes.txt", "own/data", "../outside/token", "../outside/other"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("text")
    monkeypatch.setenv("LABQUOTA_TEST_FILE", str(tmp_path / "../outside/token"))
    (tmp_path / "tries.py").write_text(TRIES)
    campaigns = f"{rig.NO_LEARNING}[harnesses.tries]\n{COMMAND}"
    remote = serve(study(top, campaigns, ada=keys, bob='harness = "codex"\nmodel = "hangs"'))
    trials = remote.service.supervisor.folder
    rig.until(lambda: list(trials.glob("*-bob-*/run-1/seen.json")))
    (record,) = rig.until(lambda: list(trials.glob("*-ada-*/agent.json")))
    before = (tmp_path / "links.json").read_text()
    assert remote.act("reissue", role="viewer")["ok"]  # The links file is written again.
    rig.until(lambda: (tmp_path / "links.json").read_text() != before)
    (record.parent / "run-1" / "go").touch()
    found = record.parent / "run-1" / "found.json"
    rig.until(found.exists)
    assert set(json.loads(found.read_text())) == readable
    assert (tmp_path / "written").exists() == writes


@needs_bubblewrap
def test_a_command_sees_neither_prepared_readings_nor_an_inbox_that_fills_later(
    serve, study, tmp_path
):
    private = ["inbox/job/results.csv", "prepared/north/job.txt"]
    (tmp_path / "tries.py").write_text(TRIES.replace('["designs.csv",', f"[*{private},"))
    (tmp_path / "prepared/north").mkdir(parents=True)
    for name in ("notes.txt", private[1]):
        (tmp_path / name).write_text("text")
    remote = serve(study("", rig.NO_LEARNING + 'lab = { kind = "inbox" }', ada=COMMAND))
    trials = remote.service.supervisor.folder
    (waiting,) = rig.until(lambda: list(trials.glob("*-ada-*/run-1/waiting")))
    (tmp_path / "inbox/job").mkdir(parents=True)
    (tmp_path / private[0]).write_text("text")
    waiting.with_name("go").touch()
    rig.until(waiting.with_name("found.json").exists)
    assert json.loads(waiting.with_name("found.json").read_text()) == ["notes.txt"]


@needs_bubblewrap
def test_a_program_that_cannot_start_in_its_confinement_gives_no_outcome(study, tmp_path):
    (tmp_path / "agent").write_text(f"#!{tmp_path / 'no-interpreter'}\n")
    (tmp_path / "agent").chmod(0o700)
    result = labquota.run_study(study(ada='command = ["./agent"]'))
    assert not result.trials and "bwrap" in result.notes[0]


def test_check_warns_without_bubblewrap_and_an_explicit_wish_is_refused(study, cli, monkeypatch):
    monkeypatch.setattr(confinement, "bubblewrap", lambda: None)
    status, out, _ = cli("check", study(ada='harness = "claude-code"'), "--json")
    assert status == 0 and "ada could read the hidden values" in json.loads(out)["warnings"][-1]
    status, _, said = cli("run", study(ada='harness = "claude-code"\nconfine = true'))
    assert status == 2 and "bubblewrap does not work here" in said
