"""Finds every block of a results file, without regard to what the job asked for."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import count
from pathlib import Path

from lab_adapters.inbox.results.allotrope import asm_blocks
from lab_adapters.inbox.results.block import ID_NAMES, WELL_NAMES, Block, parse_well
from lab_adapters.inbox.results.cells import is_value
from lab_adapters.inbox.results.grids import WIDE, bare_grid_at, grids_at, wells_across_at
from lab_adapters.inbox.results.lists import WellList, list_at, list_blocks
from lab_adapters.inbox.settings import Format
from labquota_base.errors import InputError
from labquota_base.tables import Sheet, fold, is_workbook, read_sheets
from labquota_base.tables.cells import Place, Row
from labquota_base.tables.numbers import is_number

_JSON_START = re.compile(rb'[^!-~]*\{[^!-~]*"')  # Allows for a byte-order mark and wide text.
_WELLS = [f"{letter}{number}" for letter in "ABCDEFGH" for number in range(1, 13)]
_MOST_TITLES = 200


def may_be_cut_short(data: bytes) -> bool:
    """Whether a text file stops in the middle of a line, and so perhaps of a number."""
    if is_workbook(data) or _JSON_START.match(data):
        return False
    return not data.rstrip(b"\0\x1a").endswith((b"\n", b"\r"))


def find_blocks(
    path: Path, data: bytes, form: Format, id_column: str = "id", abandoned: bool = False
) -> list[Block]:
    """Returns the blocks of a file in order, and numbers those that have values.

    Raises:
        InputError: The file cannot be read, or it has no block and was not `abandoned`.
    """
    ids = list(dict.fromkeys(map(fold, [form.key_column or id_column, id_column, *ID_NAMES])))
    if _JSON_START.match(data):
        blocks, stray = asm_blocks(path, data), 0
    else:
        options = form.model_dump(include={"decimal", "delimiter", "encoding", "sheet"})
        sheets = read_sheets(path, data, expect=[*ids, *WELL_NAMES, *_WELLS], **options)
        cut_short = may_be_cut_short(data)
        if cut_short and abandoned:  # Its writer may have died in the middle of a number.
            sheets, cut_short = [replace(sheets[0], rows=sheets[0].rows[:-1])], False
        blocks, stray = [], 0
        for sheet in sheets:
            sheet.check_calculated()
            found = _blocks_of(sheet, ids)
            blocks += [_without_unwritten(block) for block in found] if cut_short else found
            stray += _stray_numbers(sheet, found)
        if abandoned and not any(sheet.rows[1:] for sheet in sheets):
            return blocks
    if not blocks:
        raise InputError(
            f"there is no column {id_column!r} with readings beside it, and no block of wells",
            "A list needs a column of ids or wells, and one for each readout. A grid needs a row "
            "of 1, 2, 3 with no gap, and A, B, C down its side.",
            path,
        )
    numbers = count(1)
    blocks = [replace(block, number=next(numbers)) if block.values else block for block in blocks]
    doubt = f"the file has {stray} more numbers in a layout that is not known"
    return [
        replace(block, doubt=doubt) if 4 * stray > len(block.values) else block for block in blocks
    ]


def _blocks_of(sheet: Sheet, ids: Sequence[str]) -> list[Block]:
    """Goes down a sheet. A list goes on until another block starts."""
    parts: list[Block | WellList] = []
    titles: list[Row] = []
    current, index = None, 0
    while index < len(sheet.rows):
        row = sheet.rows[index]
        found = (
            grids_at(sheet, index, titles, least_width=WIDE if current else 2)
            or wells_across_at(sheet, index, titles)
            or bare_grid_at(sheet, index, titles)
        )
        if found:
            around = [" ".join(cells) for _, cells in reversed(titles)]
            parts += [replace(block, titles=block.titles or around) for block in found.blocks]
            current, titles, index = None, [], found.end
            continue
        index += 1
        if current and row[1] == current.header and any(map(is_value, sheet.rows[index - 2][1])):
            continue  # Files that are joined end to end repeat their header, with no title.
        if started := list_at(sheet, index - 1, titles, ids, current):
            parts.append(current := started)
        elif current:
            current.rows.append(row)
        titles = [] if current and parse_well(row[1][0]) else [*titles[-_MOST_TITLES:], row]
    return [
        block
        for part in parts
        for block in (list_blocks(sheet, part, ids) if isinstance(part, WellList) else [part])
    ]


def _without_unwritten(block: Block) -> Block:
    """Leaves out the wells of a grid that lie beyond the end of the file. They are not empty."""
    last, cells = block.sheet.rows[-1]
    places = enumerate(zip(block.table.lines, block.offsets, strict=True))
    kept = [row for row, (line, at) in places if line != last or at < len(cells)]
    if block.kind == "list":
        return block
    return replace(block, table=block.table.take(kept), offsets=[block.offsets[at] for at in kept])


def _stray_numbers(sheet: Sheet, blocks: Sequence[Block]) -> int:
    """Counts the numbers that belong to no block, in the rows that have mostly numbers."""
    lines, places = {block.line for block in blocks}, set[Place]()
    for block in blocks:
        if block.kind == "list":
            keys = block.table.text([*block.id_columns, *block.well_columns][0])
            pairs = zip(block.table.lines, keys, strict=True)
            lines.update(range(block.line, min(block.table.lines, default=0)))
            lines.update(line for line, key in pairs if block.id_columns or parse_well(key))
        else:
            places.update(zip(block.table.lines, block.offsets, strict=True))
    stray = 0
    for line, cells in (row for row in sheet.rows if row[0] not in lines):
        others = [cell for at, cell in enumerate(cells) if cell and (line, at) not in places]
        numbers = sum(map(is_number, others))
        stray += numbers if numbers > 2 and 2 * numbers > len(others) else 0
    return stray
