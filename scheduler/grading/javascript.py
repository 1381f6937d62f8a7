"""Runs a JavaScript predictor in a child process, and decides whose fault a failure is."""

import json
import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from labquota_base.arrays import Floats
from scheduler.grading.errors import DeliverableError, GraderError

_SANDBOX = Path(__file__).with_name("sandbox.py")
_NEEDED_TO_START = ("SYSTEMROOT", "LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH")
# How a process ends by its own doing. Any other signal came from outside, as from an operator.
_OWN_SIGNALS = ("SIGSEGV", "SIGBUS", "SIGABRT", "SIGILL", "SIGFPE", "SIGXCPU")
_WINDOWS_CRASHES = (0xC0000005, 0xC00000FD, 0xC0000409)
_CRASHES = {
    *(-getattr(signal, name) for name in _OWN_SIGNALS if hasattr(signal, name)),
    *_WINDOWS_CRASHES,
}


@dataclass(frozen=True)
class Limits:
    """What a predictor may use. Only CPU time counts against it, so a busy machine cannot fail it.

    Attributes:
        call_seconds: CPU time for loading the source, and for any one call.
        total_seconds: CPU time for all calls. Each design is predicted twice.
        memory_bytes: The JavaScript heap.
        wall_seconds: When to give up on a child that is getting no CPU time.
    """

    call_seconds: float = 5
    total_seconds: float = 120
    memory_bytes: int = 256 * 2**20
    wall_seconds: float = 1800


DEFAULT_LIMITS = Limits()
_PARSING_LIMITS = Limits(wall_seconds=15)  # An agent's request is waiting.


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


def check_syntax(source: str) -> None:
    """Refuse a source that does not parse or never mentions `predict`, without running it."""
    if "predict" not in source:
        raise DeliverableError("The source must define a function predict(design).")
    with suppress(GraderError):  # Better to accept it unparsed: grading parses it again.
        _ask_sandbox({"source": source, "inputs": None}, _PARSING_LIMITS)


def predict(source: str, inputs: Mapping[str, str], limits: Limits) -> Floats:
    """What `predict` returns for each input, in order."""
    reply = _ask_sandbox({"source": source, "inputs": list(inputs.items())}, limits)
    return np.array(reply["predictions"], dtype=np.float64)


def _ask_sandbox(request: dict[str, Any], limits: Limits) -> dict[str, Any]:
    request = {**request, "limits": asdict(limits), "path": [str(entry) for entry in sys.path]}
    try:
        child = subprocess.run(
            [sys.executable, "-I", "-S", str(_SANDBOX)],
            input=json.dumps(request).encode(),
            capture_output=True,
            env={name: os.environ[name] for name in _NEEDED_TO_START if name in os.environ},
            timeout=limits.wall_seconds,
            check=False,
        )
    except OSError as error:
        raise GraderError(f"Cannot start the grader: {error.strerror}.") from error
    except subprocess.TimeoutExpired:
        # A predictor has no way to sleep, so one that is within its CPU time was kept waiting.
        raise GraderError(
            f"The grader got too little CPU time to finish in {limits.wall_seconds:g} s."
        ) from None
    ready, _, answer = child.stdout.partition(b"\n")
    if child.returncode == 0 and answer:
        reply: dict[str, Any] = json.loads(answer)
        if "fault" in reply:
            raise DeliverableError(reply["fault"])
        return reply
    if ready and child.returncode in _CRASHES:
        raise DeliverableError(
            "The predictor crashed the JavaScript engine. Use less memory, time and recursion."
        )
    said = child.stderr.decode(errors="replace").strip().rpartition("\n")[2]
    raise GraderError(f"The grader ended with status {child.returncode}. {said}".strip())
