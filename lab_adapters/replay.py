"""A lab that answers from a table of recorded measurements."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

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
from lab_adapters.settings import LabSettings
from labquota_base.arrays import Floats


class ReplayLab:
    """Gives each design its recorded values at once. One with none is a failed well."""

    def __init__(self, rows: Mapping[str, int], readouts: Sequence[str], values: Floats) -> None:
        self._rows = rows
        self._readouts = readouts
        self._values = values
        self._jobs: dict[str, tuple[Job, JobReport]] = {}

    def submit(self, job: Job) -> JobReport:
        if job.key not in self._jobs:
            readings = tuple(self._read(design, job.readouts) for design in job.designs)
            self._jobs[job.key] = job, JobReport(JobState.COMPLETED, readings)
        first, report = self._jobs[job.key]
        if first.designs != job.designs:
            raise KeyTakenError(job.key)
        return report

    def poll(self, key: str) -> JobReport:
        if key not in self._jobs:
            return no_such_job(key)
        return self._jobs[key][1]

    def cancel(self, key: str) -> JobReport:
        return self.poll(key)  # A job ends as it is submitted, so there is nothing to stop.

    def health(self) -> Health:
        return Health(True, f"{len(self._rows):,} recorded designs")

    def _read(self, design: str, wanted: Sequence[str]) -> Reading:
        row = self._values[self._rows[design]].tolist() if design in self._rows else ()
        values = {n: x for n, x in zip(self._readouts, row, strict=False) if math.isfinite(x)}
        if not values.keys() >= {*wanted}:
            return Reading(WellStatus.FAILED, note="the table has no value for it")
        return Reading(WellStatus.MEASURED, values)


def make(settings: Mapping[str, Any], context: LabContext) -> ReplayLab:
    """A replay lab, which has no settings."""
    LabSettings.read("replay", settings)
    return ReplayLab(context.rows, context.readouts, context.values)
