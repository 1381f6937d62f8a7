"""Performs a study from banked runs. A trial on reduced quotas takes the start of a full one."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from labquota_base.arrays import Ints
from scheduler.campaigns.campaign import Campaign
from scheduler.engine.plan import Plan
from scheduler.state import events as ev
from scheduler.state.study_state import StudyState
from scheduler.state.tasks import CollectOrders, Release
from simulations.sources.bank import NO_ORDER, BankedRuns
from simulations.sources.lockstep import Scripted


class Script(NamedTuple):
    """One banked run. `scores` keeps the hits and discovery score after so many designs."""

    rows: Ints
    designs: tuple[str, ...]
    scores: dict[int, tuple[int, float]]
    learning: float | None
    resolved: bool


class RunScripts:
    """One agent's banked runs on one campaign, as scripts.

    Args:
        hits_last: Reorder each run to find its hits as late as can be. Its outcome stays.
    """

    def __init__(self, campaign: Campaign, runs: BankedRuns, hits_last: bool = False) -> None:
        self.campaign = campaign
        self.runs = runs
        self._hits_last = hits_last
        self._scripts: dict[int, Script] = {}

    def script(self, run: int) -> Script:
        if run not in self._scripts:
            rows = self.runs.orders[run]
            rows = rows[rows != NO_ORDER]
            if self._hits_last:
                rows = rows[np.argsort(self.campaign.discovery.qualifying[rows], kind="stable")]
            designs = tuple([self.campaign.ids[row] for row in rows.tolist()])
            learning = float(self.runs.learning[run]) if self.campaign.learning else None
            self._scripts[run] = Script(rows, designs, {}, learning, bool(self.runs.resolved[run]))
        return self._scripts[run]

    def progress(self, script: Script, taken: int, finishing: bool) -> ev.Progress:
        """The scores of a run after its first `taken` designs."""
        if taken not in script.scores:
            rows = script.rows[:taken]
            found = self.campaign.discovery.score(rows, self.campaign.values[rows])
            script.scores[taken] = int(found.hits), float(found.score)
        if finishing:
            return ev.Progress(*script.scores[taken], script.learning, script.resolved)
        return ev.Progress(*script.scores[taken])


class BankedPerformer(Scripted):
    """Draws each trial's run with replacement. An agent's nth trial is alike for all policies."""

    def __init__(self, plan: Plan, scripts: Sequence[Sequence[RunScripts]]) -> None:
        self._plan = plan
        self._scripts = scripts
        runs = len(scripts[0][0].runs.resolved)
        lots = plan.rng("bank").random((plan.settings.waves, *plan.shape))
        self._lots = (lots * runs).astype(int).transpose(1, 2, 0)[..., ::-1].tolist()
        self._trials: dict[tuple[int, int], tuple[int, Script, int]] = {}

    def order(self, task: CollectOrders, agent: int) -> tuple[str, ...]:
        trial = self._trials.get((task.campaign, agent))
        if trial and trial[0] == task.wave:
            _, script, taken = trial
        else:
            run = self._lots[agent][task.campaign].pop()
            script, taken = self._scripts[agent][task.campaign].script(run), 0
        designs = script.designs[taken : taken + task.quotas[agent]]
        self._trials[task.campaign, agent] = task.wave, script, taken + len(designs)
        return designs

    def release(self, task: Release, state: StudyState) -> dict[str, ev.Progress]:
        return {self._plan.agents[agent]: self._progress(task, agent) for agent in task.agents}

    def _progress(self, task: Release, agent: int) -> ev.Progress:
        _, script, taken = self._trials[task.campaign, agent]
        return self._scripts[agent][task.campaign].progress(script, taken, agent in task.finishing)
