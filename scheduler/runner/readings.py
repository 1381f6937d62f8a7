"""Checks what a lab adapter reports, once, before any of it is stored.

A value that is not a finite number fails its well. That counts against the lab and never against
an agent. A report that cannot be understood at all leaves its job unknown, for a person to settle.
"""

from collections.abc import Mapping
from decimal import Decimal
from numbers import Integral, Real

from lab_adapters.lab import Job, JobReport, JobState, Reading, WellStatus

_LONGEST_TEXT = 1000
_LARGEST_VALUE = 1e100  # Squares and sums of readings must stay finite.


def checked(report: JobReport, job: Job) -> JobReport:
    """A report of plain values, with a usable or a failed reading for each well."""
    if not isinstance(report, JobReport) or not _is_one_of(report.state, JobState):
        return _unknown(f"the adapter answered {_shown(report)}, which is not a job's report")
    state, extra = JobState(report.state), report.extra_wells
    if not isinstance(extra, Integral) or not 0 <= int(extra) <= 1000 * len(job.designs):
        return _unknown(f"the lab says that it measured {_shown(extra)} extra wells")
    readings = list(report.readings or ()) if state is JobState.COMPLETED else []
    if state is JobState.COMPLETED and len(readings) != len(job.designs):
        return _unknown(f"the lab gave {len(readings)} readings for {len(job.designs)} wells")
    names = {name for each in readings for name in _values(each)}
    if names and (absent := [name for name in job.readouts if name not in names]):
        # Measuring again would only waste reagents on the same mistake.
        given = ", ".join(sorted(map(_shown, names)))
        return _unknown(f"no well has a value for {absent[0]!r}; the lab gave {given}")
    wells = tuple(_checked_reading(each, job.readouts) for each in readings)
    return JobReport(state, wells, _text(report.message), bool(report.held), int(extra))


def _checked_reading(reading: Reading, readouts: tuple[str, ...]) -> Reading:
    """Always a new object, since a correction finds a well by the identity of its reading."""
    if not isinstance(reading, Reading) or not _is_one_of(reading.status, WellStatus):
        return Reading(WellStatus.FAILED, note=f"the lab gave {_shown(reading)}")
    status, note, given = WellStatus(reading.status), _text(reading.note), _values(reading)
    if status is WellStatus.FAILED or not (given or status is WellStatus.MEASURED):
        return Reading(status, note=note)
    values = {_text(name): float(value) for name, value in given.items() if _is_number(value)}
    if bad := next((name for name in readouts if name not in values), None):
        return Reading(WellStatus.FAILED, note=f"the lab gave {_shown(given.get(bad))} for {bad}")
    above, below = (
        tuple(name for name in readouts if name in (side or ()))
        for side in (reading.above, reading.below)
    )
    return Reading(status, values, note, bool(reading.predicted), above, below)


def _values(reading: object) -> Mapping[str, float]:
    values = getattr(reading, "values", None)
    return values if isinstance(values, Mapping) else {}


def _is_number(value: object) -> bool:
    if isinstance(value, Decimal):
        value = float(value) if value.is_finite() else None
    if isinstance(value, bool) or not isinstance(value, Real):
        return False
    return abs(value if isinstance(value, int) else float(value)) <= _LARGEST_VALUE


def _is_one_of(value: object, words: type[JobState | WellStatus]) -> bool:
    return isinstance(value, str) and value in list(words)


def _text(text: object) -> str:
    return str(text or "")[:_LONGEST_TEXT].encode(errors="backslashreplace").decode()


def _shown(value: object) -> str:
    return _text(repr(value)[:60])


def _unknown(message: str) -> JobReport:
    return JobReport(JobState.UNKNOWN, message=_text(message))
