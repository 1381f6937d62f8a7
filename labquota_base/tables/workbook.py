"""Reads the sheets of an xlsx, xls or ods workbook as text."""

import datetime
import io
import zipfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from labquota_base.errors import InputError, suggest
from labquota_base.tables import limits
from labquota_base.tables.cells import clean, fold
from labquota_base.tables.formatting import read_formatting
from labquota_base.tables.header import count_expected
from labquota_base.tables.sheet import Sheet


def workbook_sheets(
    data: bytes, path: Path, wanted: str | None, decimal: str | None
) -> list[Sheet]:
    """Returns the sheet that is wanted, or else every visible one."""
    with _refusing_damage(path):
        _check_unpacked_size(data, path)
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        sheets = [each for each in book.sheets_metadata if each.typ == SheetTypeEnum.WorkSheet]
        titles = [each.name for each in sheets if each.visible == SheetVisibleEnum.Visible]
        if wanted is not None:
            titles = [each.name for each in sheets if fold(each.name) == fold(wanted)][:1]
            if not titles:
                remedy = suggest(wanted, book.sheet_names)
                raise InputError(f"there is no sheet {wanted!r}", remedy, path)
        return [_read(book, data, path, title, decimal) for title in titles]


def sheet_with_table(sheets: list[Sheet], path: Path, expect: Collection[str]) -> Sheet:
    """Returns the one sheet that has the most of the expected names."""
    named = [
        (max(count_expected(cells, expect) for _, cells in sheet.rows[: limits.SAMPLE_ROWS]), sheet)
        for sheet in sheets
        if sheet.rows
    ]
    best = [sheet for count, sheet in named if count == max(count for count, _ in named)]
    if len(best) > 1:
        remedy = f"Set sheet to one of {', '.join(repr(sheet.name) for sheet in best)}."
        raise InputError("several sheets could hold the table", remedy, path)
    return best[0] if best else Sheet(path, [])


@contextmanager
def _refusing_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # A damaged workbook fails with errors of any class.
        problem = f"this is not a readable xlsx, xls or ods workbook ({error})"
        raise InputError(problem, "Save it again as xlsx or CSV, with no password.", path) from None


def _check_unpacked_size(data: bytes, path: Path) -> None:
    if not data.startswith(b"PK"):
        return
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        size = sum(member.file_size for member in archive.infolist())
    if size > limits.MAX_UNPACKED_BYTES:
        problem = f"it unpacks to more than the limit of {limits.MAX_UNPACKED_BYTES // 2**20} MB"
        raise InputError(problem, "Save the sheet as CSV.", path)


def _read(
    book: CalamineWorkbook, data: bytes, path: Path, title: str, decimal: str | None
) -> Sheet:
    formatting = read_formatting(data, title, path)  # This comes first, as it checks the size.
    rows = []
    for line, values in enumerate(book.get_sheet_by_name(title).to_python(False), 1):
        cells = [
            formatting.errors.get((line, column))
            or _text(value, decimal or ".", formatting.digits.get((line, column), 0))
            for column, value in enumerate(values)
        ]
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            rows.append((line, cells))
    return Sheet(
        path,
        rows,
        title,
        decimal,
        hidden=formatting.hidden,
        percentages=formatting.percentages,
        uncalculated=formatting.uncalculated,
        zero_formulas=formatting.zero_formulas,
        asks_to_recalculate=formatting.asks_to_recalculate,
    )


def _text(value: object, mark: str, digits: int) -> str:
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, datetime.datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    if isinstance(value, int | float):
        # An id shown as 007 is stored as 7 with the format 000.
        return repr(value).removesuffix(".0").replace(".", mark).zfill(digits)
    return clean(str(value))
