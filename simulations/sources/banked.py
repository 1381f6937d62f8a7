"""Plays a study from banked runs. A trial on reduced quotas uses the start of a full run."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from labquota_base.arrays import Ints
from scheduler.campaigns.campaign import Campaign
from scheduler.engine.plan import Plan
from scheduler.state import events as ev
from scheduler.state.study_state import StudyState
from scheduler.state.tasks import CollectOrders, Release
from simulations.sources.bank import NO_ORDER, BankedRuns, score_of
from simulations.sources.lockstep import Scripted


class PreparedRun(NamedTuple):
    """One banked run. `scores` caches the hits and discovery score by number of designs ordered."""

    rows: Ints
    designs: tuple[str, ...]
    scores: dict[int, tuple[int, float]]
    learning: float | None
    resolved: bool
    score: float | None = None


class PreparedRuns:
    """One agent's banked runs on one campaign, each prepared for replay on first use.

    Args:
        hits_last: Reorder each run to find its hits as late as can be. Its outcome stays.
    """

    def __init__(self, campaign: Campaign, runs: BankedRuns, hits_last: bool = False) -> None:
        self.campaign = campaign
        self.runs = runs
        self._hits_last = hits_last
        self._prepared: dict[int, PreparedRun] = {}

    def get(self, run: int) -> PreparedRun:
        if run not in self._prepared:
            rows = self.runs.orders[run]
            rows = rows[rows != NO_ORDER]
            if self._hits_last and (rule := self.campaign.score):
                rows = rows[np.argsort(rule.scaled(self.campaign.values[rows]).sum(axis=1))]
            elif self._hits_last:
                rows = rows[np.argsort(self.campaign.discovery.qualifying[rows], kind="stable")]
            designs = tuple([self.campaign.ids[row] for row in rows.tolist()])
            learning = float(self.runs.learning[run]) if self.campaign.learning else None
            score = None if self.runs.scores is None else float(self.runs.scores[run])
            self._prepared[run] = PreparedRun(
                rows, designs, {}, learning, bool(self.runs.resolved[run]), score
            )
        return self._prepared[run]

    def progress(self, run: PreparedRun, taken: int, finishing: bool) -> ev.Progress:
        """The scores of a run after its first `taken` designs."""
        if run.score is not None:
            if taken not in run.scores:
                run.scores[taken] = (
                    0,
                    score_of(self.campaign, self.campaign.values, run.rows[:taken]),
                )
            score = run.score if finishing else run.scores[taken][1]
            return ev.Progress(0, None, score=score, final=finishing)
        if taken not in run.scores:
            rows = run.rows[:taken]
            found = self.campaign.discovery.score(rows, self.campaign.values[rows])
            run.scores[taken] = int(found.hits), float(found.score)
        if finishing:
            return ev.Progress(*run.scores[taken], run.learning, run.resolved)
        return ev.Progress(*run.scores[taken])


class BankedPerformer(Scripted):
    """Draws each trial's run with replacement. Every policy gets the same run for an nth trial."""

    def __init__(self, plan: Plan, prepared: Sequence[Sequence[PreparedRuns]]) -> None:
        self._plan = plan
        self._runs = prepared
        runs = len(prepared[0][0].runs.resolved)
        uniforms = plan.rng("bank").random((plan.settings.waves, *plan.shape))
        self._drawn_runs = (uniforms * runs).astype(int).transpose(1, 2, 0)[..., ::-1].tolist()
        self._trials: dict[tuple[int, int], tuple[int, PreparedRun, int]] = {}

    def order(self, task: CollectOrders, agent: int) -> tuple[str, ...]:
        trial = self._trials.get((task.campaign, agent))
        if trial and trial[0] == task.wave:
            _, run, taken = trial
        else:
            if self._plan.campaigns[task.campaign].fresh_seeds:
                number = self._drawn_runs[0][task.campaign][-task.wave]  # A wave shares its start.
            else:
                number = self._drawn_runs[agent][task.campaign].pop()
            run, taken = self._runs[agent][task.campaign].get(number), 0
        designs = run.designs[taken : taken + task.quotas[agent]]
        self._trials[task.campaign, agent] = task.wave, run, taken + len(designs)
        return designs

    def release(self, task: Release, state: StudyState) -> dict[str, ev.Progress]:
        return {self._plan.agents[agent]: self._progress(task, agent) for agent in task.agents}

    def _progress(self, task: Release, agent: int) -> ev.Progress:
        _, run, taken = self._trials[task.campaign, agent]
        return self._runs[agent][task.campaign].progress(run, taken, agent in task.finishing)
