"""Reads the text in one well as a number, a bound or a failure."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from lab_adapters.lab import WellStatus
from lab_adapters.well_words import split_sign, status_named
from labquota_base.errors import InputError
from labquota_base.tables import Table, is_missing
from labquota_base.tables.cells import is_pending
from labquota_base.tables.numbers import is_number

_REDUCTIONS: dict[str, Callable[..., Any]] = {"mean": np.mean, "median": np.median, "sum": np.sum}
_DIGIT = re.compile(r"\d")
_SPREADSHEET_ERROR = "#DIV/0!"  # The only one that has a digit, and so could be a mistyped number.


class Cell(NamedTuple):
    """One readout of one well. Its value is NaN if it has neither a number nor a bound."""

    status: WellStatus
    value: float
    text: str

    @classmethod
    def failed(cls, text: str) -> "Cell":
        return cls(WellStatus.FAILED, math.nan, text)


@lru_cache(maxsize=4096)
def is_value(text: str) -> bool:
    """Whether a cell holds a number, a percentage, a bound or a word such as OVRFLW."""
    number = split_sign(text)[1].strip("*% ")  # Some readers put asterisks around a masked value.
    return is_number(number) or status_named(text) is not None or is_pending(text)


def read_cells(table: Table, column: str) -> list[Cell]:
    """Reads a column of wells. A word fails its own well, but a spoiled number is refused."""
    texts = table.text(column)
    parts = [_split(text) for text in texts]
    digits = [
        [number for _, number in parts] if name == column else cells
        for name, cells in zip(table.columns, table.cells, strict=True)
    ]
    values = replace(table, cells=digits).numbers(column, missing=True).tolist()
    _refuse_column_of_words(table, column, texts)
    return [
        Cell(status, value, text)
        for (status, _), value, text in zip(parts, values, texts, strict=True)
    ]


def _split(text: str) -> tuple[WellStatus, str]:
    """A cell's status, and the part of it that must be a number."""
    side, number = split_sign(text)
    if _DIGIT.search(number) and text != _SPREADSHEET_ERROR:
        return side or WellStatus.MEASURED, number
    return side or status_named(text) or WellStatus.FAILED, ""


def _refuse_column_of_words(table: Table, name: str, texts: Sequence[str]) -> None:
    """To fail every well for its wording would have a good plate measured again."""
    filled = [text for text in texts if not is_missing(text) and not is_pending(text)]
    if filled and all(_split(t)[0] is WellStatus.FAILED and not status_named(t) for t in filled):
        raise InputError(
            f"no well holds a number, and {filled[0][:40]!r} is not a known status",
            'Write numbers, and "failed" for a well that gave nothing.',
            table.path,
            table.place(texts.index(filled[0]), name),
        )


def within(cell: Cell, limits: tuple[float, float] | None) -> Cell:
    """Turns a cell that is outside the instrument's range into a bound at the range's end."""
    if limits is None or cell.status is WellStatus.FAILED:
        return cell
    low, high = limits
    unbounded = math.isnan(cell.value)
    if cell.status is WellStatus.MEASURED and not low <= cell.value <= high:
        above = cell.value > high
    elif unbounded:
        above = cell.status is WellStatus.ABOVE_RANGE
    else:
        return cell
    if above:
        return Cell(WellStatus.ABOVE_RANGE, high, cell.text)
    return Cell(WellStatus.BELOW_RANGE, low, cell.text)


def reduce_cells(cells: Sequence[Cell], how: str) -> Cell:
    """Combines the peaks or time points of one well. Empty cells are left out."""
    cells = [cell for cell in cells if cell.text] or cells
    if how in ("first", "last"):
        return cells[0 if how == "first" else -1]
    for cell in cells:
        if cell.status is WellStatus.FAILED:
            return cell
    if how in ("min", "max"):
        side = {WellStatus.BELOW_RANGE: -1, WellStatus.ABOVE_RANGE: 1}
        ordered = sorted(cells, key=lambda cell: (side.get(cell.status, 0), cell.value))
        return ordered[0 if how == "min" else -1]
    sides = {cell.status for cell in cells} - {WellStatus.MEASURED}
    if len(sides) > 1:
        return Cell.failed("both above and below range")
    value = float(_REDUCTIONS[how]([cell.value for cell in cells]))
    return Cell(next(iter(sides), WellStatus.MEASURED), value, f"{value:g}")
