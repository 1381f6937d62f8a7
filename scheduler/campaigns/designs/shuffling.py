"""Gives designs an order and ids that say nothing of where they stand in their table.

Both come from a hash of the factors, which agents see anyway. So there is no secret to keep and no
shuffle to undo: a table gives the same order and ids however its rows are sorted.
"""

import hashlib
import json
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from labquota_base.arrays import Floats, Ints


def hashed_ids(levels: Iterable[Sequence[object]]) -> list[str]:
    """An id for each design's levels. It starts with a letter, so it is never read as a number."""
    ids, seen = [], Counter[str]()
    for design in levels:
        name = "d" + hashlib.sha256(json.dumps(design).encode()).hexdigest()[:12]
        seen[name] += 1
        ids.append(name if seen[name] == 1 else f"{name}-{seen[name]}")
    return ids


def mean_readings(values: Floats, design_of: Ints) -> Floats:
    """Each design's mean of each readout over its rows, or NaN where no row has a value."""
    totals, counts = np.zeros((2, design_of.max() + 1, values.shape[1]))
    np.add.at(totals, design_of, np.where(np.isnan(values), 0.0, values))
    np.add.at(counts, design_of, ~np.isnan(values))
    return np.asarray(np.divide(totals, counts, out=np.full_like(totals, np.nan), where=counts > 0))


def secret_order(values: Floats) -> Ints:
    """A random rank for each design, which only someone who knows every reading can work out."""
    seed = hashlib.sha256((values + 0.0).tobytes()).digest()
    return np.random.default_rng(int.from_bytes(seed)).permutation(len(values))
