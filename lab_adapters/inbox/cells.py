"""What an instrument or a technician means by the text in one well."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from lab_adapters.lab import WellStatus
from lab_adapters.well_words import split_sign, status_named
from labquota_base.errors import InputError
from labquota_base.tables import Table, is_missing

_DIGIT = re.compile(r"\d")
_SPREADSHEET_ERROR = "#DIV/0!"  # The only one that has a digit, and so could be a mistyped number.


class Cell(NamedTuple):
    """One readout of one well. Its value is NaN if it has neither a number nor a bound."""

    status: WellStatus
    value: float
    text: str


def read_cells(table: Table, columns: Sequence[str]) -> dict[str, list[Cell]]:
    """The wells of some columns. A word fails its own well, but a spoiled number is refused."""
    split = {name: [_split(text) for text in table.text(name)] for name in columns}
    digits = [
        [number for _, number in split[name]] if name in split else cells
        for name, cells in zip(table.columns, table.cells, strict=True)
    ]
    numeric = replace(table, cells=digits)
    cells = {}
    for name, parts in split.items():
        texts, values = table.text(name), numeric.numbers(name, missing=True).tolist()
        _refuse_column_of_words(table, name, texts)
        cells[name] = [
            Cell(status, value, text)
            for (status, _), value, text in zip(parts, values, texts, strict=True)
        ]
    return cells


def _split(text: str) -> tuple[WellStatus, str]:
    """A cell's status, and the part of it that must be a number."""
    side, number = split_sign(text)
    if _DIGIT.search(number) and text != _SPREADSHEET_ERROR:
        return side or WellStatus.MEASURED, number
    return side or status_named(text) or WellStatus.FAILED, ""


def _refuse_column_of_words(table: Table, name: str, texts: Sequence[str]) -> None:
    """To fail every well for its wording would have a good plate measured again."""
    filled = [text for text in texts if not is_missing(text)]
    if filled and all(_split(t)[0] is WellStatus.FAILED and not status_named(t) for t in filled):
        raise InputError(
            f"no well holds a number, and {filled[0][:40]!r} is not a known status",
            'Write numbers, and "failed" for a well that gave nothing.',
            table.path,
            table.place(texts.index(filled[0]), name),
        )


def within(cell: Cell, limits: tuple[float, float] | None) -> Cell:
    """A cell as an instrument with this range can vouch for it."""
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
