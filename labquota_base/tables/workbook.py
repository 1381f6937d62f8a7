"""Rows of an xlsx workbook."""

import datetime
import io
import warnings
import zipfile
from collections.abc import Collection, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from openpyxl import load_workbook

from labquota_base.errors import InputError, suggest
from labquota_base.tables import limits
from labquota_base.tables.cells import Row, fold
from labquota_base.tables.header import count_expected


def workbook_rows(
    data: bytes, path: Path, expect: Collection[str], sheet: str | None, decimal: str | None
) -> Iterator[Row]:
    """The filled rows of the one sheet that holds the table, as text."""
    try:
        _check_unpacked_size(data, path)
        with warnings.catch_warnings(action="ignore"):  # About styles, which are of no use here.
            values, formulas = (
                load_workbook(io.BytesIO(data), read_only=True, data_only=cached)
                for cached in (True, False)
            )
        title = _choose_sheet(values, path, expect, sheet)
        yield from _rows(values[title], decimal or ".")
        _refuse_uncalculated(values[title], formulas[title], path)
    except InputError:
        raise
    except Exception as error:  # A damaged workbook fails in openpyxl with errors of any class.
        problem = f"this is not a readable xlsx workbook ({error})"
        raise InputError(problem, "Save it again as xlsx or CSV.", path) from None


def _check_unpacked_size(data: bytes, path: Path) -> None:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        size = sum(member.file_size for member in archive.infolist())
    if size > limits.MAX_UNPACKED_BYTES:
        problem = f"it unpacks to more than the limit of {limits.MAX_UNPACKED_BYTES // 2**20} MB"
        raise InputError(problem, "Save the sheet as CSV.", path)


def _choose_sheet(book: Any, path: Path, expect: Collection[str], wanted: str | None) -> str:
    titles: list[str] = [sheet.title for sheet in book.worksheets]
    if wanted is not None:
        for title in titles:
            if fold(title) == fold(wanted):
                return title
        raise InputError(f"there is no sheet {wanted!r}", suggest(wanted, titles), path)
    named = {}
    for sheet in book.worksheets:
        top = list(islice(_rows(sheet, "."), limits.SAMPLE_ROWS))
        if top and sheet.sheet_state == "visible":
            named[sheet.title] = max(count_expected(cells, expect) for _, cells in top)
    best = [title for title, count in named.items() if count == max(named.values())]
    if len(best) > 1:
        remedy = f"Set sheet to one of {', '.join(map(repr, best))}."
        raise InputError("several sheets could hold the table", remedy, path)
    return (best or titles)[0]


def _rows(sheet: Any, mark: str) -> Iterator[Row]:
    sheet.reset_dimensions()  # Some programs record a size that would cut the table short.
    for line, row in enumerate(sheet.iter_rows(), 1):
        cells = [_text(cell, mark) for cell in row]
        while cells and not cells[-1].strip():
            cells.pop()
        if cells:
            yield line, cells


def _text(cell: Any, mark: str) -> str:
    value = cell.value
    if value is None:
        return ""
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, datetime.datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    if isinstance(value, int | float):
        text = repr(value).removesuffix(".0").replace(".", mark)
        # An id shown as 007 is stored as 7 with the format 000.
        return text.zfill(len(cell.number_format)) if set(cell.number_format) == {"0"} else text
    return str(value)


def _refuse_uncalculated(values: Any, formulas: Any, path: Path) -> None:
    """A formula that a script wrote has no value yet, and would pass for an empty cell."""
    formulas.reset_dimensions()
    if not any(cell.data_type == "f" for row in formulas.iter_rows() for cell in row):
        return
    for shown_row, written_row in zip(values.iter_rows(), formulas.iter_rows(), strict=True):
        for shown, written in zip(shown_row, written_row, strict=True):
            if written.data_type == "f" and shown.value is None and shown.data_type == "n":
                remedy = "Open the workbook in a spreadsheet program and save it."
                place = f"cell {written.coordinate}"
                raise InputError("a formula has not been calculated", remedy, path, place)
