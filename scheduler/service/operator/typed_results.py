"""Turns rows of results that an operator hands in into a job's readings."""

from collections import defaultdict, deque
from collections.abc import Mapping, Sequence

from lab_adapters.lab import Reading, WellStatus
from scheduler.service.errors import RefusedError, quoted

Row = Mapping[str, str | float | None]


def readings_from_rows(
    rows: Sequence[Row], designs: Sequence[str], id_field: str, readouts: Sequence[str]
) -> tuple[Reading, ...]:
    """A reading for each well. Every well needs a row, so that a slip cannot pass for a failure."""
    by_design: dict[str, deque[Reading]] = defaultdict(deque)
    for number, row in enumerate(rows, start=1):
        if not isinstance(design := row.get(id_field), str):
            raise RefusedError(400, f"Row {number} needs {id_field!r}, as text.")
        by_design[design].append(_reading(row, readouts, number))
    readings = []
    for design in designs:
        if not by_design[design]:
            raise RefusedError(
                400, f"A well of {design!r} has no row. If it failed, give it empty values."
            )
        readings.append(by_design[design].popleft())
    for design, spare in by_design.items():
        if spare:
            raise RefusedError(400, f"There are more rows of {quoted(design)} than wells.")
    return tuple(readings)


def _reading(row: Row, readouts: Sequence[str], number: int) -> Reading:
    values = {}
    for name in readouts:
        if name not in row or isinstance(value := row[name], str):
            raise RefusedError(400, f"Row {number} needs {name!r}, as a number or null.")
        if value is None:
            return Reading(WellStatus.FAILED, note="the operator gave no value")
        values[name] = float(value)
    return Reading(WellStatus.MEASURED, values)
