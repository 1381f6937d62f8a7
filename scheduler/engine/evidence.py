"""What the lab has revealed so far."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from priors.outcome.model import History
from scheduler.engine.goals import Challenge
from scheduler.engine.plan import CampaignShape, Plan


class Trace(NamedTuple):
    """One trial, as of the last round in which it was funded.

    Attributes:
        round: That round.
        offered: The sum of its quotas, less the wells that the lab lost.
        hits: The qualifying designs that it has found.
        discovery: Its normalised discovery score so far; 1 passes.
        learning: Its normalised learning score, once graded.
        outcome: Whether it was resolved. Only a finished full-budget trial has one, or one that
            was ended because it could no longer pass.
        earlier: `offered`, and `discovery` or `score`, after each of its earlier rounds.
        score: Its score so far, from 0 to 1, on a campaign without gates.
        final: Whether that is the score of a finished full-budget trial.
        shared: How many of its designs needed no well of their own.
    """

    agent: int
    campaign: int
    wave: int
    round: int
    offered: int
    ordered: int
    hits: int
    discovery: float | None
    learning: float | None = None
    outcome: bool | None = None
    earlier: tuple[tuple[int, float], ...] = ()
    score: float | None = None
    final: bool = False
    shared: int = 0

    @property
    def result(self) -> float | None:
        """Its final score, or its outcome as 0 or 1, if it has either."""
        if self.outcome is not None:
            return float(self.outcome)
        return self.score if self.final else None

    @property
    def so_far(self) -> float | None:
        """Its score so far, or under gates its discovery score."""
        return self.discovery if self.score is None else self.score

    @property
    def weaker_score(self) -> float:
        """The lower of its gate scores, or 0 if it has none."""
        return min((s for s in (self.discovery, self.learning) if s is not None), default=0.0)

    def discovery_at(self, offered: int) -> float:
        """What `so_far` was when it had been offered so much, taking rounds as even."""
        course = (0, 0.0), *self.earlier, (self.offered, self.so_far or 0.0)
        return float(np.interp(offered, *np.array(course).T))

    def history(self, campaign: CampaignShape) -> History:
        """The trial as the outcome model sees it."""
        needed = campaign.hits_needed
        hits = self.hits if self.discovery is None else self.discovery * needed
        used = self.offered / campaign.full_budget
        return History(float(hits), needed, used, self.round / campaign.rounds)


class Twin(NamedTuple):
    """A campaign's latest twin.

    Attributes:
        fit: Counts the campaign's twins from 1.
        readings: How many designs' readings it is fitted to.
    """

    fit: int
    readings: int


class Rehearsal(NamedTuple):
    """A finished full-budget trial on a twin. Its scores are normalised as a `Trace`'s are.

    Attributes:
        fit: The twin that it ran on.
        draw: Counts the agent's rehearsals on that twin from 1. All agents meet the same values
            and seed designs in the same draw.
        result: Its score, or its outcome as 0 or 1. None if the agent failed to finish.
        seconds: How long it took an agent that runs outside labquota, and otherwise 0.
    """

    agent: int
    campaign: int
    fit: int
    draw: int
    result: float | None
    discovery: float | None = None
    learning: float | None = None
    seconds: float = 0.0


class Clock(NamedTuple):
    """Where a campaign stands.

    Attributes:
        wave: The wave under way, or else the next one.
        opened: How many of that wave's rounds have opened. 0 between waves.
        on_track: The agents that were offered a full batch in each of them.
        quotas: Those of the round whose results are awaited, if there is one.
    """

    wave: int = 1
    opened: int = 0
    on_track: tuple[int, ...] = ()
    quotas: tuple[int, ...] = ()

    def would_rest(self, quotas: Sequence[int]) -> bool:
        """Whether these quotas start no wave. Funding nobody in round 1 does not use one up."""
        return self.opened == 0 and not any(quotas)

    def after_opening(self, quotas: Sequence[int], shape: CampaignShape) -> "Clock":
        """The clock once the next round has opened. A round that funds nobody closes at once."""
        earlier = self.on_track if self.opened else range(len(quotas))
        on_track = tuple([agent for agent in earlier if quotas[agent] == shape.batch])
        clock = Clock(self.wave, self.opened + 1, on_track, tuple(quotas))
        return clock if any(quotas) else clock.after_closing(shape)

    def after_closing(self, shape: CampaignShape) -> "Clock":
        """The clock once the open round has ended. The last round also ends the wave."""
        if self.opened == shape.rounds:
            return Clock(self.wave + 1)
        return Clock(self.wave, self.opened, self.on_track)


class Evidence:
    """The latest trace of every live trial that has had results, and apart from them rehearsals.

    Attributes:
        updates: How often a live trial has had results.
        twins: The latest twin of each campaign that has one.
        rehearsals: Those that have ended, in that order.
    """

    def __init__(self, agents: int, campaigns: int) -> None:
        self._cells: list[list[dict[int, Trace]]] = [
            [{} for _ in range(campaigns)] for _ in range(agents)
        ]
        self.finished: list[Trace] = []
        self.updates = 0
        self.twins: dict[int, Twin] = {}
        self.rehearsals: list[Rehearsal] = []
        self._rehearsed: dict[tuple[int, int], list[Rehearsal]] = {}

    def add(self, trace: Trace) -> Trace:
        """Take a trace in place of the same trial's earlier one, and return it as it is kept."""
        cell = self._cells[trace.agent][trace.campaign]
        before = cell.get(trace.wave)
        if before and before.round < trace.round and before.so_far is not None:
            trace = trace._replace(earlier=(*before.earlier, (before.offered, before.so_far)))
        cell[trace.wave] = trace
        self.updates += 1
        if trace.outcome is not None or trace.final:
            self.finished.append(trace)
        return trace

    def add_rehearsal(self, rehearsal: Rehearsal) -> None:
        self.rehearsals.append(rehearsal)
        self._rehearsed.setdefault(rehearsal[:2], []).append(rehearsal)

    def rehearsed(self, agent: int, campaign: int) -> Sequence[Rehearsal]:
        """One agent's rehearsals on one campaign, on all of its twins."""
        return self._rehearsed.get((agent, campaign), ())

    def owed_a_trial(self, plan: Plan) -> set[int]:
        """The agents that must finish a live trial before the study may stop.

        They are a challenge's newcomers, and those that are known from rehearsals alone.
        """
        owed = set(plan.goal.newcomers if isinstance(plan.goal, Challenge) else ())
        if self._rehearsed:
            recorded = {record.agent for record in plan.records}
            owed |= {agent for agent, _ in self._rehearsed if plan.agents[agent] not in recorded}
        return owed and owed - {*plan.withdrawn, *(trace.agent for trace in self.finished)}

    def trials(self, agent: int, campaign: int) -> dict[int, Trace]:
        """One agent's trials on one campaign, by wave."""
        return self._cells[agent][campaign]

    def traces(self) -> list[Trace]:
        """Every trial."""
        return [trace for row in self._cells for cell in row for trace in cell.values()]
