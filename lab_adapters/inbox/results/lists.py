"""Finds lists, which have a row for each well. Each of their columns is a block."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from itertools import takewhile

from lab_adapters.inbox.results.block import (
    WELL_NAMES,
    Block,
    Entry,
    Label,
    block_of,
    cell_at,
    parse_well,
)
from lab_adapters.inbox.results.cells import is_value
from labquota_base.tables import Sheet, Table, fold
from labquota_base.tables.cells import Row

_ROW_OR_COLUMN = re.compile(r"(?:well_?)?(row|col)(?:umn)?")
_AXIS = re.compile(r"\d[\d:.,]* ?(s|min|h|nm)?")  # A time or a wavelength that heads a column.


@dataclass
class WellList:
    """A list whose rows are still being gathered.

    Attributes:
        key: The offset of the first column that names wells or ids.
        titles: The rows above the header.
    """

    line: int
    header: list[str]
    key: int
    titles: Sequence[Row]
    rows: list[Row] = field(default_factory=list)


def list_at(
    sheet: Sheet, index: int, titles: Sequence[Row], ids: Collection[str], current: WellList | None
) -> WellList | None:
    """Starts a list if this row is its header, or is the first row of wells that have none."""
    line, cells = sheet.rows[index]
    below = sheet.rows[index + 1][1] if index + 1 < len(sheet.rows) else []
    wells = [at for at, cell in enumerate(cells) if parse_well(cell)]
    wells_below = [at for at, cell in enumerate(below) if parse_well(cell)]
    keys = [at for at, cell in enumerate(cells) if fold(cell) in ids or fold(cell) in WELL_NAMES]
    keys += list(_row_and_column(cells).values())
    has_values = any(map(is_value, cells))
    if current:
        # A row of a list may hold the word "Sample", or an id that looks like a well.
        recent = current.rows[-3:]
        has_data = any(is_value(cell) for _, row in recent for cell in row)
        apart = not has_data or line > recent[-1][0] + 1 or sum(map(bool, recent[-1][1])) == 1
        keys = [at for at in keys if at == current.key or (apart and not wells and not has_values)]
        of_ids = fold(current.header[current.key]) in ids
        if (of_ids or not has_data) and current.key in (*wells, *wells_below):
            wells_below = []
        if has_values and (parse_well(cell_at(cells, current.key)) or (has_data and not apart)):
            wells_below = []
    if keys and sum(map(bool, cells)) > 1 and min(keys) < min(wells, default=len(cells)):
        return WellList(line, cells, keys[0], list(titles))
    if wells_below and not wells and any(cells[wells_below[0] + 1 :]):
        return WellList(line, cells, wells_below[0], list(titles))
    if not current and has_values and wells and wells[0] in wells_below:
        return WellList(line, [""] * len(cells), wells[0], list(titles), [(line, cells)])
    return None


def _row_and_column(header: Sequence[str]) -> dict[str, int]:
    """Returns the offsets of two columns that give the well as a row and a column."""
    matches = ((at, _ROW_OR_COLUMN.fullmatch(fold(name))) for at, name in enumerate(header))
    pair = {found[1]: at for at, found in matches if found}
    return pair if len(pair) == 2 else {}


def list_blocks(sheet: Sheet, found: WellList, ids: Sequence[str]) -> list[Block]:
    """Returns a block for each column that does not say whose the row is."""
    header, rows = found.header, found.rows
    names = [name or f"column {at + 1}" for at, name in enumerate(header)]
    names = [f"{it} (column {at + 1})" if it in names[:at] else it for at, it in enumerate(names)]
    columns = {it: [cell_at(cells, at) for _, cells in rows] for at, it in enumerate(names)}
    skipped = set()
    if pair := _row_and_column(header):
        skipped = {names[pair["row"]], names[pair["col"]]}
        joined = [cell_at(cells, pair["row"]) + cell_at(cells, pair["col"]) for _, cells in rows]
        columns["row and column"] = joined
    id_columns = [name for wanted in ids for name in columns if fold(name) == wanted]
    full = [sum(map(bool, cells)) > 1 for _, cells in rows]
    well_columns = [
        name
        for name, cells in columns.items()
        if 2 * sum(bool(parse_well(cell)) for cell in cells) >= max(sum(full), 1)
        or (fold(name) in WELL_NAMES and any(map(parse_well, cells)))
    ]
    if not id_columns and not well_columns:
        return []
    skipped |= {*id_columns, *well_columns}
    offsets = [
        at
        for at, name in enumerate(names)
        if name not in skipped and fold(name) not in ("plate", "status", *WELL_NAMES)
    ]
    titles = [" ".join(cells) for _, cells in reversed(found.titles)]
    axis = [at for at in offsets if _AXIS.fullmatch(header[at])]
    if len(axis) > 2 and len(well_columns) == 1:
        series = _series(sheet, found, columns[well_columns[0]], axis)
        return [replace(series, titles=titles)]
    lines = [line for line, _ in rows]
    table = Table(
        sheet.path,
        tuple(columns),
        list(columns.values()),
        lines,
        sheet.decimal,
        sheet.point_is_usual,
    )
    too_long = frozenset(line for line, cells in rows if any(cells[len(header) :]))
    return [
        Block(
            "list",
            Label.of([header[at]]) if any(header) else Label.above(found.titles),
            sheet,
            found.line,
            table,
            names[at],
            [at] * len(rows),
            id_columns,
            well_columns,
            titles,
            too_long,
        )
        for at in offsets
    ]


def _series(sheet: Sheet, found: WellList, wells: Sequence[str], axis: Sequence[int]) -> Block:
    """Makes one block of a list whose columns are times. Cycles may be given above the header."""
    above = takewhile(
        lambda row: _AXIS.fullmatch(cell_at(row[1], axis[-1])), reversed(found.titles)
    )
    headers = [found.header, *(cells for _, cells in above)]
    names = [cell_at(cells, found.key) for cells in headers]
    names = ["heading" if fold(name) in ("", *WELL_NAMES) else name for name in names]
    entries = [
        Entry(line, at, cell_at(cells, at), {"well": well} | details)
        for at in axis
        for details in [{name: cell_at(it, at) for name, it in zip(names, headers, strict=True)}]
        for well, (line, cells) in zip(wells, found.rows, strict=True)
        if parse_well(well)
    ]
    top = len(found.titles) + 1 - len(headers)
    line = found.titles[top][0] if len(headers) > 1 else found.line
    return block_of("list", Label.above(found.titles[:top]), sheet, line, entries)
