"""Fits a twin of a space to the lab's past table, and says where that twin extrapolates."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from lab_adapters.twin.surrogate import SmoothSurrogate
from labquota_base.arrays import Floats
from labquota_base.errors import InputError
from scheduler.campaigns.designs.shuffling import mean_readings
from scheduler.campaigns.designs.space import Design, Space
from scheduler.campaigns.designs.space_spec import Range
from scheduler.campaigns.designs.space_table import read_measured
from scheduler.campaigns.designs.table import Designs
from scheduler.campaigns.spec import CampaignSpec

_MARGIN = 0.1  # The share of a range by which it may exceed the table without a warning.
_DOUBTFUL = 0.7  # At this share of the readings' spread, the table has explained half.


def fit_past(designs: Designs, spec: CampaignSpec, path: Path) -> tuple[SmoothSurrogate, list[str]]:
    """The twin and its warnings. Rows beyond a range or a constraint still inform it."""
    space = designs.space
    assert space
    table, written, readings = read_measured(space, spec, path)
    table.require_all(spec.all_readouts)
    faults = [_fault(space, *row) for row in zip(written, readings, strict=True)]
    kept = [row for row, fault in enumerate(faults) if not fault]
    notes = list(table.notes)
    if left_out := [row for row, fault in enumerate(faults) if fault]:
        first = f"at {table.place(left_out[0])}, {faults[left_out[0]]}"
        if not kept:
            raise InputError(f"No row suits the space: {first}", "Correct the table.", path)
        notes.append(f"The twin leaves out {len(left_out):,} rows of {path.name}: {first}.")
    past = [written[row] for row in kept]
    # Replicates become one row, or a held-out row would be predicted from its own replicate.
    features, design_of = np.unique(space.encode(past), axis=0, return_inverse=True)
    values = mean_readings(readings[kept], design_of.ravel())
    twin = SmoothSurrogate(features, values, spec.all_readouts)
    try:
        twin.check()
    except InputError as error:
        raise InputError(error.problem, "Add rows to the table.", path) from None
    if gaps := "; ".join(_gaps(space, past)):
        notes.append(f"The twin extrapolates beyond {path.name}: {gaps}.")
    doubt = twin.doubt(designs.features)
    if (share := np.mean(doubt > _DOUBTFUL)) >= 0.05:
        worst = ", ".join(f"{k} = {v[doubt.argmax()]}" for k, v in designs.factors.items())
        notes.append(
            f"The twin has too few rows nearby to predict {share:.0%} of the space, and is least "
            f"sure at {worst}."
        )
    return twin, notes


def _fault(space: Space, design: Design, readings: Floats) -> str:
    """Why a row cannot be used, if it cannot."""
    for name, factor in space.factors.items():
        if not isinstance(factor, Range) and design[name] not in factor:
            return f"{design[name]!r} is not a choice of {name}"
        if isinstance(factor, Range) and factor.log and float(design[name]) <= 0:
            return f"{name} is not above 0, as its log scale needs"
    return "there is no reading" if np.isnan(readings).all() else ""


def _gaps(space: Space, past: Sequence[Design]) -> Iterator[str]:
    """The ends of ranges, and the choices, that the table does not reach."""
    for name, factor in space.factors.items():
        seen = [design[name] for design in past]
        if isinstance(factor, Range):
            ends = min(map(float, seen)), max(map(float, seen))
            low, high = Space({name: factor}).encode([{name: end} for end in ends])[:, 0]
            if low > _MARGIN or high < 1 - _MARGIN:
                yield f"{name} was measured only from {ends[0]:g} to {ends[1]:g}"
        elif unseen := [choice for choice in factor if choice not in seen]:
            yield f"{name} was never {' or '.join(map(repr, unseen))}"
