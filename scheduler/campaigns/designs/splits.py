"""Divides the designs into seed designs, pool and holdout."""

import hashlib
import math
from dataclasses import dataclass, field

import numpy as np

from labquota_base.arrays import Bools, Floats, Ints
from labquota_base.errors import InputError

# Rows that a filter or a file names, or else the count or fraction to draw at random.
Part = Ints | int | float


@dataclass(frozen=True, eq=False)
class Split:
    """Rows in ascending order. Each design is in exactly one part.

    Attributes:
        unmeasured: A wave's fresh seed designs that have no reading, or none yet.
    """

    seed_rows: Ints
    pool: Ints
    holdout: Ints
    unmeasured: Ints = field(default_factory=lambda: np.empty(0, dtype=np.int64))

    def orderable(self) -> Bools:
        """Whether each design is in the pool."""
        parts = self.seed_rows, self.pool, self.holdout, self.unmeasured
        in_pool = np.zeros(sum(map(len, parts)), dtype=np.bool_)
        in_pool[self.pool] = True
        return in_pool


@dataclass(frozen=True, eq=False)
class SplitPlan:
    """How to split a table, with its filters and files already resolved to rows.

    Attributes:
        designs: Every design, in the order that a split is drawn from.
        features: If they are given, seed designs are spread evenly over them.
    """

    designs: Ints
    seed_designs: Part
    holdout: Part
    features: Floats | None = None

    def draw(self, seed: int) -> Split:
        """One split. A fraction is of the designs that are still free, rounded up."""
        parts = {"seed_designs": self.seed_designs, "holdout": self.holdout}
        rows = {key: part for key, part in parts.items() if isinstance(part, np.ndarray)}
        free = np.random.default_rng(seed).permutation(self.designs)
        for named in rows.values():
            free = free[~np.isin(free, named)]
        for key, part in parts.items():
            if isinstance(part, np.ndarray):
                continue
            # 0.07 * 100 is a hair above 7 in floating point, and must not round up to 8.
            count = part if isinstance(part, int) else math.ceil(round(part * len(free), 9))
            if count and self.features is not None:
                free = free[_spread_first(self.features[free], count)]
            rows[key], free = np.sort(free[:count]), free[count:]
        if not len(free):
            raise InputError(
                f"The seed designs and the holdout leave none of the {len(self.designs):,} "
                "designs to order",
                "Make `seed_designs` or `holdout` smaller.",
                place="seed_designs and holdout",
            )
        split = Split(rows["seed_designs"], np.sort(free), rows["holdout"])
        for array in (split.seed_rows, split.pool, split.holdout):
            array.flags.writeable = False
        return split

    def draw_start(self, pool: Ints, count: int, rng: np.random.Generator) -> Ints:
        """A wave's fresh seed designs."""
        rows = rng.permutation(pool)
        if self.features is not None:
            rows = rows[_spread_first(self.features[rows], count)]
        return np.sort(rows[:count])


def _spread_first(points: Floats, count: int) -> Ints:
    """An order of shuffled points whose first `count` are far apart and not all on the edges.

    Each in turn lowers the energy distance to the whole the most, as with support points (Mak and
    Joseph, 2018). It is the best of a few dozen, so that each shuffle gives other designs.
    """
    from scipy.spatial.distance import cdist

    order, reference = np.arange(len(points)), points[-200:]
    remoteness, to_chosen = cdist(points, reference).mean(axis=1), np.zeros(len(points))
    for turn in range(min(count, len(points))):
        rivals = turn + (40 * turn + np.arange(40 if turn else 1)) % (len(points) - turn)
        gain = to_chosen[order[rivals]] / (turn + 1) - remoteness[order[rivals]]
        best = rivals[gain.round(9).argmax()]
        order[[turn, best]] = order[[best, turn]]
        to_chosen += cdist(points, points[[order[turn]]])[:, 0]
    return order


def split_seed_for(seed: int, campaign: str) -> int:
    """A campaign's own seed, so that adding or reordering campaigns moves no other's split."""
    return int.from_bytes(hashlib.sha256(f"{seed}:{campaign}".encode()).digest()[:8], "big")
