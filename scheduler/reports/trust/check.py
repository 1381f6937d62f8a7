"""The result of one check on a verdict, and helpers that the checks share."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

from scheduler.engine.belief import Belief, Outlook
from scheduler.engine.comparison import Comparison, Contenders
from scheduler.engine.evidence import Evidence, Rehearsal, Trace
from scheduler.engine.plan import Plan
from scheduler.reports.formats import listed
from scheduler.reports.replay import Document
from scheduler.results.result import StudyResult

Status = Literal["fine", "caution", "note", "unchecked"]


@dataclass(frozen=True)
class Check:
    """A finding in words, and the numbers behind it.

    Attributes:
        finding: What was found, short enough for the report's first screen. `advice` follows it.
    """

    name: str
    title: str
    status: Status
    finding: str
    numbers: Document = field(default_factory=dict)
    advice: str = ""

    @property
    def sentence(self) -> str:
        return f"{self.finding} {self.advice}".strip()

    def to_json(self) -> Document:
        words = {"title": self.title, "finding": self.finding, "sentence": self.sentence}
        return words | {"status": self.status, "rows": []} | self.numbers


class Opinion(NamedTuple):
    """What another belief answers.

    Attributes:
        status: `fine` if that is the study's answer, `note` if that only ties, and else `caution`.
        first: Its first agent. In a tie with the study's recommendation, it is that agent.
        answer: Its answer in words.
        probability: Its chance that the study's answer is right.
    """

    status: Status
    first: str
    answer: str
    probability: float


def informed(belief: Belief, trials: Iterable[Trace], rehearsals: Iterable[Rehearsal]) -> Belief:
    """Show the belief these trials and rehearsals, and return it."""
    for rehearsal in rehearsals:
        belief.observe_rehearsal(rehearsal)
    for trace in trials:
        belief.observe(trace)
    return belief


def compared(
    outlook: Outlook, plan: Plan, trials: Iterable[Trace], rehearsals: Iterable[Rehearsal] = ()
) -> Comparison:
    """An outlook on this evidence, as it should be shown."""
    evidence = Evidence(*plan.shape)
    for trace in trials:
        evidence.add(trace)
    for rehearsal in rehearsals:
        evidence.add_rehearsal(rehearsal)
    return Contenders(plan, evidence).compare(outlook)


def has_winner(result: StudyResult) -> bool:
    return result.verdict.status in ("close", "clear")


def opinion(other: Comparison, result: StudyResult) -> Opinion:
    """Compare another belief's answer with the study's. Both choose among the same agents."""
    verdict, names = result.verdict, result.plan.agents
    assert verdict.answer
    ours = tuple(result.plan.agent_numbers[name] for name in verdict.answer.agents)
    other = replace(other, ranked=tuple(i for i, a in enumerate(verdict.agents) if a.rank))
    sure = set(other.answer) - set(other.tied)
    agrees = sure <= set(ours) <= sure | set(other.tied)
    words = [listed([names[agent] for agent in other.answer if agent in sure])]
    words += [f"a tie between {listed([names[i] for i in other.tied])}"] * bool(other.tied)
    return Opinion(
        "caution" if not agrees else "note" if other.tied else "fine",
        result.recommended if agrees else names[other.leader],
        ", then ".join(filter(None, words)),
        other.chance_of(ours),
    )
