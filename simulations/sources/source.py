"""What a sweep needs from a source of studies."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

from labquota_base.arrays import Floats
from scheduler.engine.plan import Plan
from simulations.rehearsals.play import StudyTwins, TwinUse
from simulations.sources.lockstep import Performer

SCENARIOS = {
    "own": "the study's own record, if it has one",
    "honest": "a true record, made on another split",
    "memorised": "an agent that is not the best has the record of the roster's best",
    "cold": "no record",
    "late-bloomer": "a true record; the best agent finds its hits in the last rounds",
    "informed": "no record; the best agent starts with a noisy view of the true values",
}
WITHOUT_RECORD = "cold", "informed"
PROTOCOL_SCENARIOS = ("honest", "memorised", "cold", "late-bloomer")


@dataclass(frozen=True, eq=False)
class Draw:
    """One simulated study. A policy sees only the plan.

    Attributes:
        truth: Each agent's real resolution rate.
        performer: Makes the agents and the lab for the plan, as an arm has adjusted it.
        pick: Chooses which ready campaigns open, where not all do at once.
        price: What the study has cost so far, where runs have prices of their own.
        twins: Makes the banked twins for the plan, if the source has any.
    """

    plan: Plan
    truth: Floats
    performer: Callable[[Plan], Performer]
    pick: Callable[[tuple[int, ...]], Sequence[int]] | None = None
    price: Callable[[], float] | None = None
    twins: Callable[[Plan, TwinUse], StudyTwins] | None = None


class StudySource(Protocol):
    """Draws studies. The same scenario and seed give the same study to every policy."""

    def draw(self, scenario: str, seed: int) -> Draw:
        """One study."""
