"""JSON documents, read within limits and laid out as a table."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import groupby, islice
from pathlib import Path
from typing import Any

from labquota_base.errors import InputError
from labquota_base.tables import Table, decode, fold, limits, read_bytes
from labquota_base.tables.cells import clean

MAX_DEPTH = 100
_ROWS_AT_ONCE = 500

_STRING = re.compile(r'"[^"\\]*+(?:\\.[^"\\]*+)*+"?')
_BRACKET = re.compile(r"[\[\]{}]")


@dataclass(frozen=True, eq=False)
class DocumentTable(Table):
    """A table whose rows came from files, samples or entries, which `origins` names."""

    origins: Sequence[str] = field(default=(), repr=False)

    def place(self, row: int, column: str | None = None) -> str:
        origin = self.origins[self.lines[row]]
        return origin if column is None else f"{origin}, key {self.heading(column)!r}"


def read_json(path: Path, encoding: str | None = None) -> Any:
    """The one document in a file."""
    return parse_json(decode(read_bytes(path), path, encoding)[0], path)


def parse_json(text: str, path: Path, line: int = 1) -> Any:
    """The document in a text that starts on the given line of its file."""
    _check_depth(text, path, line)
    try:
        return json.loads(text)
    except ValueError as error:
        place = f"line {line - 1 + getattr(error, 'lineno', 1)}"
        problem = f"this is not valid JSON ({getattr(error, 'msg', 'a number is too long')})"
        raise InputError(problem, "Mend it, or export it again.", path, place) from None


def dig(document: Any, *keys: str) -> Any:
    """The value under a chain of keys, or None if the chain breaks."""
    for key in keys:
        document = document.get(key) if isinstance(document, dict) else None
    return document


def entries(document: Any, *keys: str) -> dict[str, Any]:
    """As `dig`, for an object. Anything else gives an empty one."""
    value = dig(document, *keys)
    return value if isinstance(value, dict) else {}


def items(document: Any, *keys: str) -> list[Any]:
    """As `dig`, for a list. Anything else gives an empty one."""
    value = dig(document, *keys)
    return value if isinstance(value, list) else []


def total(documents: Iterable[Any], *keys: str) -> float | None:
    """The sum of the numbers under a chain of keys, or None if no document has one."""
    values = [value for each in documents if isinstance(value := dig(each, *keys), int | float)]
    return sum(values) if values else None


def tabulate(
    path: Path, rows: Iterable[tuple[int, Mapping[str, Any]]], origins: Sequence[str] = ()
) -> Table:
    """A table of flat objects. Each comes with the position of its place in `origins`."""
    cells: dict[str, list[str]] = {}
    lines: list[int] = []
    # Rows nearly always repeat their keys, and a run of them is much quicker to lay out at once.
    for keys, run in groupby(rows, lambda numbered: tuple(numbered[1])):
        while chunk := list(islice(run, _ROWS_AT_ONCE)):
            count = len(lines)
            columns = zip(*(row.values() for _, row in chunk), strict=True)
            for key, values in zip(keys, columns, strict=True):
                column = cells.setdefault(_column_name(key), [])
                if len(column) <= count:  # Of two keys that are spelt alike, the first holds.
                    column += [""] * (count - len(column)) + _texts(values)
            lines += [line for line, _ in chunk]
            limits.check_size(len(lines), len(cells), path)
    for column in cells.values():
        column.extend([""] * (len(lines) - len(column)))
    return DocumentTable(path, tuple(cells), list(cells.values()), lines, origins=origins)


_column_name = lru_cache(maxsize=limits.MAX_COLUMNS)(fold)


def _texts(values: Sequence[Any]) -> list[str]:
    try:
        return list(map(_text, values))
    except TypeError:  # A list or an object, which no cell can hold.
        return ["" if isinstance(value, list | dict) else _text(value) for value in values]


@lru_cache(maxsize=100_000, typed=True)
def _text(value: str | float | None) -> str:
    return "" if value is None else clean(str(value))


def _check_depth(text: str, path: Path, line: int) -> None:
    if text.count("[") + text.count("{") <= MAX_DEPTH:
        return
    depth = 0
    for bracket in _BRACKET.finditer(_STRING.sub("", text)):
        depth += 1 if bracket[0] in "[{" else -1
        if depth > MAX_DEPTH:
            problem = f"the JSON is nested past the limit of {MAX_DEPTH} levels"
            raise InputError(problem, "Export flatter results.", path, f"line {line}")
