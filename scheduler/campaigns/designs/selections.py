"""The designs that a campaign's settings pick out by count, filter or file."""

from pathlib import Path

import numpy as np

from labquota_base.arrays import Ints
from labquota_base.errors import InputError, suggest
from labquota_base.tables import Table, read_table
from scheduler.campaigns.designs.filters import matching
from scheduler.campaigns.designs.splits import Part, SplitPlan
from scheduler.campaigns.designs.table import Designs
from scheduler.campaigns.spec import CampaignSpec, Selection


def existing_file(folder: Path, name: str, key: str, hint: str | None = None) -> Path:
    """The file that the setting `key` names."""
    path = folder / Path(name).expanduser()
    if not path.is_file():
        remedy = f"Put it there, or correct `{key}`; paths are relative to the study file."
        raise InputError(f"There is no file {path}", f"{remedy} {hint or ''}".strip(), place=key)
    return path


def plan_of(spec: CampaignSpec, folder: Path, table: Table, designs: Designs) -> SplitPlan:
    """The seed designs and the holdout, with their filters and files resolved to rows."""

    def resolve(key: str, selection: Selection | None) -> Part:
        if isinstance(selection, str):
            return _listed(existing_file(folder, selection, key), spec, designs)
        if isinstance(selection, dict):
            return matching(table, selection, designs.table_rows, key)
        return selection or 0

    seeds, holdout = resolve("seed_designs", spec.seed_designs), resolve("holdout", spec.holdout)
    named = isinstance(seeds, np.ndarray) and isinstance(holdout, np.ndarray)
    if named and len(both := np.intersect1d(seeds, holdout)):
        raise InputError(
            f"{len(both):,} seed designs are also held out, such as {designs.ids[both[0]]!r}",
            "Agents see the values of seed designs, so take these out of one or the other.",
            place="seed_designs and holdout",
        )
    return SplitPlan(len(designs.ids), seeds, holdout)


def controls_of(
    spec: CampaignSpec, folder: Path, table: Table, designs: Designs, split_seed: int
) -> tuple[str, ...]:
    """The control designs. Choosing them moves no design from its part of the split."""
    chosen = spec.controls
    if chosen is None or isinstance(chosen, tuple):
        for design in chosen or ():
            if design not in designs.rows:
                remedy = suggest(design, designs.ids)
                raise InputError(f"There is no design {design!r}", remedy, place="controls")
        return chosen or ()
    if isinstance(chosen, str):
        rows = _listed(existing_file(folder, chosen, "controls"), spec, designs)
    elif isinstance(chosen, dict):
        rows = matching(table, chosen, designs.table_rows, "controls")
    elif chosen > len(designs.ids):
        problem = f"Cannot draw {chosen:,} controls from {len(designs.ids):,} designs"
        raise InputError(problem, "Ask for fewer.", place="controls")
    else:
        rows = np.sort(np.random.default_rng(split_seed).permutation(len(designs.ids))[:chosen])
    return tuple(designs.ids[row] for row in rows.tolist())


def _listed(path: Path, spec: CampaignSpec, designs: Designs) -> Ints:
    """The rows whose ids a file lists, in a column named as the campaign's id column is."""
    name = spec.id or "id"
    listing = read_table(path, expect=(name,))
    column = listing.require(name)
    ids = listing.text(column)
    if not ids:
        raise InputError("The file lists no designs", f"Add ids under {column!r}.", path)
    for line, design in enumerate(ids):
        if design not in designs.rows:
            raise InputError(
                f"Campaign {spec.name!r} has no design {design!r}",
                f"List only ids of {spec.designs} that the campaign uses.",
                path,
                listing.place(line, column),
            )
    return np.unique([designs.rows[design] for design in ids]).astype(np.int64)
