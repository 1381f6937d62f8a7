"""The table that goes with a space: a sample of its designs, and those that the study names.

Seed designs and controls are rows of it, so they are split, prepared and measured as on any table.
The other rows are the catalog of an agent that cannot propose values.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from labquota_base.arrays import Floats, Ints
from labquota_base.errors import InputError
from labquota_base.tables import Table
from scheduler.campaigns.designs.cleanup import read_cleaned
from scheduler.campaigns.designs.selections import existing_file
from scheduler.campaigns.designs.shuffling import mean_readings
from scheduler.campaigns.designs.space import Design, Space, as_text
from scheduler.campaigns.designs.space_spec import Range
from scheduler.campaigns.designs.splits import Part, SplitPlan
from scheduler.campaigns.designs.table import Designs
from scheduler.campaigns.rules import Rules
from scheduler.campaigns.spec import CampaignSpec

SAMPLE = 1000
_LARGEST_SAMPLE = 20_000


def sample_of(spec: CampaignSpec, folder: Path, rules: Rules) -> tuple[Designs, SplitPlan, Part]:
    """A space's table, how to split it, and its controls as rows or as a count."""
    space = Space(spec.space or {}, spec.constraints)
    space.check()
    seeds, readings = _named(space, spec, folder, "seed_designs")
    controls = _named(space, spec, folder, "controls")[0]
    size = min(max(SAMPLE, 4 * spec.rounds * spec.batch), _LARGEST_SAMPLE)
    drawn = space.draw(size, np.random.default_rng(0))
    by_id = dict(sorted({space.id_of(each): each for each in (*drawn, *seeds, *controls)}.items()))
    rows = {design: row for row, design in enumerate(by_id)}

    def rows_of(designs: Sequence[Design]) -> Ints:
        return np.array([rows[space.id_of(design)] for design in designs], dtype=np.int64)

    def part(named: Sequence[Design], setting: object) -> Part:
        return setting if isinstance(setting, int) else np.unique(rows_of(named))

    values = np.full((len(rows), len(spec.all_readouts)), np.nan)
    if seeds:
        distinct, design_of = np.unique(rows_of(seeds), return_inverse=True)
        values[distinct] = mean_readings(readings, design_of)
    designs = _as_table(space, by_id, values, rules)
    plan = SplitPlan(designs.in_table_order, part(seeds, spec.seed_designs), 0, designs.features)
    return designs, plan, part(controls, spec.controls)


def read_measured(
    space: Space, spec: CampaignSpec, path: Path
) -> tuple[Table, list[dict[str, Any]], Floats]:
    """A file with a column for each factor: its designs as written, and any readings of them."""
    table = read_cleaned(path, spec, spec.factors, spec.factors)
    if not len(table):
        raise InputError("The table has no designs", "Add a row for each.", path)
    factors = {name: None if isinstance(f, Range) else f for name, f in space.factors.items()}
    readings = [
        table.numbers(column, missing=True) if column else np.full(len(table), np.nan)
        for column in map(table.find, spec.all_readouts)
    ]
    return table, designs_in(table, factors), np.column_stack(readings)


def designs_in(
    table: Table, factors: Mapping[str, Sequence[str | float] | None]
) -> list[dict[str, Any]]:
    """Each row's values as written, given each factor's choices, or None if it is a range."""
    columns = [_levels(table, table.require(name), each) for name, each in factors.items()]
    return [dict(zip(factors, row, strict=True)) for row in zip(*columns, strict=True)]


def _levels(table: Table, column: str, factor: Sequence[str | float] | None) -> Sequence[Any]:
    if factor is None or not any(isinstance(choice, str) for choice in factor):
        return list(table.numbers(column).tolist())
    choices = {as_text({column: choice})[column]: choice for choice in factor}
    return [choices.get(cell, cell) for cell in table.text(column)]


def _named(space: Space, spec: CampaignSpec, folder: Path, key: str) -> tuple[list[Design], Floats]:
    """The designs that a key gives as a file or by their values, and their readings."""
    setting, unmeasured = getattr(spec, key), np.full((1, len(spec.all_readouts)), np.nan)
    if isinstance(setting, dict):
        try:
            return [space.rounded(setting)], unmeasured
        except InputError as error:
            raise error.at(None, key) from None
    if not isinstance(setting, str):
        return [], unmeasured[:0]
    table, written, readings = read_measured(space, spec, existing_file(folder, setting, key))
    designs: list[Design] = []
    for row, design in enumerate(written):
        try:
            designs.append(space.rounded(design))
        except InputError as error:
            raise error.at(table.path, table.place(row)) from None
    return designs, readings


def _as_table(space: Space, by_id: Mapping[str, Design], values: Floats, rules: Rules) -> Designs:
    designs = list(by_id.values())
    texts = list(map(as_text, designs))
    return Designs(
        ids=tuple(by_id),
        lines=np.zeros(len(designs), dtype=np.int64),
        of_table_row=np.arange(len(designs)),
        factors={name: tuple(text[name] for text in texts) for name in space.factors},
        numeric={
            name: np.array([design[name] for design in designs], dtype=float)
            for name in space.numeric
        },
        # Rounded, because they are hashed and a logarithm's last digit depends on the processor.
        features=space.encode(designs).round(9),
        groups=np.zeros(len(designs), dtype=np.int64),
        sites=None,
        values=values,
        notes=(),
        rules=rules,
        space=space,
    )
