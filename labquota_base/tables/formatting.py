"""Finds what a workbook shows that its stored values do not, which calamine cannot see."""

import io
import re
import struct
import warnings
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, fromstring

import xlrd
from openpyxl import load_workbook

from labquota_base.tables import limits
from labquota_base.tables.cells import Place

_HIDDEN_ROW = re.compile(rb'<(?:\w+:)?row\b(?=[^>]*\bhidden="(?:1|true)")[^>]*?\br="(\d+)"')
_FORMULA = re.compile(rb"<(?:\w+:)?f[ >/]")
_RECALCULATE = re.compile(rb'fullCalcOnLoad="(?:1|true)"')
# xlrd does not say which cells are formulas. Their record has the type 6, a length, the row,
# column and style, and then the value in eight bytes.
_XLS_ZERO_FORMULA = re.compile(rb"(?=\x06\x00..(.{6})\x00{8})", re.DOTALL)
_LITERAL = re.compile(r'"[^"]*"|\\.')
_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_OFFICE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}"
_VALUE_TYPE = f"{_OFFICE}value-type"


@dataclass
class Formatting:
    """One sheet's hidden lines and unusual cells. `Sheet` describes the other attributes.

    Attributes:
        digits: The length to which a format such as 000 pads a number.
        errors: The text of each cell that holds an error, such as #DIV/0!.
    """

    hidden: set[int] = field(default_factory=set)
    percentages: set[Place] = field(default_factory=set)
    uncalculated: list[Place] = field(default_factory=list)
    zero_formulas: set[Place] = field(default_factory=set)
    asks_to_recalculate: bool = False
    digits: dict[Place, int] = field(default_factory=dict)
    errors: dict[Place, str] = field(default_factory=dict)

    def add_format(self, place: Place, number_format: str) -> None:
        if "%" in _LITERAL.sub("", number_format):
            self.percentages.add(place)
        elif len(number_format) > 1 and set(number_format) == {"0"}:
            self.digits[place] = len(number_format)


def read_formatting(data: bytes, title: str, path: Path) -> Formatting:
    """Returns the formatting of one sheet of an xlsx, ods or xls workbook."""
    if not data.startswith(b"PK"):
        return _of_xls(data, title)
    with zipfile.ZipFile(io.BytesIO(data)) as archive, warnings.catch_warnings(action="ignore"):
        if "content.xml" in archive.namelist():
            return _of_ods(fromstring(archive.read("content.xml")), title, path)
        return _of_xlsx(data, archive, title, path)


def _of_xlsx(data: bytes, archive: zipfile.ZipFile, title: str, path: Path) -> Formatting:
    def sheet(values: bool) -> Any:
        opened: Any = load_workbook(io.BytesIO(data), read_only=True, data_only=values)[title]
        opened.reset_dimensions()  # Some programs record a size that would cut the table short.
        return opened

    stored = sheet(values=True)
    xml = archive.read(stored._worksheet_path)  # A streamed sheet does not say what is hidden.
    found = Formatting(hidden=set(map(int, _HIDDEN_ROW.findall(xml))))
    formulas = set()
    if _FORMULA.search(xml):
        formulas = {place for place, cell in _cells(sheet(values=False)) if cell.data_type == "f"}
    found.asks_to_recalculate = bool(_RECALCULATE.search(archive.read("xl/workbook.xml")))
    width = 0
    for place, cell in _cells(stored):
        if place in formulas and cell.data_type == "n" and cell.value is None:
            found.uncalculated.append(place)
        elif cell.value is not None:
            limits.check_size(place[0], width := max(width, place[1] + 1), path)
            found.add_format(place, cell.number_format)
            if place in formulas and cell.value == 0:
                found.zero_formulas.add(place)
            if cell.data_type == "e":
                found.errors[place] = cell.value
    return found


def _cells(sheet: Any) -> Iterator[tuple[Place, Any]]:
    for line, row in enumerate(sheet.iter_rows(), 1):
        for column, cell in enumerate(row):
            yield (line, column), cell


def _of_xls(data: bytes, title: str) -> Formatting:
    book = xlrd.open_workbook(file_contents=data, formatting_info=True, logfile=io.StringIO())
    sheet = book.sheet_by_name(title)
    found = Formatting(hidden={row + 1 for row, info in sheet.rowinfo_map.items() if info.hidden})
    zero_formulas = set(_XLS_ZERO_FORMULA.findall(data))
    for row, column in product(range(sheet.nrows), range(sheet.ncols)):
        cell = sheet.cell(row, column)
        if cell.ctype == xlrd.XL_CELL_ERROR:
            found.errors[row + 1, column] = xlrd.error_text_from_code[cell.value]
        elif cell.ctype == xlrd.XL_CELL_NUMBER:
            style = book.format_map[book.xf_list[cell.xf_index].format_key]
            found.add_format((row + 1, column), style.format_str or "")
            if cell.value == 0 and struct.pack("<3H", row, column, cell.xf_index) in zero_formulas:
                found.zero_formulas.add((row + 1, column))
    return found


def _of_ods(content: Element, title: str, path: Path) -> Formatting:
    found = Formatting()
    sheet = next(it for it in content.iter(f"{_TABLE}table") if it.get(f"{_TABLE}name") == title)
    for lines, row in _repeated(sheet.iter(f"{_TABLE}table-row"), "rows", first=1):
        for columns, cell in _repeated(iter(row), "columns", first=0):
            if cell.get(_VALUE_TYPE):
                limits.check_size(lines[-1], columns.stop, path)
                if row.get(f"{_TABLE}visibility", "visible") != "visible":
                    found.hidden.update(lines)
                if cell.get(f"{_TABLE}formula") and cell.get(f"{_OFFICE}value") == "0":
                    found.zero_formulas.update(product(lines, columns))
                if cell.get(_VALUE_TYPE) == "percentage":
                    found.percentages.update(product(lines, columns))
            elif cell.get(f"{_TABLE}formula") and not len(cell):
                found.uncalculated.append((lines[0], columns[0]))
    return found


def _repeated(items: Iterator[Element], unit: str, first: int) -> Iterator[tuple[range, Element]]:
    """Yields each row or cell of an ods sheet with the positions that it stands for."""
    for item in items:
        count = int(item.get(f"{_TABLE}number-{unit}-repeated", 1))
        yield range(first, first + count), item
        first += count
