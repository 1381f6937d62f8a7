"""A task's gates as labquota's own. They judge readings, so they also serve a real lab."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from pydantic import BaseModel

from labquota_base.arrays import Bools, Floats, Ints
from labquota_base.errors import InputError
from scheduler.campaigns.designs.features import numbered
from scheduler.campaigns.judging.gate_specs import PeaksSpec, StandoutsSpec
from scheduler.campaigns.judging.gates import Discovery, need_as_number
from scheduler.campaigns.judging.peaks import Peaks, best_coverage
from scheduler.campaigns.judging.standouts import Standouts, capped
from scheduler.campaigns.tasks.truth import UNKNOWN_FORM, VERIFIER, Truth

# The names that the published verifiers give to the metrics which labquota can compute.
_METRICS = {
    "hits": r"discovery_hits",
    "families": r"distinct_hit_families",
    "standouts": r"standout_\w+",
    "peaks": r"discovery_score",
    "learning": r"ndcg_at_[1-9]\d*",
}
_RULES = ("hits", "standouts", "peaks")


class _Peak(BaseModel):
    pool_members: list[str]
    standouts: list[str]
    standout_cutoff: float


class _Scale(BaseModel):
    standout_cutoff: float


@dataclass(frozen=True, eq=False)
class _Cutoffs:
    """Tells which readings reach their design's cutoff. No reading reaches NaN."""

    sign: float
    cutoffs: Floats

    def __call__(self, rows: Ints, values: Floats) -> Bools:
        return self.sign * values[:, 0] >= self.sign * self.cutoffs[rows]


