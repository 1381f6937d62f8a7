"""The belief of `race`: gate scores and outcomes, pooled across campaigns."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from labquota_base.arrays import Floats
from priors.record.tallies import Tallies
from scheduler.engine.belief import Belief, Outlook
from scheduler.engine.beliefs.pooled_prior import Assumptions, live_prior
from scheduler.engine.beliefs.projection import Projection, project, with_projections
from scheduler.engine.beliefs.propagation import UnfinishedTrial, solve
from scheduler.engine.beliefs.tallies import tally_traces
from scheduler.engine.beliefs.two_way import StandardDraws, TablePosterior
from scheduler.engine.evidence import Trace
from scheduler.engine.plan import Plan


@dataclass(frozen=True, eq=False)
class PooledOutlook(Outlook):
    """An outlook that also holds the sampled skills, as draws x agents x campaigns."""

    skills: Floats

    def skills_on(self, campaigns: Sequence[int]) -> tuple[Sequence[int], Floats]:
        """Some campaigns that include these, and the sampled skills on them."""
        return range(self.skills.shape[2]), self.skills


class _Solved(NamedTuple):
    live: Tallies
    posterior: TablePosterior
    projected_share: Floats


class PooledBelief(Belief):
    """A trial's margin is a campaign's level + an agent's skill + their interaction + noise."""

    _posterior = TablePosterior

    def __init__(self, plan: Plan, assumptions: Assumptions | None = None) -> None:
        super().__init__(plan)
        self.assumptions = assumptions or Assumptions()
        record = self._usable(Tallies.of_records(plan.records, plan.agents, plan.campaign_names))
        # A replayed matrix does not say how many hits its gates asked for.
        self._hits_needed = [
            math.inf if plan.trials_on_file else max(shape.hits_needed, 1.0)
            for shape in plan.campaigns
        ]
        self._prior = live_prior(self.assumptions, record, self._hits_needed)
        self._record_scatter = record.scatter()[:, : len(plan.campaigns)]
        self._traces: dict[tuple[int, int, int], Trace] = {}
        self._solved: _Solved | None = None
        self._draws: dict[int, StandardDraws] = {}

    def doubts(self) -> Floats:
        """For each agent, the chance that its record does not hold in live work."""
        return self._solve().posterior.doubts()

    def noise(self) -> Floats:
        """The standard deviation between one agent's margins, on each campaign."""
        return self._noise(self._usable(tally_traces(self._traces.values(), self.plan.shape)))

    def _noise(self, live: Tallies) -> Floats:
        return self.assumptions.noise_from(self._record_scatter + live.scatter(), self._hits_needed)

    def _usable(self, tallies: Tallies) -> Tallies:
        return tallies if self.assumptions.scores else tallies.without_scores()

    def _absorb(self, trace: Trace) -> bool:
        replaced = self._traces.get(trace[:3])
        self._traces[trace[:3]] = trace
        had_outcome = replaced is not None and replaced.outcome is not None
        if (
            trace.outcome is None
            and not had_outcome
            and self.assumptions.unfinished_overlap is None
        ):
            return False
        self._solved = None
        return True

    def _projections(self) -> list[Projection]:
        if self.assumptions.unfinished_overlap is None or not self.assumptions.scores:
            return []
        return project(self._traces.values(), self.plan.campaigns)

    def _unfinished(self, projections: Sequence[Projection]) -> list[UnfinishedTrial]:
        overlap, model = self.assumptions.unfinished_overlap, self.plan.outcome_model
        if overlap is None:
            return []
        projected = {projection.trace for projection in projections}
        unfinished = [t for t in self._traces.values() if t.outcome is None and t not in projected]
        counts = Counter(trace.agent for trace in unfinished)
        return [
            UnfinishedTrial(
                trace.agent,
                trace.campaign,
                model.log_ratio(trace.history(self.plan.campaigns[trace.campaign])),
                1 / (1 + overlap * (counts[trace.agent] - 1)),
            )
            for trace in unfinished
        ]

    def _solve(self) -> _Solved:
        if self._solved is None:
            live = self._usable(tally_traces(self._traces.values(), self.plan.shape))
            noise = self._noise(live)
            projections = self._projections()
            live, share = with_projections(live, projections)
            unfinished = self._unfinished(projections)
            weight = self.assumptions.score_weight
            posterior = solve(self._prior, live, noise, weight, unfinished, self._posterior)
            self._solved = _Solved(live, posterior, share)
        return self._solved

    def _look(self, draws: int) -> PooledOutlook:
        if draws not in self._draws:
            rng = self.plan.rng("belief")
            self._draws[draws] = StandardDraws.sample(rng, draws, *self.plan.shape)
        standard = self._draws[draws]
        live, posterior, projected_share = self._solve()
        skills = posterior.draw(standard)

        # Margins are not quite normal, so counted outcomes take over from them as they mount up.
        if self.plan.trials_on_file is None:
            passed, counted = live.scored_resolved, live.scored
            implied = np.full_like(counted, self.assumptions.score_trust)
            slack = float(counted.any()) / (implied + counted + 1)
            # The model's own error fades once the outcomes outweigh it.
            fading = np.minimum(2 * implied / (implied + counted).clip(1e-9), 1)
            misfits = self.assumptions.misfits(self._hits_needed) * fading
        else:
            passed, counted = live.resolved, live.trials
            implied = np.array(self.plan.trials_on_file) - counted
            slack = implied / (implied + counted).clip(1) ** 2
            misfits = np.zeros_like(slack)
        total = (implied + counted).clip(1e-9)
        cells = ndtr(skills) * (implied / total) + passed / total
        campaigns = cells.shape[2]
        rates = cells @ np.full(campaigns, 1 / campaigns)
        variances = np.einsum("dac,ac->da", cells * (1 - cells) + misfits, slack)
        spread = np.sqrt(variances.clip(0)) / campaigns
        spread = np.hypot(spread, self.assumptions.projection_spread * projected_share)
        return PooledOutlook(
            rates.mean(axis=0), (rates + spread * standard.spare).clip(0, 1), skills
        )
