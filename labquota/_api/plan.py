"""Forecasts a study's wells, money and days."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path

from labquota._api.simulate import check_ranges
from labquota_base.errors import InputError
from scheduler.state.events import Event
from scheduler.state.transitions import replay
from scheduler.store.database import Database
from scheduler.store.ledger import Ledger
from scheduler.studyfile.study import Study
from simulations.planning.forecast import Forecaster, usual_repeats
from simulations.planning.outline import Outline
from simulations.planning.results import Forecast
from simulations.planning.sizes import read_outline
from simulations.sweeps.advice import Goal


def plan_study(
    study: Study | str | PathLike[str],
    db: str | PathLike[str] | None = None,
    *,
    name: str | None = None,
    spread: float | None = None,
    capacities: Sequence[int | str] = (),
    budgets: Sequence[float] = (),
    repeats: int | None = None,
    tolerance: float = 0.02,
    confidence: float = 0.9,
    jobs: int = -1,
    progress: bool = True,
) -> Forecast:
    """Forecast a study's wells, money and days, and its chance of a right answer.

    No agent is run, no lab is contacted, and the tables need no values.

    Args:
        study: A study or its file.
        db: The database of a running study, to forecast what is left of it. It is only read.
        name: The study's name in it. By default, the latest.
        spread: The standard deviation of the agents' rates, for a study without a record.
        capacities: With `budgets`, the options to try. Each is a number of designs a round,
            batches such as "3b", or a multiple such as "2x". By default a few are chosen.
        repeats: How many possible studies to play. By default 30 to 150, fewer if they are large.
        tolerance: With `confidence`, the goal by which an option is advised.
        jobs: How many cores to use; -1 for all.
    """
    goal = Goal(tolerance, confidence)
    outline = Outline.of(study) if isinstance(study, Study) else read_outline(Path(study))
    plan = outline.plan
    repeats = usual_repeats(plan) if repeats is None else repeats
    check_ranges(repeats, jobs, goal)
    forecaster = Forecaster(repeats, goal, jobs, progress)
    if db is not None:
        if spread is not None or capacities or budgets:
            problem = "a running study keeps its settings and is forecast from its own results"
            raise InputError(problem, "Leave out --spread, --capacity and --budget, or --db.")
        with Database(db) as database:
            events = Ledger.read(database, name).events
        return _rest(forecaster, outline, events)
    for budget in filter(None, (plan.settings.budget, *budgets)):
        if budget < plan.spent_before:
            problem = f"the budget is {budget:,g}, and the set-up costs {plan.spent_before:,g}"
            raise InputError(problem, "Raise it.")
    return forecaster.whole(outline, spread, list(map(str, capacities)), budgets)


def forecast_rest(study: Study, events: Sequence[Event]) -> Forecast:
    """What is left of a served study. It takes some seconds, all in the calling thread."""
    outline = Outline.of(study)
    return _rest(Forecaster(usual_repeats(outline.plan), Goal()), outline, events)


def _rest(forecaster: Forecaster, outline: Outline, events: Sequence[Event]) -> Forecast:
    state = replay(events)
    if state.plan.campaign_names != outline.plan.campaign_names:
        problem = f"the stored study has the campaigns {', '.join(state.plan.campaign_names)}"
        raise InputError(problem, "Give its own file, or name another study with --study.")
    return forecaster.rest(outline, state)
