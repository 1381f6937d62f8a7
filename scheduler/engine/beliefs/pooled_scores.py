"""The belief of `race` on campaigns with scores. It learns how noisy each campaign's trials are."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from labquota_base.arrays import Floats
from priors.record.tallies import Tallies
from scheduler.engine.belief import Belief
from scheduler.engine.beliefs.interim import projected_scores
from scheduler.engine.beliefs.pooled import PooledOutlook
from scheduler.engine.beliefs.pooled_prior import Assumptions, carried_over, prior_of_variants
from scheduler.engine.beliefs.tallies import tally_traces
from scheduler.engine.beliefs.two_way import Sites, StandardDraws, TablePosterior, TablePrior
from scheduler.engine.evidence import Trace
from scheduler.engine.plan import Plan

# Each spread may be any of these multiples of `score_spread`, with these chances.
AGENT_MULTIPLES = {0.2: 0.15, 0.5: 0.3, 1.1: 0.35, 2.4: 0.2}
INTERACTION_MULTIPLES = {0.15: 0.3, 0.4: 0.35, 1.0: 0.25, 2.4: 0.1}
MIDDLE = 0.5  # The table holds scores less this, so that its prior mean is 0.
# Standard deviations of the campaigns' levels: each one's own, and one common to all.
LEVELS = {False: (0.25, 0.2), True: (0.08, 0.04)}  # By whether the campaign has a record.
LOG_NOISE_SPREAD = 0.7  # The prior of the noise is log-normal, with this standard deviation.
LEAST_NOISE = 0.005  # Trials that happen to score alike do not prove an agent deterministic.
CAMPAIGN_NOISE_TRIALS = 4.0  # How many repeats the overall noise counts for in a campaign's own.
NOISE_NODES = np.linspace(-2.6, 3.0, 8)  # In posterior standard deviations of the log noise.


class Means(NamedTuple):
    """Each cell's count of trials, their sum, and a variance that does not average out."""

    counts: Floats
    sums: Floats
    bias_variance: Floats | float = 0.0


@dataclass(frozen=True, eq=False)
class _Solved:
    live: Tallies
    posterior: TablePosterior
    noise: Floats


class ScoreBelief(Belief):
    """A trial's score is a campaign's level + an agent's skill + their interaction + noise.

    The noise and the two spreads are integrated out on a grid, so that few trials give heavy tails.
    """

    def __init__(self, plan: Plan, assumptions: Assumptions | None = None) -> None:
        super().__init__(plan)
        self.assumptions = assumptions or Assumptions()
        records = [record for record in plan.records if record.scored and record.weight]
        self._record = Tallies.of_records(records, plan.agents, plan.campaign_names)
        # A weight says how far a trial is trusted. It is no evidence that trials are alike.
        once = [replace(record, weight=1.0) for record in records]
        self._record_scatter = _scatter(Tallies.of_records(once, plan.agents, plan.campaign_names))
        self._traces: list[dict[tuple[int, int], Trace]] = [{} for _ in plan.campaigns]
        self._solved: _Solved | None = None
        self._draws: dict[int, StandardDraws] = {}

    def doubts(self) -> Floats:
        """For each agent, the chance that its record does not hold in live work."""
        return self._solve().posterior.doubts()

    def noise(self) -> Floats:
        """The expected standard deviation between one agent's trials, on each campaign."""
        return self._solve().noise

    def _absorb(self, trace: Trace) -> bool:
        self._traces[trace.campaign][trace.agent, trace.wave] = trace
        self._solved = None
        return True

    def _solve(self) -> _Solved:
        if self._solved is None:
            agents, campaigns = self.plan.shape
            traces = (trace for own in self._traces for trace in own.values())
            live = tally_traces(traces, self.plan.shape)
            scatter = self._record_scatter.copy()
            scatter[:, :campaigns] += _scatter(live)
            variants, noise = self._variants(scatter)
            recorded = [bool(column.any()) for column in self._record.trials.T]
            precision = _level_precision(recorded[:campaigns])
            prior = prior_of_variants(variants, agents, precision)
            if any(recorded):
                blank = prior_of_variants(
                    variants, agents, _level_precision([False] * len(recorded))
                )
                past = _fit(blank, noise, Means(self._record.trials, self._record.resolved))
                prior = carried_over(self.assumptions, past, prior, np.ones(campaigns), precision)
            noise = noise[:, :campaigns]
            posterior = _fit(prior, noise, Means(live.trials, live.resolved), self._interim())
            self._solved = _Solved(live, posterior, posterior.variants @ noise)
        return self._solved

    def _variants(self, scatter: Floats) -> tuple[Floats, Floats]:
        """Rows of each variant's log weight and two spreads, and its noise on each campaign."""
        overall, log_weights, ratios = _noise_grid(scatter, self.assumptions.score_noise)
        spread = self.assumptions.score_spread
        rows = np.array(
            [
                (log_weight + np.log(chance * other), spread * general, spread * own, noise)
                for (noise, log_weight), (general, chance), (own, other) in product(
                    zip(overall, log_weights, strict=True),
                    AGENT_MULTIPLES.items(),
                    INTERACTION_MULTIPLES.items(),
                )
            ]
        ).T
        return rows[:3], np.outer(rows[3], ratios * self.assumptions.noise_allowance)

    def _interim(self) -> Means:
        """An agent's projections err alike, by more the less of the budget they rest on."""
        counts, sums, missing = np.zeros((3, *self.plan.shape))
        for traces, shape in zip(self._traces, self.plan.campaigns, strict=True):
            for each in projected_scores(traces.values(), shape):
                cell = each.trace.agent, each.trace.campaign
                counts[cell] += 1
                sums[cell] += each.score
                missing[cell] += each.missing
        return Means(
            counts, sums, (self.assumptions.projection_spread * missing / counts.clip(1)) ** 2
        )

    def _look(self, draws: int) -> PooledOutlook:
        if draws not in self._draws:
            rng = self.plan.rng("score belief")
            self._draws[draws] = StandardDraws.sample(rng, draws, *self.plan.shape)
        solved, standard = self._solve(), self._draws[draws]
        means = MIDDLE + solved.posterior.draw(standard)
        cells, spread = means.clip(0, 1), 0.0
        if self.plan.trials_on_file is not None:
            # The truth of a replay is the mean of the runs on file, some of which have been seen.
            on_file = np.array(self.plan.trials_on_file).clip(1)
            unseen = on_file - solved.live.trials
            cells = (solved.live.resolved + unseen * cells) / on_file
            spread = np.sqrt(unseen / on_file**2 @ solved.noise**2) / cells.shape[2]
        rates = cells.mean(axis=2)
        noisy = (rates + spread * standard.spare).clip(0, 1)
        return PooledOutlook(rates.mean(axis=0), noisy, means / solved.noise)


