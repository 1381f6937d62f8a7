"""Starts, watches and stops the agents that a study file gives as a `command` or a `harness`."""

import hashlib
import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import threading
import time
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import psutil
from filelock import Timeout

from labquota_base.errors import LabquotaError
from scheduler.service.launching import agent_host

LINK_VARIABLE = "ASB_LAB_URL"
OWN_PYTHON = "{python}"

_PRIVATE_PREFIXES = ("LABQUOTA_", "PG")
_PRIVATE_NAMES = ("DATABASE_URL", "ASB_LAB_TOKEN", "CREDENTIALS_DIRECTORY")
_SHORTEST_SECRET = 8  # A shorter one turns up inside harmless values by chance.
_STOP_SECONDS = 30


class LaunchError(LabquotaError):
    """An agent's command could not be started or stopped, which says nothing about the agent."""


class Launcher:
    """Runs at most one copy of each trial's agent.

    All that it knows is on disk, so a new launcher on the same `root` takes over from an old one.
    A `trial` is any name that is unique in the study and stays the same through a restart.

    Args:
        root: Gets a folder for each trial, with `agent.log` and a fresh `run-N` for each start.
        study_folder: Where the relative paths in a command start.
        secret_names: Environment variables to withhold, such as a lab's credentials.
        secret_values: Secrets, such as the database URL. Any variable that holds one is withheld.
    """

    def __init__(
        self,
        root: Path,
        study_folder: Path,
        secret_names: Iterable[str] = (),
        secret_values: Iterable[str] = (),
    ) -> None:
        self._root = root.absolute()
        self._study_folder = study_folder.resolve()
        self._secret_names = {name.upper() for name in (*secret_names, *_PRIVATE_NAMES)}
        self._secret_values = set(secret_values)

    def folder(self, trial: str) -> Path:
        """The folder of a trial's log and workspaces."""
        readable = re.sub(r"[^A-Za-z0-9]+", "-", trial).strip("-")[:60]
        # The hash keeps apart names that differ only in letter case or punctuation.
        return self._root / f"{readable}-{hashlib.sha256(trial.encode()).hexdigest()[:8]}"

    def workspace(self, trial: str, run: int) -> Path:
        """The folder in which one start of a trial's agent works."""
        return self.folder(trial) / f"run-{run}"

    def resolve(self, command: Sequence[str], plain: Collection[str] = ()) -> list[str]:
        """The command with the study's files named in full. `plain` words never name a file."""
        program, *arguments = [sys.executable if word == OWN_PYTHON else word for word in command]
        if Path(program).name != program:
            program = str(self._study_folder / program)
        found = shutil.which(program, path=search_path())
        if found is None:
            raise LaunchError(
                f"There is no program {command[0]!r} that can be run. Put it on the PATH, or give "
                "its path from the study file's folder."
            )
        return [
            str(Path(found).absolute()),
            *(w if w in plain else self._beside_study(w) for w in arguments),
        ]

    def start(
        self,
        trial: str,
        command: Sequence[str],
        url: str,
        variables: Mapping[str, str] | None = None,
        log: Path | None = None,
    ) -> bool:
        """Run a resolved command unless the trial's agent is running. Returns whether it did."""
        if self.is_alive(trial):
            return False
        environment, run = self.environment(), self.starts(trial) + 1
        request = {
            "command": list(command),
            "environment": {**environment, **(variables or {}), LINK_VARIABLE: url},
            "run": run,
            "workspace": str(self.workspace(trial, run)),
            "log": str(log or self.folder(trial) / agent_host.LOG),
        }
        try:
            self.folder(trial).mkdir(mode=0o700, parents=True, exist_ok=True)
            reply = _start_host(self.folder(trial), request, environment)
        except OSError as error:
            reply = {"state": "failed", "reason": error.strerror or str(error)}
        if reply["state"] == "failed":
            raise LaunchError(f"Cannot start {command[0]!r}: {reply['reason']}.")
        return reply["state"] == "started"

    def is_alive(self, trial: str) -> bool:
        """Whether the trial's agent is running, whichever launcher started it."""
        folder = self.folder(trial)
        return _has_host(folder) or agent_host.recorded_agent(folder) is not None

    def starts(self, trial: str) -> int:
        """How many times the trial's agent has been started."""
        return int(agent_host.read_record(self.folder(trial)).get("run", 0))

    def exit_status(self, trial: str) -> int | None:
        """How the latest start ended. None if it has not, or if the machine went down under it."""
        return agent_host.read_record(self.folder(trial)).get("status")

    def stop(self, *trials: str, wait: bool = True) -> None:
        """End these trials' agents and all that they started. One that has ended is left alone."""
        folders = [self.folder(trial) for trial in trials]
        deadline = time.monotonic() + _STOP_SECONDS
        # The request is repeated, since a host that was still starting clears it.
        while (running := _ask_to_stop(folders)) and wait:
            if time.monotonic() > deadline:
                raise LaunchError(f"The agent in {running[0]} did not stop.")
            time.sleep(0.05)
        for folder in folders:
            if not _has_host(folder) and (orphan := agent_host.recorded_agent(folder)):
                with suppress(psutil.Error):
                    agent_host.end_processes([orphan, *orphan.children(recursive=True)])

    def suspend(self, trial: str, suspended: bool) -> None:
        """Freeze a trial's agent and its child processes, or let them run again."""
        if agent := agent_host.recorded_agent(self.folder(trial)):
            for _ in range(2):  # A process may start another before it is frozen.
                with suppress(psutil.Error):
                    for process in (agent, *agent.children(recursive=True)):
                        with suppress(psutil.Error):
                            process.suspend() if suspended else process.resume()

    def _beside_study(self, word: str) -> str:
        path = self._study_folder / word
        with suppress(OSError, ValueError):  # A prompt can be too long to be a file's name.
            # A bare word such as "run" stays a word, even beside a folder of that name.
            if path.is_file() or (path.is_dir() and "/" in word.replace(os.sep, "/")):
                return str(path)
        return word

    def environment(self) -> dict[str, str]:
        """Our environment, without the study's secrets."""
        named = [value for name, value in os.environ.items() if name.upper() in self._secret_names]
        secrets = [text for text in (*named, *self._secret_values) if len(text) >= _SHORTEST_SECRET]
        shared = {
            name: value
            for name, value in os.environ.items()
            if self._secret_names.isdisjoint([name.upper(), name.upper().removesuffix("_FILE")])
            and not name.upper().startswith(_PRIVATE_PREFIXES)
            and not any(secret in value for secret in secrets)
        }
        return shared | {"PATH": search_path(), "PYTHONUNBUFFERED": "1"}


