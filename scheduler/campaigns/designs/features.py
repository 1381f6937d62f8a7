"""Turns factors into the numbers that built-in agents model."""

from collections.abc import Hashable, Iterable, Mapping

import numpy as np
from numpy.typing import NDArray

from labquota_base.arrays import Floats, Ints
from labquota_base.errors import InputError

MAX_BYTES = 800_000_000

# A factor's amounts, its numbered categories, or a sequence's residues with a column for each site.
Levels = Floats | Ints | NDArray[np.uint8]


def numbered(labels: Iterable[Hashable]) -> Ints:
    """Numbers the distinct labels from 0, in order of first appearance."""
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(label, len(numbers)) for label in labels], dtype=np.int64)


def encode(factors: Mapping[str, Levels]) -> Floats:
    """A row for each design: amounts are scaled to 0..1, and categories and sites are one-hot.

    Features that would be too large in double precision are kept in less.
    """
    designs = len(next(iter(factors.values())))
    columns = [
        (name, column if column.dtype.kind == "f" else numbered(column.tolist()))
        for name, levels in factors.items()
        for column in levels.reshape(designs, -1).T
    ]
    widths = [1 if column.dtype.kind == "f" else int(column.max()) + 1 for _, column in columns]
    one_hot = all(column.dtype.kind != "f" for _, column in columns)
    cells, widest = designs * sum(widths), max(widths, default=0)
    kind = np.dtype("f8" if 8 * cells <= MAX_BYTES else "f2" if one_hot else "f4")
    if kind.itemsize * cells > MAX_BYTES:
        raise InputError(
            f"The factors make {sum(widths):,} features for each of {designs:,} designs, which is "
            f"too many for the limit of {MAX_BYTES // 10**6} MB; "
            f"{columns[widths.index(widest)][0]!r} alone has {widest:,} levels",
            "Drop that factor, declare it with `sequence`, or take a `sample` of the designs.",
            place="factors",
        )
    features = np.zeros((designs, sum(widths)), dtype=kind)
    start = 0
    for (_, column), width in zip(columns, widths, strict=True):
        if column.dtype.kind == "f":
            features[:, start] = (column - column.min()) / (np.ptp(column) or 1.0)
        else:
            features[np.arange(designs), start + column.astype(np.int64)] = 1.0
        start += width
    return features
