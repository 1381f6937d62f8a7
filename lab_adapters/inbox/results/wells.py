"""Matches the rows of a block to the job's designs, and reads their cells."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from lab_adapters.inbox.layout import PLATE_SHAPES, Layout, Position
from lab_adapters.inbox.results.block import PLATE, WELL_NAMES, Block, parse_well
from lab_adapters.inbox.results.cells import Cell, read_cells, within
from lab_adapters.inbox.settings import Format
from lab_adapters.well_words import status_named
from labquota_base.errors import InputError, suggest
from labquota_base.tables import Table, fold
from labquota_base.tables.cells import is_pending
from labquota_base.tables.numbers import marks_shown, parse_number
from labquota_base.tables.writing import defused

NOTE_NAMES = ("note", "notes", "comment", "comments")


class Value(NamedTuple):
    """One cell that belongs to a design of the job.

    Attributes:
        position: Its well, if the plate map was used to find its design.
        row: Its row in the block's table.
    """

    design: str
    position: Position | None
    cell: Cell
    note: str
    block: Block
    row: int


def read_values(
    block: Block, readout: str, layout: Layout, form: Format
) -> tuple[list[Value], list[str]]:
    """Returns the job's values in a block, and a description of each row of another id."""
    table = block.table
    key, designs, positions = _owners(block, layout, form)
    rows, keys = _selected(block, readout, form), table.text(key)
    others = [row for row in rows if designs[row] is None and not positions[row]]
    if any(positions):  # A row that names no well is a remark.
        others = [row for row in others if parse_well(keys[row])]
    strangers = [f"{keys[row]!r} on {table.place(row)}" for row in others]
    rows = [row for row in rows if designs[row] is not None]
    _check_cells(block, rows)
    ours = table.take(rows)
    # Wells outside the job may show the decimal mark that the job's own wells leave open.
    if not (table.decimal or table.point_is_usual):
        marks = marks_shown(table.text(block.column))
        ours = replace(ours, decimal=next(iter(marks)) if len(marks) == 1 else None)
    cells = map(_under_status, read_cells(ours, block.column), _optional(ours, ["status"]))
    limits = form.ranges.get(readout)
    values = [
        Value(designs[row] or "", positions[row], within(cell, limits), note, block, row)
        for row, cell, note in zip(rows, cells, _optional(ours, NOTE_NAMES), strict=True)
    ]
    return values, strangers


def named_positions(block: Block, layout: Layout) -> Sequence[Position | None]:
    """Returns the well that each row names, even in a list that was matched by its ids."""
    columns = [column for column in block.well_columns if fold(column) in WELL_NAMES]
    return _positions(block, columns[0], layout) if columns else [None] * len(block.table)


def is_about_job(block: Block, layout: Layout) -> bool:
    """Whether a block names wells, or any of the job's ids."""
    by_id = (any(_by_id(block.table, column, layout)) for column in block.id_columns)
    return bool(block.well_columns) or any(by_id)


def plate_of(block: Block, layout: Layout) -> int | None:
    """Returns the plate that the text around a block, its sheet's name or its file's name gives."""
    if layout.plates <= 1:
        return 1
    for title in (block.label.text, *block.titles, block.sheet.name, block.sheet.path.stem):
        if (found := PLATE.search(title)) and 1 <= int(found[1]) <= layout.plates:
            return int(found[1])
    return None


def check_plate_named(block: Block, layout: Layout) -> None:
    """Refuses a block of wells that could be any of the job's plates."""
    has_ids = any(any(_by_id(block.table, column, layout)) for column in block.id_columns)
    if not (has_ids or block.table.find("plate") or plate_of(block, layout)):
        problem = f"the job has {layout.plates} plates, and this block does not say which it is"
        remedy = 'Write "Plate 1", "Plate 2" and so on above it, or add a column named plate.'
        raise block.fault(problem, remedy)


def _owners(
    block: Block, layout: Layout, form: Format
) -> tuple[str, Sequence[str | None], Sequence[Position | None]]:
    """Returns the column that says whose each row is, and each row's design and well."""
    table, ids, wells = block.table, block.id_columns, block.well_columns
    if form.key_column and (stated := table.find(form.key_column)):
        ids, wells = [stated] * (fold(stated) not in WELL_NAMES), [stated] * (stated in wells)
    by_id = {column: _by_id(table, column, layout) for column in ids}
    key = next((column for column in ids if any(by_id[column])), None)
    if key and key in wells and fold(key) != fold(layout.id_column) and layout.plate:
        # Ids such as d1 and d2 are also wells of a plate that an instrument lists in full.
        key = key if 2 * by_id[key].count(None) < len(table) else None
    wells = [column for column in wells if column != key]
    wells = [column for column in wells if fold(column) in WELL_NAMES] or wells
    if key or not wells or (ids and not layout.plate):
        key = key or [*ids, *block.well_columns][0]
        designs = by_id.get(key) or [None] * len(table)
        if layout.plate and wells:
            _check_agreement(block, key, designs, wells[0], layout)
        return key, designs, [None] * len(table)
    if layout.plate is None:
        remedy = "Give a list with a row for each id. For later studies, set plate = 96 or 384."
        raise block.fault("these are wells, but the job went out without a plate map", remedy)
    if len({tuple(map(parse_well, table.text(column))) for column in wells}) > 1:
        problem = f"the columns {' and '.join(map(repr, wells))} name different wells"
        raise block.fault(problem, f'Choose one, as in key_column = "{wells[0]}".')
    if fold(wells[0]) not in WELL_NAMES and all(_by_id(table, wells[0], layout)):
        remedy = f"Rename it to {layout.id_column!r} or to 'well'."
        raise block.fault(f"the column {wells[0]!r} could hold ids or wells", remedy)
    positions = _positions(block, wells[0], layout)
    _check_plate_size(block, positions, layout.plate)
    return wells[0], [at and layout.positions.get(at) for at in positions], positions


