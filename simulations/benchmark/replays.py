"""Benchmarks the policies on recorded runs of real AI agents."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from labquota_base.arrays import Floats
from priors.record.loading import load_records
from scheduler.engine.plan import STOP_REGRET_WITHOUT
from simulations.benchmark import plain_ucb_e
from simulations.benchmark.runner import BenchmarkRunner
from simulations.benchmark.tables import Table, Tables, percent
from simulations.sources.matrix import MatrixSource
from simulations.sweeps import statistics as st
from simulations.sweeps.arms import Arm
from simulations.sweeps.play import EQUAL, Played
from simulations.sweeps.statistics import stopped_at

STUDIES = 100
RACE_STUDIES = 400
PLAIN_STUDIES = 2000
EXPLORATIONS = 1.0, 0.25
TARGET_REGRET = 0.01
MOST_RUNS = 400
ARMS = (
    Arm("race"),
    *(Arm("ucb-e", {"exploration": a}, label=f"ucb-e, exploration {a:g}") for a in EXPLORATIONS),
    Arm("thompson"),
    Arm("full", label="agents in turn"),
)


def replays(runner: BenchmarkRunner, results: Sequence[Path]) -> Tables:
    """For each file, the runs needed to reach the target, and where each policy stops by itself."""
    rows = []
    for path in results:
        source = MatrixSource.of(load_records([path]).records)
        total = sum(len(cell) for row in source.runs for cell in row)
        limit = 20 if runner.quick else MOST_RUNS
        matrix = f"{path.stem} ({total:,} runs)"
        for arm in ARMS:
            case = "cold", arm.changed(budget=limit, stop_regret=0.0)
            studies = runner.size(RACE_STUDIES if arm.name == "race" else STUDIES)
            (endless,) = runner.sweeper.play(source, [case], studies, chunk_studies=10)
            stops = stopped_at(endless, STOP_REGRET_WITHOUT)
            stopped = {
                key: endless.at_checkpoints(key)[stops] for key in ("measured", "regret", "claimed")
            }
            rows.append(
                [
                    matrix,
                    arm.name,
                    f"{studies:,}",
                    _runs_to_target(endless),
                    st.mean(stopped["measured"]).text(0),
                    st.mean(stopped["regret"]).text(4),
                    f"{stopped['claimed'].mean():.4f}",
                    percent(st.share(stopped["regret"] <= EQUAL)),
                ]
            )
        for exploration in EXPLORATIONS:
            regrets = plain_ucb_e.regrets(source, exploration, runner.size(PLAIN_STUDIES), limit)
            name = f"UCB-E as published, exploration {exploration:g}"
            rows.append([matrix, name, f"{len(regrets):,}", _plain_runs(regrets), *[""] * 4])
    header = ["Matrix", "Policy", "Replays", f"Runs to regret {TARGET_REGRET}", "Stops after"]
    return {"replays": Table([*header, "Regret", "Claimed", "Right pick"], rows)} if rows else {}


def _plain_runs(regrets: Floats) -> str:
    """As `_runs_to_target`, from the regret of each replay after each run."""
    curves = np.array([st.mean(column) for column in regrets.T]).T
    needed = (int(np.flatnonzero(curve > TARGET_REGRET).max(initial=-1)) + 2 for curve in curves)
    most = regrets.shape[1]
    middle, low, high = (str(runs) if runs <= most else f"over {most}" for runs in needed)
    return f"{middle} ({low} to {high})"


def _runs_to_target(played: Played) -> str:
    """The runs that mean regret needs to reach the target, with the range from its interval."""
    curve = st.regret_curve(played, TARGET_REGRET)
    points = (
        st.first_lasting(curve, [p.regret[end] <= TARGET_REGRET for p in curve]) for end in range(3)
    )
    middle, low, high = (
        f"{p.measured:.0f}" if p else f"over {curve[-1].measured:.0f}" for p in points
    )
    return f"{middle} ({low} to {high})"
