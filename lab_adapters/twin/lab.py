"""Answers jobs from a surrogate, with a real lab's noise, drift, delay and failed wells."""

import hashlib
import time
from collections.abc import Iterator, Mapping
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from lab_adapters.lab import (
    Health,
    Job,
    JobReport,
    JobState,
    KeyTakenError,
    Reading,
    WellStatus,
    no_such_job,
)
from lab_adapters.registry import LabContext
from lab_adapters.report_json import report_from, report_to_json
from lab_adapters.settings import LabSettings, refuse_misspelt
from lab_adapters.twin.surrogate import Accuracy, Surrogate
from labquota_base.arrays import Floats
from labquota_base.errors import InputError

_NO_DESIGN = "the table has no such design"
_Signed = Annotated[float, Field(strict=True)]
_Size = Annotated[float, Field(strict=True, ge=0)]


class ModelSettings(LabSettings):
    """What a lab that answers from a model adds to its answers."""

    noise: _Size | dict[str, _Size] = 0.0
    """The standard deviation of normal noise on the objective, or a table by readout."""
    drift: _Signed | dict[str, _Signed] = 0.0
    """What each wave after the first adds to the objective, or a table by readout."""
    delay: _Size = 0.0
    """The seconds that a job takes. A job cancelled in that time fails and is charged."""
    failure_rate: Annotated[_Size, Field(le=1)] = 0.0
    """The probability that a well fails."""
    seed: Annotated[int, Field(strict=True, ge=0)] | None = None
    """The random seed of noise and failures. By default, the study's."""


class TwinSettings(ModelSettings):
    """A lab that answers from a model fitted to measured designs."""

    table: str | None = None
    """For a space: the lab's past table, with a column for each factor and readout."""


class FunctionSettings(ModelSettings):
    """A lab that answers from a Python function."""

    call: str
    """The function, as `file.py:name` or `module:name`. It is given a dict of a design's values,
    and returns the objective, a dict of the readouts, or None for a failed well."""


class TwinLab:
    """Answers from the campaign's model, or else from its table and a surrogate for the gaps."""

    def __init__(self, settings: ModelSettings, context: LabContext, features: Floats) -> None:
        self.surrogate = Surrogate(features, context.values, context.readouts)
        self._settings = settings
        self._context = context
        self._noise = by_readout("noise", settings.noise, context.readouts)
        self._drift = by_readout("drift", settings.drift, context.readouts)

    def submit(self, job: Job) -> JobReport:
        journal, name = self._context.journal, f"twin/job/{job.key}"
        if journal.get(name) is None:
            report = JobReport(JobState.COMPLETED, self._measure(job))
            due = time.time() + self._settings.delay if self._settings.delay else 0
            entry = {"designs": job.designs, "due": due, "report": report_to_json(report)}
            journal.put_if_absent(name, entry)
        stored = journal.get(name)
        if stored is None or tuple(stored["designs"]) != job.designs:
            raise KeyTakenError(job.key)
        return self.poll(job.key)

    def poll(self, key: str) -> JobReport:
        if (stored := self._context.journal.get(f"twin/job/{key}")) is None:
            return no_such_job(key)
        if self._context.journal.get(f"twin/cancel/{key}") is not None:
            return JobReport(JobState.FAILED, message="it was cancelled while it ran")
        if time.time() < stored["due"]:
            return JobReport(JobState.RUNNING)
        return report_from(stored["report"])

    def cancel(self, key: str) -> JobReport:
        if self.poll(key).state is JobState.RUNNING:
            self._context.journal.put_if_absent(f"twin/cancel/{key}", {})
        return self.poll(key)

    @property
    def accuracy(self) -> tuple[Accuracy, ...]:
        """How well it predicts designs that it has not seen. A function has no such measure."""
        return (self._context.model or self.surrogate).accuracy

    def health(self) -> Health:
        try:
            return Health(True, str(self._context.model or "; ".join(map(str, self.accuracy))))
        except InputError as error:
            return Health(False, str(error))

    def _measure(self, job: Job) -> tuple[Reading, ...]:
        context, settings = self._context, self._settings
        # The step leaves out the run's id, so that a rehearsal comes out the same each time.
        step = hashlib.sha256(f"{job.campaign}/{job.step or job.key}".encode()).digest()
        rng = np.random.default_rng(
            [context.seed if settings.seed is None else settings.seed, *step]
        )
        fails = rng.random(len(job.designs)) < settings.failure_rate
        errors = rng.standard_normal((len(job.designs), len(context.readouts))) * self._noise
        errors += self._drift * max(job.wave - 1, 0)
        readings = []
        for (true, predicted), failed, error in zip(self._answers(job), fails, errors, strict=True):
            if failed or np.isnan(true).any():
                lacking = "the function gave no value" if context.model else _NO_DESIGN
                note = "a rehearsed failure" if failed else lacking
                readings.append(Reading(WellStatus.FAILED, note=note))
                continue
            values = dict(zip(context.readouts, (true + error).tolist(), strict=True))
            readings.append(Reading(WellStatus.MEASURED, values, predicted=predicted))
        return tuple(readings)

    def _answers(self, job: Job) -> Iterator[tuple[Floats, bool]]:
        """Each well's values before noise, and whether they are predicted."""
        context = self._context
        if context.model:
            designs = [context.values_of(job.factors[design]) for design in job.designs]
            yield from ((values, True) for values in context.model(designs))
            return
        for row in map(context.rows.get, job.designs):
            if row is None:
                yield np.array([np.nan]), False
            else:
                predicted = bool(np.isnan(context.values[row]).any())
                yield (self.surrogate.completed if predicted else context.values)[row], predicted


def by_readout(key: str, setting: float | dict[str, float], readouts: tuple[str, ...]) -> Floats:
    """The amount of a setting such as `noise` for each readout."""
    amounts = setting if isinstance(setting, dict) else {readouts[0]: setting}
    refuse_misspelt(amounts, readouts, f"the twin lab's {key!r}")
    return np.array([amounts.get(name, 0.0) for name in readouts])


def make(settings: Mapping[str, Any], context: LabContext) -> TwinLab:
    """A twin. It is fitted when it is first asked for something."""
    checked = TwinSettings.read("twin", settings)
    if context.features is None:
        raise InputError("the twin lab needs the designs' features", "Give them in its context.")
    return TwinLab(checked, context, context.features)


def make_function(settings: Mapping[str, Any], context: LabContext) -> TwinLab:
    """A lab that answers from a function."""
    checked = FunctionSettings.read("function", settings)
    if context.model is None or context.features is None:
        raise InputError("the function lab needs a model and features", "Give them in its context.")
    return TwinLab(checked, context, context.features)
