"""BayBE's Bayesian recommender as an ask-and-tell optimiser."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
import torch
from baybe import constraints, objectives, parameters, recommenders
from baybe.searchspace import SearchSpace
from baybe.targets import NumericalTarget

from labquota_base.arrays import Floats
from scheduler.campaigns.agent import Brief
from scheduler.campaigns.designs.space import Design, Space
from scheduler.campaigns.designs.space_spec import Range
from simulations.agents.optimisers.ask_and_tell import Result, gains


class Recommender:
    """Recommends at random until it has `switch_after` readings, and then by BoTorch.

    BayBE sees the factors under names of ours, since it derives column names from them. It takes
    no factor with a single choice, and has no log scale, so it is given the logarithm.
    """

    def __init__(
        self,
        space: Space,
        pool: Sequence[Design] | None,
        brief: Brief,
        switch_after: int = 1,
        **options: Any,
    ) -> None:
        self._space, self._brief = space, brief
        self._bayesian = recommenders.BotorchRecommender(**options)
        self._recommender = recommenders.TwoPhaseMetaRecommender(
            recommender=self._bayesian, switch_after=switch_after
        )
        self._columns = {
            name: f"x{number}"
            for number, (name, factor) in enumerate(space.factors.items())
            if isinstance(factor, Range) or len(factor) > 1
        }
        summed = {name for rule in space.constraints for name in rule.sum}  # They must stay linear.
        self._logs = {n for n, f in space.factors.items() if getattr(f, "log", False)} - summed
        self._targets = [f"y{number}" for number in range(len(brief.directions))]
        first, *others = targets = list(map(NumericalTarget, self._targets))
        self._objective = objectives.ParetoObjective(targets) if others else first.to_objective()
        self._free = None if pool is None else self._frame(pool).drop_duplicates()
        self._measured: Any = None

    def ask(self, count: int) -> list[Design]:
        torch.set_num_threads(1)  # Threaded sums differ in their last digits, and spoil a replay.
        searchspace = self._searchspace(self._free)
        if self._free is not None:
            count = min(count, len(self._free))
        elif not searchspace.continuous.parameters:
            count = min(count, len(searchspace.discrete.exp_rep))
        frame = self._recommender.recommend(count, searchspace, self._objective, self._measured)
        if self._free is not None:
            self._free = self._free.drop(index=frame.index)
        return list(map(self._design, frame.to_dict("records")))

    def tell(self, results: Sequence[Result]) -> None:
        frame = self._frame(results)
        frame[self._targets] = gains(self._brief, results)
        self._measured = pd.concat([self._measured, frame], ignore_index=True)

    def predict(self, designs: Sequence[Design]) -> Floats:
        if self._measured is None:
            return np.zeros(len(designs))
        frame = self._frame(designs)
        searchspace = self._searchspace(frame.drop_duplicates())
        surrogate = self._bayesian.get_surrogate(searchspace, self._objective, self._measured)
        return np.asarray(surrogate.posterior_stats(frame, ["mean"])["y0_mean"])

    def _searchspace(self, candidates: Any) -> Any:
        factors = list(map(self._parameter, self._columns))
        if candidates is None:
            return SearchSpace.from_product(factors, list(self._constraints()))
        return SearchSpace.from_dataframe(candidates, factors)

    def _parameter(self, name: str) -> Any:
        factor, column = self._space.factors[name], self._columns[name]
        if isinstance(factor, Range):
            ends = self._coded(name, factor.low), self._coded(name, factor.high)
            return parameters.NumericalContinuousParameter(column, ends)
        values = [self._coded(name, choice) for choice in factor]
        if name in self._space.numeric:
            return parameters.NumericalDiscreteParameter(column, values)
        return parameters.CategoricalParameter(column, values)

    def _constraints(self) -> Iterator[Any]:
        for rule in self._space.constraints:
            columns, weights = [self._columns[name] for name in rule.sum], list(rule.sum.values())
            for sign, bound in (("=", rule.equals), (">=", rule.at_least), ("<=", rule.at_most)):
                if bound is not None:
                    yield constraints.ContinuousLinearConstraint(columns, sign, weights, bound)

    def _coded(self, name: str, value: Any) -> str | float:
        factor = self._space.factors[name]
        if isinstance(factor, Range) or name in self._space.numeric:
            return float(np.log(value) if name in self._logs else value)
        return str(factor.index(value))

    def _frame(self, designs: Sequence[Result]) -> Any:
        return pd.DataFrame(
            {
                column: [self._coded(name, design[name]) for design in designs]
                for name, column in self._columns.items()
            }
        )

    def _design(self, record: Result) -> Design:
        design: dict[str, Any] = {}
        for name, factor in self._space.factors.items():
            value: Any = record.get(self._columns.get(name, ""))
            if isinstance(factor, Range):
                value = np.exp(value) if name in self._logs else value
                design[name] = min(max(value, factor.low), factor.high)
            elif value is None:
                design[name] = factor[0]
            else:
                design[name] = value if name in self._space.numeric else factor[int(value)]
        return design
