"""Where each design of a job goes on the bench."""

import random
from dataclasses import dataclass, field
from functools import cached_property
from string import ascii_uppercase
from typing import NamedTuple

from lab_adapters.lab import Job

PLATE_SHAPES = {96: (8, 12), 384: (16, 24)}


class Position(NamedTuple):
    """A well. Plates and columns count from 1."""

    plate: int
    row: str
    column: int

    @property
    def well(self) -> str:
        return f"{self.row}{self.column}"


@dataclass(frozen=True)
class Layout:
    """A job as it went out. It is stored, so that later settings cannot move its wells.

    Attributes:
        designs: The job's designs, in the order that their readings are returned.
        batch: The design in each physical well, replicates included, in the bench's order.
        plate: How many wells a plate has, if there is a plate map.
        factors: The names of the designs' factors, which are never readings.
        lab_replicates: Whether the lab repeats designs itself, beyond the wells of `batch`.
    """

    designs: list[str]
    batch: list[str]
    readouts: list[str]
    id_column: str
    plate: int | None
    factors: list[str] = field(default_factory=list)
    lab_replicates: bool = False

    @property
    def has_replicates(self) -> bool:
        return self.lab_replicates or len(self.batch) > len(self.designs)

    @cached_property
    def positions(self) -> dict[Position, str]:
        """The design in each well of the plate map, filled row by row."""
        if self.plate is None:
            return {}
        width = PLATE_SHAPES[self.plate][1]
        positions = {}
        for number, design in enumerate(self.batch):
            plate, well = divmod(number, self.plate)
            row, column = divmod(well, width)
            positions[Position(plate + 1, ascii_uppercase[row], column + 1)] = design
        return positions

    @cached_property
    def well_names(self) -> list[str]:
        """What a person calls each well of `batch`. Without a plate map, they are numbered."""
        prefix = "Plate {} " * (self.plates > 1)
        named = [prefix.format(at.plate) + at.well for at in self.positions]
        return named or [f"No. {number}" for number in range(1, len(self.batch) + 1)]

    @property
    def plates(self) -> int:
        return -(-len(self.batch) // self.plate) if self.plate else 0


def lay_out(job: Job, id_column: str, plate: int | None, replicates: int) -> Layout:
    """Shuffle a job, which lists its designs agent by agent, so that no edge is one agent's."""
    batch = list(job.designs) * replicates
    random.Random(job.key).shuffle(batch)
    factors = list(dict.fromkeys(name for each in job.factors.values() for name in each))
    return Layout(list(job.designs), batch, list(job.readouts), id_column, plate, factors)