@dataclass(frozen=True, eq=False)
class TaskGates:
    """A task's gates.

    Attributes:
        metrics: The name of each gated metric that labquota computes, by its key in `_METRICS`.
        needs: The bound on each of those.
        others: The gated metrics that only the verifier computes.
        discovery, learning: The campaign's keys of these names.
        qualifying: The designs that count, as the task lists them.
        groups: The group or peak of each design that has one.
        cutoffs: The reading at which a design of each group or peak is a standout.
    """

    metrics: Mapping[str, str]
    needs: Mapping[str, float]
    others: tuple[str, ...]
    learning: Mapping[str, Any]
    discovery: Mapping[str, Any] = field(default_factory=dict)
    qualifying: frozenset[str] = frozenset()
    groups: Mapping[str, str] = field(default_factory=dict)
    cutoffs: Mapping[str, float] = field(default_factory=dict)

    @classmethod
    def read(
        cls, bounds: Mapping[str, tuple[str, float]], truth: Truth, readouts: list[str], sign: float
    ) -> Self:
        """Match a verifier's `GATES` to labquota's rules, and take their settings from `truth`."""
        metrics = {
            kind: name
            for kind, pattern in _METRICS.items()
            for name, (direction, _) in bounds.items()
            if direction == "min" and re.fullmatch(pattern, name)
        }
        rules = [rule for rule in _RULES if rule in metrics]
        if len(rules) != 1 or "learning" not in metrics:
            raise InputError(
                f"labquota cannot apply the gates {', '.join(bounds)}: it needs a minimum for "
                "ndcg_at_K, and for one of discovery_hits, standout_NAME and discovery_score",
                UNKNOWN_FORM,
                truth.path.parents[1] / VERIFIER,
            )
        if rules != ["hits"]:
            metrics.pop("families", None)
        needs = {kind: bounds[name][1] for kind, name in metrics.items()}
        gates = cls(
            metrics,
            needs,
            tuple(name for name in bounds if name not in metrics.values()),
            {"k": int(metrics["learning"].rpartition("_")[2]), "need": needs["learning"]},
            {"rule": rules[0], "need": needs[rules[0]]},
        )
        if rules == ["hits"]:
            return gates._with_hits(truth, readouts, sign, needs.get("families"))
        return gates._with_peaks(truth) if rules == ["peaks"] else gates._with_standouts(truth)

    def by_cutoffs(
        self,
        rule: StandoutsSpec | PeaksSpec,
        ids: tuple[str, ...],
        values: Floats,
        sign: float,
        measurements: int,
    ) -> Discovery:
        """The gate of standouts or peaks, for a trial that makes this many measurements."""
        qualifying = np.array([design in self.qualifying for design in ids])
        cutoffs = np.array([self.cutoffs.get(self.groups.get(d, ""), math.nan) for d in ids])
        # The task has broken any tie at a cutoff, so the design that lost it must do better.
        lost_tie = ~qualifying & (values[:, 0] == cutoffs)
        cutoffs[lost_tie] = np.nextafter(cutoffs[lost_tie], sign * math.inf)
        need, reaches = need_as_number(rule.need), _Cutoffs(sign, cutoffs)
        if isinstance(rule, StandoutsSpec):
            groups = numbered(map(self.groups.get, ids))
            most = min(measurements, capped(np.flatnonzero(qualifying), groups, rule.cap))
            return Standouts(need, qualifying, most, groups, rule.cap, reaches=reaches)
        peak_of = np.array([int(self.groups.get(design, -1)) for design in ids])
        sizes = np.bincount(peak_of[qualifying])
        regions = tuple(np.flatnonzero(peak_of == peak) for peak in range(len(sizes)))
        best = best_coverage(sizes, measurements)
        return Peaks(need, qualifying, best, regions, peak_of, sizes, reaches=reaches)

    def _with_hits(
        self, truth: Truth, readouts: list[str], sign: float, families: float | None
    ) -> Self:
        key = truth.first("discovery_threshold", "hit_class", "threshold")
        strict, inclusive = ("above", "at_least") if sign > 0 else ("below", "at_most")
        keys: dict[str, Any] = {
            strict if key == "discovery_threshold" else inclusive: truth.get(float, key),
            "limits": {
                name: {"at_most": truth.get(float, ceiling)}
                for name in readouts[1:]
                if (ceiling := f"{name.partition('_')[0]}_ceiling") in truth.keys
            },
        }
        if families is not None:
            distance = truth.get(int, "family_distance")
            keys["families"] = {"distance": distance, "need": math.ceil(families)}
        listed = frozenset(truth.get(list[str], "pool_hits"))
        return replace(self, discovery={**self.discovery, **keys}, qualifying=listed)

    def _with_standouts(self, truth: Truth) -> Self:
        groups: dict[str, str] = {}
        held_out = ("evaluation_conditions", "evaluation_designs")
        for part, designs in (("pool", ["pool"]), ("evaluation", held_out)):
            labels = truth.get(list[str], f"{part}_pairs", f"{part}_libraries")
            groups |= dict(zip(truth.get(list[str], *designs), labels, strict=False))
        given = truth.get(dict[str, _Scale | float], "pair_standout_cutoffs", "library_scales")
        cutoffs = {g: x.standout_cutoff if isinstance(x, _Scale) else x for g, x in given.items()}
        keys = {"top": truth.get(int, "standout_n"), "cap": truth.keys.get("cap_per_library")}
        listed = frozenset(truth.get(list[str], "pool_standout"))
        discovery = {**self.discovery, **keys}
        return replace(self, discovery=discovery, qualifying=listed, groups=groups, cutoffs=cutoffs)

    def _with_peaks(self, truth: Truth) -> Self:
        peaks = truth.get(list[_Peak], "peaks")
        if not all(peak.standouts and {*peak.standouts} <= {*peak.pool_members} for peak in peaks):
            raise truth.mistake("a peak's standouts are not among its members", "peaks")
        keys = {
            "radius": truth.get(float, "neighbour_distance"),
            "level": truth.get(float, "peak_level"),
            "summit": truth.get(float, "peak_min"),
            "top": truth.get(int, "standouts_per_peak"),
        }
        return replace(
            self,
            discovery={**self.discovery, **keys},
            qualifying=frozenset(design for peak in peaks for design in peak.standouts),
            groups={d: str(n) for n, peak in enumerate(peaks) for d in peak.pool_members},
            cutoffs={str(n): peak.standout_cutoff for n, peak in enumerate(peaks)},
        )
