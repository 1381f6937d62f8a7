"""The published belief: an independent Beta mixture for each agent and campaign."""

import numpy as np

from labquota_base.arrays import Floats
from priors.outcome.model import logistic
from priors.record.smoothing import smooth
from scheduler.engine.belief import Belief, Outlook
from scheduler.engine.beliefs.beta_mixture import BetaMixture, Factor
from scheduler.engine.beliefs.interim import projected_scores
from scheduler.engine.evidence import Trace
from scheduler.engine.plan import Plan

INTERIM_WEIGHT = 0.5  # A projected score counts as this many trials, times its share of a budget.


def factor_of(trace: Trace, plan: Plan) -> Factor:
    """A trial's likelihoods if it is resolved and if it is not, scaled to sum to 1."""
    if trace.outcome is not None:
        return float(trace.outcome), float(not trace.outcome)
    history = trace.history(plan.campaigns[trace.campaign])
    if_resolved = logistic(plan.outcome_model.log_ratio(history))
    return if_resolved, 1 - if_resolved


class BetaBelief(Belief):
    """Smoothed Beta priors, multiplied by one likelihood factor for each trial.

    A score s counts as s of a success and 1 - s of a failure.
    """

    def __init__(self, plan: Plan) -> None:
        super().__init__(plan)
        strength = plan.settings.prior_strength
        self._means = smooth(plan.records, plan.agents, plan.campaign_names, plan.settings.pooling)
        self._priors = [
            [BetaMixture(strength * mean, strength * (1 - mean)) for mean in row]
            for row in self._means.tolist()
        ]
        self._cells = [list(row) for row in self._priors]
        self._variances = self._means * (1 - self._means) / (strength + 1)
        self._factors: dict[tuple[int, int], dict[int, Factor]] = {}
        # Each cell without its latest wave, whose factor every round replaces.
        self._before: dict[tuple[int, int], tuple[int, BetaMixture]] = {}
        self._unread: dict[tuple[int, int, int], Trace] = {}
        self._scored: dict[int, dict[tuple[int, int], Trace]] = {}

    @property
    def means(self) -> Floats:
        """The posterior mean of each agent on each campaign."""
        self._catch_up()
        return self._means

    @property
    def estimates(self) -> Floats:
        """Each agent's posterior mean resolution rate."""
        return np.asarray(self.means.sum(axis=1) / self.means.shape[1])

    def cell(self, agent: int, campaign: int) -> BetaMixture:
        """The posterior of one agent on one campaign."""
        self._catch_up()
        return self._cells[agent][campaign]

    def without(self, agent: int, campaign: int, wave: int) -> BetaMixture:
        """The posterior of one agent on one campaign, leaving out the trial of one wave."""
        self._catch_up()
        factors = self._factors.get((agent, campaign), {})
        if wave not in factors:
            return self._cells[agent][campaign]
        latest, before = self._before[agent, campaign]
        if wave == latest:
            return before
        return self._priors[agent][campaign].given(f for w, f in factors.items() if w != wave)

    def _absorb(self, trace: Trace) -> bool:
        self._unread[trace[:3]] = trace
        return True

    def _catch_up(self) -> None:
        if not self._unread:
            return
        unread, self._unread = self._unread, {}
        rescored = set()
        for (agent, campaign, wave), trace in unread.items():
            if self.plan.campaigns[campaign].scored:
                self._scored.setdefault(campaign, {})[agent, wave] = trace
                rescored.add(campaign)
                continue
            before = self.without(agent, campaign, wave)
            factor = factor_of(trace, self.plan)
            self._factors.setdefault((agent, campaign), {})[wave] = factor
            self._before[agent, campaign] = wave, before
            self._cells[agent][campaign] = posterior = before.times(factor)
            mean, square = posterior.moments()
            self._means[agent, campaign], self._variances[agent, campaign] = mean, square - mean**2
        for campaign in rescored:
            self._count_scores(campaign)

    def _count_scores(self, campaign: int) -> None:
        """Count all of a campaign's trials again, since each may change the others' projections."""
        traces = self._scored[campaign].values()
        counted = [(trace.agent, trace.score or 0.0, 1.0) for trace in traces if trace.final]
        for trace, score, missing in projected_scores(traces, self.plan.campaigns[campaign]):
            counted.append((trace.agent, score, INTERIM_WEIGHT * (1 - missing)))
        shapes = np.array([row[campaign][:2] for row in self._priors])
        for agent, score, weight in counted:
            shapes[agent] += weight * score, weight * (1 - score)
        for row, (alpha, beta) in zip(self._cells, shapes.tolist(), strict=True):
            row[campaign] = BetaMixture(alpha, beta)
        self._means[:, campaign] = means = shapes[:, 0] / shapes.sum(axis=1)
        self._variances[:, campaign] = means * (1 - means) / (shapes.sum(axis=1) + 1)

    def _look(self, draws: int) -> Outlook:
        self._catch_up()
        rng = self.plan.rng("belief")
        if self.plan.is_wide:
            agents, campaigns = self.plan.shape
            spreads = np.sqrt(self._variances.sum(axis=1)) / campaigns
            normal = self.estimates + spreads * rng.standard_normal((draws, agents))
            return Outlook(self.estimates, normal.clip(0, 1))
        rates = [sum(cell.draw(draws, rng) for cell in row) / len(row) for row in self._cells]
        return Outlook(self.estimates, np.array(rates).T)