def credential_names(lab_settings: Iterable[Mapping[str, object]]) -> set[str]:
    """The environment variables that labs name in settings such as `token_env`."""
    names = set()
    for settings in lab_settings:
        for key, value in settings.items():
            if isinstance(value, Mapping):
                names |= credential_names([value])
            elif key.endswith("_env") and isinstance(value, str):
                names.add(value)
    return names


def search_path() -> str:
    """The PATH, and after it our own scripts, so that an agent finds `labquota agent`."""
    return os.pathsep.join([*os.get_exec_path(), sysconfig.get_path("scripts")])


def _ask_to_stop(folders: Iterable[Path]) -> list[Path]:
    """Leave a request to stop in each folder whose host still runs, and return those folders."""
    running = list(filter(_has_host, folders))
    for folder in running:
        with suppress(OSError):
            (folder / agent_host.STOP).touch()
    return running


def _has_host(folder: Path) -> bool:
    if not (folder / agent_host.LOCK).exists():
        return False
    # Without a running agent, the holder may be another caller that asks the same question.
    patience = 0 if agent_host.recorded_agent(folder) else 0.02
    with suppress(Timeout), agent_host.trial_lock(folder, patience):
        return False
    return True


def _start_host(
    folder: Path, request: Mapping[str, object], environment: Mapping[str, str]
) -> dict[str, str]:
    # Its own session or group, so that Ctrl-C on the service does not reach the agent.
    windows_flags = ("CREATE_NEW_PROCESS_GROUP", "CREATE_NO_WINDOW")
    process = subprocess.Popen(
        [sys.executable, "-P", agent_host.__file__, str(folder)],
        env=environment,
        stdin=subprocess.PIPE,  # Unlike its arguments, this is hidden from other users.
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
        creationflags=sum(getattr(subprocess, flag, 0) for flag in windows_flags),
    )
    threading.Thread(target=process.wait, name="agent-host", daemon=True).start()
    assert process.stdin and process.stdout
    with process.stdout:
        with process.stdin:
            process.stdin.write(json.dumps(request).encode())
        line = process.stdout.readline()
    return (
        dict(json.loads(line)) if line else {"state": "failed", "reason": "its host process ended"}
    )
