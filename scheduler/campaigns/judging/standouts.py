"""The `standouts` rule: the best designs of each group."""

from dataclasses import dataclass

import numpy as np

from labquota_base.arrays import Bools, Floats, Ints
from scheduler.campaigns.designs.table import Designs
from scheduler.campaigns.judging.gate_specs import StandoutsSpec
from scheduler.campaigns.judging.gates import Discovery, best_of, need_as_number, rows_by_label


@dataclass(frozen=True, eq=False)
class Standouts(Discovery):
    """Counts the standouts found, at most `cap` in each group."""

    groups: Ints
    cap: int | None

    def _count(self, rows: Ints, values: Floats) -> tuple[int, float]:
        found = self.found(rows, values)
        return len(found), float(capped(found, self.groups, self.cap))


def standouts_gate(
    rule: StandoutsSpec, designs: Designs, merit: Floats, orderable: Bools, measurements: int
) -> Standouts:
    """The gate for a trial that makes at most this many measurements."""
    groups, qualifying = designs.groups, np.zeros_like(orderable)
    for members in rows_by_label(groups):
        rivals = members[orderable[members]] if rule.among == "pool" else members
        qualifying[best_of(rivals, merit, rule.top, designs.tie_ranks)] = True
    qualifying &= orderable
    most = min(measurements, capped(np.flatnonzero(qualifying), groups, rule.cap))
    return Standouts(need_as_number(rule.need), qualifying, float(most), groups, rule.cap)


def capped(found: Ints, groups: Ints, cap: int | None) -> int:
    """How many of these rows count, with at most `cap` in each group."""
    if cap is None:
        return len(found)
    return int(np.minimum(np.bincount(groups[found]), cap).sum())
