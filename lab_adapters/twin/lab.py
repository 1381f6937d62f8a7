"""Answers jobs from a surrogate, with a real lab's noise, drift, delay and failed wells."""

import hashlib
import time
from collections.abc import Mapping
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
from lab_adapters.twin.surrogate import Surrogate
from labquota_base.arrays import Floats
from labquota_base.errors import InputError

_Signed = Annotated[float, Field(strict=True)]
_Size = Annotated[float, Field(strict=True, ge=0)]


class TwinSettings(LabSettings):
    """A lab that answers from a model fitted to a partly measured table."""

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


class TwinLab:
    """Gives recorded values where it has them, and marks the rest as predicted."""

    def __init__(self, settings: TwinSettings, context: LabContext, features: Floats) -> None:
        self.surrogate = Surrogate(features, context.values, context.readouts)
        self._settings = settings
        self._context = context
        self._noise = _by_readout("noise", settings.noise, context.readouts)
        self._drift = _by_readout("drift", settings.drift, context.readouts)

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

    def health(self) -> Health:
        try:
            return Health(True, "; ".join(map(str, self.surrogate.accuracy)))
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
        for design, failed, error in zip(job.designs, fails, errors, strict=True):
            if failed or design not in context.rows:
                note = "a rehearsed failure" if failed else "the table has no such design"
                readings.append(Reading(WellStatus.FAILED, note=note))
                continue
            row = context.rows[design]
            predicted = bool(np.isnan(context.values[row]).any())
            true = (self.surrogate.completed if predicted else context.values)[row]
            values = dict(zip(context.readouts, (true + error).tolist(), strict=True))
            readings.append(Reading(WellStatus.MEASURED, values, predicted=predicted))
        return tuple(readings)


def _by_readout(key: str, setting: float | dict[str, float], readouts: tuple[str, ...]) -> Floats:
    amounts = setting if isinstance(setting, dict) else {readouts[0]: setting}
    refuse_misspelt(amounts, readouts, f"the twin lab's {key!r}")
    return np.array([amounts.get(name, 0.0) for name in readouts])


def make(settings: Mapping[str, Any], context: LabContext) -> TwinLab:
    """A twin. It is fitted when it is first asked for something."""
    checked = TwinSettings.read("twin", settings)
    if context.features is None:
        raise InputError("the twin lab needs the designs' features", "Give them in its context.")
    return TwinLab(checked, context, context.features)
