"""The OCBA solver of sim-tools decides which agents get the next trials."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from priors.record.margins import margin
from scheduler.engine.beliefs.per_agent import Pooling
from scheduler.engine.policies.rivals import WholeTrials, in_turn
from scheduler.engine.policy import RoundView
from simulations.peers.packages import require

FIRST_SAMPLES = 5  # The least that the solver accepts for each agent.
SHIFT = 10.0  # Its running variance is right only for positive observations.


@dataclass(eq=False)
class Ocba(WholeTrials):
    """Gives the solver the margins of recorded and live trials, centred on each campaign's mean.

    The solver's own loop wants each result at once, so its allocation step is called directly.
    """

    chosen = "short of its OCBA share"
    passed_over = "has its OCBA share"

    belief: Pooling = "scores"

    def __post_init__(self) -> None:
        self._solver_class = require("sim_tools.ovs.fixed_budget").OCBA
        self._owed: list[int] = []
        self._seen = -1

    def register_observer(self, solver: object) -> None:
        """The solver requires this method of its model. It has nothing to do here."""

    def choose(self, view: RoundView, wanted: int) -> Iterable[int]:
        if self._seen != len(view.evidence.finished) or max(self._owed) <= 0:
            self._seen = len(view.evidence.finished)
            self._owed = self._shares(view, wanted * len(view.opening))
        waiting = [agent for agent in view.available() if self._owed[agent] > 0]
        chosen = sorted(in_turn(view, waiting), key=lambda i: -self._owed[i])[:wanted]
        for agent in chosen:
            self._owed[agent] -= 1
        return chosen

    def _shares(self, view: RoundView, trials: int) -> list[int]:
        agents = len(view.plan.agents)
        observations = self._observations(view)
        counts = np.bincount([agent for agent, _ in observations], minlength=agents)
        if counts.min() < FIRST_SAMPLES or agents < 3:
            return [int(short) for short in (FIRST_SAMPLES - counts).clip(agents < 3)]
        budget = agents * FIRST_SAMPLES + trials
        solver: Any = self._solver_class(self, agents, budget, trials, FIRST_SAMPLES, obj="max")
        for agent, value in observations:
            solver.feedback(self, agent, value)
        with np.errstate(all="ignore"):
            return [int(share) for share in solver._allocate().clip(0, trials)]

    def _observations(self, view: RoundView) -> list[tuple[int, float]]:
        numbers = view.plan.agent_numbers
        groups: dict[object, list[tuple[int, float]]] = {}
        for record in view.plan.records if self.record_weight else ():
            if record.agent in numbers:
                value = _value(record.discovery, record.learning, record.successes / record.trials)
                groups.setdefault(record.campaign, []).append((numbers[record.agent], value))
        for trace in view.evidence.finished:
            value = _value(trace.discovery, trace.learning, bool(trace.outcome))
            name = view.plan.campaign_names[trace.campaign]
            groups.setdefault(name, []).append((trace.agent, value))
        means = [sum(value for _, value in group) / len(group) for group in groups.values()]
        return [
            (agent, SHIFT + value - mean)
            for group, mean in zip(groups.values(), means, strict=True)
            for agent, value in group
        ]


def _value(discovery: float | None, learning: float | None, rate: float) -> float:
    scored = margin(discovery, learning)
    return rate if scored is None else scored
