"""From a file to a table."""

from array import array
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from os import PathLike
from pathlib import Path
from typing import NamedTuple

from labquota_base.errors import InputError
from labquota_base.tables import limits
from labquota_base.tables.cells import Row, clean, fold
from labquota_base.tables.delimited import delimited_rows, least_rows
from labquota_base.tables.header import find_header
from labquota_base.tables.numbers import MARKS
from labquota_base.tables.table import Table
from labquota_base.tables.text import decode, read_bytes

WORKBOOK_START = b"PK\x03\x04"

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
    """Read a CSV, TSV or xlsx file, whichever its content shows it to be.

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
    rows, delimiter, notes, at_least = _open(path, data, names, decimal, delimiter, encoding, sheet)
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
    kept = [index for index, name in enumerate(header) if name or any(body.columns[index])]
    return Table(
        path,
        tuple(header[index] or f"column {index + 1}" for index in kept),
        [body.columns[index] for index in kept],
        body.lines,
        decimal,
        point_is_usual=delimiter not in (";", "\t"),
        notes=tuple(notes),
    )


@dataclass(frozen=True)
class Sheet:
    """The filled rows of a file that has no one header, such as a plate grid. See `Table`."""

    path: Path
    rows: Sequence[Row]
    decimal: str | None
    point_is_usual: bool


def read_sheet(
    path: Path,
    *,
    data: bytes | None = None,
    expect: Iterable[str] = (),
    decimal: str | None = None,
    delimiter: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
) -> Sheet:
    """Read a file as `read_table` does, but take no row for a header."""
    names = {fold(name) for name in expect}
    rows, delimiter, _, at_least = _open(path, data, names, decimal, delimiter, encoding, sheet)
    limits.check_size(at_least, 0, path)
    kept: list[Row] = []
    for line, cells in rows:
        kept.append((line, [clean(cell) for cell in cells]))
        limits.check_size(len(kept), len(cells), path)
    return Sheet(path, kept, decimal, point_is_usual=delimiter not in (";", "\t"))


class _Opened(NamedTuple):
    rows: Iterator[Row]
    delimiter: str | None
    notes: list[str]
    least_rows: int


def _open(
    path: Path,
    data: bytes | None,
    expect: Collection[str],
    decimal: str | None,
    delimiter: str | None,
    encoding: str | None,
    sheet: str | None,
) -> _Opened:
    data = read_bytes(path) if data is None else data
    if data.startswith(WORKBOOK_START):
        from labquota_base.tables.workbook import workbook_rows  # openpyxl is slow to import.

        return _Opened(workbook_rows(data, path, expect, sheet, decimal), None, [], 0)
    text, notes = decode(data, path, encoding)
    # Even empty lines take time. Twice the limit leaves room for one after each row.
    limits.check_size(text.count("\n") // 2 - limits.SAMPLE_ROWS, 0, path)
    rows, delimiter = delimited_rows(text, path, expect, delimiter)
    return _Opened(rows, delimiter, notes, least_rows(text, path, delimiter))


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
