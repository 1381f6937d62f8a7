"""The one table reader: CSV, TSV and xlsx files as people save them."""

from lab_adapters.tables.cells import fold, is_missing, parse_flag
from lab_adapters.tables.decoding import decode, read_bytes
from lab_adapters.tables.reading import Sheet, read_sheet, read_table
from lab_adapters.tables.table import Table

__all__ = [
    "Sheet",
    "Table",
    "decode",
    "fold",
    "is_missing",
    "parse_flag",
    "read_bytes",
    "read_sheet",
    "read_table",
]
