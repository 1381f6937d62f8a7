"""Numbers written with a decimal point or a decimal comma."""

import math
import re
from collections.abc import Iterable

MARKS = (".", ",")

_CURRENCY = "$€£¥ "
_SPACES = " '\N{RIGHT SINGLE QUOTATION MARK}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}"


def _pattern(mark: str, other: str) -> re.Pattern[str]:
    grouped = rf"[1-9]\d{{0,2}}(?:[{other}{_SPACES}]\d{{3}})+"
    digits = rf"(?:\d+|{grouped})(?:[{mark}]\d*)?|[{mark}]\d+"
    return re.compile(rf"[+-]?(?:{digits})(?:[eE][+-]?\d+)?", re.ASCII)


# East Asian keyboards type digits and signs at full width.
_TO_ASCII = {ord(each) + 0xFEE0: each for each in "0123456789+-.,"} | {ord("\N{MINUS SIGN}"): "-"}
_PATTERNS = {".": _pattern(".", ","), ",": _pattern(",", ".")}
_TO_PYTHON = {
    ".": str.maketrans("", "", "," + _SPACES),
    ",": str.maketrans(",", ".", "." + _SPACES),
}


def parse_number(cell: str, mark: str) -> float | None:
    """The finite number in a cell whose decimal mark is `mark`, or None."""
    cell = cell.strip(_CURRENCY)
    if not cell.isascii():
        cell = cell.translate(_TO_ASCII)
    if not _PATTERNS[mark].fullmatch(cell):
        return None
    try:
        number = float(cell if mark == "." else cell.translate(_TO_PYTHON[mark]))
    except ValueError:
        number = float(cell.translate(_TO_PYTHON[mark]))
    return number if math.isfinite(number) else None


def is_number(cell: str) -> bool:
    """Whether a cell is a number under either mark."""
    return any(parse_number(cell, mark) is not None for mark in MARKS)


def marks_shown(cells: Iterable[str]) -> dict[str, str]:
    """For each decimal mark, the first cell that is a number under that mark alone."""
    shown: dict[str, str] = {}
    for cell in cells:
        if (
            not cell.isascii()
            or "," in cell
            or ("." in cell and "." not in shown)
            or cell.count(".") > 1
        ):
            fitting = [mark for mark in MARKS if parse_number(cell, mark) is not None]
            if len(fitting) == 1:
                shown.setdefault(fitting[0], cell)
    return shown


def reads_two_ways(cell: str) -> bool:
    """Whether a cell such as 1,250 is a different number under each mark."""
    point, comma = (parse_number(cell, mark) for mark in MARKS)
    return point is not None and comma is not None and point != comma
