"""A campaign on one split: its designs, its hidden values and its gates."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, Literal, TypeVar

import numpy as np
from numpy.typing import NDArray

from lab_adapters.lab import Reading
from lab_adapters.twin.models import Model
from labquota_base.arrays import Floats, Ints
from labquota_base.errors import InputError
from scheduler.campaigns.agent import Brief
from scheduler.campaigns.designs.space import Space
from scheduler.campaigns.designs.splits import Split, SplitPlan
from scheduler.campaigns.designs.table import Designs
from scheduler.campaigns.hashing import hash_of
from scheduler.campaigns.judging.gate_specs import HitsSpec, StandoutsSpec
from scheduler.campaigns.judging.gates import Discovery, need_as_number
from scheduler.campaigns.judging.hits import hits_gate
from scheduler.campaigns.judging.learning import Learning, learning_gate
from scheduler.campaigns.judging.objective import Merit
from scheduler.campaigns.judging.peaks import peaks_gate
from scheduler.campaigns.judging.scores import Score, score_rule
from scheduler.campaigns.judging.standouts import standouts_gate
from scheduler.campaigns.leaks import leaks
from scheduler.campaigns.rules import Rules
from scheduler.campaigns.spec import CampaignSpec
from scheduler.campaigns.tasks.task import Task
from scheduler.engine.plan import LabLimit

DEFAULT_CAPACITY_IN_BATCHES = 3

_Scalar = TypeVar("_Scalar", bound=np.generic)


@dataclass(frozen=True, eq=False)
class Preparation:
    """What a lab measured before the study began.

    Attributes:
        wells: The physical measurements, failed ones included. The budget pays for them.
        readings: The usable readings, each with its design.
        lost: The designs that could not be measured, and went back to the pool.
        jobs: How many jobs have been begun.
        under_way: Whether one of them has yet to end.
    """

    wells: int = 0
    readings: tuple[tuple[str, Reading], ...] = ()
    lost: tuple[str, ...] = ()
    jobs: int = 0
    under_way: bool = False


@dataclass(frozen=True, eq=False)
class Campaign:
    """Holds the hidden values, so agents get its `brief()` and never the campaign itself.

    Attributes:
        controls: The designs that are measured again in each wave, to show drift.
        replicates: How many wells its lab uses for each design.
        task: The benchmark task that it is, if it is one.
        lab: The limit of its lab, if that has a capacity.
        recorded: Whether its values stand in for a lab, and so count as wells when they are used.
        model: What gives the values of any design, if its lab is a function or a twin of a space.
        rehearsal: Whether it is a draw of a twin, and stands in for the study's own campaign.
    """

    spec: CampaignSpec
    designs: Designs
    plan: SplitPlan
    split: Split
    controls: tuple[str, ...] = ()
    replicates: int = 1
    preparation: Preparation = field(default_factory=Preparation)
    task: Task | None = None
    lab: LabLimit | None = None
    recorded: bool = True
    model: Model | None = None
    rehearsal: bool = False

    @property
    def name(self) -> str:
        return self.spec.name

    @property
    def rounds(self) -> int:
        return self.spec.rounds

    @property
    def batch(self) -> int:
        return self.spec.batch

    @property
    def capacity(self) -> int:
        if self.lab and not self.spec.capacity:
            return max(self.lab.capacity // self.replicates, self.batch)
        return self.spec.capacity or DEFAULT_CAPACITY_IN_BATCHES * self.batch

    @property
    def cost(self) -> float:
        return self.spec.cost

    @property
    def space(self) -> Space | None:
        """Its space, if it has one. Its rows are then only a sample of what may be ordered."""
        return self.designs.space

    @property
    def ids(self) -> tuple[str, ...]:
        return self.designs.ids

    @property
    def rows(self) -> Mapping[str, int]:
        """The row of each id."""
        return self.designs.rows

    @cached_property
    def readouts(self) -> tuple[str, ...]:
        """The names of the columns of `values`. The objective is first."""
        return self.spec.all_readouts

    @property
    def values(self) -> Floats:
        """The hidden readings, a row for each design. NaN was never measured."""
        return self.designs.values

    @property
    def recorded_values(self) -> Floats:
        """As `values`, without the predictions that a twin was prepared with."""
        readings = self.preparation.readings
        if not (rows := [self.rows[design] for design, reading in readings if reading.predicted]):
            return self.values
        values = self.values.copy()
        values[rows] = np.nan
        return values

    @property
    def needed_at_start(self) -> Ints:
        """The seed rows, and the held-out ones if they are all measured first."""
        is_first = self.spec.learning and not self.spec.judging_wells
        return np.union1d(self.seed_rows, self.holdout) if is_first else self.seed_rows

    @property
    def knows_holdout(self) -> bool:
        """Whether every held-out design has a value."""
        return not np.isnan(self.values[self.holdout, 0]).any()

    @property
    def unprepared(self) -> Ints:
        """The rows that are needed at the start, and have no value yet."""
        rows = self.needed_at_start[: 0 if self.task else None]  # A task brings all there is.
        return np.compress(np.isnan(self.values[rows, 0]), rows)

    @property
    def wells_to_prepare(self) -> int:
        """How many physical measurements are yet to be sent before the start, retries aside."""
        return 0 if self.preparation.under_way else len(self.unprepared) * self.replicates

    @property
    def wells_before_start(self) -> int:
        """Those, and the ones that have been sent."""
        return self.preparation.wells + self.wells_to_prepare

    @property
    def seed_rows(self) -> Ints:
        return self.split.seed_rows

    @property
    def pool(self) -> Ints:
        return self.split.pool

    @property
    def holdout(self) -> Ints:
        return self.split.holdout

    @cached_property
    def score(self) -> Score | None:
        """Its score rule, or None if it has gates."""
        recorded = len(self.pool) and not np.isnan(self.values[self.pool, 0]).any()
        return score_rule(self.spec, self.values if recorded else None)

    @cached_property
    def discovery(self) -> Discovery:
        """Its discovery gate. A campaign with a score has none, and raises an InputError."""
        rule, merit = self.spec.discovery, Merit.of(self.spec)
        if rule is None:
            problem = f"{self.name} has a score, and this is only for campaigns with gates"
            raise InputError(problem, "Leave that campaign out.")
        orderable, measurements = self.split.orderable(), self.rounds * self.batch
        if isinstance(rule, HitsSpec):
            return hits_gate(rule, self.designs, merit, orderable, measurements)
        if self.task:
            return self.task.gates.by_cutoffs(rule, self.ids, self.values, merit.sign, measurements)
        if isinstance(rule, StandoutsSpec):
            return standouts_gate(rule, self.designs, merit(self.values), orderable, measurements)
        return peaks_gate(rule, self.designs, merit.sign, orderable, measurements)

    @cached_property
    def learning(self) -> Learning | None:
        if (rule := self.spec.learning) is None:
            return None
        if self.task and not self.rehearsal:
            return Learning(need_as_number(rule.need), rule.k, self.task.held_out.relevance)
        return self.learning_by(self.designs)

    def learning_by(self, designs: Designs) -> Learning:
        """Its learning gate, if the held-out designs had these values."""
        rule, merit = self.spec.learning, Merit.of(self.spec)
        assert rule
        if self.task is None:
            return learning_gate(rule, designs, merit, self.holdout)
        values = designs.values[self.holdout]
        worth = self.task.held_out.relevance_of(values[:, 0]) * merit.within_limits(values)
        return Learning(need_as_number(rule.need), rule.k, worth)

    @property
    def uncalibrated(self) -> bool:
        """Whether some gate's need is still "auto"."""
        gates = () if self.spec.score else (self.discovery, self.learning)
        return any(gate and math.isnan(gate.need) for gate in gates)

    @property
    def notes(self) -> tuple[str, ...]:
        """Warnings about things that are allowed but may not be meant."""
        notes = list(self.designs.notes)
        if len(self.pool) < self.rounds * self.batch and not self.space:
            notes.append(
                f"The pool of {len(self.pool):,} designs runs out before a trial's "
                f"{self.rounds * self.batch:,} measurements, so any agent can measure all of it."
            )
        if self.capacity < self.batch:
            notes.append(
                f"Capacity ({self.capacity}) is below the batch ({self.batch}), so no trial can "
                "have a full budget or an outcome."
            )
        if lost := self.preparation.lost:
            notes.append(
                f"The lab could not measure {len(lost):,} seed or held-out designs, such as "
                f"{lost[0]!r}. They went back to the pool."
            )
        predicted = sum(reading.predicted for _, reading in self.preparation.readings)
        if predicted and not self.model:
            notes.append(f"The values of {predicted:,} seed or held-out designs are predictions.")
        rule = self.spec.learning
        if rule and (rule.zero_at or rule.one_at) and np.isnan(self.values[:, 0]).any():
            notes.append("`zero_at` and `one_at` rank only the designs that have a value.")
        notes += leaks(self.designs, self.spec)
        gate = self.spec.discovery
        sites = self.designs.sites if isinstance(gate, HitsSpec) and gate.families else None
        if sites and not sites.wild_type_known and self.designs.rules >= Rules.SHUFFLED:
            notes.append(
                "Without `wild_type`, families are counted by the sites that differ, and not by "
                "substitutions."
            )
        if not self.knows_holdout:
            return tuple(notes)
        if self.learning and self.learning.relevant < self.learning.k:
            notes.append(
                f"Only {self.learning.relevant:,} held-out designs are relevant, fewer than "
                f"k = {self.learning.k}, so learning scores will be noisy."
            )
        return tuple(notes)

    @cached_property
    def fingerprint(self) -> str:
        """A hash of all that decides an agent's run and its raw scores. Needs are not part."""
        return self._hash(self.designs.digest)

    @property
    def identity(self) -> str:
        """As `fingerprint`, but the same however the table spells its numbers."""
        return self._hash(self.designs.data_hash)

    def _hash(self, table: str) -> str:
        table += self.task.digest if self.task else ""
        return hash_of(self.spec, self.score, table, self.split)

    def brief(self) -> Brief:
        """All that an agent may know at the start of a trial."""
        return self._brief

    def draw_start(self, rng: np.random.Generator) -> Ints:
        """The rows of some fresh seed designs."""
        return self.plan.draw_start(self.pool, self.spec.fresh_seeds, rng)

    def started(self, rows: Ints, readings: Mapping[str, Reading] | None = None) -> "Campaign":
        """The campaign as one wave's trials see it, with those rows as its seed designs.

        Args:
            readings: What a lab gave for them. By default they have the table's values.
        """
        designs, measured = self.designs, rows
        if readings is not None:
            measured = np.sort(np.array([self.rows[design] for design in readings], dtype=np.int64))
            designs = self.with_readings(readings)
        pool, lost = np.setdiff1d(self.pool, rows), np.setdiff1d(rows, measured)
        started = replace(self, designs=designs, split=Split(measured, pool, self.holdout, lost))
        # Every wave is judged alike, so its gates and score are those of the whole campaign.
        judged_by = ("score", "learning") if self.score else ("score", "discovery", "learning")
        vars(started).update({name: getattr(self, name) for name in judged_by})
        return started

    def corrected(self, readings: Mapping[str, Reading]) -> "Campaign":
        """The campaign with other readings of some seed or held-out designs."""
        corrected = replace(self, designs=self.with_readings(readings))
        kept = ("score",) if self.score else ("score", "discovery")
        vars(corrected).update({name: getattr(self, name) for name in kept})
        return corrected

    def with_readings(self, readings: Mapping[str, Reading]) -> Designs:
        """Its designs, with these readings in place of their values."""
        values = self.values.copy()
        for design, reading in readings.items():
            values[self.rows[design]] = [reading.values.get(name, np.nan) for name in self.readouts]
        return replace(self.designs, values=values)

    def with_needs(
        self,
        discovery: float | Literal["auto"] | None = None,
        learning: float | Literal["auto"] | None = None,
    ) -> "Campaign":
        """The same split with other needs. The families needed keep their ratio to the hits."""
        keys = self.spec.model_dump(exclude_unset=True)
        if discovery is not None:
            keys["discovery"]["need"] = discovery if discovery == "auto" else float(discovery)
            rule = self.spec.discovery
            if isinstance(rule, HitsSpec) and rule.families:
                keys["discovery"]["families"].update(need=None, share=rule.families_per_hit)
        if learning is not None and self.spec.learning is not None:
            keys["learning"]["need"] = learning if learning == "auto" else float(learning)
        return replace(self, spec=CampaignSpec.model_validate(keys))

    @cached_property
    def _brief(self) -> Brief:
        return Brief(
            campaign=self.name,
            rounds=self.rounds,
            batch=self.batch,
            ids=self.ids,
            factors=dict(self.designs.factors),
            features=_read_only(self.designs.features),
            groups=_read_only(self.designs.groups),
            pool=_read_only(self.pool),
            holdout=_read_only(self.holdout),
            seed_rows=_read_only(self.seed_rows),
            seed_values=_read_only(self.values[self.seed_rows]),
            readouts=self.readouts,
            merit=Merit.of(self.spec, self.score),
            space=self.space,
            seed_designs=tuple(map(self.designs.design, self.seed_rows.tolist())),
            directions={each.name: each.direction for each in self.spec.all_objectives},
            numeric={name: _read_only(each) for name, each in self.designs.numeric.items()},
            sites={
                name: _read_only(self.designs.sites.residues)
                for name in self.designs.factors
                if self.designs.sites and name == self.spec.sequence
            },
            rehearsal=self.rehearsal,
        )

    def __getstate__(self) -> dict[str, Any]:
        # Pickling can make arrays writable again, so a worker builds its own brief.
        return {each.name: getattr(self, each.name) for each in fields(self)}


def _read_only(array: NDArray[_Scalar]) -> NDArray[_Scalar]:
    view = array.view()
    view.flags.writeable = False
    return view