def _by_id(table: Table, column: str, layout: Layout) -> list[str | None]:
    exact = {spelling: d for d in layout.designs for spelling in (defused(d), d)}
    loose: dict[str, str | None] = {}
    for design in set(layout.designs):
        loose[design.casefold()] = None if design.casefold() in loose else design
    return [exact.get(text) or loose.get(text.casefold()) for text in table.text(column)]


def _positions(block: Block, column: str, layout: Layout) -> list[Position | None]:
    plates = [plate_of(block, layout)] * len(block.table)
    if layout.plates > 1 and block.table.find("plate"):
        numbers = (re.fullmatch(r"\D*(\d{1,6})", text) for text in block.table.text("plate"))
        plates = [int(found[1]) if found else None for found in numbers]
    wells = map(parse_well, block.table.text(column))
    return [
        Position(plate, *well) if plate and well else None
        for plate, well in zip(plates, wells, strict=True)
    ]


def _check_agreement(
    block: Block, key: str, designs: Sequence[str | None], wells: str, layout: Layout
) -> None:
    """Refuses ids that contradict the plate map, since they may be an instrument's own numbers."""
    for row, position in enumerate(_positions(block, wells, layout)):
        planned = layout.positions.get(position) if position else None
        if planned and designs[row] not in (None, planned):
            raise InputError(
                f"{key!r} says {designs[row]!r}, but the plate map has {planned!r} in this well",
                f'Say which to trust, with key_column = "{key}" or key_column = "{wells}".',
                block.sheet.path,
                block.table.place(row),
            )


def _check_plate_size(block: Block, positions: Sequence[Position | None], size: int) -> None:
    height, width = PLATE_SHAPES[size]
    for position in filter(None, positions):
        if position.column > width or ord(position.row) - ord("A") >= height:
            problem = f"there is a well {position.well}, which the job's {size}-well plate lacks"
            raise block.fault(problem, "Check that this is the right plate.")


def _selected(block: Block, readout: str, form: Format) -> list[int]:
    """Returns the rows that the `select` setting keeps."""
    rows = list(range(len(block.table)))
    for column, setting in form.select.items():
        wanted = setting.get(readout) if isinstance(setting, dict) else setting
        if wanted is None:
            continue
        cells = block.table.text(column)
        if isinstance(wanted, str):
            rows = [row for row in rows if fold(cells[row]) == fold(wanted)]
        else:
            rows = [r for r in rows if parse_number(cells[r].replace(",", "."), ".") == wanted]
        if not rows:
            problem = f"no row has {wanted!r} in the column {column!r}, as `select` asks"
            remedy = suggest(str(wanted), filter(None, cells)) if any(cells) else "Fill it in."
            raise block.fault(problem, remedy)
    return rows


def _check_cells(block: Block, rows: Sequence[int]) -> None:
    """Refuses cells that are out of line, hidden, or shown on different scales."""
    sheet, texts = block.sheet, block.table.text(block.column)
    cells = [((block.table.lines[row], block.offsets[row]), texts[row]) for row in rows]
    for place, text in cells:
        if place[0] in block.misaligned:
            width = len(set(block.offsets))
            header = f"the grid's {width} cells" if block.kind == "grid" else "its header's cells"
            problem = f"the row has more than {header}"
            remedy = "Remove the extra cells, or put quotes around numbers with a decimal comma."
            raise InputError(problem, remedy, sheet.path, f"line {place[0]}")
        if text and place[0] in sheet.hidden:
            remedy = "Show the row if it counts, or delete it if it does not."
            raise sheet.fault(place, f"row {place[0]} is hidden", remedy)
    if fault := sheet.misleading(cells):
        raise fault


def _optional(table: Table, names: Sequence[str]) -> list[str]:
    column = table.first(names)
    return table.text(column) if column else [""] * len(table)


def _under_status(cell: Cell, word: str) -> Cell:
    """Lets a status column overrule the number beside it, which is often a placeholder of 0."""
    if is_pending(word):
        return Cell.failed(word)
    status = status_named(word)
    return cell if status in (None, cell.status) else Cell(status or cell.status, math.nan, word)
