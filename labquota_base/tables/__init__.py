"""The one table reader: CSV, TSV and workbooks as people save them."""

from labquota_base.tables.cells import fold, is_missing, parse_flag
from labquota_base.tables.reading import is_workbook, read_sheets, read_table
from labquota_base.tables.sheet import Sheet
from labquota_base.tables.table import Table
from labquota_base.tables.text import decode, read_bytes

__all__ = [
    "Sheet",
    "Table",
    "decode",
    "fold",
    "is_missing",
    "is_workbook",
    "parse_flag",
    "read_bytes",
    "read_sheets",
    "read_table",
]
