"""Finds blocks that are laid out as a plate is, or with the wells across a row."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise, takewhile
from string import ascii_uppercase
from typing import NamedTuple

from lab_adapters.inbox.layout import PLATE_SHAPES
from lab_adapters.inbox.results.block import (
    ID_NAMES,
    WELL_NAMES,
    Block,
    Entry,
    Found,
    Label,
    bare_name,
    block_of,
    cell_at,
    parse_well,
)
from lab_adapters.inbox.results.cells import is_value
from labquota_base.tables import Sheet, fold, is_missing
from labquota_base.tables.cells import Row
from labquota_base.tables.numbers import is_number, parse_number

WIDE = 6  # A shorter run of numbers may well be a row of a list.

_HEIGHTS = {width: height for height, width in PLATE_SHAPES.values()}
_LETTER = re.compile(r"[A-Pa-p]")
_TIME = re.compile(r"[\d:.,/ -]+(°[CF]|[a-z]{0,3})")
_NOT_A_LABEL = re.compile(r"\W*|rows?|wells?|row\W+col\w*|temp\w*|time|plate")


class _Span(NamedTuple):
    """The offsets of a grid's columns, and of the room that its labels may take on each side."""

    left: int
    start: int
    stop: int
    right: int | None


def grids_at(sheet: Sheet, index: int, titles: Sequence[Row], least_width: int) -> Found | None:
    """Finds the grids under a row of column numbers. Several may stand side by side."""
    header = sheet.rows[index][1]
    runs = [run for run in _runs(header) if len(run) >= least_width]
    blocks, end = [], index
    for at, run in enumerate(runs):
        left = runs[at - 1].stop if at else 0
        right = runs[at + 1].start - 1 if at + 1 < len(runs) else None
        span = _Span(left, run.start, run.stop, right)
        corner = [c for c in header[left : run.start] if not _NOT_A_LABEL.fullmatch(bare_name(c))]
        label = Label.of(cell for cell in corner if not is_number(cell))
        above = list(titles)
        if len(runs) > 1 and above and _has_title_for_each(above[-1][1], runs):
            above[-1] = above[-1][0], above[-1][1][max(left, run.start - 1) : right]
        label = label if label.text else Label.above(above)
        found = _lettered(sheet, index, span, label) or _unlettered(sheet, index, span, label)
        if found:
            around = [" ".join(cells) for _, cells in [*above, (0, header[left : run.start])]]
            blocks += [replace(block, titles=around[::-1]) for block in found.blocks]
            end = max(end, found.end)
    return Found(blocks, end) if blocks else None


def _has_title_for_each(cells: Sequence[str], runs: Sequence[range]) -> bool:
    """Whether a line titles grids that are side by side. A heading or settings are shared."""
    return sum(map(bool, cells)) <= len(runs) and any(cells[runs[0].stop :])


def _runs(cells: Sequence[str]) -> list[range]:
    """Returns the offsets of each run 1, 2, 3 in a row."""
    numbers = [parse_number(cell.replace(",", "."), ".") for cell in cells]
    runs: list[range] = []
    for offset, number in enumerate(numbers):
        if runs and runs[-1].stop == offset and number == len(runs[-1]) + 1:
            runs[-1] = range(runs[-1].start, offset + 1)
        elif number == 1:
            runs.append(range(offset, offset + 1))
    return [run for run in runs if len(run) > 1]


