"""The result of one check on a verdict, and helpers that the checks share."""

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
    """Show the belief these trials, and return it."""
    for trace in trials:
        belief.observe(trace)
    return belief


def first_place(outlook: Outlook, result: StudyResult) -> str:
    """The agent that another outlook would recommend. A tie keeps the study's recommendation."""
    chosen = result.plan.agent_numbers[result.recommended]
    level = outlook.estimates[chosen] >= outlook.estimates.max() - 1e-12
    return result.plan.agents[chosen if level else outlook.leader]
