"""Optuna's samplers as ask-and-tell optimisers."""

from collections.abc import Sequence
from typing import Any

import optuna
from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.trial import TrialState, create_trial

from scheduler.campaigns.agent import Brief
from scheduler.campaigns.designs.space import Space
from scheduler.campaigns.designs.space_spec import Range
from simulations.agents.optimisers.ask_and_tell import Result, gains


def tpe(space: Space, brief: Brief, seed: int, **options: Any) -> "Sampler":
    return Sampler(space, brief, optuna.samplers.TPESampler(seed=seed, **options))


def gp(space: Space, brief: Brief, seed: int, **options: Any) -> "Sampler":
    return Sampler(space, brief, optuna.samplers.GPSampler(seed=seed, **options))


class Sampler:
    """One Optuna study. A list of choices is sampled by position, so numbers keep their order."""

    def __init__(self, space: Space, brief: Brief, sampler: Any) -> None:
        self._space, self._brief = space, brief
        optuna.logging.set_verbosity(optuna.logging.WARNING)
        directions = ["maximize"] * len(brief.directions)
        self._study = optuna.create_study(sampler=sampler, directions=directions)
        self._distributions = {name: _distribution(space, name) for name in space.factors}

    def ask(self, count: int) -> list[Result]:
        trials = [self._study.ask(self._distributions) for _ in range(count)]
        return [{**self._design(trial.params), "_id": trial.number} for trial in trials]

    def tell(self, results: Sequence[Result]) -> None:
        for result, values in zip(results, gains(self._brief, results).tolist(), strict=True):
            if "_id" in result and self._brief.space:
                # It learns the value of what it asked for, or it would keep exploring beyond a
                # constraint, where nothing is ever measured.
                self._study.tell(result["_id"], values)
                continue
            self.lost([result])  # A table's nearest free row may be far from what it asked for.
            params = self._params(result)
            self._study.add_trial(
                create_trial(params=params, distributions=self._distributions, values=values)
            )

    def lost(self, designs: Sequence[Result]) -> None:
        for design in designs:
            if "_id" in design:
                self._study.tell(design["_id"], state=TrialState.FAIL)

    def _design(self, params: Result) -> dict[str, Any]:
        return {
            name: params[name] if isinstance(factor, Range) else factor[params[name]]
            for name, factor in self._space.factors.items()
        }

    def _params(self, design: Result) -> dict[str, Any]:
        return {
            name: design[name] if isinstance(factor, Range) else factor.index(design[name])
            for name, factor in self._space.factors.items()
        }


def _distribution(space: Space, name: str) -> Any:
    factor = space.factors[name]
    if isinstance(factor, Range):  # Steps are left to the rounding, as a log scale can have none.
        return FloatDistribution(factor.low, factor.high, log=factor.log)
    if name in space.numeric and list(factor) == sorted(factor):
        return IntDistribution(0, len(factor) - 1)
    return CategoricalDistribution(range(len(factor)))
