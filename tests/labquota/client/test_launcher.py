import fcntl
import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from scheduler.service.launching.launcher import Launcher, LaunchError, credential_names

LINK = "http://127.0.0.1/t/link"
TRIAL = "north/ada/1"
SLEEP = "import time; time.sleep(300)"
SLEEPER = [sys.executable, "-c", f"import os; print(os.getpid()); {SLEEP}"]


@pytest.fixture
def launcher(tmp_path):
    launcher = Launcher(tmp_path / "agents", tmp_path, ["ROBOT_TOKEN"], ["operator-secret"])
    yield launcher
    launcher.stop(TRIAL)


@pytest.fixture
def logged(launcher, eventually):
    """The processes whose ids the agent printed."""

    def read():
        eventually(lambda: (launcher.folder(TRIAL) / "agent.log").read_text().endswith("\n"))
        return [
            psutil.Process(int(pid))
            for pid in (launcher.folder(TRIAL) / "agent.log").read_text().split()
        ]

    return read


def has_ended(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_an_agent_gets_its_link_a_fresh_folder_and_none_of_our_secrets(
    launcher, tmp_path, monkeypatch, eventually
):
    withheld = {
        "LABQUOTA_TOKEN": "1",
        "PGPASSWORD": "2",
        "ASB_LAB_TOKEN": "3",
        "DATABASE_URL": "postgresql://lab:word@127.0.0.1/lab",
        "ROBOT_TOKEN": "robot-secret",
        "COPIED": "Bearer robot-secret",
        "UNNAMED": "operator-secret",
    }
    for name, value in {**withheld, "MODEL_KEY": "its own", "ASB_LAB_URL": "stale"}.items():
        monkeypatch.setenv(name, value)
    (tmp_path / "my agent.py").write_text(
        "import json, os, sys\n"
        "names = [name for name in sys.argv[2:] if name in os.environ]\n"
        "print(json.dumps([os.listdir(), sys.argv[1], names, os.environ['ASB_LAB_URL']]))\n"
        "open('litter', 'w').close()\n"
        "sys.exit('gave up')\n"
    )
    command = ["{python}", "my agent.py", "$HOME; *", "MODEL_KEY", *withheld]
    for start in (1, 2):
        assert launcher.start(TRIAL, launcher.resolve(command), LINK)
        eventually(lambda: not launcher.is_alive(TRIAL))
        assert (launcher.starts(TRIAL), launcher.exit_status(TRIAL)) == (start, 1)
    seen = json.dumps([[], "$HOME; *", ["MODEL_KEY"], LINK])
    assert (launcher.folder(TRIAL) / "agent.log").read_text().splitlines() == [seen, "gave up"] * 2


def test_stopping_ends_children_even_one_that_left_and_ignores_the_request(launcher, logged):
    child = f"import signal; signal.signal(signal.SIGTERM, signal.SIG_IGN); print(); {SLEEP}"
    agent = (
        "import os, subprocess, sys\n"
        f"child = subprocess.Popen([sys.executable, '-c', {child!r}], start_new_session=True,"
        " stdout=subprocess.PIPE)\n"
        f"child.stdout.readline(); print(os.getpid(), child.pid); {SLEEP}"
    )
    launcher.start(TRIAL, [sys.executable, "-c", agent], LINK)
    processes = logged()
    launcher.stop(TRIAL)
    assert [has_ended(process) for process in processes] == [True, True]
    assert not launcher.is_alive(TRIAL)


@pytest.mark.skipif(sys.platform == "win32", reason="Windows loses track of orphans")
def test_what_an_agent_leaves_behind_ends_with_it(launcher, eventually):
    agent = (
        f"import subprocess, sys; print(subprocess.Popen([sys.executable, '-c', {SLEEP!r}]).pid)"
    )
    launcher.start(TRIAL, [sys.executable, "-c", agent], LINK)
    eventually(lambda: not launcher.is_alive(TRIAL))
    pid = int((launcher.folder(TRIAL) / "agent.log").read_text())
    eventually(lambda: not psutil.pid_exists(pid) or has_ended(psutil.Process(pid)))
    assert launcher.exit_status(TRIAL) == 0


def test_a_restarted_service_takes_over_a_running_agent(launcher, tmp_path, logged):
    service = (
        "import os, pathlib; from scheduler.service.launching.launcher import Launcher\n"
        f"folder = pathlib.Path({str(tmp_path)!r})\n"
        f"Launcher(folder / 'agents', folder).start({TRIAL!r}, {SLEEPER!r}, {LINK!r})\n"
        "os._exit(9)"
    )
    assert subprocess.run([sys.executable, "-c", service], check=False).returncode == 9
    assert launcher.is_alive(TRIAL)
    assert not launcher.start(TRIAL, SLEEPER, LINK)
    (agent,) = logged()
    launcher.stop(TRIAL)
    assert has_ended(agent)


def test_starts_at_the_same_instant_make_one_copy(launcher, logged):
    with ThreadPoolExecutor(3) as pool:
        started = list(pool.map(lambda _: launcher.start(TRIAL, SLEEPER, LINK), range(3)))
    assert sorted(started) == [False, False, True]
    assert len(logged()) == launcher.starts(TRIAL) == 1


def test_an_agent_is_still_known_after_its_host_is_killed(launcher, logged, eventually):
    launcher.start(TRIAL, SLEEPER, LINK)
    (agent,) = logged()
    host = next(
        parent for parent in agent.parents() if "agent_host.py" in " ".join(parent.cmdline())
    )
    host.kill()
    eventually(lambda: has_ended(host))
    assert not launcher.start(TRIAL, SLEEPER, LINK)
    launcher.stop(TRIAL)
    assert has_ended(agent)


def test_a_process_that_inherited_an_agents_id_is_left_alone(launcher):
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as stranger:
        launcher.folder(TRIAL).mkdir(parents=True)
        record = {"run": 1, "pid": stranger.pid, "created": 1.0}
        (launcher.folder(TRIAL) / "agent.json").write_text(json.dumps(record))
        assert not launcher.is_alive(TRIAL)
        launcher.stop(TRIAL)
        stranger.communicate(b"\n")
    assert stranger.returncode == 0


def test_a_command_that_cannot_start_says_why(launcher, tmp_path):
    with pytest.raises(LaunchError, match="no program 'no-such-agent'"):
        launcher.resolve(["no-such-agent"])
    (tmp_path / "broken.exe").write_text("not a program")
    (tmp_path / "broken.exe").chmod(0o700)
    with pytest.raises(LaunchError, match=r"Cannot start '.*broken\.exe'"):
        launcher.start(TRIAL, launcher.resolve(["./broken.exe"]), LINK)
    assert not launcher.is_alive(TRIAL)


def test_every_trial_has_its_own_folder_inside_the_root(launcher, tmp_path):
    trials = ["..", "a/b", "a%2Fb", "A/b", "a\\b", "con", "é" * 300, "é" * 301]
    folders = [launcher.folder(trial) for trial in trials]
    assert {folder.resolve().parent for folder in folders} == {(tmp_path / "agents").resolve()}
    assert len({folder.name.casefold() for folder in folders}) == len(trials)
    assert all(len(folder.name) < 100 for folder in folders)


def test_credentials_are_found_in_the_settings_of_labs():
    labs = [{"token_env": "A", "url": "B"}, {"tls": {"key_env": "C"}, "user_env": None}]
    assert credential_names(labs) == {"A", "C"}


def test_the_lock_of_a_host_from_release_0_1_is_respected_and_its_file_is_kept(launcher):
    launcher.folder(TRIAL).mkdir(parents=True)
    path = launcher.folder(TRIAL) / "agent.lock"
    with path.open("ab") as held:
        fcntl.flock(held, fcntl.LOCK_EX | fcntl.LOCK_NB)
        assert launcher.is_alive(TRIAL) and not launcher.start(TRIAL, SLEEPER, LINK)
        fcntl.flock(held, fcntl.LOCK_UN)
        assert not launcher.is_alive(TRIAL) and launcher.start(TRIAL, SLEEPER, LINK)
        with pytest.raises(BlockingIOError):  # The new host has locked the same file.
            fcntl.flock(held, fcntl.LOCK_EX | fcntl.LOCK_NB)
