"""The designs that a campaign's settings pick out by count, filter or file."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from labquota_base.arrays import Ints
from labquota_base.errors import InputError, suggest
from labquota_base.tables import Table, read_table
from scheduler.campaigns.designs.filters import Filter, matching
from scheduler.campaigns.designs.splits import Part, SplitPlan
from scheduler.campaigns.designs.table import Designs, row_names
from scheduler.campaigns.spec import CampaignSpec, Selection


def existing_file(folder: Path, name: str, key: str, hint: str | None = None) -> Path:
    """The file that the setting `key` names."""
    path = folder / Path(name).expanduser()
    if not path.is_file():
        remedy = f"Put it there, or correct `{key}`; paths are relative to the study file."
        raise InputError(f"There is no file {path}", f"{remedy} {hint or ''}".strip(), place=key)
    return path


def controls_of(designs: Designs, chosen: Part, split_seed: int) -> tuple[str, ...]:
    """The ids of some rows, or of so many drawn at random, in the order of their table."""
    order = designs.in_table_order
    if not isinstance(chosen, np.ndarray):
        if chosen > len(order):
            problem = f"Cannot draw {chosen:,} controls from {len(order):,} designs"
            raise InputError(problem, "Ask for fewer.", place="controls")
        chosen = np.random.default_rng(split_seed).permutation(order)[: int(chosen)]
    return tuple(designs.ids[row] for row in order[np.isin(order, chosen)].tolist())


@dataclass(frozen=True, eq=False)
class Selector:
    """Resolves a campaign's filters, files and lists of ids to designs.

    A design with several rows is selected if any of them is.
    """

    spec: CampaignSpec
    folder: Path
    table: Table
    designs: Designs

    def split_plan(self) -> SplitPlan:
        """The seed designs and the holdout."""
        seeds = self._part("seed_designs", self.spec.seed_designs)
        holdout = self._part("holdout", self.spec.holdout)
        named = isinstance(seeds, np.ndarray) and isinstance(holdout, np.ndarray)
        if named and len(both := np.intersect1d(seeds, holdout)):
            first = both[np.argmin(self.designs.lines[both])]
            raise InputError(
                f"{len(both):,} seed designs are also held out, such as "
                f"{self.designs.ids[first]!r} on line {self.designs.lines[first]}",
                "Agents see the values of seed designs, so take these out of one or the other.",
                place="seed_designs and holdout",
            )
        return SplitPlan(self.designs.in_table_order, seeds, holdout)

    def controls(self, split_seed: int) -> tuple[str, ...]:
        """The control designs. Choosing them moves no design from its part of the split."""
        chosen, ids = self.spec.controls, self.designs.ids
        if isinstance(chosen, tuple):
            for name in chosen:
                if name not in self._named:
                    remedy = suggest(name, self._named)
                    raise InputError(f"There is no design {name!r}", remedy, place="controls")
            return tuple(ids[self._named[name]] for name in chosen)
        return controls_of(self.designs, self._part("controls", chosen), split_seed)

    @cached_property
    def _used(self) -> Ints:
        return np.flatnonzero(self.designs.of_table_row >= 0)

    @cached_property
    def _named(self) -> dict[str, int]:
        """The design that each name means. Without an `id` column, a row's number is one too."""
        names = row_names(self.table, self.spec, self._used)
        by_row = zip(names, self.designs.of_table_row[self._used].tolist(), strict=True)
        return {**dict(by_row), **self.designs.rows}

    def _part(self, key: str, selection: Selection | None) -> Part:
        return self._rows(key, selection) if isinstance(selection, str | dict) else selection or 0

    def _rows(self, key: str, selection: str | Filter) -> Ints:
        if isinstance(selection, str):
            return self._listed(existing_file(self.folder, selection, key))
        rows = matching(self.table, selection, self._used, key)
        return np.unique(self.designs.of_table_row[rows])

    def _listed(self, path: Path) -> Ints:
        """The designs that a file lists, in a column named as the campaign's id column is."""
        listing = read_table(path, expect=(self.spec.id or "id",))
        column = listing.require(self.spec.id or "id")
        if not (names := listing.text(column)):
            raise InputError("The file lists no designs", f"Add ids under {column!r}.", path)
        for row, name in enumerate(names):
            if name not in self._named:
                raise InputError(
                    f"Campaign {self.spec.name!r} has no design {name!r}",
                    f"List only ids of {self.spec.designs} that the campaign uses.",
                    path,
                    listing.place(row, column),
                )
        return np.unique([self._named[name] for name in names]).astype(np.int64)