def _lettered(sheet: Sheet, index: int, span: _Span, label: Label) -> Found | None:
    """Reads rows A, B, C. A plate row may have a line for each read, which gives a block each."""
    (line, header), body = sheet.rows[index], sheet.rows[index + 1 :]
    first = body[0][1] if body else []
    offsets = reversed(range(span.left, max(span.start, 1)))
    side = next((at for at in offsets if _LETTER.fullmatch(cell_at(first, at))), None)
    if side is None:
        return None
    if side == span.start:  # The header lacks its corner.
        span = span._replace(start=span.start + 1, stop=span.stop + 1)
    reads: dict[int, list[tuple[str, Row]]] = defaultdict(list)
    letter, read, first_letter = "", 0, first[side].upper()
    for row in body:
        mark, rest = cell_at(row[1], side).upper(), row[1][span.start : span.right]
        if _LETTER.fullmatch(mark) and (mark != "A" or letter in ("", "A")):
            letter, read = mark, read + 1 if mark == letter else 0
        elif not mark and (letter == first_letter or read + 1 in reads) and _is_read(rest, span):
            read += 1
        else:
            break
        reads[read].append((letter, row))
    blocks = []
    for rows in reads.values():
        ends = (
            [] if cell_at(header, span.stop) else [c[span.stop : span.right] for _, (_, c) in rows]
        )
        endings = {tuple(filter(None, cells)) for cells in ends}
        # Readers often end each row with the read's name. Anything else there has shifted the row.
        named = len(endings) == 1 and (
            len(rows) > 1 or len(reads) > 1 or not any(map(is_number, *endings))
        )
        shifted = [row[0] for (_, row), end in zip(rows, ends, strict=False) if cell_at(end, 0)]
        starts = {tuple(cells[side + 1 : span.start]) for _, (_, cells) in rows}
        own = Label.of(
            [*(min(starts) if len(starts) == 1 else ()), *(min(endings) if named else ())]
        )
        if len(reads) == 1 and (not own.text or is_number(own.text)):
            own = Label(f"{label.text} {own.text}".strip(), label.parts + own.parts)
        entries = [entry for letter, row in rows for entry in _entries(row, letter, span, {})]
        block = block_of("grid", own, sheet, line, entries)
        blocks.append(replace(block, misaligned=frozenset(() if named else shifted)))
    return Found(blocks, index + 1 + sum(map(len, reads.values())))


def _is_read(cells: Sequence[str], span: _Span) -> bool:
    """Whether a line with no letter holds a further read, and is not the next grid's header."""
    width = span.stop - span.start
    if any(cells[width:]):
        return range(width) not in _runs(cells) or any(map(is_number, cells[width : width + 1]))
    return any(map(is_value, cells)) and range(width) not in _runs(cells)


def _unlettered(sheet: Sheet, index: int, span: _Span, label: Label) -> Found | None:
    """Reads rows that have no letters. Further plates under the header are time points."""
    line, header = sheet.rows[index]
    height = _HEIGHTS.get(span.stop - span.start)
    if height is None or fold(header[0]) in ID_NAMES:
        return None

    def is_plate_row(row: Row) -> bool:
        cells = row[1]
        beside = all(_TIME.fullmatch(it) or is_missing(it) for it in cells[: span.start][:2])
        is_header = range(span.start, span.stop) in _runs(cells)
        return beside and not is_header and any(map(is_value, cells[span.start : span.stop]))

    body = list(takewhile(is_plate_row, sheet.rows[index + 1 :]))
    entries, end = list[Entry](), index + 1
    for rows in _adjacent(body):
        times = {
            name: cell
            for name, cell in zip(header[: span.start], rows[0][1], strict=False)
            if name and not is_number(name)
        }
        step = rows[1][0] - rows[0][0] if len(rows) > 1 else 1
        placed = any(times.values()) if entries else rows[0][0] - line == step
        if len(rows) > height or not (placed or len(rows) == height):
            break
        for letter, row in zip(ascii_uppercase, rows, strict=False):
            entries += _entries(row, letter, span, times)
        end += len(rows)
    if not entries:
        return None
    shifted = frozenset(at for at, cells in body if cell_at(cells, span.stop))
    block = block_of("grid", label, sheet, line, entries)
    return Found(
        [replace(block, misaligned=frozenset() if cell_at(header, span.stop) else shifted)], end
    )


def _adjacent(rows: Sequence[Row]) -> list[list[Row]]:
    """Splits rows where empty lines part them. Some files have one after every row."""
    step = min((below[0] - above[0] for above, below in pairwise(rows)), default=1)
    groups: list[list[Row]] = []
    for row in rows:
        if not groups or row[0] - groups[-1][-1][0] > min(step, 2):
            groups.append([])
        groups[-1].append(row)
    return groups


