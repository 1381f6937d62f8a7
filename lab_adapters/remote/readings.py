"""Turns the JSON that a lab returns into a reading for each well. One bad well loses no other."""

import math
from collections.abc import Mapping
from typing import Any

from lab_adapters.lab import Reading, WellStatus
from lab_adapters.remote.link import Order
from lab_adapters.settings import Ranges
from lab_adapters.well_words import split_sign, status_named
from labquota_base.errors import LabquotaError

_BEYOND = {WellStatus.ABOVE_RANGE: math.inf, WellStatus.BELOW_RANGE: -math.inf}


class UnreadableResultError(LabquotaError):
    """A result cannot be matched to the wells that were ordered."""


class _NoValueError(Exception):
    """One well has no usable value."""


def readings_of(result: Any, order: Order, ranges: Ranges) -> tuple[Reading, ...]:
    """Read a list with an entry for each well, or a table with such a list for each readout."""
    readouts, wells = order["readouts"], order["wells"]
    if isinstance(result, dict) and all(isinstance(result.get(name), list) for name in readouts):
        columns = [_one_for_each(result[name], len(wells)) for name in readouts]
        result = [dict(zip(readouts, row, strict=True)) for row in zip(*columns, strict=True)]
    elif isinstance(result, dict):
        result = result.get("readings")
    entries = [_as_table(entry, readouts) for entry in _one_for_each(result, len(wells))]
    for number, (entry, well) in enumerate(zip(entries, wells, strict=True), 1):
        if str(entry.get("design", well["design"])) != well["design"]:
            raise UnreadableResultError(
                f"reading {number} is for the design {entry['design']!r}, not {well['design']!r}"
            )
    # A misnamed readout would otherwise fail every well, and have the plate measured again.
    answered = [entry for entry in entries if entry and entry.get("status") != WellStatus.FAILED]
    for name in readouts:
        if answered and not any(name in entry for entry in answered):
            raise UnreadableResultError(f"no reading has the readout {name!r}")
    return tuple(_reading(entry, readouts, ranges) for entry in entries)


def _one_for_each(entries: Any, wells: int) -> list[Any]:
    if not isinstance(entries, list):
        raise UnreadableResultError("its result holds no list of readings")
    if len(entries) != wells:
        raise UnreadableResultError(f"its result holds {len(entries)} readings for {wells} wells")
    return entries


def _as_table(entry: Any, readouts: list[str]) -> Mapping[str, Any]:
    if isinstance(entry, dict):
        return {**entry, **entry["values"]} if isinstance(entry.get("values"), dict) else entry
    return {} if entry is None else {readouts[0]: entry}


def _reading(entry: Mapping[str, Any], readouts: list[str], ranges: Ranges) -> Reading:
    note = str(entry.get("note") or "")[:200]
    try:
        declared = WellStatus(entry.get("status") or WellStatus.MEASURED)
    except ValueError:
        return Reading(WellStatus.FAILED, note=f"its status is {str(entry['status'])[:40]!r}")
    if declared is WellStatus.FAILED:
        return Reading(declared, note=note or "the lab marked it as failed")
    try:
        cells = {name: _cell(name, entry.get(name), declared, ranges) for name in readouts}
    except _NoValueError as error:
        return Reading(WellStatus.FAILED, note=note or str(error))
    sides = {name: side for name, (side, _) in cells.items() if side is not WellStatus.MEASURED}
    if declared is not WellStatus.MEASURED and declared not in sides.values():
        if sides:
            return Reading(WellStatus.FAILED, note="its status and its values disagree")
        sides = dict.fromkeys(readouts, declared)
    above, below = (
        tuple(name for name, side in sides.items() if side is wanted) for wanted in _BEYOND
    )
    values = {name: value for name, (_, value) in cells.items()}
    status = next(iter(sides.values()), WellStatus.MEASURED)
    if not all(map(math.isfinite, values.values())):
        return Reading(status, note=note or "`ranges` gives no bound for it")
    return Reading(status, values, note, above=above, below=below)


def _cell(name: str, cell: Any, declared: WellStatus, ranges: Ranges) -> tuple[WellStatus, float]:
    sign, cell = split_sign(cell.strip()) if isinstance(cell, str) else (None, cell)
    side, value = sign or WellStatus.MEASURED, _number(cell)
    if sign and not math.isfinite(value):  # As in <LOD. Only `ranges` can give its bound.
        side, value = WellStatus.MEASURED, _BEYOND[sign]
    elif math.isnan(value):
        value = _BEYOND.get(declared, value)
    if math.isnan(value):
        shown = "no value" if cell is None else repr(str(cell)[:40])
        raise _NoValueError(f"the lab gave {shown} for {name}")
    low, high = ranges.get(name, (-math.inf, math.inf))
    if side is WellStatus.MEASURED and (math.isinf(value) or not low <= value <= high):
        side = WellStatus.ABOVE_RANGE if value >= high else WellStatus.BELOW_RANGE
        value = min(max(value, low), high)  # Still infinite if no bound is known.
    return side, value


def _number(cell: Any) -> float:
    if isinstance(cell, bool):
        return math.nan
    if isinstance(cell, str) and (status := status_named(cell)):
        return _BEYOND.get(status, math.nan)
    try:
        return float(cell)
    except (TypeError, ValueError, OverflowError):
        return math.nan
