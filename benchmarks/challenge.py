"""Compares the goal `challenge` with `best` on the same fields, and checks what it claims.

From the repository's root: python -m benchmarks.challenge [--studies 200] [--world benchmark]
"""

import argparse
from dataclasses import dataclass, replace

import numpy as np

from scheduler.engine.goals import ChallengeSpec
from simulations.sources.cache import cache_dir
from simulations.sources.source import Draw, StudySource
from simulations.sources.worlds import world_sources
from simulations.sweeps.arms import Arm
from simulations.sweeps.statistics import mean, ratio, share
from simulations.sweeps.sweep import Sweeper
from simulations.worlds import OPEN_WORLDS, load_world

MARGIN = 0.05
CLEARLY_WORSE = 0.2


@dataclass(frozen=True)
class Challenged:
    """Fields in which one agent has lost its true record, and challenges the record's leader."""

    source: StudySource

    def draw(self, scenario: str, seed: int) -> Draw:
        draw = self.source.draw("honest", seed)
        plan, rng = draw.plan, np.random.default_rng(seed)
        wins = [sum(r.successes for r in plan.records if r.agent == name) for name in plan.agents]
        first, second = np.argsort(wins, kind="stable")[[-1, -2]]
        gaps = draw.truth[first] - draw.truth
        worse = np.flatnonzero(gaps >= min(CLEARLY_WORSE, gaps.max()))
        newcomer = rng.choice(worse if scenario == "clearly worse" else len(wins))
        champion = plan.agents[second if newcomer == first else first]
        goal = ChallengeSpec(kind="challenge", champion=champion, margin=MARGIN)
        records = tuple(r for r in plan.records if r.agent != plan.agents[newcomer])
        settings = plan.settings.model_copy(update={"goal": goal})
        return replace(draw, plan=replace(plan, records=records, settings=settings))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=200)
    parser.add_argument("--world", action="append", help="by default, every open one")
    parser.add_argument("--runs", type=int, default=50, help="in the bank, for each agent")
    parser.add_argument("--policy", default="race")
    parser.add_argument("--jobs", type=int, default=-1)
    options = parser.parse_args()
    sweeper = Sweeper(options.jobs, folder=cache_dir() / "challenge")
    arms = Arm(options.policy), Arm(options.policy, settings={"goal": {"kind": "best"}})
    for world in options.world or OPEN_WORLDS:
        source = Challenged(world_sources(replace(load_world(world), runs=options.runs))[0])
        for newcomer in ("clearly worse", "any agent"):
            cases = [(newcomer, arm) for arm in arms]
            challenge, best = sweeper.play(source, cases, options.studies)
            print(f"{world}; the newcomer is {newcomer}")
            for cost in ("all_in", "ordered"):
                if part := ratio(challenge[cost], best[cost]):
                    print(f"  {cost} as a share of that of `best`: {part.text(2)}")
            wrong, claimed = share(challenge["regret"] > 0), mean(1 - challenge["probability"])
            print(f"  wrong: {wrong.text(3)}; it claims {claimed.text(3)}")


if __name__ == "__main__":
    main()
