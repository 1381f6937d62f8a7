"""What one check of a verdict finds."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

from scheduler.engine.belief import Belief, Outlook
from scheduler.engine.evidence import Trace
from scheduler.reports.replay import Document
from scheduler.results.result import StudyResult

Status = Literal["fine", "caution", "note", "unchecked"]


@dataclass(frozen=True)
class Check:
    """A finding in words, and the numbers behind it."""

    name: str
    title: str
    status: Status
    sentence: str
    numbers: Document = field(default_factory=dict)

    def to_json(self) -> Document:
        words = {"title": self.title, "status": self.status, "sentence": self.sentence}
        return words | {"rows": []} | self.numbers


def informed(belief: Belief, trials: Iterable[Trace]) -> Belief:
    """The belief, once it has seen these trials."""
    for trace in trials:
        belief.observe(trace)
    return belief


def first_place(outlook: Outlook, result: StudyResult) -> str:
    """Whom another belief would recommend. Of agents that are level, none overtakes the other."""
    chosen = result.plan.agent_numbers[result.recommended]
    level = outlook.estimates[chosen] >= outlook.estimates.max() - 1e-12
    return result.plan.agents[chosen if level else outlook.leader]
