"""Runs a task's own verifier in a child process, with limits and never as root."""

import json
import math
import os
import shutil
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from scheduler.campaigns.tasks.task import Task
from scheduler.campaigns.tasks.truth import VERIFIER
from scheduler.grading.deno import find_deno
from scheduler.grading.errors import GraderError

NOBODY = 65534
MEMORY_BYTES = 16 * 2**30  # For each process. It counts what Deno maps and never touches.
FILE_BYTES = 64 * 2**20

_ONE_AT_A_TIME = threading.Lock()  # Or they would be what keeps the machine busy.

# The child sets its own limits, because code between fork and exec is unsafe beside threads.
_START = """
import os, resource, runpy, sys
assert os.geteuid() != 0
for name, most in zip(("DATA", "FSIZE", "CPU", "CORE"), map(int, sys.argv[2:])):
    limit = getattr(resource, "RLIMIT_" + name)
    hard = resource.getrlimit(limit)[1]
    resource.setrlimit(limit, (most if hard < 0 else min(most, hard),) * 2)
sys.argv = sys.argv[1:2]
sys.path[0] = os.path.dirname(sys.argv[0])
runpy.run_path(sys.argv[0], run_name="__main__")
"""


def run_verifier(task: Task, ledger: Mapping[str, Any], predictor: str) -> dict[str, Any]:
    """The `metrics.json` that a task's verifier writes for a trial.

    A report without `error` has `passed` and a number for each gated metric. A verifier that cannot
    run gives an `error`, as one that refuses the ledger or the predictor does.
    """
    with _ONE_AT_A_TIME:
        report = _attempt(task, ledger, predictor)
        return _attempt(task, ledger, predictor) if may_be_load(report) else report


def may_be_load(report: Mapping[str, Any]) -> bool:
    """Whether a busy machine could explain an error, since a verifier times by the clock."""
    return any(w in str(report.get("error")) for w in ("model execution failed", "TimeoutExpired"))


def _attempt(task: Task, ledger: Mapping[str, Any], predictor: str) -> dict[str, Any]:
    files = {f"tests/{name}": content for name, content in task.tests.items()}
    files["state/ledger.json"] = json.dumps(ledger).encode()
    files[f"state/deliverables/{task.contract.deliverable.filename}"] = predictor.encode()
    try:
        with TemporaryDirectory(prefix="labquota-", ignore_cleanup_errors=True) as name:
            folder = Path(name)
            for path, content in files.items():
                (folder / path).parent.mkdir(parents=True, exist_ok=True)
                (folder / path).write_bytes(content)
            # The task's own time limit is meant for a machine that does nothing else.
            return _checked(task, _run(folder, 2 * task.manifest.verifier.timeout_sec))
    except (GraderError, OSError) as error:
        return {"passed": False, "error": str(error)}


def _run(folder: Path, seconds: float) -> bytes:
    for name in ("logs", "bin"):
        (folder / name).mkdir()
    limits = MEMORY_BYTES, FILE_BYTES, math.ceil(seconds) * (os.cpu_count() or 1), 0
    with (
        _unprivileged(folder) as (python, variables, options),
        (folder / "said").open("wb") as said,
    ):
        child = subprocess.Popen(
            [python, "-B", "-s", "-c", _START, str(folder / "tests" / VERIFIER), *map(str, limits)],
            stdin=subprocess.DEVNULL,
            stdout=said,
            stderr=said,
            cwd=folder,
            env={
                **dict.fromkeys(("HOME", "TMPDIR"), str(folder)),
                "PATH": f"{folder / 'bin'}{os.pathsep}{os.defpath}",
                "PYTHONUTF8": "1",
                "ASB_VERIFY_LOCAL": "1",
                "ASB_VERIFY_STATE_DIR": str(folder / "state"),
                "ASB_VERIFY_LOGS_DIR": str(folder / "logs"),
                **variables,
            },
            start_new_session=True,
            **options,
        )
        try:
            child.wait(seconds)
        except subprocess.TimeoutExpired:
            raise GraderError(f"it did not finish in {seconds:g} s") from None
        finally:
            with suppress(ProcessLookupError):
                os.killpg(child.pid, signal.SIGKILL)  # And any Deno that it has left behind.
            child.wait()
    if not (report := folder / "logs" / "metrics.json").is_file():
        last = (folder / "said").read_text("utf-8", "replace").strip().rpartition("\n")[2]
        raise GraderError(f"it ended with status {child.returncode} and no report: {last[:300]}")
    return report.read_bytes()


@contextmanager
def _unprivileged(folder: Path) -> Iterator[tuple[str, dict[str, str], dict[str, Any]]]:
    """Put Deno in the folder, and give the Python, variables and options that run as a plain user.

    Root's Python and Deno often lie under a folder that nobody else may enter. So Deno is copied,
    and Python is reached through an open descriptor of its own installation, and of nothing else.
    """
    libraries = os.environ.get("LD_LIBRARY_PATH", "")
    if os.geteuid() != 0:
        (folder / "bin" / "deno").symlink_to(find_deno().absolute())
        yield sys.executable, {"LD_LIBRARY_PATH": libraries} if libraries else {}, {}
        return
    shutil.copy(find_deno(), folder / "bin" / "deno")
    for path in (folder, *folder.rglob("*")):
        os.chown(path, NOBODY, NOBODY)
    descriptor = os.open(sys.base_prefix, os.O_RDONLY)
    try:
        home = f"/proc/self/fd/{descriptor}"
        yield (
            f"{home}/bin/python{sys.version_info.major}.{sys.version_info.minor}",
            {"PYTHONHOME": home, "LD_LIBRARY_PATH": f"{home}/lib:{libraries}".rstrip(":")},
            {"user": NOBODY, "group": NOBODY, "extra_groups": [], "pass_fds": [descriptor]},
        )
    finally:
        os.close(descriptor)


def _checked(task: Task, written: bytes) -> dict[str, Any]:
    try:
        report = json.loads(written)
    except ValueError:
        raise GraderError("its metrics.json is not JSON") from None
    if not isinstance(report, dict) or not isinstance(report.get("passed"), bool):
        raise GraderError("its metrics.json does not say whether the trial passed")
    for metric in () if report.get("error") else task.gates.metrics.values():
        if not (isinstance(value := report.get(metric), int | float) and math.isfinite(value)):
            raise GraderError(f"its metrics.json has no number for {metric}")
    return report
