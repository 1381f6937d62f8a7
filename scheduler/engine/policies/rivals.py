"""Standard best-arm identification algorithms, adapted to fund whole trials."""

import math
from abc import abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field

from scheduler.engine.belief import QUICK_DRAWS
from scheduler.engine.beliefs.per_agent import MeanMargins, OutcomeCounts, PerAgentBelief, Pooling
from scheduler.engine.plan import Plan
from scheduler.engine.policy import Allocation, Policy, RoundView

Weight = Annotated[float, Field(ge=0)]
Count = Annotated[int, Field(ge=1)]


@dataclass(eq=False)
class WholeTrials(Policy):
    """Chooses agents when a wave starts, and funds their trials to the end.

    Args:
        belief: Whether it estimates and recommends by `outcomes` or by gate `scores`.
        record_weight: How much a recorded trial counts beside a live one.
        most: The most trials that it starts in one wave of a campaign; by default, all that fit.
    """

    chosen = "chosen"
    passed_over = "not chosen"

    belief: Pooling = "outcomes"
    record_weight: Weight = 0.5
    most: Count | None = None

    def make_belief(self, plan: Plan) -> PerAgentBelief:
        kind = MeanMargins if self.belief == "scores" else OutcomeCounts
        return kind(plan, self.record_weight)

    def allocate(self, view: RoundView) -> Allocation:
        if view.round > 1:
            return view.carry_on()
        available = view.available()
        wanted = min(view.slots, self.most or view.slots, len(available))
        ranked = dict.fromkeys(self.choose(view, wanted)) if wanted else {}
        chosen = [agent for agent in ranked if agent in available][:wanted]
        return view.fund(chosen, self.chosen, self.passed_over)

    @abstractmethod
    def choose(self, view: RoundView, wanted: int) -> Iterable[int]:
        """Agents in order of preference. The first `wanted` are funded."""


def in_turn(view: RoundView, agents: Sequence[int]) -> list[int]:
    """Sort agents by their running trials, and then by their trials on this campaign."""
    running = view.running()
    return sorted(agents, key=lambda i: (running[i], len(view.evidence.trials(i, view.campaign))))


class Thompson(WholeTrials):
    """Top-two Thompson sampling (Russo, arXiv 1602.08448), with a fair coin."""

    chosen = "led a posterior draw, as leader or challenger"
    passed_over = "led none of the posterior draws"

    def choose(self, view: RoundView, wanted: int) -> Iterable[int]:
        rng, available = view.rng, np.array(view.available())
        draws = view.belief.outlook(QUICK_DRAWS).draws[:, available]
        chosen = []
        for _ in range(wanted):
            winners = rng.permutation(draws.argmax(axis=1))
            pick = winners[0]
            if rng.random() < 0.5:
                challengers = winners[winners != pick]
                pick = challengers[0] if len(challengers) else pick
            chosen.append(int(available[pick]))
            available, draws = np.delete(available, pick), np.delete(draws, pick, axis=1)
        return chosen


@dataclass(eq=False)
class Halving(WholeTrials):
    """Sequential halving: each wave keeps the better half of the agents, down to two.

    The half is taken afresh from all agents, so one that was dropped can return.

    Args:
        head_start: How many halvings a record is trusted to make before the first wave.
    """

    chosen = "in the better half"
    passed_over = "outside the better half, or not its turn"

    belief: Pooling = "scores"
    head_start: Annotated[int, Field(ge=0)] = 0

    def choose(self, view: RoundView, wanted: int) -> Iterable[int]:
        agents, campaigns = view.plan.shape
        halvings = view.wave - 1 + self.head_start * bool(view.plan.records)
        # With more agents than a wave holds, wait until each has had its turn.
        halvings = min(halvings, view.wave * campaigns * wanted // agents + self.head_start)
        kept = max(2, math.ceil(agents * 0.5**halvings))
        ranked = np.argsort(-view.belief.outlook(QUICK_DRAWS).estimates, kind="stable")
        return in_turn(view, ranked[:kept].tolist())


@dataclass(eq=False)
class UcbE(WholeTrials):
    """UCB-E: the highest pass rate + sqrt(exploration / trials), counting trials under way."""

    chosen = "among the highest upper bounds"
    passed_over = "its upper bound is lower"

    exploration: Weight = 1.0

    def choose(self, view: RoundView, wanted: int) -> Iterable[int]:
        assert isinstance(view.belief, PerAgentBelief)
        resolved, trials = view.belief.counts()
        rates = resolved / trials.clip(1e-9)
        if self.belief == "scores":
            rates = view.belief.outlook(QUICK_DRAWS).estimates
        bounds = rates + np.sqrt(self.exploration / (trials + view.running()).clip(1e-9))
        return [int(agent) for agent in np.lexsort((view.rng.random(len(bounds)), -bounds))]
