"""Reads results that have a row for each well."""

import math
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from lab_adapters.inbox.cells import Cell, read_cells
from lab_adapters.inbox.layout import Layout, Position
from lab_adapters.well_words import status_named
from labquota_base.errors import InputError
from labquota_base.tables import Sheet, Table, fold
from labquota_base.tables.writing import defused

ID_NAMES = ("id", "design", "design_id", "sample", "sample_id")
WELL_NAMES = ("well", "position", "well_position")
_NOTE_NAMES = ("note", "notes", "comment", "comments")
_WELL = re.compile(r"([A-Pa-p])[ :-]?0*(\d{1,2})")


class Sample(NamedTuple):
    """One physical well, with a cell for each readout."""

    design: str
    cells: dict[str, Cell]
    file: Path
    note: str = ""


class Found(NamedTuple):
    """The wells of the job that a file holds, and the labels in it that are not the job's."""

    samples: list[Sample]
    strangers: list[str]


def has_list_header(sheet: Sheet, layout: Layout) -> bool:
    """Whether some row names both the ids and a readout."""
    labels = {fold(name) for name in (layout.id_column, *ID_NAMES, *WELL_NAMES)}
    readouts = tuple(map(fold, layout.readouts))
    rows = ({fold(cell) for cell in cells} for _, cells in sheet.rows)
    return any(row & labels and any(c.startswith(readouts) for c in row - labels) for row in rows)


def label_column(table: Table, layout: Layout) -> str | None:
    """The column that says whose each row is: by id, or else by its place on the plate map."""
    return table.first([layout.id_column, *ID_NAMES, *(WELL_NAMES if layout.plate else ())])


def read_list(table: Table, layout: Layout) -> Found:
    """The wells of a list. Replicates are further rows, or columns such as yield_1 and yield_2."""
    label = label_column(table, layout) or table.require(layout.id_column)
    by_well = fold(label) in WELL_NAMES and label != table.find(layout.id_column)
    designs = list(_by_well(table, label, layout) if by_well else _by_id(table, label, layout))
    labels = table.text(label)
    strangers = [
        f"{labels[row]!r} on {table.place(row)}" for row, it in enumerate(designs) if it is None
    ]
    ours = table.take([row for row, design in enumerate(designs) if design is not None])
    columns = {name: _columns_of(table, name, layout.readouts) for name in layout.readouts}
    if len({len(each) for each in columns.values()}) > 1:
        problem = "the readouts have different numbers of replicate columns"
        raise InputError(problem, "Give each the same number.", table.path, "header")
    cells = read_cells(ours, [column for each in columns.values() for column in each])
    notes, statuses = _optional(ours, _NOTE_NAMES), _optional(ours, ["status"])
    samples = []
    for row, design in enumerate(filter(None, designs)):
        for replicate in zip(*columns.values(), strict=True):
            well = {
                name: _under_status(cells[column][row], statuses[row])
                for name, column in zip(columns, replicate, strict=True)
            }
            samples.append(Sample(design, well, table.path, notes[row]))
    return Found(samples, strangers)


def _optional(table: Table, names: Sequence[str]) -> list[str]:
    column = table.first(names)
    return table.text(column) if column else [""] * len(table)


def _under_status(cell: Cell, word: str) -> Cell:
    """A status column overrules the number beside it, which is often a placeholder of 0."""
    status = status_named(word)
    if status is None or status is cell.status:
        return cell
    return Cell(status, math.nan, word)


def _columns_of(table: Table, readout: str, readouts: Sequence[str]) -> list[str]:
    if column := table.find(readout):
        return [column]
    replicate = re.compile(rf"{re.escape(fold(readout))}_?(rep(licate)?_?)?\d+")
    others = {fold(name) for name in readouts}
    numbered = [c for c in table.columns if replicate.fullmatch(fold(c)) and fold(c) not in others]
    if len(numbered) > 1:
        return numbered
    with_unit = re.compile(rf"{re.escape(fold(readout))}_?[(\[].*[)\]]")
    named = [column for column in table.columns if with_unit.fullmatch(fold(column))]
    return named if len(named) == 1 else [table.require(readout)]


def _by_id(table: Table, column: str, layout: Layout) -> Iterator[str | None]:
    exact = {spelling: d for d in layout.designs for spelling in (defused(d), d)}
    loose: dict[str, str | None] = {}
    for design in set(layout.designs):
        loose[design.casefold()] = None if design.casefold() in loose else design
    for text in table.text(column):
        yield exact.get(text) or loose.get(text.casefold())


def _by_well(table: Table, column: str, layout: Layout) -> Iterator[str | None]:
    plates = table.text("plate") if layout.plates > 1 else ["1"] * len(table)
    for text, plate in zip(table.text(column), plates, strict=True):
        well, number = _WELL.fullmatch(text), re.fullmatch(r"\D*(\d{1,6})", plate)
        if well and number:
            yield layout.positions.get(Position(int(number[1]), well[1].upper(), int(well[2])))
        else:
            yield None
