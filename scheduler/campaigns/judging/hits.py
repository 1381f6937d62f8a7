"""The `hits` rule: readings beyond a threshold, optionally in many families."""

from dataclasses import dataclass, replace

import numpy as np

from labquota_base.arrays import Bools, Floats, Ints
from scheduler.campaigns.designs.sequences import Sites
from scheduler.campaigns.designs.table import Designs
from scheduler.campaigns.judging.gate_specs import HitsSpec
from scheduler.campaigns.judging.gates import Discovery, need_as_number
from scheduler.campaigns.judging.objective import Merit
from scheduler.campaigns.rules import Rules


@dataclass(frozen=True, eq=False)
class Families:
    """The demand that hits fall in `per_hit` families for each hit needed."""

    sites: Sites
    distance: int
    per_hit: float

    def hits_worth(self, rows: Ints) -> float:
        """The families among these rows, on the scale of hits."""
        return self.sites.take(rows).families(self.distance) / self.per_hit


@dataclass(frozen=True, eq=False)
class Hits(Discovery):
    """Judges the readings that the lab gave, so it needs no recorded values.

    Attributes:
        orderable: Whether each row counts. In a space it is None, since every design does.
    """

    bounds: HitsSpec
    merit: Merit
    orderable: Bools | None
    families: Families | None

    def _count(self, rows: Ints, values: Floats) -> tuple[int, float]:
        found = self.bounds.hold(values[:, 0])
        if self.orderable is not None:
            found &= self.orderable[rows]
        if self.merit.limits:
            found &= self.merit.within_limits(values)
        hits = int(np.count_nonzero(found))
        if self.families is None:
            return hits, float(hits)
        # On one scale, the smaller of the two ratios is still the raw score over the need.
        return hits, min(float(hits), self.families.hits_worth(rows[found]))


def hits_gate(
    rule: HitsSpec, designs: Designs, merit: Merit, orderable: Bools, measurements: int
) -> Hits:
    """The gate for a trial that makes at most this many measurements."""
    values = designs.values
    qualifying = orderable & rule.hold(values[:, 0]) & merit.within_limits(values)
    unmeasured = orderable & np.isnan(values[:, 0])
    most = float(min(measurements, int(np.count_nonzero(qualifying | unmeasured))))
    if designs.space:
        return Hits(need_as_number(rule.need), qualifying, measurements, rule, merit, None, None)
    families = None
    if rule.families and rule.families_per_hit and (sites := designs.sites):
        if designs.rules < Rules.SHUFFLED:
            sites = replace(sites, wild_type_known=False)
        families = Families(sites, rule.families.distance, rule.families_per_hit)
        if sites.largest_distance <= families.distance:  # All variants are then one family.
            most = min(most, 1 / families.per_hit)
    return Hits(need_as_number(rule.need), qualifying, most, rule, merit, orderable, families)
