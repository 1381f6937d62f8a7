"""Decides which ordered designs need a well, and keeps their readings."""

from collections.abc import Mapping, Sequence
from itertools import chain, filterfalse

from lab_adapters.lab import Reading
from scheduler.engine.plan import Sharing

EVERYONE = -1
CONTROLS = -2  # No agent, so nobody's order is answered from these wells.
OWN = -3  # Nor from those that the study orders for itself.
Wanted = dict[int, list[str]]  # Designs to measure, by the agent that they are for.


def usable_wells(readings: Sequence[Reading]) -> int:
    """How many of these wells gave values."""
    return len([None for reading in readings if reading.values])


class Wells:
    """One campaign's usable readings. Under sharing, one well serves every trial."""

    def __init__(self, sharing: Sharing) -> None:
        self._sharing = sharing
        self._readings: dict[int, dict[str, Reading]] = {}

    def start_round(self) -> None:
        if self._sharing != "study":
            self._readings = {}

    def of(self, agent: int) -> Mapping[str, Reading]:
        """The readings that may answer an agent's order."""
        return self._readings.get(EVERYONE if self._sharing else agent, {})

    def correct(self, design: str, reading: Reading) -> None:
        """Add, change or forget a reading that later rounds would reuse."""
        if self._sharing == "study":
            kept = self._readings.setdefault(EVERYONE, {})
            kept[design] = reading
            if not reading.values:
                del kept[design]

    def wanted(self, orders: Mapping[int, Sequence[str]]) -> Wanted:
        """The wells still to measure, in an order that does not depend on who was quickest."""
        by_owner = {agent: orders[agent] for agent in sorted(orders)}
        if self._sharing:
            by_owner = {EVERYONE: list(dict.fromkeys(chain(*by_owner.values())))}
        wanted = {}
        for owner, designs in by_owner.items():
            if missing := list(filterfalse(self.of(owner).__contains__, designs)):
                wanted[owner] = missing
        return wanted

    def store(self, wanted: Wanted, readings: Sequence[Reading]) -> Wanted:
        """Keep a job's usable readings, and return the wells that failed."""
        remaining, all_usable = iter(readings), 0 < usable_wells(readings) == len(readings)
        failed = {}
        for owner, designs in wanted.items():
            # `zip` asks `designs` first, so it takes no reading beyond this owner's.
            wells, kept = (
                zip(designs, remaining, strict=False),
                self._readings.setdefault(owner, {}),
            )
            if all_usable:
                kept.update(wells)
                continue
            usable = {design: reading for design, reading in wells if reading.values}
            kept.update(usable)
            if len(usable) < len(designs):
                failed[owner] = [design for design in designs if design not in usable]
        return failed
