"""Reads a file as one table, or as sheets of rows."""

import re
from array import array
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache
from itertools import chain, islice
from os import PathLike
from pathlib import Path

from labquota_base.errors import InputError
from labquota_base.tables import limits
from labquota_base.tables.cells import Row, clean, fold
from labquota_base.tables.delimited import delimited_rows, least_rows
from labquota_base.tables.header import find_header
from labquota_base.tables.numbers import MARKS, is_number
from labquota_base.tables.sheet import Sheet
from labquota_base.tables.table import Table
from labquota_base.tables.text import decode, read_bytes

_DECIMAL_COMMA_DELIMITERS = (";", "\t")
_RULE = re.compile(r":?[-=_\N{EN DASH}\N{EM DASH}─]+:?")
_ROWS_AT_ONCE = 500
_SHARED_TEXTS = 200_000


def read_table(
    path: str | PathLike[str],
    *,
    data: bytes | None = None,
    expect: Iterable[str] = (),
    decimal: str | None = None,
    delimiter: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
) -> Table:
    """Read a CSV, TSV, xlsx, xls or ods file, whichever its content shows it to be.

    Args:
        path: The file.
        data: Its content, if that is at hand. The path then only names it in errors.
        expect: Names that help to find the header, the delimiter and the sheet. None is required.
        decimal: The decimal mark, "." or ",". Like the rest, it is inferred when not given.
        delimiter: The character between cells, or "tab".
        encoding: The text encoding of a file without a byte-order mark.
        sheet: The name of a workbook's sheet.

    Raises:
        InputError: The file is missing, damaged, ambiguous or past a limit.
    """
    path = Path(path)
    if decimal is not None and decimal not in MARKS:
        raise InputError(f"{decimal!r} is not a decimal mark", 'Use "." or ",".', path)
    names = {fold(name) for name in expect}
    data = read_bytes(path) if data is None else data
    source, notes = Sheet(path, []), list[str]()
    if is_workbook(data):
        from labquota_base.tables.workbook import sheet_with_table  # openpyxl is slow to import.

        source = sheet_with_table(
            read_sheets(path, data, decimal=decimal, sheet=sheet), path, names
        )
        source.check_calculated()
        rows, delimiter, at_least = iter(source.rows), None, 0
    else:
        text, notes = _text(data, path, encoding)
        rows, delimiter = delimited_rows(text, path, names, delimiter)
        at_least = least_rows(text, path, delimiter)
    top = list(islice(rows, limits.SAMPLE_ROWS))
    if not top:
        raise InputError("the file is empty", "It needs a header and a row for each entry.", path)
    limits.check_size(0, max(len(cells) for _, cells in top), path)
    start = find_header(top, names)
    line, header = top[start][0], [clean(cell) for cell in top[start][1]]
    limits.check_size(at_least - start - 1, len(header), path)
    if start:
        notes.append(f"the header is on line {line}; the text above it was skipped")
    body = _Body(path, header)
    rows = chain(top[start + 1 :], rows)
    while chunk := list(islice(rows, _ROWS_AT_ONCE)):
        body.extend(chunk)
    if body.repeated_headers:
        notes.append(f"skipped {body.repeated_headers} repeats of the header")
    if source.hidden and (hidden := [line for line in body.lines if line in source.hidden]):
        notes.append(f"{len(hidden)} hidden rows were read too, the first on line {hidden[0]}")
    kept = {
        index: name or f"column {index + 1}"
        for index, name in enumerate(header)
        if name or any(body.columns[index])
    }
    faults = {}
    for index, name in kept.items():
        places = ((line, index) for line in body.lines)
        if fault := source.misleading(zip(places, body.columns[index], strict=True)):
            faults[name] = fault
    table = Table(
        path,
        tuple(kept.values()),
        [body.columns[index] for index in kept],
        body.lines,
        decimal,
        point_is_usual=delimiter not in _DECIMAL_COMMA_DELIMITERS,
        notes=tuple(notes),
        faults=faults,
    )
    return _without_rules(table) if kept else table