def _scatter(tallies: Tallies) -> Floats:
    """Each campaign's within-cell sum of squares (row 0) and degrees of freedom (row 1)."""
    squares = tallies.result_squares - tallies.resolved**2 / tallies.trials.clip(1)
    return np.asarray(np.maximum([squares, tallies.trials - 1], 0).sum(axis=1))


def _noise_grid(scatter: Floats, usual: float) -> tuple[Floats, Floats, Floats]:
    """Values of the overall noise, their log weights, and each campaign's ratio to it.

    The grid is laid where the repeated trials put the noise, so that few values are enough.
    """
    repeats, pull = scatter[1], CAMPAIGN_NOISE_TRIALS
    squares = scatter[0] + repeats * LEAST_NOISE**2
    pooled = squares.sum() / repeats.sum() if repeats.any() else usual**2
    ratios = np.sqrt((squares / pooled + pull) / (repeats + pull))

    def log_density(logs: Floats) -> Floats:
        prior = -0.5 * ((logs - np.log(usual)) / LOG_NOISE_SPREAD) ** 2
        fit = repeats.sum() * logs + 0.5 * (squares / ratios**2).sum() * np.exp(-2 * logs)
        return np.asarray(prior - fit)

    fine = np.linspace(np.log(1e-3), 0, 700)
    weights = softmax(log_density(fine))
    centre = weights @ fine
    logs = centre + np.sqrt(weights @ (fine - centre) ** 2) * NOISE_NODES
    densities = log_density(logs)
    return np.exp(logs), densities - np.logaddexp.reduce(densities), ratios


def _level_precision(recorded: Sequence[bool]) -> Floats:
    own, common = np.array([LEVELS[each] for each in recorded]).T
    return np.linalg.inv(np.diag(own**2) + np.outer(common, common)).astype(float)


def _fit(prior: TablePrior, noise: Floats, *groups: Means) -> TablePosterior:
    """The posterior given cell means, whose precision depends on each variant's noise."""
    precision, pull = np.zeros((2, len(noise), 1, *groups[0].counts.shape))
    log_variants = prior.log_variants.copy()
    for counts, sums, bias_variance in groups:
        own = counts / (noise[:, None, None] ** 2 + counts * bias_variance)
        centred = sums / counts.clip(1e-9) - MIDDLE
        precision += own
        pull += own * centred
        # Sites leave out the part of the normal density that is free of the cell's mean.
        constants = np.log(np.where(counts > 0, own, 1)) - own * centred**2
        log_variants += 0.5 * constants.sum(axis=(1, 2, 3))
    return TablePosterior(replace(prior, log_variants=log_variants), Sites(precision, pull))
