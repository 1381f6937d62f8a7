"""A campaign's table, checked and turned into arrays. Nothing here depends on the split."""

import hashlib
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from labquota_base.arrays import Floats, Ints
from labquota_base.errors import InputError
from labquota_base.tables import Table
from labquota_base.tables.numbers import is_number
from scheduler.campaigns.designs.cleanup import check_levels
from scheduler.campaigns.designs.features import encode, numbered
from scheduler.campaigns.designs.filters import matching
from scheduler.campaigns.designs.sequences import Sites, read_sites
from scheduler.campaigns.spec import CampaignSpec

_PLAIN_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", re.ASCII)


@dataclass(frozen=True, eq=False)
class Designs:
    """The rows of a table that a campaign uses.

    Attributes:
        ids: Every design's id.
        table_rows: Where each design is in the table, from 0.
        factors: The factors as text, by column.
        numeric: The factors that are numbers, in their own units.
        features: All factors as numbers in 0..1.
        groups: Every design's group, numbered from 0.
        sites: The residues at the sites that vary, if a sequence column is declared.
        values: The readings, a column for each readout. NaN was never measured.
        notes: Warnings about the table.
    """

    ids: tuple[str, ...]
    table_rows: Ints
    factors: Mapping[str, tuple[str, ...]]
    numeric: Mapping[str, Floats]
    features: Floats
    groups: Ints
    sites: Sites | None
    values: Floats
    notes: tuple[str, ...]

    @cached_property
    def rows(self) -> Mapping[str, int]:
        """The row of each id."""
        return {design: row for row, design in enumerate(self.ids)}

    @cached_property
    def digest(self) -> str:
        """A hash of the data, with the factors spelt as agents see them."""
        return self._hash(list(self.factors.items()), self.values)

    @cached_property
    def data_hash(self) -> str:
        """A hash of the data that is blind to how their numbers are spelt: 0.50 is 0,5."""
        factors = [
            (name, (self.numeric[name] + 0.0).tolist() if name in self.numeric else _levels(cells))
            for name, cells in self.factors.items()
        ]
        return self._hash(factors, self.values + 0.0)  # Adding zero turns -0.0 into 0.0.

    def _hash(self, factors: object, values: Floats) -> str:
        digest = hashlib.sha256(json.dumps([self.ids, factors]).encode())
        for array in (self.features, self.groups, values, self.sites):
            if array is not None:
                digest.update(f"{array.shape}".encode())
                digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()


def read_designs(table: Table, spec: CampaignSpec, recorded: bool) -> Designs:
    """The designs of a table. Unless `recorded`, readings may be absent: a lab will make them."""
    if clash := spec.clash_of_roles(lambda name: table.find(name) or name):
        raise InputError(*clash)
    values = np.column_stack([_readings(table, name, recorded) for name in spec.all_readouts])
    kept, notes = _rows_in_use(table, spec, values[:, 0] if recorded else None)
    factors = {name: _cells(table, name, kept) for name in spec.factors}
    sequence = table.require(spec.sequence) if spec.sequence else None
    sites = _sites(table, sequence, kept) if sequence else None
    categorical = {table.require(name) for name in spec.categorical}
    exact = {sequence, *map(table.require, spec.exact_text)}
    for column in dict.fromkeys(map(table.require, (*spec.factors, *spec.group_by))):
        check_levels(table, column, kept.tolist(), column in exact)

    numeric: dict[str, Floats] = {}
    columns: list[tuple[str, Floats | Ints]] = []
    for name, cells in factors.items():
        column = table.require(name)
        if sites is not None and column == sequence:
            columns += [(name, numbered(site.tolist())) for site in sites.T]
        elif column not in categorical and table.is_numeric(column):
            numeric[name] = _amounts(table, column, kept)
            factors[name] = tuple(map(_plain, cells, numeric[name].tolist()))
            columns.append((name, numeric[name]))
        else:
            columns.append((name, numbered(cells)))
            if column not in categorical:
                notes += _stray_text(table, column)

    notes += _without_levels(table, factors, kept)
    labels = [_cells(table, name, kept) for name in spec.group_by]
    designs = Designs(
        ids=_ids(table, spec.id, kept),
        table_rows=kept,
        factors=factors,
        numeric=numeric,
        features=encode(columns, len(kept)),
        groups=numbered(zip(*labels, strict=True) if labels else [0] * len(kept)),
        sites=sites,
        values=values[kept],
        notes=(*table.notes, *notes),
    )
    for array in (designs.features, designs.groups, designs.values):
        array.flags.writeable = False  # Every split of the table shares them.
    return designs


