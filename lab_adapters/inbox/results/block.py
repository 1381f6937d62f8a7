"""A block of a results file, and the rules for its label."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from lab_adapters.inbox.results.cells import is_value
from labquota_base.errors import InputError
from labquota_base.tables import Sheet, Table, fold
from labquota_base.tables.cells import Row

ID_NAMES = ("id", "design", "design_id", "sample", "sample_id")
WELL_NAMES = ("well", "position", "well_position")
PLATE = re.compile(r"(?<![a-z])(?:plate|platte|plaque|placa)[\s_#:]*(\d{1,6})", re.IGNORECASE)

_WELL = re.compile(r"([A-Pa-p])[ :-]?0*([1-9]|[1-4]\d)")
_NOT_A_UNIT = r"blank|background|ref|control|dilution|sd|std|err|cv"
_UNIT = re.compile(rf"\s*[(\[](?!{_NOT_A_UNIT})[^()\[\]]*[)\]]$", re.IGNORECASE)
_STATED_LABEL = re.compile(r"label(\s*:\s*|\t)([^\t]+)", re.IGNORECASE)
_INTRODUCTION = re.compile(
    r"\d|(plate|platte|label|name|title|read|readout|measurement|results?|data)[\d_#]*$"
)
_SETTING = re.compile(
    r"protocol|protokoll|method|mode|assay|experiment|test|project|instrument|reader|file|"
    r"user|operator|comment|description|type"
)


def parse_well(text: str) -> tuple[str, int] | None:
    """Returns the row and column of a well's name, such as B07."""
    found = _WELL.fullmatch(text)
    return (found[1].upper(), int(found[2])) if found else None


def bare_name(label: str) -> str:
    """Returns a label folded, without its plate number and without a unit in brackets."""
    return fold(_UNIT.sub("", PLATE.sub("", label).strip(" :,-_#"))).strip("_")


class Label(NamedTuple):
    """A block's own label as it is shown, and the parts of it that may name a readout."""

    text: str = ""
    parts: tuple[str, ...] = ()

    @classmethod
    def of(cls, cells: Iterable[str]) -> "Label":
        """Reads a label from some cells. In "Protocol: Absorbance", the setting names nothing."""
        filled = [cell for cell in cells if cell]
        parts = [part.strip() for cell in filled for part in cell.split(":") if part.strip()]
        pairs = zip(["", *parts], parts, strict=False)
        own = [part for before, part in pairs if not _SETTING.search(fold(before))]
        if len(parts) == 2 and not _INTRODUCTION.match(fold(parts[0])):
            # "Absorbance,Endpoint" is a setting, while "signal,RFU" and "OD:600" are labels.
            is_setting = len(filled) == 2 and parts[1].isalpha() and len(parts[1]) > 3
            own = [] if is_setting else parts[:1]
        return cls(" ".join(filled), tuple(own))

    @classmethod
    def above(cls, titles: Sequence[Row]) -> "Label":
        """Reads the nearest line. If that is a setting, a line such as "Label: OD600" wins."""
        nearest = cls.of(titles[-1][1] if titles else [])
        for _, cells in reversed(titles if nearest.parts != (nearest.text,) else []):
            if stated := _STATED_LABEL.fullmatch("\t".join(filter(None, cells))):
                return cls.of([stated[2]])
        return nearest


@dataclass(frozen=True, eq=False)
class Block:
    """One quantity for a set of wells. Whatever its layout was, it has a row for each value.

    Attributes:
        kind: "grid", "list", "row" for wells across a row, or "ASM".
        line: The line on which it starts.
        table: The values, with the columns that say whose they are and how they were taken.
        column: The table's column that holds the values.
        offsets: The sheet's column for each value, counted from 0.
        id_columns, well_columns: The table's columns that may say whose a value is.
        titles: The text around it, nearest first. It may give the plate, but never the readout.
        misaligned: The lines that have more cells than their header.
        number: Its place among the file's blocks that have values, from 1. Others have 0.
        doubt: Why it must not be read merely for being the file's only block.
    """

    kind: str
    label: Label
    sheet: Sheet
    line: int
    table: Table
    column: str
    offsets: Sequence[int]
    id_columns: Sequence[str] = ()
    well_columns: Sequence[str] = ("well",)
    titles: Sequence[str] = ()
    misaligned: frozenset[int] = frozenset()
    number: int = 0
    doubt: str = ""

    @cached_property
    def values(self) -> list[tuple[str, str]]:
        """The well or id, and the text, of each cell that holds a number, bound or status."""
        keys = self.table.text([*self.well_columns, *self.id_columns][0])
        pairs = zip(keys, self.table.text(self.column), strict=True)
        is_key = bool if self.id_columns else parse_well
        return [(key, text) for key, text in pairs if is_key(key) and is_value(text)]

    @property
    def place(self) -> str:
        if self.kind == "ASM":
            return ""
        return f"sheet {self.sheet.name!r}, " * bool(self.sheet.name) + f"line {self.line}"

    def __str__(self) -> str:
        label = repr(self.label.text[:80]) if self.label.text else "no label"
        return f"{label} ({', '.join(filter(None, [self.kind, self.place]))})"

    def fault(self, problem: str, remedy: str) -> InputError:
        return InputError(problem, remedy, self.sheet.path, self.place)


class Entry(NamedTuple):
    """One value of a block that is not yet a table. Its details include the well."""

    line: int
    offset: int
    text: str
    details: Mapping[str, str]


def block_of(kind: str, label: Label, sheet: Sheet, line: int, entries: Sequence[Entry]) -> Block:
    """Builds a block from its values."""
    names = list(dict.fromkeys(name for entry in entries for name in entry.details))
    names = [name for name in names if name != "value"]
    cells = [[entry.details.get(name, "") for entry in entries] for name in names]
    table = Table(
        sheet.path,
        (*names, "value"),
        [*cells, [entry.text for entry in entries]],
        [entry.line for entry in entries],
        sheet.decimal,
        sheet.point_is_usual,
        headings={"value": label.text[:80] or "value"},
    )
    return Block(kind, label, sheet, line, table, "value", [entry.offset for entry in entries])


def cell_at(cells: Sequence[str], offset: int) -> str:
    """Returns a cell of a row, which is empty beyond the row's ends."""
    return cells[offset] if 0 <= offset < len(cells) else ""


class Found(NamedTuple):
    """The blocks that start at some row of a sheet, and the index of the row after them."""

    blocks: list[Block]
    end: int
