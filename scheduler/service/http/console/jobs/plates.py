"""What the templates need to draw a job's wells: as a map, a heat map or a block's thumbnail."""

import math
from collections.abc import Iterable, Sequence
from string import ascii_uppercase
from typing import NamedTuple

from lab_adapters.inbox.layout import PLATE_SHAPES, Layout
from lab_adapters.inbox.results.block import Block, parse_well
from lab_adapters.inbox.results.cells import Cell
from lab_adapters.lab import Reading, WellStatus
from labquota_base.tables.cells import is_pending
from labquota_base.tables.numbers import parse_number

_PALE, _DEEP = (228, 244, 255), (0, 76, 160)
_WHITE_TEXT_FROM = 0.735  # On both sides of it, the text has a contrast of 4.5 to 1.
_TILES_ACROSS = 12
_FLAGS = {WellStatus.ABOVE_RANGE: "above", WellStatus.BELOW_RANGE: "below"}


class Plate(NamedTuple):
    """Rows of wells, each by its place in the batch. Without a plate map, they are only tiles."""

    title: str
    columns: Sequence[int]
    rows: Sequence[tuple[str, Sequence[int | None]]]


class Spot(NamedTuple):
    """One well of a heat map. Its `flag` is above, below, failed, missing or nothing."""

    value: float
    flag: str = ""
    said: str = ""

    def text(self, digits: int = 4) -> str:
        """With no thousands separator, which would hide a misread decimal comma."""
        sign = {"above": ">", "below": "<"}.get(self.flag, "")
        if not math.isfinite(self.value):
            return sign
        is_large = 10**digits <= abs(self.value) < 1e7
        return sign + format(self.value, ".0f" if is_large else f".{digits}g")


class HeatMap:
    """One readout's wells, shaded from the lowest measured value to the highest."""

    def __init__(self, spots: Iterable[Spot]) -> None:
        self.spots = list(spots)
        self.values = [spot.value for spot in self.spots if not spot.flag]
        self.low, self.high = min(self.values, default=0), max(self.values, default=0)

    def flagged(self, *flags: str) -> list[int]:
        return [well for well, spot in enumerate(self.spots) if spot.flag in flags]

    def shade(self, value: float) -> tuple[str, str]:
        """The colours of a value's well and of its text."""
        share = (value - self.low) / (self.high - self.low) if self.high > self.low else 0.3
        mixed = (round(a + share * (b - a)) for a, b in zip(_PALE, _DEEP, strict=True))
        return "#" + bytes(mixed).hex(), "#fff" if share >= _WHITE_TEXT_FROM else "#000"


def plates_of(layout: Layout) -> list[Plate]:
    wells = len(layout.batch)
    height, width = PLATE_SHAPES.get(layout.plate or 0, (-(-wells // _TILES_ACROSS), _TILES_ACROSS))
    plates = []
    for number, first in enumerate(range(0, wells, height * width), 1):
        rows = [
            (
                ascii_uppercase[row] if layout.plate else str(start + 1),
                [well if well < wells else None for well in range(start, start + width)],
            )
            for row, start in enumerate(range(first, first + height * width, width))
        ]
        title = f"Plate {number}" if layout.plates > 1 else ""
        plates.append(Plate(title, range(1, width + 1) if layout.plate else (), rows))
    return plates


def of_cells(cells: Iterable[Cell]) -> HeatMap:
    """The heat map of a file that has not been recorded."""

    def spot(cell: Cell) -> Spot:
        if cell.status is not WellStatus.FAILED:
            return Spot(cell.value, _FLAGS.get(cell.status, ""), cell.text)
        is_missing = not cell.text or is_pending(cell.text)
        return Spot(math.nan, "missing" if is_missing else "failed", cell.text)

    return HeatMap(map(spot, cells))


def of_readings(layout: Layout, readings: Sequence[Reading], readout: str) -> HeatMap:
    """The heat map of a job that has ended. Replicates each show their mean."""
    own: dict[str, list[Spot]] = {}
    for design, reading in zip(layout.designs, readings, strict=True):
        flag = ("", "above", "below")[reading.side(readout)]
        value = reading.values.get(readout, math.nan)
        spot = Spot(value, flag or ("" if reading.values else "failed"), reading.note)
        own.setdefault(design, []).append(spot)
    spots = []
    for design in layout.batch:  # A design that is in the job twice is dealt its wells in turn.
        spots.append(own[design].pop(0))
        own[design].append(spots[-1])
    return HeatMap(spots)


def thumbnail(block: Block) -> list[tuple[int, int, str]]:
    """The column, row and colour of each of a block's values. A list of ids fills rows in turn."""
    numbers = [_roughly(text) for _, text in block.values]
    heat = HeatMap(Spot(number) for number in numbers if number is not None)
    dots = []
    for turn, ((key, _), number) in enumerate(zip(block.values[:384], numbers, strict=False)):
        row, column = divmod(turn, _TILES_ACROSS)
        if not block.id_columns and (well := parse_well(key)):
            row, column = ascii_uppercase.index(well[0]), well[1] - 1
        dots.append((column, row, "#e9b949" if number is None else heat.shade(number)[0]))
    return dots


def _roughly(text: str) -> float | None:
    """A thumbnail shows only a pattern, so either decimal mark will do."""
    number = parse_number(text, ".")
    return parse_number(text, ",") if number is None else number
