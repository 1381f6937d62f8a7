"""Plays a study from banked runs. A trial on reduced quotas uses the start of a full run."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import filterfalse
from typing import NamedTuple

import numpy as np

from labquota_base.arrays import Bools, Floats, Ints
from scheduler.campaigns.campaign import Campaign
from scheduler.campaigns.judging.gates import passes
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
    top: tuple[str, ...]
    passed_discovery: bool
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
            if self._hits_last:
                rows = rows[np.argsort(self._worth(rows), kind="stable")]
            designs = tuple([self.runs.ids[row] for row in rows.tolist()])
            learning = float(self.runs.learning[run]) if self.campaign.learning else None
            top = () if self.runs.tops is None else self.runs.tops[run].tolist()
            self._prepared[run] = PreparedRun(
                rows,
                designs,
                {},
                learning,
                bool(self.runs.resolved[run]),
                tuple([self.campaign.ids[row] for row in top]),
                passes(self.runs.discovery[run]),
                None if self.runs.scores is None else float(self.runs.scores[run]),
            )
        return self._prepared[run]

    def progress(self, run: PreparedRun, taken: int, finishing: bool) -> ev.Progress:
        """The scores of a run after its first `taken` designs."""
        if run.score is not None:
            if taken not in run.scores:
                run.scores[taken] = (
                    0,
                    score_of(self.campaign, self.runs.values, run.rows[:taken]),
                )
            score = run.score if finishing else run.scores[taken][1]
            return ev.Progress(0, None, score=score, final=finishing)
        if taken not in run.scores:
            rows = run.rows[:taken]
            found = self.campaign.discovery.score(rows, self.runs.values[rows])
            run.scores[taken] = int(found.hits), float(found.score)
        if finishing:
            return ev.Progress(*run.scores[taken], run.learning, run.resolved)
        return ev.Progress(*run.scores[taken])

    def _worth(self, rows: Ints) -> Floats | Bools:
        """Each row's scaled readings under a score, and else whether it is a hit."""
        values = self.runs.values
        if rule := self.campaign.score:
            return np.asarray(rule.scaled(values[rows]).sum(axis=1))
        gate = self.campaign.discovery
        if self.campaign.space:
            return np.array([gate.score(row, values[row]).hits > 0 for row in rows[:, None]])
        return gate.qualifying[rows]


class BankedPerformer(Scripted):
    """Draws each trial's run with replacement. Every policy gets the same run for an nth trial."""

    def __init__(self, plan: Plan, prepared: Sequence[Sequence[PreparedRuns]]) -> None:
        self._plan = plan
        self._runs = prepared
        runs = len(prepared[0][0].runs.resolved)
        uniforms = plan.rng("bank").random((plan.settings.waves, *plan.shape))
        self._drawn_runs = (uniforms * runs).astype(int).transpose(1, 2, 0)[..., ::-1].tolist()
        self._trials: dict[tuple[int, int], tuple[int, PreparedRun, int]] = {}
        self._held_out: defaultdict[int, set[str]] = defaultdict(set)
        self._unjudged: set[tuple[int, int, int]] = set()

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

    def judging(self, task: Release, state: StudyState, wells: int) -> tuple[str, ...]:
        if not self._plan.campaigns[task.campaign].deferred:
            return super().judging(task, state, wells)
        known, wanted = self._held_out[task.campaign], dict[str, None]()
        for agent in task.finishing:
            run = self._trials[task.campaign, agent][1]
            if self._may_pass(run) or state.scheduler.policy.wants_every_score:
                wanted |= dict.fromkeys(filterfalse(known.__contains__, run.top))
            else:
                self._unjudged.add((agent, task.campaign, task.wave))
        designs = tuple(wanted)[:wells]
        known.update(designs)
        return designs

    def _may_pass(self, run: PreparedRun) -> bool:
        return run.passed_discovery

    def release(self, task: Release, state: StudyState) -> dict[str, ev.Progress]:
        return {self._plan.agents[agent]: self._progress(task, agent) for agent in task.agents}

    def _progress(self, task: Release, agent: int) -> ev.Progress:
        _, run, taken = self._trials[task.campaign, agent]
        scores = self._runs[agent][task.campaign].progress(run, taken, agent in task.finishing)
        if scores.learning is not None and self._plan.campaigns[task.campaign].deferred:
            if (agent, task.campaign, task.wave) in self._unjudged:
                scores.learning = None
            elif not self._held_out[task.campaign].issuperset(run.top):  # The budget ran out.
                scores.learning, scores.outcome = None, None if run.passed_discovery else False
        return scores
