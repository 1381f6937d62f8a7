"""Catches what a spreadsheet's user adds or mistypes that would pass for designs."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from lab_adapters.well_words import status_named
from labquota_base.errors import InputError
from labquota_base.tables import Table, read_table
from labquota_base.tables.cells import is_missing, is_pending
from labquota_base.tables.numbers import is_number
from scheduler.campaigns.spec import CampaignSpec

_SUMMARY = re.compile(
    r"(grand |sub-? ?)?(totals?|totale|totaal|sum|summe|suma|somme|gesamt\w*|average|avg|mean|"
    r"mittelwert|moyenne|median|min|max|count|std\.? ?dev|sd)\s*[:=]?",
    re.IGNORECASE,
)
_UNIT = re.compile(
    r"[kcdmµμunp]?(mol|[gLlmMsKJWVASNU]|Pa|Hz|Da|eV|cal)|wt|[CFÅΩ℃%‰°vw]|"
    r"(?i:secs?|seconds?|mins?|minutes?|h|hrs?|hours?|d|days?|eq|equivs?|equivalents?|percent|"
    r"pp[mb]|rpm|bar|atm|psi|torr|deg|degrees?|celsius|units?|au|od|[ar][fl]u|cells|cycles|vol|ee)"
)
_UNIT_PART = re.compile(r"[%‰°]|[^%‰°\s/·*.()\[\]]+")
_POWER = re.compile(r"(\^-?\d|-\d|⁻?[¹²³])$")


def read_cleaned(
    path: Path, spec: CampaignSpec, expect: Sequence[str], required: Sequence[str]
) -> Table:
    """A campaign's table without its units and totals. The `expect`ed columns mark its header."""
    table = read_table(
        path,
        expect=expect,
        decimal=spec.decimal,
        delimiter=spec.delimiter,
        encoding=spec.encoding,
        sheet=spec.sheet,
    )
    table.require_all(required)
    return without_summaries(_without_units(table, spec), spec)


def _without_units(table: Table, spec: CampaignSpec) -> Table:
    """The table without a first row that has only units above columns of numbers, such as °C."""
    if len(table) < 3:
        return table
    described = list(map(table.require, (*spec.factors, *filter(None, [spec.id]))))
    labels = set(map(table.find, (*spec.categorical, *spec.exact_text)))
    used = (*described, *filter(None, map(table.find, spec.all_readouts)))
    first = {name: table.text(name)[0] for name in used}
    filled = [name for name, cell in first.items() if not is_missing(cell)]
    # A blank or a control has a number or a name somewhere, and stays a design.
    # Under a readout, text that no well could hold shows that the row has units, however rare.
    readings = [first[name] for name in map(table.find, spec.all_readouts) if name in filled]
    uncommon = len(filled) > 1 and readings and not any(map(_could_be_reading, readings))
    if not filled or labels & set(filled):
        return table
    if not uncommon and not all(_is_unit(first[name]) for name in filled):
        return table
    if any(is_number(column[0]) for column in table.cells):
        return table
    if spec.id and table.require(spec.id) in filled:
        return table
    rest = table.take(range(1, len(table)))
    for name in filled:
        cells = [cell for cell in set(rest.text(name)) if not is_missing(cell)]
        if not cells or not all(map(is_number, cells)):
            return table
    return replace(rest, notes=(*table.notes, f"Left out the units at {table.place(0)}."))


def _could_be_reading(cell: str) -> bool:
    return cell[0] in "<>≤≥~#0123456789" or is_pending(cell) or status_named(cell) is not None


def _is_unit(cell: str) -> bool:
    """Only what is known to be one: "rt", "neat" and "5 mM" are levels that a design may have."""
    parts = _UNIT_PART.findall(cell.replace("a.u", "au").replace("1/", "/"))
    return bool(parts) and all(_UNIT.fullmatch(_POWER.sub("", part)) for part in parts)


def without_summaries(table: Table, spec: CampaignSpec) -> Table:
    """The table without the totals and averages under it. One among the designs is refused."""
    summaries = _summaries(table, spec)
    if not summaries:
        return table
    first = summaries[0]
    if summaries != list(range(first, len(table))):
        problem = "This row is a total or an average, not a design"
        remedy = "Remove it. If it is a design, list the column of its label in `exact_text`."
        raise InputError(problem, remedy, table.path, table.place(first))
    note = f"Left out the totals or averages from {table.place(first)} on."
    return replace(table.take(range(first)), notes=(*table.notes, note))


def _summaries(table: Table, spec: CampaignSpec) -> list[int]:
    """A level may be called "mean" too, so the rest of the row must bear a label out."""
    described = [table.text(name) for name in (*spec.factors, *filter(None, [spec.id]))]
    exact = set(map(table.require, spec.exact_text))
    labelled: set[int] = set()
    summaries: set[int] = set()
    for name, cells in zip(table.columns, table.cells, strict=True):
        distinct = set(cells)
        if name in exact or not (words := set(filter(_SUMMARY.fullmatch, distinct))):
            continue
        rows = [row for row, cell in enumerate(cells) if cell in words]
        labelled.update(rows)
        if len(rows) < len(cells) / 2 and all(map(is_number, distinct - words)):
            summaries.update(rows)
        elif len(rows) == len(words):
            summaries.update(row for row in rows if _adds_up(table, row, with_means=True))
    last = len(table) - 1
    for column in described:
        gaps = {row for row, cell in enumerate(column) if not cell} if "" in column else set()
        if gaps <= labelled and len(gaps) < len(column) / 2:
            summaries |= gaps
        elif gaps == {last} and _adds_up(table, last, with_means=False):
            summaries.add(last)
    return sorted(summaries)


def _adds_up(table: Table, row: int, with_means: bool) -> bool:
    """Whether each number in a row is the sum of those above it, or else their mean."""
    head, checks = table.take(range(row + 1)), []
    for name, cells in zip(head.columns, head.cells, strict=True):
        if cells[-1] and head.columns.count(name) == 1 and head.is_numeric(name):
            try:
                numbers = head.numbers(name, missing=True)
            except InputError:
                continue  # It is reported later, if the campaign uses this column.
            if len(above := numbers[:-1][~np.isnan(numbers[:-1])]) > 1:
                summaries = [above.sum(), *[above.mean()] * with_means]
                checks.append(any(math.isclose(numbers[-1], s, rel_tol=2e-3) for s in summaries))
    return bool(checks) and all(checks)


def check_levels(table: Table, column: str, rows: Sequence[int], exact: bool) -> None:
    """Refuse a column with no levels, or with two that may be one: Co is not CO, but thf is THF."""
    cells = table.text(column)
    if not any(cells):
        remedy = "Fill it in, or take it out of the campaign's settings."
        raise InputError("The column is empty", remedy, table.path, f"column {column!r}")
    if exact:
        return
    spellings: dict[str, str] = {}
    for cell in dict.fromkeys(map(cells.__getitem__, rows)):
        other = spellings.setdefault(" ".join(cell.casefold().split()), cell)
        if other != cell and not is_number(cell):
            raise InputError(
                f"{cell!r} differs from {other!r} at {table.place(cells.index(other))} only in "
                "letter case or spaces",
                f'Spell them alike, or add exact_text = ["{column}"] if they are two levels.',
                table.path,
                table.place(cells.index(cell), column),
            )
