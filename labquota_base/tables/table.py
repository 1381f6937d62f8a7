"""A table whose cells stay text until a caller asks for numbers or flags."""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

import numpy as np

from labquota_base.arrays import Floats
from labquota_base.errors import InputError, suggest
from labquota_base.tables.cells import fold, is_missing, is_pending, parse_flag
from labquota_base.tables.numbers import is_number, marks_shown, parse_number, reads_two_ways

_OR_EMPTY = " If there is no value, leave the cell empty."
_SET_DECIMAL = 'Set the decimal mark: decimal = "," or decimal = ".".'


@dataclass(frozen=True, eq=False)
class Table:
    """Named columns of text, which know where each cell came from.

    Attributes:
        path: The file.
        columns: The names in the header, without padding.
        cells: The text of each column.
        lines: The line of the file on which each row starts.
        decimal: The decimal mark, if the user set it.
        point_is_usual: Whether the format makes 1.234 a fraction, as comma-separated text does.
        notes: What the reader inferred or skipped, for showing to the user.
        headings: The file's own name for each column that has been renamed.
        faults: Why a column must not be read as numbers, where its text does not show that.
    """

    path: Path
    columns: tuple[str, ...]
    cells: Sequence[Sequence[str]] = field(repr=False)
    lines: Sequence[int] = field(repr=False)
    decimal: str | None = None
    point_is_usual: bool = True
    notes: tuple[str, ...] = ()
    headings: Mapping[str, str] = field(default_factory=dict, repr=False)
    faults: Mapping[str, InputError] = field(default_factory=dict, repr=False)

    def __len__(self) -> int:
        return len(self.lines)

    def find(self, name: str) -> str | None:
        """The column of this name in any letter case or padding. An exact spelling wins."""
        found = [column for column in self.columns if column == name]
        found = found or [column for column in self.columns if fold(column) == fold(name)]
        if len(found) > 1:
            problem = f"{len(found)} columns are named {name!r}"
            raise InputError(problem, "Rename or remove all but one.", self.path, "header")
        return found[0] if found else None

    def first(self, names: Iterable[str]) -> str | None:
        """As `find`, for a column that goes by several names. The earliest name wins."""
        return next(filter(None, map(self.find, names)), None)

    def require(self, name: str) -> str:
        """As `find`, for a column that must be there."""
        column = self.find(name)
        if column is None:
            raise self._no_column([name])
        return column

    def require_all(self, names: Iterable[str]) -> None:
        """As `require`, naming every absent column at once."""
        absent = [name for name in dict.fromkeys(names) if self.find(name) is None]
        if absent:
            raise self._no_column(absent)

    def place(self, row: int, column: str | None = None) -> str:
        """Where a row (counted from 0) or one of its cells is in the file."""
        line = f"line {self.lines[row]}"
        return line if column is None else f"{line}, column {self.heading(column)!r}"

    def heading(self, name: str) -> str:
        """What the file calls a column."""
        column = self.find(name) or name
        return self.headings.get(column, column)

    def text(self, name: str) -> list[str]:
        """A column as it was written, without padding."""
        return list(self._column(name))

    def is_numeric(self, name: str) -> bool:
        """Whether a column has numbers and nothing else but empty cells. 007 is an id."""
        filled = set(self._column(name)) - {""}
        padded = any(cell[0] == "0" and cell[1:].isdigit() for cell in filled)
        return bool(filled) and not padded and all(map(is_number, filled))

    def numbers(self, name: str, missing: bool = False) -> Floats:
        """A column of finite numbers. With `missing`, a cell that is empty or NA gives NaN."""
        if fault := self.faults.get(self.heading(name)):
            raise fault
        cells = self._column(name)
        distinct = dict.fromkeys(cells)
        mark = self.decimal or self._decimal_mark(name, distinct)
        values = {}
        for cell in distinct:
            number = parse_number(cell, mark)
            if number is None and not (missing and (is_missing(cell) or is_pending(cell))):
                raise self._not_a_number(name, cell, mark, missing)
            values[cell] = math.nan if number is None else number
        return np.fromiter(map(values.__getitem__, cells), np.float64, len(cells))

    def flags(self, name: str, missing: bool = False) -> list[bool | None]:
        """A column of yes or no. With `missing`, a cell that is empty or NA gives None."""
        cells = self._column(name)
        values = {cell: parse_flag(cell) for cell in dict.fromkeys(cells)}
        for cell, flag in values.items():
            if flag is None and not (missing and is_missing(cell)):
                problem = f"{cell!r} is neither yes nor no" if cell else "the cell is empty"
                remedy = "Write yes or no, true or false, pass or fail, or 1 or 0."
                remedy += _OR_EMPTY if missing else ""
                raise self._fault(name, cell, problem, remedy)
        return [values[cell] for cell in cells]

    def take(self, rows: Sequence[int]) -> Self:
        """A table of these rows alone, which keep their places in the file."""
        cells = [[column[row] for row in rows] for column in self.cells]
        return replace(self, cells=cells, lines=[self.lines[row] for row in rows])

    def _column(self, name: str) -> Sequence[str]:
        return self.cells[self.columns.index(self.require(name))]

    def _no_column(self, names: Sequence[str]) -> InputError:
        problem = f"there is no column {' or '.join(map(repr, names))}"
        remedy = suggest(names[0] if len(names) == 1 else "", self.columns)
        if any(map(is_number, self.columns)) and not remedy.startswith("Did you mean"):
            problem += ", and the numbers in the first row suggest that the table has no header"
            remedy = f"Add a first row that names the columns, if there is none. {remedy}"
        return InputError(problem, remedy, self.path, "header")

    def _decimal_mark(self, name: str, distinct: Collection[str]) -> str:
        """The mark that the column shows, or else the one that its neighbours show."""
        shown = marks_shown(distinct)
        if len(shown) > 1:
            raise self._mixed_marks(name, shown)
        if shown.keys() == {"."}:
            return "."
        doubtful = [cell for cell in distinct if reads_two_ways(cell)]
        if self.point_is_usual and (points := [cell for cell in doubtful if "." in cell]):
            if shown:
                raise self._mixed_marks(name, {".": points[0], **shown})
            if len(points) == len(doubtful):
                return "."
        if shown or not doubtful:
            return next(iter(shown), ".")
        elsewhere = self._marks_in_numeric_columns()
        if len(elsewhere) == 1:
            return elsewhere.pop()
        cell = doubtful[0]
        low, high = sorted((parse_number(cell, mark) or 0 for mark in ".,"), key=abs)
        raise self._fault(name, cell, f"{cell!r} could be {low:g} or {high:g}", _SET_DECIMAL)

    def _marks_in_numeric_columns(self) -> set[str]:
        marks: set[str] = set()
        for distinct in map(set, self.cells):
            if all(is_missing(cell) or is_number(cell) for cell in distinct):
                marks.update(marks_shown(distinct))
        return marks

    def _mixed_marks(self, name: str, shown: Mapping[str, str]) -> InputError:
        first, second = sorted(shown.values(), key=self._column(name).index)
        problem = f"{second!r} and the earlier {first!r} use different decimal marks"
        return self._fault(name, second, problem, "Use one decimal mark in the whole column.")

    def _not_a_number(self, name: str, cell: str, mark: str, missing: bool) -> InputError:
        if not cell:
            return self._fault(name, cell, "the cell is empty", "Fill it in, or remove the row.")
        if is_number(cell):
            problem = f"{cell!r} is not a number with the decimal mark {mark!r}"
            return self._fault(name, cell, problem, _SET_DECIMAL)
        if cell.endswith("%"):
            remedy = "Remove the % sign, so that the scale is plain: 50 or 0.5."
            return self._fault(name, cell, f"{cell!r} is a percentage", remedy)
        remedy = f"Write a plain finite number, without units.{_OR_EMPTY if missing else ''}"
        return self._fault(name, cell, f"{cell[:60]!r} is not a number", remedy)

    def _fault(self, name: str, cell: str, problem: str, remedy: str) -> InputError:
        place = self.place(self._column(name).index(cell), name)
        return InputError(problem, remedy, self.path, place)
