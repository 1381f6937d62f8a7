"""What `race` does when its record or its twins mislead it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from simulations.benchmark.arms import REHEARSING, arm_for
from simulations.benchmark.runner import BenchmarkRunner
from simulations.benchmark.tables import Table, Tables, times
from simulations.rehearsals.play import StudyTwins
from simulations.sources.source import Draw
from simulations.sources.tables import TableSource
from simulations.sweeps import statistics as st
from simulations.sweeps.play import Played

STUDIES = 100  # On each split.
CASES = {
    "An honest record": ("honest", "race"),
    "A record with its agents shuffled": ("shuffled", "race"),
    "The same, under `race@1`": ("shuffled", "race@1"),
    "Rehearsals": ("cold", REHEARSING),
    "Rehearsals with their agents shuffled": ("shuffled twins", REHEARSING),
    "The best agent rehearses like the median one": ("underrated", REHEARSING),
}


@dataclass(frozen=True)
class Misleading:
    """The studies of a source, in which agents have one another's records or rehearsals."""

    source: TableSource

    def draw(self, scenario: str, seed: int) -> Draw:
        if scenario in ("honest", "cold"):
            return self.source.draw(scenario, seed)
        draw = self.source.draw("honest" if scenario == "shuffled" else "cold", seed)
        plan, ranked = draw.plan, draw.truth.argsort()
        others = np.random.default_rng([seed, 1]).permutation(len(ranked))
        if scenario == "underrated":
            others = np.arange(len(ranked))
            others[ranked[-1]] = ranked[(len(ranked) - 1) // 2]
        names = {name: plan.agents[other] for name, other in zip(plan.agents, others, strict=True)}
        records = tuple(replace(each, agent=names[each.agent]) for each in plan.records)
        places = [self.source.plan.agent_numbers[name] for name in names.values()]
        twins = partial(StudyTwins, self.source.twins, places)
        return replace(draw, plan=replace(plan, records=records), twins=twins)


def hints(runners: Sequence[BenchmarkRunner]) -> Tables:
    """Each case against `race` with no record and no rehearsals, over all these worlds."""

    def play(scenario: str, policy: str) -> Played:
        parts = []
        for runner in runners:
            case = scenario, arm_for(runner, policy, scenario)
            parts += runner.play([case], STUDIES, list(map(Misleading, runner.sources)))
        return Played.joined(parts)

    without, rows = play("cold", "race"), []
    for name, case in CASES.items():
        played = play(*case)
        wells = times(st.ratio(played["all_in"], without["all_in"]))
        claim = times(st.ratio(played["regret"], played["claimed"]))
        rows.append([name, st.excess_regret(played, without).text(3), wells, claim])
    return {"hints": Table(["Hint", "Regret added", "Wells", "Real over claimed regret"], rows)}
