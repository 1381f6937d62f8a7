"""Measures how far banked twins differ from twins that a study fits to its own readings.

From the repository's root: python -m benchmarks.banked_twins [--studies 40] [--world tuning-small]
"""

import argparse
from dataclasses import replace

from simulations.benchmark.arms import PREPAYING, REHEARSING, arm_for
from simulations.benchmark.runner import BenchmarkRunner
from simulations.benchmark.tables import Table, times
from simulations.sources.cache import cache_dir
from simulations.sweeps import statistics as st
from simulations.sweeps.sweep import Sweeper


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=40)
    parser.add_argument("--world", default="tuning-small")
    parser.add_argument("--runs", type=int, default=50, help="in the bank, for each agent")
    parser.add_argument("--jobs", type=int, default=-1)
    options = parser.parse_args()
    sweeper = Sweeper(options.jobs, folder=cache_dir() / "banked-twins")
    runner = BenchmarkRunner(options.world, sweeper, runs=options.runs)
    source = runner.sources[0]
    cases = [("cold", arm_for(runner, policy, "cold")) for policy in (REHEARSING, PREPAYING)]
    banked = sweeper.play(source, cases, options.studies)
    (exact,) = sweeper.play(
        replace(source, exact=True), cases[:1], options.studies, chunk_studies=2
    )
    rows = [
        [
            name,
            *(times(st.ratio(played[cost], exact[cost])) for cost in ("all_in", "rounds")),
            st.excess_regret(played, exact).text(3),
        ]
        for name, played in zip(("Earned", "Paid for first"), banked, strict=True)
    ]
    header = ["Banked twin, against exact runs", "All-in wells", "Rounds", "Regret added"]
    print(Table(header, rows).markdown())


if __name__ == "__main__":
    main()
