"""The small process that runs one trial's agent. It is a script, and imports nothing of labquota.

It outlives the service, and holds a lock for as long as the agent runs. So a restarted service can
tell that the agent is alive, and two services that start it at once still get one copy.
"""

import ctypes
import json
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import IO, Any

import psutil

LOG = "agent.log"
LOCK = "agent.lock"
RECORD = "agent.json"
STOP = "agent.stop"
GRACE_SECONDS = 3.0

_POLL_SECONDS = 0.2
_LOCK_ATTEMPTS = 25  # A service that asks whether the agent is alive holds the lock for an instant.
_PR_SET_CHILD_SUBREAPER = 36


def take_lock(folder: Path) -> IO[bytes] | None:
    """The trial's lock, held until the file is closed or the process ends. None if it is taken."""
    file = (folder / LOCK).open("ab")
    try:
        if sys.platform == "win32":
            import msvcrt

            msvcrt.locking(file.fileno(), msvcrt.LK_NBLCK, 1)
        else:
            import fcntl

            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except (BlockingIOError, PermissionError):
        file.close()
        return None
    return file


def read_record(folder: Path) -> dict[str, Any]:
    """The latest start's `run`, `pid` and `created`, and its `status` once it has ended."""
    try:
        return dict(json.loads((folder / RECORD).read_bytes()))
    except (OSError, ValueError):
        return {}


def recorded_agent(folder: Path) -> psutil.Process | None:
    """The agent, if it runs. Its time of creation tells it from a stranger that got its id."""
    record = read_record(folder)
    if record and "status" not in record:
        with suppress(psutil.Error):
            process = psutil.Process(record["pid"])
            if abs(process.create_time() - record["created"]) < 0.005 and _runs(process):
                return process
    return None


def end_processes(processes: list[psutil.Process]) -> None:
    """Ask processes to end, and kill those that have not within the grace period."""
    for end in (psutil.Process.terminate, psutil.Process.kill):
        for process in processes:
            with suppress(psutil.Error):
                end(process)
        deadline = time.monotonic() + GRACE_SECONDS
        while (processes := list(filter(_runs, processes))) and time.monotonic() < deadline:
            time.sleep(0.02)


def _runs(process: psutil.Process) -> bool:
    with suppress(psutil.Error):
        return bool(process.is_running() and process.status() != psutil.STATUS_ZOMBIE)
    return False


def _write_record(folder: Path, record: dict[str, Any]) -> None:
    with suppress(OSError):  # On a full disk the lock still shows that the agent runs.
        draft = folder / f"{RECORD}.new"
        draft.write_text(json.dumps(record), encoding="utf-8")
        draft.replace(folder / RECORD)


def _answer(**reply: str) -> None:
    with suppress(OSError):  # The service may have been killed since it asked.
        os.write(sys.stdout.fileno(), json.dumps(reply).encode() + b"\n")


def _wait_for_lock(folder: Path) -> IO[bytes] | None:
    for _ in range(_LOCK_ATTEMPTS):
        if lock := take_lock(folder):
            return lock
        time.sleep(0.02)
    return None


def _start(folder: Path, request: dict[str, Any]) -> tuple[subprocess.Popen[bytes], int]:
    run = next(number for number in count(1) if not (folder / f"run-{number}").exists())
    workspace = folder / f"run-{run}"
    workspace.mkdir()
    (folder / STOP).unlink(missing_ok=True)
    with (folder / LOG).open("ab") as log:
        agent = subprocess.Popen(
            request["command"],
            cwd=workspace,
            env=request["environment"] | {"PWD": str(workspace)},
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
    return agent, run


def _watch(folder: Path, agent: subprocess.Popen[bytes]) -> int:
    """Wait until the agent ends or must, and then end all that it started."""
    signals: list[int] = []
    signal.signal(signal.SIGTERM, lambda number, _: signals.append(number))
    while agent.poll() is None and not signals and not (folder / STOP).exists():
        time.sleep(_POLL_SECONDS)
    for _ in range(5):  # A process may start another while it is being ended.
        end_processes(list(filter(_runs, psutil.Process().children(recursive=True))))
    if sys.platform == "darwin":
        with suppress(OSError):  # Orphans are not adopted here, but most stay in the group.
            os.killpg(agent.pid, signal.SIGKILL)
    return agent.wait()


def main() -> None:
    folder, request = Path(sys.argv[1]), json.loads(sys.stdin.buffer.read())
    if sys.platform == "linux":
        # Orphans become our children, so an agent's daemons can be found and ended with it.
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    lock = _wait_for_lock(folder)
    if lock is None or recorded_agent(folder):
        _answer(state="running")
        return
    with lock:
        try:
            agent, run = _start(folder, request)
        except (OSError, ValueError) as error:
            _answer(state="failed", reason=getattr(error, "strerror", None) or str(error))
            return
        record = {"run": run, "pid": agent.pid, "created": 0.0}
        with suppress(psutil.Error):
            record["created"] = psutil.Process(agent.pid).create_time()
        _write_record(folder, record)
        _answer(state="started")
        _write_record(folder, record | {"status": _watch(folder, agent)})


if __name__ == "__main__":
    main()
