"""Measures how well `labquota plan` forecasts the studies of the benchmark's worlds.

Each field of agents is forecast from its record alone, and then really played several times.
Without a record all fields have the same forecast, so each real study has a new one.
An interrupted run resumes when it is started again.
"""

import argparse
import json
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from labquota_base.arrays import Floats
from labquota_base.files import write_file
from simulations.benchmark.runner import BenchmarkRunner
from simulations.planning.forecast import Forecaster
from simulations.planning.outline import CampaignOutline, Outline
from simulations.planning.play import Judge, Start
from simulations.planning.results import Course
from simulations.planning.truths import belief_after, draw_truths, usual_assumptions
from simulations.sources.source import Draw
from simulations.sources.tables import TableSource
from simulations.sweeps.advice import Goal
from simulations.sweeps.arms import Arm
from simulations.sweeps.play import EQUAL, play_many
from simulations.sweeps.statistics import mean
from simulations.sweeps.sweep import Sweeper
from simulations.worlds import OPEN_WORLDS, WORLDS

FORECAST_STUDIES = 19  # The 2nd and the 18th then bound an 80% interval.
REAL_STUDIES = 6
COLUMNS = {
    "wells": "Wells held",
    "rounds": "Rounds held",
    "rounds_untied": "With ties split",
    "forecast": "Forecast right",
    "real": "Really right",
    "gap": "Difference",
}


@dataclass(frozen=True)
class Field:
    """The same agents and record in every study, with other luck."""

    first: Draw

    def draw(self, scenario: str, seed: int) -> Draw:
        return replace(self.first, plan=replace(self.first.plan, seed=seed))


def held_untied(real: float, forecast: Floats) -> float:
    """The chance that a value is inside the interval if ties are broken at random.

    Rounds take few values, so an interval that includes its ends holds more than 80% of them.
    """
    places = np.arange((forecast < real).sum(), (forecast <= real).sum() + 1)
    return float(np.mean(np.abs(places - len(forecast) / 2) < 0.4 * (len(forecast) + 1)))


def measure(source: TableSource, scenario: str, arm: Arm, seed: int) -> dict[str, float]:
    """One field's forecast beside what then happens."""
    draw, goal = source.draw(scenario, seed), Goal()
    plan = arm.adjust(draw.plan)
    judge = Judge(assumptions := usual_assumptions(plan), goal.tolerance)
    pools = (CampaignOutline(0 if each.space else len(each.pool)) for each in source.campaigns)
    truths = draw_truths(belief_after(plan, assumptions), (), FORECAST_STUDIES)
    start = Start(Outline(plan, tuple(pools)), plan)
    (outcomes,) = Forecaster(FORECAST_STUDIES, goal).play([start], judge, truths)
    course, seeds = Course.of("", outcomes), range(seed * REAL_STUDIES, (seed + 1) * REAL_STUDIES)
    real = play_many(Field(draw) if plan.records else source, scenario, arm, seeds)
    wells, rounds, right = course.wells, course.rounds, np.mean(real["regret"] <= EQUAL)
    figures = {
        "wells": np.mean((wells.low <= real["all_in"]) & (real["all_in"] <= wells.high)),
        "rounds": np.mean((rounds.low <= real["rounds"]) & (real["rounds"] <= rounds.high)),
        "rounds_untied": np.mean([held_untied(each, outcomes[:, 3]) for each in real["rounds"]]),
        "forecast": course.p_correct,
        "real": right,
        "gap": course.p_correct - right,
        "forecast_wells": wells.median,
        "real_wells": np.median(real["all_in"]),
        "forecast_rounds": rounds.median,
        "real_rounds": np.median(real["rounds"]),
    }
    return {name: float(value) for name, value in figures.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--world", nargs="+", choices=WORLDS, default=OPEN_WORLDS)
    parser.add_argument("--scenario", nargs="+", default=["honest", "cold"])
    parser.add_argument("--policy", default="race")
    parser.add_argument("--fields", type=int, default=100, help="for each world and scenario")
    parser.add_argument("--runs", type=int, help="runs to bank; by default each world's number")
    parser.add_argument("--unseal", action="store_true", help="allow the sealed world")
    parser.add_argument("--work", type=Path, default=Path("out/plan-accuracy"))
    args = parser.parse_args()
    arm, sweeper = Arm(args.policy), Sweeper(1)
    version = arm.factory()().version
    print(f"| World | Scenario | {' | '.join(COLUMNS.values())} |\n{'|---' * (len(COLUMNS) + 2)}|")
    for world in args.world:
        sources = BenchmarkRunner(world, sweeper, runs=args.runs, unseal=args.unseal).sources
        for scenario in args.scenario:
            path = args.work / f"{world}-{scenario}-{args.policy}-{version}-{args.runs}.json"
            rows = json.loads(path.read_text()) if path.exists() else []
            for seed in range(len(rows), args.fields):
                rows.append(measure(sources[seed % len(sources)], scenario, arm, seed))
                write_file(path, json.dumps(rows))
            columns = (np.array([100 * row[key] for row in rows[: args.fields]]) for key in COLUMNS)
            cells = " | ".join(mean(column).text(0) for column in columns)
            print(f"| `{world}` | `{scenario}` | {cells} |", flush=True)


if __name__ == "__main__":
    main()
