"""Writes tables in which a user's text stays text when a spreadsheet opens them."""

import csv
import io
from collections.abc import Iterable, Mapping, Sequence

from labquota_base.tables.numbers import is_number

Rows = Iterable[Sequence[str | int]]


def defused(cell: str) -> str:
    """A cell of a CSV file that a spreadsheet will not run as a formula."""
    return f"'{cell}" if _needs_quote(cell) else cell


def restored(cell: str) -> str:
    """The text that `defused` was given."""
    return cell[1:] if cell.startswith("'") and _needs_quote(cell[1:]) else cell


def _needs_quote(cell: str) -> bool:
    # Text that only looks defused gets a quote too, so that the two can be told apart.
    bare = cell.lstrip("'")
    return bare.startswith(("=", "+", "-", "@", "\t", "\r")) and not is_number(bare)


def csv_bytes(rows: Rows) -> bytes:
    """Comma-separated UTF-8 without a byte-order mark, which instruments take for text."""
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([defused(str(c)) for c in row] for row in rows)
    return text.getvalue().encode()


def spreadsheet_csv(columns: Sequence[str], rows: Iterable[Mapping[str, object]]) -> bytes:
    """The named columns as CSV, with a byte-order mark so that Excel reads accents correctly."""
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(columns)
    writer.writerows([_cell(row[column]) for column in columns] for row in rows)
    return text.getvalue().encode("utf-8-sig", errors="backslashreplace")


def _cell(value: object) -> object:
    if isinstance(value, bool):
        return "true" if value else "false"
    return defused(value) if isinstance(value, str) else value


def workbook_bytes(title: str, rows: Rows) -> bytes:
    """A workbook of one sheet. Its text is typed as text, so 007 survives being saved again."""
    from openpyxl import Workbook  # Slow to import.
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE

    book = Workbook()
    sheet = book.worksheets[0]
    sheet.title = title
    for line, row in enumerate(rows, 1):
        for column, value in enumerate(row, 1):
            if isinstance(value, int):
                sheet.cell(line, column, value)
            elif value:
                cell = sheet.cell(line, column, ILLEGAL_CHARACTERS_RE.sub("", value))
                cell.data_type, cell.number_format = "s", "@"
    data = io.BytesIO()
    book.save(data)
    return data.getvalue()