def read_sheets(
    path: Path,
    data: bytes,
    *,
    expect: Iterable[str] = (),
    decimal: str | None = None,
    delimiter: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
) -> list[Sheet]:
    """Reads a file as `read_table` does, but keeps every visible sheet and looks for no header."""
    if is_workbook(data):
        from labquota_base.tables.workbook import workbook_sheets  # openpyxl is slow to import.

        return workbook_sheets(data, path, sheet, decimal)
    text, _ = _text(data, path, encoding)
    rows, delimiter = delimited_rows(text, path, set(map(fold, expect)), delimiter, one_table=False)
    limits.check_size(least_rows(text, path, delimiter), 0, path)
    kept: list[Row] = []
    for line, cells in rows:
        kept.append((line, [clean(cell) for cell in cells]))
        limits.check_size(len(kept), len(cells), path)
    return [Sheet(path, kept, "", decimal, delimiter not in _DECIMAL_COMMA_DELIMITERS)]


def is_workbook(data: bytes) -> bool:
    """Whether a file starts as xlsx, ods or xls files do."""
    return data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0"))


def _text(data: bytes, path: Path, encoding: str | None) -> tuple[str, list[str]]:
    text, notes = decode(data, path, encoding)
    # Even empty lines take time. Twice the limit leaves room for one after each row.
    limits.check_size(text.count("\n") // 2 - limits.SAMPLE_ROWS, 0, path)
    return text, notes


def _without_rules(table: Table) -> Table:
    """Leaves out the rows of dashes that underline a header or divide a table."""
    starts = {cell for cell in set(table.cells[0]) if not cell or _RULE.fullmatch(cell)}
    rules = set()

    @cache
    def numeric(at: int) -> bool:
        kinds = {is_number(c) for c in set(table.cells[at]) if not _RULE.fullmatch(c or "-")}
        return kinds == {True}

    for row in (row for row, cell in enumerate(table.cells[0]) if cell in starts):
        filled = {at: column[row] for at, column in enumerate(table.cells) if column[row]}
        # Short dashes may be the low levels of a factorial design, or one missing value.
        if all(map(_RULE.fullmatch, filled.values())) and any(
            len(cell) > 2 or (len(filled) > 1 and numeric(at)) for at, cell in filled.items()
        ):
            rules.add(row)
    if not rules:
        return table
    note = f"skipped the row of dashes on {table.place(min(rules))}"
    kept = table.take([row for row in range(len(table)) if row not in rules])
    return replace(kept, notes=(*table.notes, note))


class _CleanTexts(dict[str, str]):
    """Cleans each distinct text once, so that a million equal cells share one string."""

    def __missing__(self, cell: str) -> str:
        if len(self) > _SHARED_TEXTS:
            self.clear()
        cleaned = self[cell] = clean(cell)
        return cleaned


class _Body:
    """Gathers the rows under a header into columns."""

    def __init__(self, path: Path, header: list[str]) -> None:
        self.path = path
        self.header = header
        self.columns: list[list[str]] = [[] for _ in header]
        self.lines = array("q")
        self.repeated_headers = 0
        self._texts = _CleanTexts()

    def extend(self, rows: Sequence[Row]) -> None:
        width = len(self.header)
        kept = []
        for line, cells in rows:
            if len(cells) != width:
                cells = self._fit(line, cells)
            if width > 1 and self._texts[cells[-1]] == self.header[-1] and self._is_header(cells):
                self.repeated_headers += 1  # As when files are joined end to end.
                continue
            kept.append(cells)
            self.lines.append(line)
        limits.check_size(len(self.lines), width, self.path)
        for column, texts in zip(self.columns, zip(*kept, strict=True), strict=False):
            column.extend(map(self._texts.__getitem__, texts))

    def _is_header(self, cells: list[str]) -> bool:
        return [self._texts[cell] for cell in cells] == self.header

    def _fit(self, line: int, cells: list[str]) -> list[str]:
        width = len(self.header)
        if "".join(cells[width:]).strip():
            raise InputError(
                f"the row has {len(cells)} cells but the header has {width}",
                "Name every column, and put quotes around a cell that holds the delimiter, "
                "such as a number with a decimal comma.",
                self.path,
                f"line {line}",
            )
        return cells[:width] + [""] * (width - len(cells))
