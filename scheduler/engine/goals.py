"""The question that a study answers: who is best, who are the top k, or is the champion beaten.

Each goal turns estimates into an answer, which is some agents. Given draws of the true rates, it
says what that answer would lose in each draw, and how far each agent is from changing it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from labquota_base.arrays import Floats
from priors.record.records import Record


class _GoalSpec(BaseModel):
    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True
    )


class BestSpec(_GoalSpec):
    """Which agent has the highest rate?"""

    kind: Literal["best"] = "best"
    """Names the goal."""


class TopSpec(_GoalSpec):
    """Which `k` agents should go on?"""

    kind: Literal["top"]
    """Names the goal."""
    k: Annotated[int, Field(ge=1, strict=True)]
    """How many agents go on. It must be fewer than the study has."""


class ChallengeSpec(_GoalSpec):
    """Does any newcomer beat the champion by the margin?"""

    kind: Literal["challenge"]
    """Names the goal."""
    champion: str
    """The agent to beat."""
    margin: Annotated[float, Field(ge=0, lt=1, strict=True)] = 0.0
    """How much higher than the champion's a newcomer's rate must be."""
    newcomers: Annotated[tuple[str, ...], Field(min_length=1)] | None = None
    """The agents that challenge it. By default these are the agents that have no record, or all
    the others if each of them has one."""

    def challengers(self, agents: Sequence[str], records: Sequence[Record]) -> Sequence[str]:
        """The newcomers, whether or not they are listed."""
        others = [name for name in agents if name != self.champion]
        recorded = {record.agent for record in records}
        return self.newcomers or [name for name in others if name not in recorded] or others


GoalSpec = Annotated[BestSpec | TopSpec | ChallengeSpec, Field(discriminator="kind")]


@dataclass(frozen=True)
class Top:
    """The k highest rates. Choosing one agent in place of a better one loses the gap."""

    k: int = 1

    def has_answer(self, agents: set[int]) -> bool:
        return len(agents) >= self.k

    def answer(self, estimates: Floats) -> tuple[int, ...]:
        return tuple(np.argsort(-estimates, kind="stable")[: self.k].tolist())

    def losses(self, rates: Floats, answer: tuple[int, ...]) -> Floats:
        best = np.sort(rates, axis=1)[:, -self.k :]
        return np.asarray((best - np.sort(rates[:, answer], axis=1)).sum(axis=1))

    def margins(self, rates: Floats, answer: tuple[int, ...]) -> Floats:
        """How far each agent is from displacing the answer's last. Infinite if it cannot."""
        margins = rates[:, answer[-1:]] - rates
        margins[:, answer] = np.inf
        return np.asarray(margins)

    def leads(self, rates: Floats) -> Floats:
        """Each agent's rate less the kth highest among the others."""
        places = [-self.k - 1, -self.k]
        outside, inside = np.partition(rates, places, axis=1)[:, places].T[..., None]
        return np.asarray(rates - np.where(rates >= inside, outside, inside))


@dataclass(frozen=True)
class Challenge:
    """The champion, or else a newcomer that beats it by the margin. Any such newcomer will do."""

    champion: int
    newcomers: tuple[int, ...]
    margin: float

    def has_answer(self, agents: set[int]) -> bool:
        return self.champion in agents and not agents.isdisjoint(self.newcomers)

    def answer(self, estimates: Floats) -> tuple[int, ...]:
        strongest = max(self.newcomers, key=estimates.__getitem__)
        beaten = estimates[strongest] > estimates[self.champion] + self.margin
        return (strongest if beaten else self.champion,)

    def losses(self, rates: Floats, answer: tuple[int, ...]) -> Floats:
        bar = rates[:, self.champion] + self.margin
        if answer == (self.champion,):
            return np.asarray((rates[:, self.newcomers].max(axis=1) - bar).clip(0))
        return np.asarray((bar - rates[:, answer[0]]).clip(0))

    def margins(self, rates: Floats, answer: tuple[int, ...]) -> Floats:
        bar, margins = rates[:, [self.champion]] + self.margin, np.full_like(rates, np.inf)
        if answer == (self.champion,):
            margins[:, self.newcomers] = bar - rates[:, self.newcomers]
        else:
            margins[:, [self.champion]] = rates[:, answer] - bar
        return margins

    def leads(self, rates: Floats) -> Floats:
        """As for the best of the champion and the newcomers. The others cannot matter."""
        contest = [self.champion, *self.newcomers]
        raised = rates[:, contest]
        raised[:, 0] += self.margin
        leads = np.full_like(rates, -1.0)
        leads[:, contest] = Top().leads(raised)
        return leads


Goal = Top | Challenge
