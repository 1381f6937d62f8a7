"""How large a table may be. Input past a limit is refused before it fills memory."""

from pathlib import Path

from labquota_base.errors import InputError

MAX_FILE_BYTES = 200 * 2**20
MAX_UNPACKED_BYTES = 500 * 2**20
MAX_ROWS = 2_000_000
MAX_COLUMNS = 5_000
MAX_CELLS = 30_000_000
MAX_LINE_CHARACTERS = 1_000_000

# The header and the delimiter are judged on this many filled rows from the top.
SAMPLE_ROWS = 200


def check_size(rows: int, columns: int, path: Path) -> None:
    """Refuse a table of this many rows and columns if it is past a limit."""
    for count, limit, unit in (
        (rows, MAX_ROWS, "rows"),
        (columns, MAX_COLUMNS, "columns"),
        (rows * columns, MAX_CELLS, "cells"),
    ):
        if count > limit:
            problem = f"the table is past the limit of {limit:,} {unit}"
            raise InputError(problem, "Split it, or drop what is not needed.", path)
