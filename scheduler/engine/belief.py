"""What every belief offers: estimates, intervals, P(best) and expected regret."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from labquota_base.arrays import Floats
from scheduler.engine.evidence import Rehearsal, Trace
from scheduler.engine.goals import Goal, Top
from scheduler.engine.plan import Plan

QUICK_DRAWS = 256  # Enough to steer a round.
FINE_DRAWS = 2048  # For stopping and for the verdict: P(best) to about one point.
BANDWIDTH = 0.6  # Of the density estimate in `stakes`, as a share of the spread of a lead.
LEAST_VARIANCE = 1e-12


@dataclass(frozen=True, eq=False)
class Outlook:
    """A belief about the agents' resolution rates at one moment.

    Attributes:
        estimates: Each agent's posterior mean.
        draws: Independent joint draws, a column for each agent.
        goal: The question that `answer`, `regret` and `stakes` are about.
    """

    estimates: Floats
    draws: Floats
    goal: Goal = field(default=Top(), kw_only=True)

    @cached_property
    def answer(self) -> tuple[int, ...]:
        """The agents that the goal chooses now, the highest estimate first."""
        return self.goal.answer(self.estimates)

    @cached_property
    def leader(self) -> int:
        """The agent to recommend."""
        return self.answer[0]

    @cached_property
    def regrets(self) -> Floats:
        """How far below the best each agent is expected to be."""
        return np.asarray(self.draws.max(axis=1).mean() - self.draws.mean(axis=0)).clip(0)

    @cached_property
    def regret(self) -> float:
        """What the answer is expected to lose against the right one."""
        return float(self.goal.losses(self.draws, self.answer).mean())

    @cached_property
    def probability(self) -> float:
        """The chance that the answer is right. Agents that tie for the best share theirs."""
        if self.goal == Top():
            return float(self.p_best[self.leader])
        return float((self.goal.losses(self.draws, self.answer) == 0).mean())

    @cached_property
    def stakes(self) -> Floats:
        """How fast the expected regret grows with the variance of each agent's rate.

        That is half the density of its lead at zero, where the answer changes. Unlike a one-step
        knowledge gradient, it does not vanish when no single trial could change the answer.
        """
        leads = self.goal.leads(self.draws)
        width = BANDWIDTH * np.sqrt(leads.var(axis=0) + LEAST_VARIANCE)
        density = np.exp(-0.5 * (leads / width) ** 2).mean(axis=0)
        return np.asarray(density / (2 * width * np.sqrt(2 * np.pi)))

    @cached_property
    def p_best(self) -> Floats:
        """Each agent's chance of being the best; equals share it."""
        best = self.draws == self.draws.max(axis=1, keepdims=True)
        return np.asarray((best / best.sum(axis=1, keepdims=True)).mean(axis=0))

    @cached_property
    def runner_up(self) -> int | None:
        """The agent with the highest estimate apart from the leader, if there is one."""
        others = [int(i) for i in np.argsort(-self.estimates, kind="stable") if i != self.leader]
        return others[0] if others else None

    def without(self, agents: tuple[int, ...]) -> "Outlook":
        """The outlook with some agents put below every rate, so that none of them can lead."""
        estimates, draws = self.estimates.copy(), self.draws.copy()
        estimates[list(agents)] = draws[:, list(agents)] = -1.0
        return replace(self, estimates=estimates, draws=draws)

    def interval(
        self, agent: int, over: int | None = None, mass: float = 0.9
    ) -> tuple[float, float]:
        """A central credible interval for an agent's rate, or for its lead `over` another."""
        values = self.draws[:, agent] - (0 if over is None else self.draws[:, over])
        ordered = np.sort(values)
        tail = int(len(ordered) * (1 - mass) / 2)
        return float(ordered[tail]), float(ordered[-1 - tail])


class Belief(ABC):
    """Starts from the plan's record and follows the live trials."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self._outlooks: dict[int, Outlook] = {}

    def observe(self, trace: Trace) -> None:
        """Take a trace in place of the same trial's earlier one."""
        if self._absorb(trace):
            self._outlooks = {}

    def observe_rehearsal(self, rehearsal: Rehearsal) -> None:
        """Take the result of a trial on a twin."""
        if self._absorb_rehearsal(rehearsal):
            self._outlooks = {}

    def outlook(self, draws: int = FINE_DRAWS) -> Outlook:
        """The belief now. It depends on the evidence and the seed, not on earlier calls."""
        if draws not in self._outlooks:
            outlook = replace(self._look(draws), goal=self.plan.goal)
            withdrawn = self.plan.withdrawn
            self._outlooks[draws] = outlook.without(withdrawn) if withdrawn else outlook
        return self._outlooks[draws]

    def outlook_with_withdrawn(self) -> Outlook:
        """The belief now, as if no agent had been withdrawn."""
        return self._look(FINE_DRAWS) if self.plan.withdrawn else self.outlook()

    def _absorb_rehearsal(self, rehearsal: Rehearsal) -> bool:
        """Store a rehearsal, and say whether it changes anything. By default it is ignored."""
        return False

    @abstractmethod
    def _absorb(self, trace: Trace) -> bool:
        """Store a trace, and say whether it changes anything."""

    @abstractmethod
    def _look(self, draws: int) -> Outlook:
        """Work out the outlook."""