def bare_grid_at(sheet: Sheet, index: int, titles: Sequence[Row]) -> Found | None:
    """Finds a grid with no column numbers. Its letters or its whole shape must place its wells."""
    line, first = sheet.rows[index]
    lettered = first[0].upper() == "A"

    def is_plate_row(row: Row) -> bool:
        cells = row[1][lettered:]
        words = sum(not (is_value(cell) or is_missing(cell)) for cell in cells)
        values = sum(map(is_value, cells))
        return values >= max(WIDE, 4 * words) and (not lettered or len(row[1][0]) == 1)

    rows = _adjacent(list(takewhile(is_plate_row, sheet.rows[index : index + 17])) or [(0, [])])[0]
    filled = [at for _, cells in rows for at, cell in enumerate(cells) if cell and at >= lettered]
    if not filled:
        return None
    if not any(is_value(cell_at(cells, min(filled))) for _, cells in rows):
        return None  # The first column has names, and so this is a list.
    span = _Span(0, min(filled), max(filled) + 1, None)
    height = _HEIGHTS.get(span.stop - span.start)
    letters = (
        "".join(cells[0].upper() for _, cells in rows) if lettered else ascii_uppercase[:height]
    )
    if not height or len(letters) != len(rows) or not ascii_uppercase.startswith(letters):
        return None
    above, cells = sheet.rows[index - 1] if index else (line, [])
    if above == line - 1 and all(cell_at(cells, at) for at in range(span.start, span.stop)):
        return None  # The row above heads these columns, or is one more row of the same table.
    entries = [
        e for row, it in zip(rows, letters, strict=True) for e in _entries(row, it, span, {})
    ]
    return Found([block_of("grid", Label.above(titles), sheet, line, entries)], index + len(rows))


def _entries(row: Row, letter: str, span: _Span, details: dict[str, str]) -> Iterator[Entry]:
    for number, offset in enumerate(range(span.start, span.stop), 1):
        well = {"well": f"{letter}{number}"}
        yield Entry(row[0], offset, cell_at(row[1], offset), details | well)


def wells_across_at(sheet: Sheet, index: int, titles: Sequence[Row]) -> Found | None:
    """Finds rows of values under a row of wells, or under the letters of a plate on its side."""
    line, header = sheet.rows[index]
    wells = {at: cell for at, cell in enumerate(header) if parse_well(cell)}
    on_its_side = "".join(header[1:]).upper() in (ascii_uppercase[:8], ascii_uppercase[:16])
    if on_its_side:
        wells = {at: cell for at, cell in enumerate(header) if at and cell}
    if len(wells) < 2 or fold(header[0]) in ID_NAMES:
        return None
    reads: dict[str, list[Entry]] = defaultdict(list)
    end, shifted = index + 1, set()
    while end < len(sheet.rows):
        at, cells = sheet.rows[end]
        values = sum(is_value(cell_at(cells, it)) for it in wells)
        is_setting = values == 1 and len(wells) > 2 and at > sheet.rows[end - 1][0] + 1
        if not values or is_setting or any(map(parse_well, cells)):
            break
        beside = {it: cell for it, cell in enumerate(cells) if cell and it not in wells}
        words = [
            cell
            for it, cell in beside.items()
            if it < min(wells)
            and (
                (fold(header[it]) in WELL_NAMES and not on_its_side)
                or not (_TIME.fullmatch(cell) or is_missing(cell))
            )
        ]
        details = {cell_at(header, it) or f"column {it + 1}": c for it, c in beside.items()}
        number = cell_at(cells, min(wells) - 1) if on_its_side else ""
        reads[" ".join(words)] += [
            Entry(at, it, cell_at(cells, it), details | {"well": well + number})
            for it, well in wells.items()
        ]
        if any(it > max(wells) and not cell_at(header, it) for it in beside):
            shifted.add(at)
        end += 1
    blocks: list[Block] = []
    for name, entries in reads.items():
        label = Label.of([name]) if name else Label.above(titles)
        block = block_of("grid" if on_its_side else "row", label, sheet, line, entries)
        blocks.append(replace(block, misaligned=frozenset(shifted)))
    return Found(blocks, end) if blocks else None
