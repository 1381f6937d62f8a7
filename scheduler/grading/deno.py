"""Runs the sandbox in a Deno process, and holds it to its limits of CPU time and memory."""

import json
import math
import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import psutil

from scheduler.campaigns.deliverable import MAX_BYTES
from scheduler.grading.errors import GraderError

_SANDBOX = Path(__file__).with_name("sandbox.mjs")
_FLAGS = ("--no-config", "--no-prompt", "--no-remote", "--no-npm", "--no-code-cache", "--quiet")
_NEEDED_TO_START = ("SYSTEMROOT", "LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH")
_POLL_SECONDS = 0.02
_ENGINE_BYTES = 2**30  # Room for Deno's own mappings, of which it touches few.
# How a process ends by its own doing. Any other signal came from outside, as from an operator.
_OWN_SIGNALS = ("SIGSEGV", "SIGBUS", "SIGABRT", "SIGILL", "SIGFPE", "SIGTRAP")
_WINDOWS_CRASHES = (0xC0000005, 0xC00000FD, 0xC0000409, 0x80000003)
_CRASHES = {
    *(-getattr(signal, name) for name in _OWN_SIGNALS if hasattr(signal, name)),
    *_WINDOWS_CRASHES,
}


@dataclass(frozen=True)
class Limits:
    """What a predictor may use. Only CPU time counts against it, so a busy machine cannot fail it.

    Attributes:
        step_seconds: CPU time for loading the source, and for the two calls on one design.
        total_seconds: CPU time for all designs.
        source_bytes: The size of the source.
        memory_bytes: The resident memory of the process.
        stall_seconds: When to give up on a step that is getting no CPU time.
        asb: Whether the source is strict code with the globals of Autonomous Science Bench.
            Otherwise it is a plain script with those of the language, as in release 0.1.
    """

    step_seconds: float
    total_seconds: float
    source_bytes: int = MAX_BYTES
    memory_bytes: int = 2**30
    stall_seconds: float = 600
    asb: bool = True


class Run(NamedTuple):
    """The lines that the sandbox printed for its finished steps, and why it stopped early."""

    lines: list[str]
    fault: str
    cpu_seconds: float


def find_deno() -> Path:
    """The Deno program that was installed with labquota, or else the one on `PATH`.

    Raises:
        GraderError: There is none.
    """
    with suppress(ImportError, FileNotFoundError):
        from deno import find_deno_bin

        return Path(find_deno_bin())
    if found := shutil.which("deno"):
        return Path(found)
    raise GraderError("Predictors need Deno. Install version 2.9.4 or later, and put it on PATH.")


def run_sandbox(source: str, inputs: list[str] | None, limits: Limits, spent: float = 0) -> Run:
    """Load a predictor in a new process and call it on each input. With None, only parse it.

    Args:
        spent: How much of `total_seconds` earlier runs have used.

    Raises:
        GraderError: The run stopped early, and the predictor is not to blame.
    """
    request = json.dumps({"source": source, "inputs": inputs, "asb": limits.asb})
    try:
        with TemporaryDirectory(prefix="labquota-", ignore_cleanup_errors=True) as name:
            folder = Path(name)
            (folder / "in").write_text(request, "ascii")
            with _start(folder, limits) as child:
                try:
                    overrun, seconds = _watch(child, folder / "out", limits, spent)
                finally:
                    child.kill()
            printed, said = (
                (folder / part).read_text("utf-8", "replace") for part in ("out", "err")
            )
    except OSError as error:
        raise GraderError(f"Cannot run the grader: {error.strerror}.") from error
    finished, _, fault = printed.partition("\n!")
    lines = (finished + "\n" if fault else finished).split("\n")[:-1]
    if len(lines) == 2 + len(inputs or ()):
        return Run(lines[1:], "", seconds)
    if not overrun and child.returncode in _CRASHES:
        overrun = f"it crashed the engine, {_memory_limit(limits)}"
    if lines and (fault or overrun):
        return Run(lines[1:], " ".join(fault[:300].split()) or overrun or "it threw", seconds)
    reason = " ".join(said[:300].split())
    raise GraderError(f"The grader ended with status {child.returncode}. {reason}".strip())


def _start(folder: Path, limits: Limits) -> subprocess.Popen[bytes]:
    # Parallel collection would add CPU time that depends on the machine's cores and load.
    v8 = f"--v8-flags=--single-threaded-gc,--max-old-space-size={limits.memory_bytes >> 20}"
    environment = {name: os.environ[name] for name in _NEEDED_TO_START if name in os.environ}
    environment |= {"DENO_DIR": str(folder), "DENO_NO_UPDATE_CHECK": "1", "NO_COLOR": "1"}
    with (
        (folder / "in").open("rb") as stdin,
        (folder / "out").open("wb") as stdout,
        (folder / "err").open("wb") as stderr,
    ):
        command = [str(find_deno()), "run", *_FLAGS, v8, str(_SANDBOX)]
        return subprocess.Popen(
            command, stdin=stdin, stdout=stdout, stderr=stderr, cwd=folder, env=environment
        )


def _watch(
    child: subprocess.Popen[bytes], output: Path, limits: Limits, spent: float
) -> tuple[str, float]:
    """Wait until the child ends or passes a limit. Return that limit, and the CPU time used."""
    printed, seconds, step_began, progressed_at = 0, 0.0, 0.0, time.monotonic()
    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(child.pid)
        _limit_resources(process, limits)
        while child.poll() is None:
            # The time is read before the output, so a late look can only be in the child's favour.
            seconds = _cpu_seconds(process)
            if (size := output.stat().st_size) > printed:
                printed, step_began, progressed_at = size, _cpu_seconds(process), time.monotonic()
            if process.memory_info().rss > limits.memory_bytes:
                return f"it ran out of memory, {_memory_limit(limits)}", seconds
            if printed and seconds - step_began > limits.step_seconds:
                return f"it took more than {limits.step_seconds:g} s of CPU time", seconds
            if printed and spent + seconds > limits.total_seconds:
                return f"it took more than {limits.total_seconds:g} s of CPU time in all", seconds
            # A predictor has no way to sleep, so one that is within its time was kept waiting.
            if time.monotonic() - progressed_at > limits.stall_seconds:
                raise GraderError(
                    f"The grader got too little CPU time in {limits.stall_seconds} s."
                )
            time.sleep(_POLL_SECONDS)
    child.wait()
    return "", seconds


def _limit_resources(child: psutil.Process, limits: Limits) -> None:
    """Have Linux end a child that is no longer watched, as when the service has been killed."""
    if sys.platform == "linux":
        for resource, most in (
            (psutil.RLIMIT_CPU, math.ceil(limits.total_seconds) + 10),
            (psutil.RLIMIT_DATA, limits.memory_bytes + _ENGINE_BYTES),
            (psutil.RLIMIT_CORE, 0),
        ):
            with suppress(psutil.Error):  # It may have ended, and ours may be lower already.
                child.rlimit(resource, (most, most))


def _cpu_seconds(child: psutil.Process) -> float:
    times = child.cpu_times()
    return times.user + times.system


def _memory_limit(limits: Limits) -> str:
    return f"and the limit on memory is {limits.memory_bytes >> 20:,} MiB"