def _plain(cell: str, amount: float) -> str:
    """A number as agents and instruments can read it, without a decimal comma or grouping."""
    if _PLAIN_NUMBER.fullmatch(cell) and float(cell) == amount:
        return cell
    return repr(amount).removesuffix(".0")


def _levels(cells: tuple[str, ...]) -> list[str]:
    """Labels with one spelling for those that are fractions. The features tell them apart."""
    spelt = {
        cell: cell.replace(",", ".").rstrip("0").removesuffix(".")
        for cell in set(cells)
        if is_number(cell) and re.fullmatch(r"-?\d+[.,]\d+", cell)
    }
    return [spelt.get(cell, cell) for cell in cells]


def _readings(table: Table, readout: str, recorded: bool) -> Floats:
    if not recorded and table.find(readout) is None:
        return np.full(len(table), np.nan)
    return table.numbers(table.require(readout), missing=True)


def _rows_in_use(
    table: Table, spec: CampaignSpec, objective: Floats | None
) -> tuple[Ints, list[str]]:
    if not len(table):
        raise InputError("The table has no designs", "Add a row for each.", table.path)
    kept = np.arange(len(table))
    if spec.where:
        kept = kept[matching(table, spec.where, kept, "where")]
    notes = []
    if objective is not None and len(empty := kept[np.isnan(objective[kept])]):
        if len(empty) == len(kept):
            raise InputError(
                f"No design has a value of {spec.objective!r}",
                "Replay needs recorded values: fill them in, or name a live lab.",
                table.path,
                f"column {spec.objective!r}",
            )
        notes.append(
            f"Left out {len(empty):,} of {len(kept):,} designs for having no {spec.objective!r} "
            f"(the first is at {table.place(int(empty[0]))})."
        )
        kept = np.setdiff1d(kept, empty)
    if spec.sample is not None:
        if spec.sample > len(kept):
            raise InputError(
                f"Cannot sample {spec.sample:,} of {len(kept):,} designs",
                "Lower `sample`, or remove it.",
                place="sample",
            )
        kept = np.sort(np.random.default_rng(spec.sample_seed).permutation(kept)[: spec.sample])
    return kept.astype(np.int64), notes


def _cells(table: Table, name: str, kept: Ints) -> tuple[str, ...]:
    cells = table.text(table.require(name))
    return tuple(cells[row] for row in kept.tolist())


def _ids(table: Table, name: str | None, kept: Ints) -> tuple[str, ...]:
    if name is None:
        return tuple(str(row + 1) for row in kept.tolist())
    ids = _cells(table, name, kept)
    first_rows: dict[str, int] = {}
    for row, design in zip(kept.tolist(), ids, strict=True):
        if design and first_rows.setdefault(design, row) == row:
            continue
        raise InputError(
            f"The id {design!r} is also at {table.place(first_rows[design])}"
            if design
            else "The id is empty",
            "Give each design an id of its own, or remove `id` to number the rows.",
            table.path,
            table.place(row, table.require(name)),
        )
    return ids


def _amounts(table: Table, column: str, kept: Ints) -> Floats:
    amounts = table.numbers(column, missing=True)[kept]
    if len(empty := kept[~np.isfinite(amounts)]):
        raise InputError(
            "A numeric factor has no value",
            f"Fill it in, or add categorical = [{json.dumps(column)}] if empty is a level.",
            table.path,
            table.place(int(empty[0]), column),
        )
    return amounts


def _sites(table: Table, column: str, kept: Ints) -> Sites:
    try:
        cells = _cells(table, column, kept)
        return read_sites(cells, lambda row: table.place(int(kept[row]), column))
    except InputError as error:
        raise error.at(table.path) from None


def _without_levels(table: Table, factors: Mapping[str, tuple[str, ...]], kept: Ints) -> list[str]:
    """Warns of a remark under the table, which a live lab would be asked to make."""
    if any(cells[-1] for cells in factors.values()):
        return []
    place = table.place(int(kept[-1]))
    return [f"The design at {place} has no level of any factor. If it is a remark, remove it."]


def _stray_text(table: Table, column: str) -> list[str]:
    """Warns when some cells of text have turned a column of numbers into categories."""
    cells = table.text(column)
    words = {cell for cell in set(cells) if cell and not is_number(cell)}
    stray = [row for row, cell in enumerate(cells) if cell in words]
    if not stray or 2 * len(stray) > len(cells) - cells.count(""):
        return []
    return [
        f"Factor {column!r} is read as categories because of {cells[stray[0]]!r} at "
        f"{table.place(stray[0])}. Mend the cell, or list the factor in `categorical`."
    ]
