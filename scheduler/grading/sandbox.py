"""The child process in which a predictor runs. It is a script, and imports nothing of labquota.

It reads one JSON request from standard input. It prints a line once the engine has loaded, and
then one JSON reply, which holds `predictions` or the predictor's `fault`.
"""

import json
import math
import os
import sys
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

_JS_STACK_BYTES = 4 * 2**20
_THREAD_STACK_BYTES = 32 * 2**20  # Far more, so that the engine's own guard fires first.
_INTERPRETER_BYTES = 2**30  # Address space for Python, its stacks and the allocator's arenas.
_REPEATED_CALLS = 20
_MESSAGE_CHARACTERS = 300

# The engine has no files or network to begin with. This removes what else can vary between runs.
_PRELUDE = """
for (const name of ["Date", "performance", "WeakRef", "FinalizationRegistry",
                    "SharedArrayBuffer", "Atomics", "queueMicrotask"]) delete globalThis[name];
Math.random = () => { throw new Error("a predictor has no randomness"); };
globalThis.console = { log() {}, info() {}, debug() {}, warn() {}, error() {} };
undefined
"""
# Only a number or a fixed word crosses into Python, whatever the predictor returns.
_CALLER = """
(design => {
  const value = predict(design);
  return typeof value === "number" ? value : value === null ? "null" : typeof value;
})
"""
_PARSED = "labquota parsed this"
_PLAIN_SCRIPT = "Write a plain script that defines predict(design), with no import or export."


class PredictorError(Exception):
    """The predictor did something wrong."""


class Grading:
    """Runs a predictor on one thread, and tells another how long the current step has taken."""

    def __init__(self, engine: Any, source: str, limits: dict[str, float]) -> None:
        self.engine = engine
        self.source = "//" + source if source.startswith("#!") else source
        self.limits = limits
        self.started = time.process_time()
        self.step = ("Loading the predictor", self.started)
        self.reply: dict[str, Any] | None = None

    def run(self, inputs: Sequence[tuple[str, str]] | None) -> None:
        try:
            self._parse()
            self.reply = {} if inputs is None else {"predictions": self._predict_twice(inputs)}
        except PredictorError as error:
            self.reply = {"fault": str(error)}

    def overrun(self) -> str | None:
        """The limit on CPU time that has been passed, if any.

        The engine's own limit is not used, since on Windows it counts time on the wall.
        """
        now, (step, since) = time.process_time(), self.step
        if now - since > (seconds := self.limits["call_seconds"]):
            return f"{step} took more than {seconds:g} s of CPU time. Look for an endless loop."
        if now - self.started > (seconds := self.limits["total_seconds"]):
            return (
                f"The predictor took more than {seconds:g} s of CPU time in all. "
                "Make it faster, or deliver a score table."
            )
        return None

    def _parse(self) -> None:
        try:
            # A script is parsed whole before it runs, and this one stops at its first statement.
            self._context().eval(f'throw "{_PARSED}";{self.source}')
        except (self.engine.JSException, UnicodeError) as error:
            if not str(error).startswith(_PARSED):
                problem = f"The predictor does not parse: {_summary(error)}."
                raise PredictorError(f"{problem} {_PLAIN_SCRIPT}") from None

    def _predict_twice(self, inputs: Sequence[tuple[str, str]]) -> list[float]:
        """Predict in order, then backwards from a fresh start, then repeat a few calls."""
        predict = self._load()
        first = {design: predict(design, text) for design, text in inputs}
        del predict  # Frees the first heap before the second is filled.
        predict = self._load()
        for design, text in [*reversed(inputs), *inputs[:_REPEATED_CALLS]]:
            if (again := predict(design, text)) != first[design]:
                raise PredictorError(
                    f"For design {design!r}, predict returned {first[design]!r} and then "
                    f"{again!r}. Its answer cannot depend on earlier calls."
                )
        return list(first.values())

    def _context(self) -> Any:
        context = self.engine.Context()
        context.set_memory_limit(int(self.limits["memory_bytes"]))
        context.set_max_stack_size(_JS_STACK_BYTES)
        context.eval(_PRELUDE)
        return context

    def _load(self) -> Callable[[str, str], float]:
        context, step = self._context(), "Loading the predictor"
        self._attempt(step, context.eval, f"{self.source}\n;void 0")
        if self._attempt(step, context.eval, "typeof predict") != "function":
            raise PredictorError(f"There is no function named predict. {_PLAIN_SCRIPT}")
        caller = self._attempt(step, context.eval, _CALLER)

        def predict(design: str, text: str) -> float:
            value = self._attempt(f"Predicting design {design!r}", caller, text)
            if (is_type := isinstance(value, str)) or not math.isfinite(value):
                returned = f"a value of type {value}" if is_type else json.dumps(value)
                raise PredictorError(
                    f"For design {design!r}, predict returned {returned}. "
                    "It must return a finite number."
                )
            return float(value)

        return predict

    def _attempt(self, step: str, function: Callable[[str], Any], text: str) -> Any:
        self.step = (step, time.process_time())
        try:
            return function(text)
        except (self.engine.JSException, UnicodeError, MemoryError) as error:
            summary = _summary(error)
            # A full heap may have no room for the error itself, and then throws null.
            if summary in ("null", "") or "out of memory" in summary:
                limit = self.limits["memory_bytes"] / 2**20
                summary = f"{summary or 'null'} (the limit on memory is {limit:g} MiB)"
            raise PredictorError(f"{step} failed: {summary}.") from None


def _summary(error: Exception) -> str:
    """The message and the top of the stack."""
    lines = [line.strip() for line in str(error)[:_MESSAGE_CHARACTERS].splitlines()]
    return " ".join(line for line in lines[:2] if line and line != "undefined")


def _limit_resources(limits: dict[str, float]) -> None:
    """A second line of defence, on the systems that have one."""
    if sys.platform != "win32":
        import resource

        cpu_seconds = math.ceil(time.process_time() + limits["total_seconds"]) + 5
        for name, soft, hard in (
            (resource.RLIMIT_CPU, cpu_seconds, cpu_seconds + 5),
            (resource.RLIMIT_AS, *[2 * int(limits["memory_bytes"]) + _INTERPRETER_BYTES] * 2),
            (resource.RLIMIT_CORE, 0, 0),
            (resource.RLIMIT_FSIZE, 0, 0),
            (resource.RLIMIT_NOFILE, 0, 0),
        ):
            with suppress(ValueError, OSError):  # macOS lacks some, and ours may be lower already.
                resource.setrlimit(name, (soft, hard))


def main() -> None:
    request = json.loads(sys.stdin.buffer.read())
    sys.path[:] = request["path"]
    import _quickjs  # The `quickjs` wrapper would start a thread pool that is not needed.

    grading = Grading(_quickjs, request["source"], request["limits"])
    _limit_resources(request["limits"])
    print("ready", flush=True)
    threading.stack_size(_THREAD_STACK_BYTES)
    worker = threading.Thread(target=grading.run, args=[request["inputs"]], daemon=True)
    worker.start()
    overrun = None
    while worker.is_alive() and not (overrun := grading.overrun()):
        worker.join(0.02)
    reply = {"fault": overrun} if overrun else grading.reply
    if reply is not None:
        print(json.dumps(reply), flush=True)
    os._exit(1 if reply is None else 0)  # The worker may still be inside the engine.


if __name__ == "__main__":
    main()
