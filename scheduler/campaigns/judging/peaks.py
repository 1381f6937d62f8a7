"""The `peaks` rule: cover every separate region of good designs, not only the best one."""

from dataclasses import dataclass

import numpy as np

from labquota_base.arrays import Bools, Floats, Ints
from labquota_base.errors import InputError
from scheduler.campaigns.designs.table import Designs
from scheduler.campaigns.judging.gate_specs import PeaksSpec
from scheduler.campaigns.judging.gates import Discovery, best_of, need_as_number, rows_by_label


@dataclass(frozen=True, eq=False)
class Peaks(Discovery):
    """Half the score is the share found in the worst-covered peak, half the share overall.

    Attributes:
        regions: The rows of every peak, highest first, whether or not they can be ordered.
        peak_of: For each standout, its index in `sizes`.
        sizes: How many standouts each peak has. A peak with none is left out.
    """

    regions: tuple[Ints, ...]
    peak_of: Ints
    sizes: Ints

    @property
    def hits_needed(self) -> float:
        return self.need * float(self.sizes.sum())

    def _count(self, rows: Ints, values: Floats) -> tuple[int, float]:
        found = self.found(rows, values)
        counts = np.bincount(self.peak_of[found], minlength=len(self.sizes))
        return len(found), _coverage(np.minimum(counts, self.sizes), self.sizes)


def peaks_gate(
    rule: PeaksSpec, designs: Designs, sign: float, orderable: Bools, measurements: int
) -> Peaks:
    """The gate for a trial that makes at most this many measurements."""
    merit = sign * designs.values[:, 0]
    regions = [
        region
        for region in _connected(_coordinates(designs), merit >= sign * rule.level, rule.radius)
        if merit[region].max() >= sign * rule.summit
    ]
    regions.sort(key=lambda region: -merit[region].max())
    standouts = [
        best_of(region[orderable[region]], merit, rule.top, designs.tie_ranks) for region in regions
    ]
    standouts = [rows for rows in standouts if len(rows)]
    peak_of = np.full(len(merit), -1, dtype=np.int64)
    for peak, rows in enumerate(standouts):
        peak_of[rows] = peak
    sizes = np.array([len(rows) for rows in standouts], dtype=np.int64)
    most = best_coverage(sizes, measurements)
    return Peaks(need_as_number(rule.need), peak_of >= 0, most, tuple(regions), peak_of, sizes)


def _coordinates(designs: Designs) -> Floats:
    for name in designs.factors:
        if name not in designs.numeric:
            raise InputError(
                f"Peaks need distances between designs, but factor {name!r} is not numeric",
                'Use only numeric factors, or rule = "standouts".',
                place="discovery",
            )
    return np.column_stack(list(designs.numeric.values()))


def _connected(coordinates: Floats, included: Bools, radius: float) -> list[Ints]:
    """The regions that form when included designs within `radius` of each other are joined."""
    from scipy.sparse import coo_array  # Slow to import, and few campaigns need it.
    from scipy.sparse.csgraph import connected_components
    from scipy.spatial import KDTree

    rows = np.flatnonzero(included)
    if not len(rows):
        return []
    # On a grid, rounding must not decide whether neighbours exactly `radius` apart are joined.
    pairs = KDTree(coordinates[rows]).query_pairs(radius * (1 + 1e-9), output_type="ndarray")
    graph = coo_array((np.ones(len(pairs)), tuple(pairs.T)), shape=(len(rows), len(rows)))
    _, labels = connected_components(graph, directed=False)
    return [rows[members] for members in rows_by_label(labels)]


def _coverage(counts: Ints, sizes: Ints) -> float:
    if not len(sizes):
        return 0.0
    return float((counts / sizes).min() + counts.sum() / sizes.sum()) / 2


def best_coverage(sizes: Ints, measurements: int) -> float:
    """The highest score that so many measurements can reach."""
    counts = np.zeros_like(sizes)
    for _ in range(min(measurements, int(sizes.sum()))):
        counts[np.argmin(counts / sizes)] += 1
    return _coverage(counts, sizes)
