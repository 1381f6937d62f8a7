"""What an in-process agent is told, and what it must do."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from labquota_base.arrays import Floats, Ints
from scheduler.campaigns.designs.sequences import Residues
from scheduler.campaigns.designs.space import Design, Space


@dataclass(frozen=True, eq=False)
class Brief:
    """All that an agent may know at the start of a trial. Designs are rows of the table.

    Attributes:
        campaign: The campaign's name.
        rounds: How many rounds a trial has.
        batch: The largest quota of a round.
        ids: Every design's id.
        factors: Every design's factors, as text, by column.
        features: The factors as numbers in 0..1, a row for each design; categories are one-hot.
        groups: Every design's group, numbered from 0. All 0 without `group_by`.
        pool: The rows that may be ordered.
        holdout: The rows that the delivered predictor must score.
        seed_rows: The rows whose values are given for free.
        seed_values: Their readings, a column for each readout.
        readouts: The names of the readouts. The objective is first.
        merit: Turns readings into one number each, higher being better, by the campaign's
            public rules: its direction and its limits on the other readouts.
        space: The campaign's space, or None on a table. Its rows are then a sample of the space.
        seed_designs: The value of each factor, for each of `seed_rows`.
        directions: Whether each objective is to be "max" or "min", by its name.
        numeric: The factors that are numbers, in their own units.
        sites: For a `sequence` factor, the ASCII code at each site that varies. 0 is the wild type.
        rehearsal: Whether the trial runs on a twin, so that its readings come from a model.
    """

    campaign: str
    rounds: int
    batch: int
    ids: tuple[str, ...]
    factors: Mapping[str, tuple[str, ...]]
    features: Floats
    groups: Ints
    pool: Ints
    holdout: Ints
    seed_rows: Ints
    seed_values: Floats
    readouts: tuple[str, ...]
    merit: Callable[[Floats], Floats]
    space: Space | None = None
    seed_designs: tuple[Design, ...] = ()
    directions: Mapping[str, str] = field(default_factory=dict)
    numeric: Mapping[str, Floats] = field(default_factory=dict)
    sites: Mapping[str, Residues] = field(default_factory=dict)
    rehearsal: bool = False


class Attempt(Protocol):
    """An agent at work on one trial."""

    def choose(self, round_number: int, quota: int) -> Ints:
        """Up to `quota` rows of the pool that this trial has not ordered. Rounds count from 1.

        In a space it may return a list of mappings from each factor to its value instead. Those
        are rounded, and may repeat.
        """

    def observe(self, rows: Ints, values: Floats) -> None:
        """Take the readings of an order, in its sequence. A well that failed is left out.

        If `choose` gave mappings, `rows` is the list of the rounded mappings.
        """

    def predict(self) -> Floats:
        """A score for each held-out row, in order; higher means a better design."""


class Agent(Protocol):
    """Starts trials afresh. Nothing may carry over from one trial to the next."""

    def start(self, brief: Brief, rng: np.random.Generator) -> Attempt:
        """Begin a trial, drawing all randomness from `rng`."""
