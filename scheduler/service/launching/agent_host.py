"""The small process that runs one trial's agent. It is run as a script.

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
from pathlib import Path
from typing import Any

import psutil
from filelock import FileLock, Timeout

from labquota_base.files import write_atomically

LOG = "agent.log"
LOCK = "agent.lock"
RECORD = "agent.json"
STOP = "agent.stop"
GRACE_SECONDS = 3.0

_POLL_SECONDS = 0.2
_LOCK_SECONDS = 0.5  # A service holds the lock for an instant to ask whether the agent is alive.
_PR_SET_CHILD_SUBREAPER = 36


def trial_lock(folder: Path, timeout: float) -> FileLock:
    """The lock that a host holds while its agent runs.

    It is an flock, as in release 0.1, whose hosts may outlive an upgrade. Its file must never be
    removed, or two processes could each lock a different file of that name.
    """
    return FileLock(folder / LOCK, timeout, poll_interval=0.005, preserve_lock_file=True)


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
                process.resume()  # A suspended one cannot act on the request.
        deadline = time.monotonic() + GRACE_SECONDS
        while (processes := list(filter(_runs, processes))) and time.monotonic() < deadline:
            time.sleep(0.02)


def _runs(process: psutil.Process) -> bool:
    with suppress(psutil.Error):
        return bool(process.is_running() and process.status() != psutil.STATUS_ZOMBIE)
    return False


def _write_record(folder: Path, record: dict[str, Any]) -> None:
    with suppress(OSError):  # On a full disk the lock still shows that the agent runs.
        write_atomically(folder / RECORD, json.dumps(record).encode())


def _answer(**reply: str) -> None:
    with suppress(OSError):  # The service may have been killed since it asked.
        os.write(sys.stdout.fileno(), json.dumps(reply).encode() + b"\n")


def _start(folder: Path, request: dict[str, Any]) -> subprocess.Popen[bytes]:
    Path(request["workspace"]).mkdir(exist_ok=True)
    (folder / STOP).unlink(missing_ok=True)
    with Path(request["log"]).open("ab") as log:
        return subprocess.Popen(
            request["command"],
            cwd=request["workspace"],
            env=request["environment"] | {"PWD": request["workspace"]},
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )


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


def _host(folder: Path, request: dict[str, Any]) -> None:
    try:
        agent = _start(folder, request)
    except (OSError, ValueError) as error:
        _answer(state="failed", reason=getattr(error, "strerror", None) or str(error))
        return
    record = {"run": request["run"], "pid": agent.pid, "created": 0.0}
    with suppress(psutil.Error):
        record["created"] = psutil.Process(agent.pid).create_time()
    _write_record(folder, record)
    _answer(state="started")
    _write_record(folder, record | {"status": _watch(folder, agent)})


def main() -> None:
    folder, request = Path(sys.argv[1]), json.loads(sys.stdin.buffer.read())
    if sys.platform == "linux":
        # Orphans become our children, so an agent's daemons can be found and ended with it.
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    with suppress(Timeout), trial_lock(folder, _LOCK_SECONDS):
        if not recorded_agent(folder):
            _host(folder, request)
            return
    _answer(state="running")


if __name__ == "__main__":
    main()
