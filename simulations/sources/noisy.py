"""Banked studies on an instrument that is noisy and drifts.

A design counts as a hit by its reading, so under sharing one lucky well helps every trial that
orders it. The agents' choices and predictors stay as they were banked.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lab_adapters.lab import Reading, WellStatus
from labquota_base.arrays import Floats, Ints
from scheduler.campaigns.campaign import Campaign
from scheduler.campaigns.judging.gates import passes
from scheduler.engine.plan import Plan
from scheduler.state import events as ev
from scheduler.state.study_state import StudyState
from scheduler.state.tasks import CollectOrders, Measure, Release
from simulations.sources.bank import NO_ORDER, BankedRuns
from simulations.sources.banked import BankedPerformer, PreparedRun
from simulations.sources.lockstep import Performer
from simulations.sources.tables import TableSource

NOISE = 0.25  # In standard deviations of the campaign's values, like the drift.
DRIFT_PER_WAVE = 0.03
TRUTH_READINGS = 20


def _gaps(campaign: Campaign) -> Floats:
    """How far each design is above the worst hit of its group."""
    brief, hits = campaign.brief(), campaign.discovery.qualifying
    merit = brief.merit(campaign.values)
    cutoffs = np.full(brief.groups.max() + 1, np.inf)
    np.minimum.at(cutoffs, brief.groups[hits], merit[hits])
    return np.asarray((merit - cutoffs[brief.groups]) / merit.std())


@dataclass(frozen=True, eq=False)
class NoisySource(TableSource):
    """The truth is the pass rate with fresh noise in every well, before any drift."""

    @cached_property
    def gaps(self) -> list[Floats]:
        return [_gaps(campaign) for campaign in self.campaigns]

    @cached_property
    def truth(self) -> Floats:
        rates = [list(map(_pass_rate, self.campaigns, self.gaps, row)) for row in self.bank]
        return np.asarray(np.mean(rates, axis=1))

    def _performer(self, chosen: Ints, delayed: int | None, plan: Plan) -> Performer:
        return _NoisyPerformer(plan, self, chosen)


def _pass_rate(campaign: Campaign, gaps: Floats, runs: BankedRuns) -> float:
    noise = np.random.default_rng(0).normal(0, NOISE, (TRUTH_READINGS, *runs.orders.shape))
    hits = ((gaps[runs.orders] + noise >= 0) & (runs.orders != NO_ORDER)).sum(axis=2)
    learnt = np.array([not campaign.learning or passes(score) for score in runs.learning])
    return float(((hits >= campaign.discovery.hits_needed) & learnt).mean())


class _NoisyPerformer(BankedPerformer):
    def __init__(self, plan: Plan, source: NoisySource, chosen: Ints) -> None:
        super().__init__(plan, [source.prepared[agent] for agent in chosen])
        self._source = source
        self._rng = plan.rng("noise")
        self._wave = 1
        self._hits: dict[tuple[int, int, int], int] = {}

    def order(self, task: CollectOrders, agent: int) -> tuple[str, ...]:
        self._wave = task.wave
        return super().order(task, agent)

    def _may_pass(self, run: PreparedRun) -> bool:
        return True  # Noise may carry any run through its discovery gate.

    def measure(self, task: Measure, name: str) -> ev.JobEnded:
        campaign = self._source.campaigns[task.campaign]
        gaps = self._source.gaps[task.campaign][[campaign.rows[design] for design in task.designs]]
        gaps += self._rng.normal(DRIFT_PER_WAVE * (self._wave - 1), NOISE, len(gaps))
        readings = tuple([Reading(WellStatus.MEASURED, {"gap": gap}) for gap in gaps.tolist()])
        return ev.JobEnded(name, task.key, readings)

    def release(self, task: Release, state: StudyState) -> dict[str, ev.Progress]:
        progress, open_round = (
            super().release(task, state),
            state.campaigns[task.campaign].round,
        )
        assert open_round is not None
        for agent in task.agents:
            trial, scores = (task.campaign, agent, task.wave), progress[self._plan.agents[agent]]
            found = sum(well.values["gap"] >= 0 for well in open_round.results(agent).values())
            scores.hits = self._hits[trial] = self._hits.get(trial, 0) + found
            scores.discovery = scores.hits / self._plan.campaigns[task.campaign].hits_needed
            if scores.outcome is not None:
                learnt = scores.learning is None or passes(scores.learning)
                scores.outcome = learnt and passes(scores.discovery)
        return progress
