"""Compares policies offline, on simulated studies."""

import shutil
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import product
from os import PathLike

from labquota._api.studies import load_for_simulation
from labquota_base.errors import InputError, suggest
from priors.record.loading import load_records
from scheduler.studyfile.study import Study
from simulations.sources.cache import cache_dir, digest
from simulations.sources.matrix import MatrixSource
from simulations.sources.source import SCENARIOS, StudySource
from simulations.sources.studies import study_source
from simulations.sweeps.advice import Goal
from simulations.sweeps.arms import Arm, PolicyFactory
from simulations.sweeps.comparison import Comparison, compare
from simulations.sweeps.sweep import Sweeper

StrPath = str | PathLike[str]


def simulate(
    study: Study | StrPath | None = None,
    policies: Sequence[str | PolicyFactory | Arm] = (),
    *,
    results: Sequence[StrPath] = (),
    success: str | None = None,
    scenarios: Sequence[str] = ("own",),
    capacities: Sequence[int | str] = (),
    budgets: Sequence[float] = (),
    waves: Sequence[int] = (),
    repeats: int = 500,
    runs: int = 100,
    exact: bool = False,
    seed: int | None = None,
    tolerance: float = 0.02,
    confidence: float = 0.9,
    curves: bool = True,
    jobs: int = -1,
    cluster: str | None = None,
    progress: bool = True,
) -> Comparison:
    """Run many seeded studies under each policy, and compare them with a full evaluation.

    An interrupted call resumes when it is made again.

    Args:
        study: A study or its file. Without agents, each repeat draws eight built-in ones.
        policies: Names, classes or arms. By default, the study's policy and `paper`.
        results: Files of recorded runs to replay in place of a study, judged by `success`.
        scenarios: Which records the policies are given; see `SCENARIOS`.
        capacities: Designs a round, batches such as "2b", or a multiple such as "2x". Each is
            tried with each of `budgets` and `waves`.
        runs: How many real runs are banked for each agent and campaign.
        exact: Run the agents afresh under their real quotas, instead of drawing from the bank.
        seed: Chooses the studies; by default, the study's own seed.
        tolerance: With `confidence`, the goal whose cost is worked out.
        curves: Also run each policy without stopping, which the answer and the plot need.
        jobs: How many cores to use; -1 for all.
        cluster: The address of a Dask scheduler to use instead.
    """
    goal = Goal(tolerance, confidence)
    _check_scenarios(scenarios)
    check_ranges(repeats, jobs, goal, runs, seed)
    scenarios = list(dict.fromkeys(scenarios))
    source: StudySource
    unit = "runs"
    if study is None and results and not exact:
        loaded = load_records(results, success=success)
        source = MatrixSource.of(loaded.records)
        notes = (*loaded.notes, *loaded.warnings, *source.notes)
        arms = _grid(map(_arm, policies or ("race", "ucb-e")), capacities, budgets, waves)
    elif study is not None and not results:
        if success is not None:
            remedy = "Leave it out; a study's record is judged by `success` under [priors]."
            raise InputError("--success judges only the runs given with --results", remedy)
        study, surrogates = load_for_simulation(study)
        unit = "surrogate measurements" if surrogates else "measurements"
        own = Arm(study.settings.policy, study.settings.options)
        chosen = policies or list(dict.fromkeys([own.policy_name, "paper"]))
        arms = _grid(
            (own if p == own.policy else _arm(p) for p in chosen), capacities, budgets, waves
        )
        source = study_source(study, scenarios, runs, jobs, exact)
        notes = (*study.warnings, *surrogates)
        seed = study.seed if seed is None else seed
    else:
        remedy = "Give a study, or recorded runs with --results. Only a study can be --exact."
        raise InputError("there must be just one thing to simulate", remedy)
    # Finished chunks are kept until the whole sweep is done, so that it can resume.
    origin = results or getattr(study, "path", "")
    folder = cache_dir() / "sweeps" / digest(origin, scenarios, [arm.name for arm in arms], seed)
    sweeper = Sweeper(jobs, cluster, folder, progress)
    comparison = compare(
        source, arms, scenarios, repeats, seed=seed or 0, goal=goal, curves=curves, sweeper=sweeper
    )
    shutil.rmtree(folder, ignore_errors=True)
    return replace(comparison, unit=unit, notes=tuple(notes))


def _check_scenarios(scenarios: Sequence[str]) -> None:
    if not scenarios:
        raise InputError(f"scenarios is {scenarios}", "Give at least one.")
    for scenario in scenarios:
        if scenario not in SCENARIOS:
            raise InputError(f"there is no scenario {scenario!r}", suggest(scenario, SCENARIOS))


def check_ranges(
    repeats: int, jobs: int, goal: Goal, runs: int = 1, seed: int | None = None
) -> None:
    """Raise an InputError at the first of these that is out of range."""
    for name, value, fine, remedy in (
        ("repeats", repeats, repeats >= 2, "2 or more"),
        ("runs", runs, runs >= 1, "1 or more"),
        ("jobs", jobs, jobs != 0, "a number of cores, or -1 for all"),
        ("seed", seed, seed is None or seed >= 0, "0 or more"),
        ("tolerance", goal.tolerance, 0 <= goal.tolerance <= 1, "a number from 0 to 1"),
        ("confidence", goal.confidence, 0 < goal.confidence < 1, "a number between 0 and 1"),
    ):
        if not fine:
            raise InputError(f"{name} is {value}", f"Give {remedy}.")


def _arm(policy: str | PolicyFactory | Arm) -> Arm:
    return policy if isinstance(policy, Arm) else Arm(policy)


def _grid(
    arms: Iterable[Arm],
    capacities: Sequence[int | str | None],
    budgets: Sequence[float | None],
    waves: Sequence[int | None],
) -> list[Arm]:
    grid = []
    for arm, capacity, budget, most in product(
        arms, capacities or [None], budgets or [None], waves or [None]
    ):
        arm.factory()()  # A wrong name or option shows now, before any run is banked.
        settings = {
            key: value for key, value in (("budget", budget), ("waves", most)) if value is not None
        }
        words = [f"{key}={value:.10g}" for key, value in settings.items()]
        point = arm.changed(**settings)
        if capacity is not None:
            point, words = point.with_capacity(str(capacity)), [f"capacity={capacity}", *words]
        grid.append(replace(point, label=" ".join([arm.name, *words])))
    return grid
