"""Simple beliefs with one parameter for each agent, which the rival policies use."""

from typing import Literal

import numpy as np
from scipy.special import ndtr

from labquota_base.arrays import Floats
from priors.record.tallies import Tallies
from scheduler.engine.belief import Belief, Outlook
from scheduler.engine.beliefs.tallies import tally_traces
from scheduler.engine.evidence import Trace
from scheduler.engine.plan import Plan

Pooling = Literal["outcomes", "scores"]
PLAIN_MARGIN = 0.15  # Stands in for the margin of a trial that has only an outcome.


class PerAgentBelief(Belief):
    """Counts finished trials. A recorded trial counts as `record_weight` live ones."""

    def __init__(self, plan: Plan, record_weight: float) -> None:
        super().__init__(plan)
        self.record_weight = record_weight
        self.record = Tallies.of_records(plan.records, plan.agents, plan.campaign_names)
        self._finished: dict[tuple[int, int, int], Trace] = {}
        self._live: Tallies | None = None

    @property
    def live(self) -> Tallies:
        if self._live is None:
            self._live = tally_traces(self._finished.values(), self.plan.shape)
        return self._live

    def counts(self) -> tuple[Floats, Floats]:
        """Each agent's resolved trials, and all its trials."""
        record, live, weight = self.record, self.live, self.record_weight
        return (
            weight * record.resolved.sum(axis=1) + live.resolved.sum(axis=1),
            weight * record.trials.sum(axis=1) + live.trials.sum(axis=1),
        )

    def _absorb(self, trace: Trace) -> bool:
        if trace.result is None and trace[:3] not in self._finished:
            return False
        self._finished[trace[:3]], self._live = trace, None
        return True


class OutcomeCounts(PerAgentBelief):
    """A Beta posterior for each agent, from its outcomes on all campaigns together."""

    def _look(self, draws: int) -> Outlook:
        resolved, trials = self.counts()
        size = draws, len(trials)
        rates = self.plan.rng("belief").beta(1 + resolved, 1 + trials - resolved, size)
        return Outlook((1 + resolved) / (2 + trials), rates)


class MeanMargins(PerAgentBelief):
    """A normal posterior for each agent, from its margins relative to each campaign's level.

    In a study with scores, a trial's margin is its score or outcome less a half.
    """

    def _look(self, draws: int) -> Outlook:
        sources = (self.record, self.record_weight), (self.live, 1.0)
        sums_of = _result_sums if self.plan.has_scores else _margin_sums
        counts, sums, squares = np.concatenate(
            [weight * sums_of(tallies) for tallies, weight in sources], axis=2
        )
        by_agent, by_campaign = counts.sum(axis=1) + 1, counts.sum(axis=0) + 0.1
        # Ridge regression of margins on agents and campaigns, with the levels solved out.
        absorbed = counts / by_campaign
        system = np.diag(by_agent) - absorbed @ counts.T
        skills = np.linalg.solve(system, sums.sum(axis=1) - absorbed @ sums.sum(axis=0))
        levels = (sums.sum(axis=0) - skills @ counts) / by_campaign
        fitted = skills[:, None] + levels
        residual = (squares - 2 * fitted * sums + counts * fitted**2).sum()
        free = max(counts.sum() - np.count_nonzero(counts.sum(axis=1)), 0)
        noise = np.sqrt((residual + 4 * PLAIN_MARGIN**2) / (free + 4))
        centres = (skills + levels @ by_campaign / by_campaign.sum()) / noise
        normals = self.plan.rng("belief").standard_normal((draws, len(skills)))
        if self.plan.has_scores:
            rates = 0.5 + noise * (centres + normals / np.sqrt(by_agent))
            return Outlook((0.5 + noise * centres).clip(0, 1), rates.clip(0, 1))
        return Outlook(
            ndtr(centres / np.sqrt(1 + 1 / by_agent)), ndtr(centres + normals / np.sqrt(by_agent))
        )


def _result_sums(tallies: Tallies) -> Floats:
    trials, sums = tallies.trials, tallies.resolved
    return np.array([trials, sums - trials / 2, tallies.result_squares - sums + trials / 4])


def _margin_sums(tallies: Tallies) -> Floats:
    plain = tallies.trials - tallies.scored
    balance = 2 * (tallies.resolved - tallies.scored_resolved) - plain
    sums, squares = (
        tallies.margins + PLAIN_MARGIN * balance,
        tallies.squares + PLAIN_MARGIN**2 * plain,
    )
    return np.array([tallies.trials, sums, squares])
