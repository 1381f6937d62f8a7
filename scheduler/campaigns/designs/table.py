"""A campaign's table, checked and turned into arrays. Nothing here depends on the split."""

import hashlib
import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from labquota_base.arrays import Floats, Ints
from labquota_base.errors import InputError
from labquota_base.tables import Table
from labquota_base.tables.numbers import is_number
from scheduler.campaigns.designs.cleanup import check_levels
from scheduler.campaigns.designs.features import Levels, encode, numbered
from scheduler.campaigns.designs.filters import matching
from scheduler.campaigns.designs.sequences import Sites, read_sites
from scheduler.campaigns.designs.shuffling import hashed_ids, mean_readings, secret_order
from scheduler.campaigns.designs.space import Space
from scheduler.campaigns.rules import Rules
from scheduler.campaigns.spec import BUNDLED, CampaignSpec

_PLAIN_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", re.ASCII)


@dataclass(frozen=True, eq=False)
class Designs:
    """The designs of a campaign, in the order in which agents see them.

    Attributes:
        ids: Every design's id.
        lines: The line of the file on which each design first stands.
        of_table_row: The design that each row of the table belongs to, or -1 if it is not used.
        factors: The factors as text, by column.
        numeric: The factors that are numbers, in their own units.
        features: All factors as numbers in 0..1.
        groups: Every design's group, numbered from 0.
        sites: The residues at the sites that vary, if a sequence column is declared.
        values: The readings, a column for each readout. NaN was never measured.
        notes: Warnings about the table.
        rules: The version of the rules by which the table was read.
        space: The space of which these designs are a sample, if the campaign has one.
    """

    ids: tuple[str, ...]
    lines: Ints
    of_table_row: Ints
    factors: Mapping[str, tuple[str, ...]]
    numeric: Mapping[str, Floats]
    features: Floats
    groups: Ints
    sites: Sites | None
    values: Floats
    notes: tuple[str, ...]
    rules: Rules
    space: Space | None = None

    def __post_init__(self) -> None:
        for array in (self.features, self.groups, self.values):
            array.flags.writeable = False  # Every split of the table shares them.

    def design(self, row: int) -> dict[str, str | float]:
        """A design's value of each factor."""
        return self.from_text({name: cells[row] for name, cells in self.factors.items()})

    def from_text(self, texts: Mapping[str, str]) -> dict[str, str | float]:
        """The design whose factors have these texts."""
        if self.space:
            return self.space.from_text(texts)
        return {name: float(text) if name in self.numeric else text for name, text in texts.items()}

    @cached_property
    def rows(self) -> Mapping[str, int]:
        """The row of each id."""
        return {design: row for row, design in enumerate(self.ids)}

    @cached_property
    def in_table_order(self) -> Ints:
        """The designs in the order of their table. Agents must never see this."""
        used = self.of_table_row[self.of_table_row >= 0]
        return np.argsort(np.unique(used, return_index=True)[1])

    @cached_property
    def tie_ranks(self) -> Ints:
        """Of two designs with equal values, the one with the lower rank is the better."""
        if self.rules < Rules.SHUFFLED:
            return np.arange(len(self.ids))
        return secret_order(self.values)

    @cached_property
    def digest(self) -> str:
        """A hash of the data, with the factors spelt as agents see them."""
        return self._hash(list(self.factors.items()), self.values)

    @cached_property
    def data_hash(self) -> str:
        """A hash of the data that is blind to how their numbers are spelt: 0.50 is 0,5."""
        factors = [
            (name, _any_spelling(cells, self.numeric.get(name)))
            for name, cells in self.factors.items()
        ]
        return self._hash(factors, self.values + 0.0)  # Adding zero turns -0.0 into 0.0.

    def _hash(self, factors: object, values: Floats) -> str:
        digest = hashlib.sha256(json.dumps([self.ids, factors]).encode())
        if self.space:
            digest.update(json.dumps(self.space.document()).encode())
        arrays: list[NDArray[Any]] = [self.features, self.groups, values]
        for array in [*arrays, self.sites.residues] if self.sites else arrays:
            digest.update(f"{array.shape}".encode())
            digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()


