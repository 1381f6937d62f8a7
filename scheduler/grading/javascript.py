"""Gets a JavaScript predictor's numbers, and checks that they do not depend on earlier calls."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from labquota_base.arrays import Floats
from scheduler.campaigns.campaign import Campaign
from scheduler.campaigns.rules import Rules
from scheduler.grading.deno import Limits, run_sandbox
from scheduler.grading.errors import DeliverableError, GraderError

# Autonomous Science Bench runs eight workers at once, and gives each 1.5 s on the clock.
_ASB_WORKERS = 8
_ASB_WORKER_SECONDS = 1.5
_WAITING_SECONDS = 8  # For each step of a run. The agents' client gives up after 60.
_LIMITED = ("s of CPU time", "limit on memory", "crashed the", "call stack")


class _DesignError(DeliverableError):
    """A predictor failed on one design, perhaps only because of the calls before it."""

    def __init__(self, design: str, fault: str) -> None:
        super().__init__(f"Predicting design {design!r} failed: {fault}.")
        self.design = design


def limits_of(campaign: Campaign) -> Limits:
    """The limits of a campaign's predictors. A study keeps those that it started with."""
    given = campaign.spec.deliverable
    if campaign.designs.rules < Rules.SHUFFLED:
        return Limits(step_seconds=5, total_seconds=120, source_bytes=given.max_bytes, asb=False)
    return Limits(_ASB_WORKER_SECONDS, _ASB_WORKERS * given.seconds, given.max_bytes)


def passed_a_limit(fault: str) -> bool:
    """Whether a fault is one of time or memory, which another machine or engine may not repeat."""
    return any(words in fault for words in _LIMITED)


def check_syntax(source: str, limits: Limits) -> None:
    """Refuse a source that does not parse or never mentions `predict`, without running it."""
    if "predict" not in source:
        raise DeliverableError("The source must define a function predict(design).")
    if fault := try_once(source, None, limits):
        raise DeliverableError(
            f"The predictor does not parse: {fault}. Write a {'strict-mode ' * limits.asb}"
            "script that defines predict(design), with no import or export."
        )


def try_once(source: str, text: str | None, limits: Limits) -> str:
    """A predictor's fault on one input, or with None in its syntax, while its agent waits."""
    inputs = None if text is None else [text]
    try:
        return run_sandbox(source, inputs, replace(limits, stall_seconds=_WAITING_SECONDS)).fault
    except GraderError:
        return ""  # The delivery is better accepted untried, since grading will run it anyway.


def predict(source: str, inputs: Mapping[str, str], limits: Limits) -> Floats:
    """What `predict` returns for each input, in order.

    Autonomous Science Bench starts afresh twice for every design, which takes minutes. Two starts
    for all designs, in opposite orders, give the same numbers unless the predictor keeps state.
    So only a predictor that fails in that way is run in the benchmark's way, which then decides.
    """
    designs = list(inputs)
    try:
        found = _predict_twice(source, inputs, [designs], limits)
    except _DesignError as error:
        if not limits.asb:
            raise
        designs.insert(0, designs.pop(designs.index(error.design)))  # A true fault shows at once.
        found = _predict_twice(source, inputs, [[design] for design in designs], limits)
    return np.array([found[design] for design in inputs], dtype=np.float64)


def _predict_twice(
    source: str, inputs: Mapping[str, str], groups: Sequence[list[str]], limits: Limits
) -> dict[str, float]:
    """Predict each group of designs in one new process, and backwards in another."""
    found: dict[str, float] = {}
    spent = 0.0
    for designs in (order for group in groups for order in (group, group[::-1])):
        run = run_sandbox(source, [inputs[design] for design in designs], limits, spent)
        spent += run.cpu_seconds
        if run.fault and spent > limits.total_seconds:
            raise DeliverableError(
                f"The predictor took more than {limits.total_seconds:g} s of CPU time in all. "
                "Make it faster, or deliver a score table."
            )
        if not run.lines:
            raise DeliverableError(f"Loading the predictor failed: {run.fault}.")
        numbers = [float(line) for line in run.lines[1:]]
        if run.fault:
            raise _DesignError(designs[len(numbers)], run.fault)
        for design, number in zip(designs, numbers, strict=True):
            if (first := found.setdefault(design, number)) != number:
                fault = f"predict returned {first!r} and then {number!r}"
                raise _DesignError(design, f"{fault}, but cannot depend on earlier calls")
    return found
