"""Studies that replay a recorded matrix of agents by tasks, each run at most once."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean

import numpy as np

from labquota_base.arrays import Floats
from labquota_base.errors import InputError
from priors.outcome.model import default_outcome_model
from priors.record.records import Record
from scheduler.engine.plan import CampaignShape, Plan, SchedulerSettings
from scheduler.state import events as ev
from scheduler.state.study_state import StudyState
from scheduler.state.tasks import CollectOrders, Release
from simulations.sources.lockstep import Scripted
from simulations.sources.source import Draw

TASKS_AT_ONCE = 6
WIDE_STEP = 2.5  # A wide matrix opens this times the square root of its tasks at once.
Runs = list[list[list[Record]]]  # By agent, then task.


@dataclass(frozen=True, eq=False)
class MatrixSource:
    """Replays recorded runs. Each task is a campaign with one round of one design.

    Attributes:
        priced: Whether every run has a recorded price. Otherwise each costs 1.
        notes: What was left out or assumed.
    """

    agents: tuple[str, ...]
    tasks: tuple[str, ...]
    runs: Runs
    priced: bool
    notes: tuple[str, ...]

    @classmethod
    def of(cls, records: Sequence[Record]) -> "MatrixSource":
        """Make a source from the tasks that every agent has run."""
        cells: dict[tuple[str, str], list[Record]] = {}
        for record in records:
            cells.setdefault((record.agent, record.campaign), []).extend(_single_runs(record))
        agents = tuple(dict.fromkeys(agent for agent, _ in cells))
        every_task = dict.fromkeys(task for _, task in cells)
        tasks = tuple(task for task in every_task if all(cells.get((a, task)) for a in agents))
        if len(agents) < 2 or not tasks:
            problem = f"{len(agents)} agents have {len(tasks)} tasks in common"
            raise InputError(problem, "A replay needs two or more agents, all run on some task.")
        runs = [[cells[agent, task] for task in tasks] for agent in agents]
        for task in tasks:
            if len({run.scored for agent in agents for run in cells[agent, task]}) > 1:
                problem = f"some runs of {task!r} have a score, and others passed or failed"
                raise InputError(problem, "Read all of its results by one rule.")
        prices = [run.cost is not None for row in runs for cell in row for run in cell]
        notes = []
        if len(tasks) < len(every_task):
            notes.append(
                f"Left out {len(every_task) - len(tasks)} tasks that some agent has not run."
            )
        if any(prices) and not all(prices):
            notes.append(f"{prices.count(False)} runs have no price, so every run costs 1.")
        return cls(agents, tasks, runs, all(prices), tuple(notes))

    def draw(self, scenario: str, seed: int) -> Draw:
        rng = np.random.default_rng(seed)
        order = rng.permutation(len(self.agents)).tolist()
        runs = [[_shuffled(cell, rng) for cell in self.runs[agent]] for agent in order]
        agents = tuple(self.agents[agent] for agent in order)
        held = self._hold_back(scenario, runs)
        truth = pass_rates(runs)
        behind = np.flatnonzero(truth < truth.max())
        if scenario == "memorised" and len(behind):
            memoriser = rng.choice(behind)
            held[memoriser] = [
                replace(run, agent=agents[memoriser]) for run in held[truth.argmax()]
            ]
        on_file = tuple(tuple(map(len, row)) for row in runs)
        plan = Plan(
            name="replay",
            seed=seed,
            agents=agents,
            campaigns=tuple(map(self._shape, range(len(self.tasks)))),
            settings=SchedulerSettings(waves=max(map(sum, zip(*on_file, strict=True)))),
            outcome_model=default_outcome_model(),
            records=tuple(run for row in held for run in row),
            trials_on_file=on_file,
        )
        replay = _Replay(plan, runs, rng.permutation(len(self.tasks)).tolist(), self.priced)
        return Draw(plan, truth, lambda _: replay, replay.pick, lambda: replay.paid)

    def _shape(self, task: int) -> CampaignShape:
        prices = [run.cost or 0.0 for row in self.runs for run in row[task]]
        cost = max(fmean(prices), 1e-6) if self.priced else 1.0
        scored = self.runs[0][task][0].scored
        return CampaignShape(self.tasks[task], 1, 1, 1, hits_needed=1.0, cost=cost, scored=scored)

    def _hold_back(self, scenario: str, runs: Runs) -> list[list[Record]]:
        """Take each agent's record out of the runs, so that no run is both prior and replayed."""
        if scenario in ("own", "cold"):
            return []
        if scenario in ("late-bloomer", "informed"):
            problem = f"the scenario {scenario} changes an agent's runs, and these are recorded"
            raise InputError(problem, "Choose the scenario cold, honest or memorised.")
        if any(len(cell) < 2 for row in runs for cell in row):
            raise InputError(
                f"the scenario {scenario} sets one run of each agent on each task aside as its "
                "record, and some have only one",
                "Choose the scenario cold.",
            )
        return [[cell.pop() for cell in row] for row in runs]


def pass_rates(runs: Runs) -> Floats:
    """Each agent's true rate: the mean over tasks of its runs' outcomes or scores."""
    return np.array([fmean(fmean(run.successes for run in cell) for cell in row) for row in runs])


def _single_runs(record: Record) -> list[Record]:
    if record.trials == 1:
        return [record]
    cost = None if record.cost is None else record.cost / record.trials
    outcomes = [int(run < record.successes) for run in range(record.trials)]
    return [Record(record.agent, record.campaign, outcome, cost=cost) for outcome in outcomes]


def _shuffled(cell: list[Record], rng: np.random.Generator) -> list[Record]:
    return [cell[run] for run in rng.permutation(len(cell))] if cell[1:] else list(cell)


class _Replay(Scripted):
    def __init__(self, plan: Plan, runs: Runs, queue: list[int], priced: bool) -> None:
        self.paid = 0.0
        self._plan = plan
        self._runs = runs
        self._queue = queue
        self._priced = priced
        self._at_once = round(WIDE_STEP * len(queue) ** 0.5) if plan.is_wide else TASKS_AT_ONCE

    def pick(self, ready: tuple[int, ...]) -> list[int]:
        """The tasks take turns, a few at a time, so that a policy learns between them."""
        able = set(ready)
        chosen = [task for task in self._queue if task in able][: self._at_once]
        self._queue = [task for task in self._queue if task not in chosen] + chosen
        return chosen

    def order(self, task: CollectOrders, agent: int) -> tuple[str, ...]:
        return (f"a run of {self._plan.agents[agent]} in wave {task.wave}",)

    def release(self, task: Release, state: StudyState) -> dict[str, ev.Progress]:
        progress = {}
        for agent in task.agents:
            run = self._runs[agent][task.campaign].pop()
            self.paid += (run.cost or 0.0) if self._priced else 1.0
            if run.scored:
                scores = ev.Progress(0, None, score=run.successes, final=True)
            else:
                passed = bool(run.successes)
                scores = ev.Progress(int(passed), run.discovery, run.learning, passed)
            progress[self._plan.agents[agent]] = scores
        return progress