def read_designs(table: Table, spec: CampaignSpec, recorded: bool, rules: Rules) -> Designs:
    """The designs of a table. Unless `recorded`, readings may be absent: a lab will make them."""
    if clash := spec.clash_of_roles(lambda name: table.find(name) or name):
        raise InputError(*clash)
    values = np.column_stack([_readings(table, name, recorded) for name in spec.all_readouts])
    kept, notes = _rows_in_use(table, spec, values[:, 0] if recorded else None)
    factors = {name: _cells(table, name, kept) for name in spec.factors}
    sequence = table.require(spec.sequence) if spec.sequence else None
    sites = _sites(table, sequence, kept, spec.wild_type) if sequence else None
    categorical = {table.require(name) for name in spec.categorical}
    exact = {sequence, *map(table.require, spec.exact_text)}
    for column in dict.fromkeys(map(table.require, (*spec.factors, *spec.group_by))):
        check_levels(table, column, kept.tolist(), column in exact)

    numeric: dict[str, Floats] = {}
    levels: dict[str, Levels] = {}
    for name, cells in factors.items():
        column = table.require(name)
        if sites is not None and column == sequence:
            levels[name] = sites.residues
        elif column not in categorical and table.is_numeric(column):
            levels[name] = numeric[name] = _amounts(table, column, kept)
            factors[name] = tuple(map(_plain, cells, numeric[name].tolist()))
        else:
            levels[name] = numbered(cells)
            if column not in categorical:
                notes += _stray_text(table, column)
    notes += _without_levels(table, factors, kept)
    labels = [_cells(table, name, kept) for name in spec.group_by]
    groups = numbered(zip(*labels, strict=True) if labels else [0] * len(kept))

    # From here on, `shown` holds one position in `kept` for each design, in the designs' order.
    names = row_names(table, spec, kept)
    if rules < Rules.SHUFFLED:
        shown = design_of = np.arange(len(kept))
        values = values[kept]
    else:
        spelt = [_any_spelling(cells, numeric.get(name)) for name, cells in factors.items()]
        hashes = hashed_ids(zip(*spelt, *map(_any_spelling, labels), strict=True))
        shown, design_of = _distinct([*levels.values(), groups], hashes)
        values = mean_readings(values[kept], design_of)
        names = names if spec.id else hashes
        if not spec.designs.startswith(BUNDLED):  # The user cannot change a bundled table.
            notes += _repeats(table, kept, design_of)
    _check_ids(table, spec, kept, names, design_of)
    of_table_row = np.full(len(table), -1)
    of_table_row[kept] = design_of
    return Designs(
        ids=_take(names, shown),
        lines=np.asarray(table.lines)[kept[shown]],
        of_table_row=of_table_row,
        factors={name: _take(cells, shown) for name, cells in factors.items()},
        numeric={name: amounts[shown] for name, amounts in numeric.items()},
        features=encode({name: column[shown] for name, column in levels.items()}),
        groups=numbered(groups[shown].tolist()),
        sites=sites and sites.take(shown),
        values=values,
        notes=(*table.notes, *notes),
        rules=rules,
    )


def row_names(table: Table, spec: CampaignSpec, rows: Ints) -> Sequence[str]:
    """What the user calls these rows of the table: their ids, or else their numbers from 1."""
    return _cells(table, spec.id, rows) if spec.id else [str(row + 1) for row in rows.tolist()]


def _distinct(columns: Sequence[Levels], hashes: Sequence[str]) -> tuple[Ints, Ints]:
    """The first row of each distinct design in the order of their hashes, and each row's design."""
    levels = np.column_stack(columns)
    _, firsts, alike = np.unique(levels, axis=0, return_index=True, return_inverse=True)
    order = np.argsort(np.array(hashes)[firsts])
    return firsts[order], np.argsort(order)[alike.ravel()]


def _repeats(table: Table, kept: Ints, design_of: Ints) -> list[str]:
    counts = np.bincount(design_of)
    if not len(repeated := kept[counts[design_of] > 1]):
        return []
    return [
        f"{len(repeated):,} rows share their factors with another (the first is at "
        f"{table.place(int(repeated[0]))}). Such rows are one design with their mean reading, "
        f"which leaves {len(counts):,} designs. If they differ, add what differs to `factors`."
    ]


def _plain(cell: str, amount: float) -> str:
    """A number as agents and instruments can read it, without a decimal comma or grouping."""
    if _PLAIN_NUMBER.fullmatch(cell) and float(cell) == amount:
        return cell
    return repr(amount).removesuffix(".0")


def _any_spelling(cells: Sequence[str], amounts: Floats | None = None) -> Sequence[object]:
    """A factor's levels, the same however a spreadsheet has saved its numbers: 0.50 is 0,5."""
    if amounts is not None:
        return list((amounts + 0.0).tolist())  # Adding zero turns -0.0 into 0.0.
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
        kept = matching(table, spec.where, kept, "where")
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
    return _take(table.text(table.require(name)), kept)


def _take(cells: Sequence[str], rows: Ints) -> tuple[str, ...]:
    return tuple(cells[row] for row in rows.tolist())


def _check_ids(
    table: Table, spec: CampaignSpec, kept: Ints, ids: Sequence[str], design_of: Ints
) -> None:
    if spec.id is None:
        return
    firsts: dict[str, int] = {}
    for position, name in enumerate(ids):
        first = firsts.setdefault(name, position)
        if not name or design_of[first] != design_of[position]:
            raise InputError(
                f"The id {name!r} is also at {table.place(int(kept[first]))}"
                if name
                else "The id is empty",
                "Give each design an id of its own, or remove `id` to have ids made.",
                table.path,
                table.place(int(kept[position]), table.require(spec.id)),
            )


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


def _sites(table: Table, column: str, kept: Ints, wild_type: str | None) -> Sites:
    try:
        cells = _cells(table, column, kept)
        return read_sites(cells, lambda row: table.place(int(kept[row]), column), wild_type)
    except InputError as error:
        raise error if error.place == "wild_type" else error.at(table.path) from None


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
