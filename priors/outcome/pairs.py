"""Paired runs. One run has varying quotas, and the other gives the outcome at full budget."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from priors.outcome.model import History


class Step(NamedTuple):
    """One funded round of a paired run.

    Attributes:
        before: The history as the round opened.
        after: The history once its results were in.
    """

    before: History
    after: History
    quota: int


@dataclass(frozen=True)
class PairedRun:
    """Two runs of one agent on one instance of a campaign.

    Attributes:
        instance: Names the split of the campaign's table that both runs saw.
        needed: About how many hits pass the discovery gate.
        quotas: The first run's quota in each round.
        discovery: Its normalised discovery score at the end of each round.
        resolved: The outcome of the second run, which had the full budget.
    """

    agent: str
    campaign: str
    instance: str
    batch: int
    needed: float
    quotas: tuple[int, ...]
    discovery: tuple[float, ...]
    resolved: bool

    @property
    def full_budget(self) -> int:
        return len(self.quotas) * self.batch

    def steps(self) -> Iterator[Step]:
        """The rounds in which the first run was funded."""
        before, offered = History(0.0, self.needed, 0.0, 0.0), 0
        for number, (quota, score) in enumerate(zip(self.quotas, self.discovery, strict=True), 1):
            if quota:
                offered += quota
                used, elapsed = offered / self.full_budget, number / len(self.quotas)
                after = History(score * self.needed, self.needed, used, elapsed)
                yield Step(before, after, quota)
                before = after

    def histories(self) -> list[History]:
        """The history after each funded round, except a finished trial's, which has an outcome."""
        return [step.after for step in self.steps() if step.after.used < 1]
