"""Reads results that are laid out as the plate is: numbers across, letters down."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from lab_adapters.inbox.cells import Cell, read_cells
from lab_adapters.inbox.layout import PLATE_SHAPES, Layout, Position
from lab_adapters.inbox.lists import Sample
from labquota_base.errors import InputError
from labquota_base.tables import Sheet, Table, fold
from labquota_base.tables.numbers import parse_number

COLUMN_NAMES = tuple(str(number) for number in range(1, 25))

_ROW = re.compile(r"[A-Pa-p]")
_PLATE = re.compile(r"(?<![a-z])(?:plate|platte|plaque|placa)[_#:]*(\d{1,6})")


@dataclass
class Grid:
    """One block of a file.

    Attributes:
        titles: What may name its plate and readout, nearest first.
        start: Where column 1 is among a row's cells.
        rows: The line and the cells of each lettered row.
    """

    sheet: Sheet
    line: int
    titles: list[str]
    start: int
    width: int
    rows: dict[str, tuple[int, list[str]]] = field(default_factory=dict)

    def fault(self, problem: str, remedy: str) -> InputError:
        return InputError(problem, remedy, self.sheet.path, f"line {self.line}")


def find_grids(sheet: Sheet) -> list[Grid]:
    """Every block of a file that has the columns 1, 2, 3 and a lettered row under them."""
    grids: list[Grid] = []
    titles = [sheet.path.stem]
    current = None
    for line, cells in sheet.rows:
        letter = _row_letter(cells, current) if current else None
        if current and letter:
            if letter[0] in current.rows:
                raise current.fault(f"the grid has row {letter[0]} twice", "Remove one of them.")
            current.start = max(current.start, letter[1] + 1)  # A header may lack its corner.
            current.rows[letter[0]] = line, cells
        elif header := _header(cells):
            corner = " ".join(cells[: header[0]])
            current = Grid(sheet, line, [corner, *reversed(titles)], *header)
            grids.append(current)
            titles = [sheet.path.stem]
        else:
            titles.append(" ".join(cells))
    return [grid for grid in grids if grid.rows]


def read_grids(grids: Sequence[Grid], layout: Layout, cut_short: set[Path]) -> list[Sample]:
    """The wells for which there is a cell in the grid of every readout."""
    if layout.plate is None:
        raise grids[0].fault(
            "this is a plate grid, but the job went out without a plate map",
            "Give a list with a row for each id. For later studies, set plate = 96 or 384.",
        )
    wells: dict[Position, dict[str, Cell]] = {}
    chosen = _identified(grids, layout)
    for (plate, readout), grid in chosen.items():
        _check_fits(grid, layout.plate)
        placed = list(_placed(grid, plate, layout, grid.sheet.path in cut_short))
        table = Table(
            grid.sheet.path,
            (readout,),
            [[text for _, _, text in placed]],
            [line for _, line, _ in placed],
            grid.sheet.decimal,
            grid.sheet.point_is_usual,
        )
        cells = read_cells(table, [readout])[readout]
        for (position, _, _), cell in zip(placed, cells, strict=True):
            wells.setdefault(position, {})[readout] = cell
    return [
        Sample(layout.positions[at], cells, chosen[at.plate, layout.readouts[0]].sheet.path)
        for at, cells in wells.items()
        if len(cells) == len(layout.readouts)
    ]


def _header(cells: Sequence[str]) -> tuple[int, int] | None:
    """Where the run 1, 2, 3 starts in a row, and how long it is. No other number may be there."""
    numbers = (parse_number(cell.replace(",", "."), ".") for cell in cells)
    found = [(at, number) for at, number in enumerate(numbers) if number is not None]
    if len(found) < 2 or found != [(found[0][0] + n, n + 1) for n in range(len(found))]:
        return None
    return found[0][0], len(found)


def _row_letter(cells: Sequence[str], grid: Grid) -> tuple[str, int] | None:
    for at, cell in enumerate(cells[: max(grid.start, 1)]):
        if _ROW.fullmatch(cell):
            return cell.upper(), at
    return None


def _identified(grids: Sequence[Grid], layout: Layout) -> dict[tuple[int, str], Grid]:
    """The grid of each plate and readout. Their order in the file is never taken as a hint."""
    named = [(grid, _readout_named(grid, layout.readouts)) for grid in grids]
    if len(layout.readouts) == 1 and len(grids) <= layout.plates:
        named = [(grid, layout.readouts[0]) for grid in grids]
    if not any(readout for _, readout in named):
        raise grids[0].fault(
            "no grid says which readout it holds",
            f"Write the name ({', '.join(layout.readouts)}) above its grid, or in its corner.",
        )
    chosen: dict[tuple[int, str], Grid] = {}
    for grid, readout in named:
        if readout is not None:
            plate = _plate_named(grid, layout.plates)
            if chosen.setdefault((plate, readout), grid) is not grid:
                problem = f"two grids could be the {readout} of plate {plate}"
                raise grid.fault(problem, "Remove or retitle one of them.")
    return chosen


def _readout_named(grid: Grid, readouts: Sequence[str]) -> str | None:
    for title in map(fold, grid.titles):
        # The longest first, so that "yield" does not claim the grid of "yield error".
        for name in sorted(readouts, key=len, reverse=True):
            if re.search(rf"(?<![^\W_]){re.escape(fold(name))}(?![^\W_])", title):
                return name
    return None


def _plate_named(grid: Grid, plates: int) -> int:
    if plates == 1:
        return 1
    for title in grid.titles:
        if (found := _PLATE.search(fold(title))) and 1 <= int(found[1]) <= plates:
            return int(found[1])
    raise grid.fault(
        f"the job has {plates} plates, and this grid does not say which it is",
        'Write "Plate 1", "Plate 2" and so on above each grid, or in its corner.',
    )


def _check_fits(grid: Grid, wells: int) -> None:
    if grid.width > (width := PLATE_SHAPES[wells][1]):
        problem = f"the grid has {grid.width} columns, but a plate of {wells} wells has {width}"
        raise grid.fault(problem, "Check that this is the right plate.")
    for line, cells in grid.rows.values():
        # Readers often end a row with its wavelength. Anything else there has shifted the row.
        ending = [cell for cell in cells[grid.start + grid.width :] if cell]
        others = (other[grid.start + grid.width :] for _, other in grid.rows.values())
        labelled = len(grid.rows) > 1 and all(ending == [c for c in o if c] for o in others)
        if ending and not labelled:
            raise InputError(
                f"the row has more than the grid's {grid.width} cells",
                "Remove the extra cells, or put quotes around numbers with a decimal comma.",
                grid.sheet.path,
                f"line {line}",
            )


def _placed(
    grid: Grid, plate: int, layout: Layout, cut_short: bool
) -> Iterator[tuple[Position, int, str]]:
    for row, (line, cells) in grid.rows.items():
        texts = cells[grid.start : grid.start + grid.width]
        if not (cut_short and line == grid.sheet.rows[-1][0]):
            texts += [""] * (grid.width - len(texts))
        for column, text in enumerate(texts, 1):
            if (position := Position(plate, row, column)) in layout.positions:
                yield position, line, text
