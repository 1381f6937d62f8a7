"""Turns factors into the numbers that built-in agents model."""

from collections.abc import Hashable, Iterable, Sequence

import numpy as np

from labquota_base.arrays import Floats, Ints
from labquota_base.errors import InputError

MAX_CELLS = 100_000_000  # 800 MB of features.


def numbered(labels: Iterable[Hashable]) -> Ints:
    """Numbers the distinct labels from 0, in order of first appearance."""
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(label, len(numbers)) for label in labels], dtype=np.int64)


def encode(columns: Sequence[tuple[str, Floats | Ints]], designs: int) -> Floats:
    """A row for each design: floats are scaled to 0..1, and numbered categories are one-hot."""
    widths = [1 if column.dtype.kind == "f" else int(column.max()) + 1 for _, column in columns]
    if designs * sum(widths) > MAX_CELLS:
        raise InputError(
            f"The factors make {sum(widths):,} features for each of {designs:,} designs, which is "
            f"too many; {columns[int(np.argmax(widths))][0]!r} alone has {max(widths):,} levels",
            "Drop that factor, declare it with `sequence`, or take a `sample` of the designs.",
            place="factors",
        )
    features = np.zeros((designs, sum(widths)))
    start = 0
    for (_, column), width in zip(columns, widths, strict=True):
        if column.dtype.kind == "f":
            features[:, start] = (column - column.min()) / (np.ptp(column) or 1.0)
        else:
            features[np.arange(designs), start + column.astype(np.int64)] = 1.0
        start += width
    return features
