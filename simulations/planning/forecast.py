"""Forecasts a study by playing its own policy on many possible truths."""

import math
import pickle
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from joblib import Parallel, delayed

from labquota_base.arrays import Floats
from scheduler.engine.belief import FINE_DRAWS
from scheduler.engine.plan import Plan
from scheduler.results.money import trial_costs
from scheduler.state.interventions import rebuild
from scheduler.state.study_state import StudyState
from simulations.planning.outline import Outline
from simulations.planning.play import Judge, Outcome, Start, play_all
from simulations.planning.results import Course, Forecast
from simulations.planning.truths import (
    Truth,
    assuming_spread,
    belief_after,
    draw_truths,
    spread_of,
    usual_assumptions,
)
from simulations.progress import progress_bar
from simulations.sweeps.advice import Goal
from simulations.sweeps.arms import Arm, reference_arm
from simulations.sweeps.pasting import lines_to_paste
from simulations.sweeps.sweep import SEEDS_APART

_CHUNK_STUDIES = 10
_STOPPING_KEYS = "waves", "stop_regret", "budget"


def usual_repeats(plan: Plan) -> int:
    """As many possible studies as take well under a minute. Their cost grows with their size."""
    return min(max(2400 // math.prod(plan.shape), 30), 150)


@dataclass(frozen=True)
class Forecaster:
    """Plays every way of running a study on the same possible truths.

    Attributes:
        repeats: How many truths there are.
        jobs: How many cores to use; -1 for all.
    """

    repeats: int
    goal: Goal
    jobs: int = 1
    progress: bool = False

    def whole(
        self,
        outline: Outline,
        spread: float | None = None,
        capacities: Sequence[str] = (),
        budgets: Sequence[float] = (),
    ) -> Forecast:
        """The forecast of a study that has not begun."""
        plan = outline.plan
        assumptions = usual_assumptions(plan) if spread is None else assuming_spread(plan, spread)
        belief, judge = belief_after(plan, assumptions), Judge(assumptions, self.goal.tolerance)
        own = Arm(plan.settings.policy)
        arms = [replace(own.with_capacity(size), label=f"capacity {size}") for size in capacities]
        arms += [_with_budget(own, budget) for budget in budgets]
        plans = {arm.name: arm.adjust(plan) for arm in arms}
        truths = draw_truths(belief, (), self.repeats)
        (outcomes,) = self.play([Start(outline, plan)], judge, truths)
        if not plans:
            spent = float(np.median(outcomes[:, Outcome._fields.index("spent")]))
            usual = {arm.name: arm.adjust(plan) for arm in _usual_options(own, plan, spent)}
            plans = {name: other for name, other in usual.items() if other != plan}
        first = outline.with_holdout_first()
        full = reference_arm(plan).changed(options={}, rehearsals=0).adjust(first.plan)
        starts = [Start(replace(outline, plan=other), other) for other in plans.values()]
        *others, evaluated = self.play([*starts, Start(first, full)], judge, truths)
        course, *options = (
            Course.of(name, each, lines_to_paste(plan, other, _STOPPING_KEYS))
            for (name, other), each in zip(
                {"as written": plan, **plans}.items(), [outcomes, *others], strict=True
            )
        )
        evaluation = Course.of("full evaluation", evaluated)
        about = self.goal, outline.currency, spread_of(belief.outlook()), outline.notes
        return Forecast(course, *about, evaluation, tuple(options))

    def rest(self, outline: Outline, state: StudyState) -> Forecast:
        """The forecast of what is left of a study. The state is used up."""
        plan, traces = state.plan, state.scheduler.evidence.traces()
        judge = Judge(None, self.goal.tolerance)
        belief = belief_after(plan, usual_assumptions(plan), state.scheduler.evidence)
        outline = replace(outline, plan=plan)
        truths = draw_truths(belief, traces, self.repeats)
        money = sum((c.measured + c.shape.given) * c.shape.well_cost for c in state.campaigns)
        money += sum(trial.cost or 0 for trial in trial_costs(state))
        now = np.array([Outcome(0, 0, 0, 0, 0, *judge.chances(state, FINE_DRAWS))] * self.repeats)

        state.paused_at, state.keeps_orders, over = None, False, state.ended is not None
        to_the_end = [] if over else [Start(outline, pickle.dumps(state))]
        waves = max(plan.settings.waves, *(clock.wave for clock in state.clocks))
        unlimited = {"waves": waves, "stop_regret": 0.0, "budget": None}
        rebuild(state, replace(plan, settings=plan.settings.model_copy(update=unlimited)))
        state.ended = state.stopped_at = None
        one_wave = Start(outline, pickle.dumps(state), one_wave=True)
        wave, *ends = self.play([one_wave, *to_the_end], judge, truths)
        return Forecast(
            Course.of("to the end", now if over else ends[0]),
            *(self.goal, outline.currency, spread_of(belief.outlook()), outline.notes),
            so_far={"wells": state.all_in, "money": money},
            stop_now=Course.of("stop now", now),
            one_more_wave=Course.of("one more wave", wave),
        )

    def play(self, starts: Sequence[Start], judge: Judge, truths: Sequence[Truth]) -> list[Floats]:
        """For each start, a row of `Outcome` for each truth."""
        first, size = starts[0].outline.plan.seed * SEEDS_APART, _CHUNK_STUDIES
        seeds, parts = range(first, first + len(truths)), []
        calls = (
            delayed(play_all)(start, judge, truths[n : n + size], seeds[n : n + size])
            for start in starts
            for n in range(0, len(truths), size)
        )
        total = len(starts) * len(truths)
        with progress_bar("Forecasting", "study", total, shown=self.progress) as bar:
            for part in Parallel(self.jobs, return_as="generator")(calls):
                parts.append(part)
                bar.update(len(part))
        return np.split(np.concatenate(parts), len(starts))


def _usual_options(own: Arm, plan: Plan, spent: float) -> Iterator[Arm]:
    """Less and more capacity, less and more budget, and a later stop."""
    yield replace(own, times=0.5, label="half the capacity")
    if any(
        shape.lab or shape.capacity < len(plan.agents) * shape.batch for shape in plan.campaigns
    ):
        yield replace(own, times=2, label="twice the capacity")
    settings, before = plan.settings, plan.spent_before
    if spent > before:
        yield _with_budget(own, round(before + float(f"{(spent - before) / 2:.2g}"), 2))
    if settings.budget:
        yield _with_budget(own, 2 * settings.budget)
    else:
        later = own.changed(stop_regret=plan.stop_regret / 2, waves=min(2 * settings.waves, 1000))
        yield replace(later, label="a later stop")


def _with_budget(own: Arm, budget: float) -> Arm:
    return replace(own.changed(budget=budget), label=f"budget {budget:,.12g}")
