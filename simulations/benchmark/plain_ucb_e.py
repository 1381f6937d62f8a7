"""UCB-E as published: it chooses one run at a time, without a study's rounds and waves.

In a study the tasks take turns, which limits a policy. So this is the stronger rival in a replay.
"""

import numpy as np

from labquota_base.arrays import Floats, Ints
from simulations.sources.matrix import MatrixSource, Runs, pass_rates


def regrets(source: MatrixSource, exploration: float, replays: int, most_runs: int) -> Floats:
    """The regret of choosing the agent with the best pass rate, by replay and number of runs."""
    rng = np.random.default_rng(0)
    outcomes = np.array([_in_one_order(source.runs, rng) for _ in range(replays)])
    on_file = np.array([sum(map(len, row)) for row in source.runs])
    truth = pass_rates(source.runs)
    passed, tried = np.zeros((2, replays, len(on_file)), dtype=int)
    each, by_run = np.arange(replays), []

    def best(values: Floats) -> Ints:
        return np.asarray((values + 1e-9 * rng.random(values.shape)).argmax(axis=1))

    for _ in range(min(most_runs, on_file.sum())):
        bounds = passed / tried.clip(1) + np.sqrt(exploration / tried.clip(1))
        agents = best(np.where(tried == on_file, -1, np.where(tried == 0, 1e3, bounds)))
        passed[each, agents] += outcomes[each, agents, tried[each, agents]]
        tried[each, agents] += 1
        by_run.append(truth.max() - truth[best(passed / tried.clip(1))])
    return np.array(by_run).T


def _in_one_order(runs: Runs, rng: np.random.Generator) -> list[list[float]]:
    """Each agent's outcomes, padded to one length. All go through the tasks in the same order."""
    place = rng.permutation(len(runs[0])).tolist()
    rows = []
    for row in runs:
        turns = sorted(
            (turn, place[task], run.successes)
            for task, cell in enumerate(row)
            for turn, run in zip(rng.permutation(len(cell)) if cell[1:] else [0], cell, strict=True)
        )
        rows.append([outcome for *_, outcome in turns])
    longest = max(map(len, rows))
    return [row + [0] * (longest - len(row)) for row in rows]
