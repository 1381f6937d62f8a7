"""Optuna's successive-halving pruner decides which agents go on."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from scheduler.engine.belief import QUICK_DRAWS
from scheduler.engine.beliefs.per_agent import Pooling
from scheduler.engine.policies.rivals import Count, WholeTrials, in_turn
from scheduler.engine.policy import RoundView
from simulations.peers.packages import require


@dataclass(eq=False)
class OptunaPruner(WholeTrials):
    """An agent is an Optuna trial that reports its estimate before each wave."""

    chosen = "not pruned"
    passed_over = "pruned, or not its turn"

    belief: Pooling = "scores"
    min_resource: Count = 1

    def __post_init__(self) -> None:
        optuna = require("optuna")
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        pruner = optuna.pruners.SuccessiveHalvingPruner(self.min_resource, reduction_factor=2)
        sampler = optuna.samplers.RandomSampler(0)
        self._study = optuna.create_study(direction="maximize", sampler=sampler, pruner=pruner)
        self._alive: dict[int, Any] = {}
        self._step = -1

    def choose(self, view: RoundView, wanted: int) -> Iterable[int]:
        if self._step < 0:
            self._alive = {agent: self._study.ask() for agent in range(len(view.plan.agents))}
        step = view.wave - 1 + bool(view.plan.records)  # A record counts as one wave.
        if step > self._step:
            self._step = step
            self._prune(view.belief.outlook(QUICK_DRAWS).estimates.tolist())
        return in_turn(view, list(self._alive)) if len(self._alive) > 1 else []

    def _prune(self, estimates: list[float]) -> None:
        for agent in list(self._alive):
            trial = self._alive[agent]
            trial.report(estimates[agent], self._step)
            if trial.should_prune():
                del self._alive[agent]
