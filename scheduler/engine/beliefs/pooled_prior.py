"""What the pooled belief assumes, and how it carries a record over to live work."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from labquota_base.arrays import Bools, Floats
from priors.record.tallies import Tallies
from scheduler.engine.beliefs.propagation import solve
from scheduler.engine.beliefs.two_way import TablePosterior, TablePrior

# Each spread may really be any of these multiples of the assumed one, with these chances.
AGENT_MULTIPLES = {0.45: 0.2, 1.0: 0.8}
INTERACTION_MULTIPLES = {0.45: 1 / 3, 0.85: 1 / 3, 1.3: 1 / 3}
# Standard deviations of the campaigns' levels: each one's own, and one common to all.
UNSEEN_LEVELS = 1.5, 1.0
RECORDED_LEVELS = 1.0, 0.3
NOISE_PRIOR_TRIALS = 6.0
# The tuning studies had so many campaigns, with gates of about so many hits or more.
TUNED_CAMPAIGNS = 5
LARGE_GATE = 16


@dataclass(frozen=True)
class Assumptions:
    """The pooled belief's constants. Under gates, spreads are in units of a trial's noise.

    Attributes:
        agent_spread: How much agents differ across all campaigns.
        interaction_spread: How much an agent's skill on one campaign differs from its own norm.
        noise: The standard deviation of the margin between one agent's trials.
        hit_noise: The least such noise to expect at a gate of n hits, times the root of n. One
            lucky hit moves a small gate's score a long way.
        misfit: The variance that is added for a study of one campaign, where a rate that the
            scores make look certain has no other campaign's error to offset its own.
        coarse_misfit: The same for a campaign whose gate is very small, since a count of a few
            hits is far from normal.
        carry_over: The correlation of an agent's general skill between record and live work.
        campaign_carry_over: The same for its particular skill on one campaign.
        coarse_loss: The share of both that is lost where the gate is very small. In so short a
            campaign, much hangs on the split.
        doubt: The chance that an average record says nothing of live work. Better ones get more.
        score_weight: How much a margin counts. Below 1, as its outcome is counted too, and as
            margins stray further than normal ones would.
        score_trust: How many outcomes it takes to weigh as much as the pass rate that the
            scores imply.
        unfinished_overlap: How far one agent's unfinished trials mislead in the same way, as
            those of a late bloomer do. None ignores such trials.
        projection_spread: How far the rate of an agent may be from its projection, if all of its
            trials were cut short.
        scores: Whether to use gate scores, or only outcomes.
        learn_spreads: Whether the data may revise the two spreads.
        score_noise: Without gates, the usual standard deviation between one agent's scores.
        score_spread: Without gates, the usual standard deviation between agents' expected scores.
        noise_allowance: The factor by which the noise of scores is widened, since they are skewed
            and some agents vary more than others.
    """

    agent_spread: float = 1.0
    interaction_spread: float = 1.7
    noise: float = 0.16
    hit_noise: float = 0.64
    misfit: float = 0.064
    coarse_misfit: float = 0.1
    carry_over: float = 0.93
    campaign_carry_over: float = 0.7
    coarse_loss: float = 0.55
    doubt: float = 0.15
    score_weight: float = 0.7
    score_trust: float = 4.0
    unfinished_overlap: float | None = 0.3
    projection_spread: float = 0.25
    scores: bool = True
    learn_spreads: bool = True
    score_noise: float = 0.06
    score_spread: float = 0.1
    noise_allowance: float = 1.12

    def variants(self) -> Floats:
        """Rows of each variant's log weight, agent spread and interaction spread."""
        if not self.learn_spreads:
            return np.array([[0.0], [self.agent_spread], [self.interaction_spread]])
        pairs = product(AGENT_MULTIPLES.items(), INTERACTION_MULTIPLES.items())
        rows = [
            (np.log(chance * other), self.agent_spread * general, self.interaction_spread * own)
            for (general, chance), (own, other) in pairs
        ]
        return np.array(rows).T

    def noise_from(self, scatter: Floats, hits_needed: Sequence[float]) -> Floats:
        """Estimate each campaign's noise from `Tallies.scatter`, shrunk towards the overall noise.

        `hits_needed` is that of the first campaigns. Nothing is known of the others' gates.
        """
        coarse = np.ones(scatter.shape[1])
        coarse[: len(hits_needed)] = (self.hit_noise / self.noise / np.sqrt(hits_needed)).clip(1)
        squares, repeats, pull = scatter[0] / coarse**2, scatter[1], NOISE_PRIOR_TRIALS
        overall = (squares.sum() + pull * self.noise**2) / (repeats.sum() + pull)
        return np.asarray(coarse * np.sqrt((squares + pull * overall) / (repeats + pull)))

    def misfits(self, hits_needed: Sequence[float]) -> Floats:
        """The variance to add in each campaign. It is 0 with enough campaigns and large gates."""
        few = max(TUNED_CAMPAIGNS / len(hits_needed) - 1, 0) / (TUNED_CAMPAIGNS - 1)
        return np.asarray(self.misfit * few + self.coarse_misfit * _smallness(hits_needed))


def _smallness(hits_needed: Sequence[float]) -> Floats:
    """0 for a large gate, and nearly 1 for a gate of one hit."""
    return np.asarray(1 - np.minimum(np.array(hits_needed) / LARGE_GATE, 1))


def _level_precision(recorded: Bools) -> Floats:
    own, common = np.where(recorded[:, None], RECORDED_LEVELS, UNSEEN_LEVELS).T
    return np.linalg.inv(np.diag(own**2) + np.outer(common, common)).astype(float)


def blank_prior(assumptions: Assumptions, agents: int, campaigns: int) -> TablePrior:
    """The prior for agents that have no record."""
    precision = _level_precision(np.zeros(campaigns, dtype=bool))
    return prior_of_variants(assumptions.variants(), agents, precision)


def prior_of_variants(variants: Floats, agents: int, level_precision: Floats) -> TablePrior:
    """A prior with mean 0, from rows of each variant's log weight and its two spreads."""
    log_variants, general, particular = variants
    campaigns = len(level_precision)
    ones = np.ones((len(log_variants), 1, agents, campaigns))
    return TablePrior(
        log_variants=log_variants,
        log_shares=np.zeros(ones.shape[:3]),
        mean=0 * ones,
        loading=general[:, None, None, None] * ones,
        variance=particular[:, None, None, None] ** 2 * ones,
        level_mean=np.zeros((len(log_variants), campaigns)),
        level_precision=level_precision,
    )


def live_prior(
    assumptions: Assumptions, record: Tallies, hits_needed: Sequence[float]
) -> TablePrior:
    """The prior of live skills under gates."""
    agents, campaigns = len(record.trials), len(hits_needed)
    blank = blank_prior(assumptions, agents, campaigns)
    if not record.trials.any():
        return blank
    noise = assumptions.noise_from(record.scatter(), hits_needed)
    past = solve(
        blank_prior(assumptions, *record.trials.shape), record, noise, assumptions.score_weight
    )
    left = 1 - assumptions.coarse_loss * _smallness(hits_needed)
    precision = _level_precision(record.trials[:, :campaigns].sum(axis=0) > 0)
    return carried_over(assumptions, past, blank, left, precision)


def carried_over(
    assumptions: Assumptions,
    past: TablePosterior,
    blank: TablePrior,
    left: Floats,
    level_precision: Floats,
) -> TablePrior:
    """For each agent, a mixture of trusting and ignoring its record.

    Args:
        past: What the record says. Its first campaigns are the study's.
        blank: The prior without a record.
        left: The share of the usual carry-over that each campaign keeps.
    """
    campaigns = len(left)
    standing = past.row_means()[..., None]
    levels, kept = past.level_mean[:, :campaigns], past.kept[..., :campaigns]
    general = blank.loading * standing
    particular = past.cell_means()[..., :campaigns] - levels[:, None, None] - general

    holds, cell_holds = assumptions.carry_over * left, assumptions.campaign_carry_over * left
    # What the record leaves open of general skill is partly offset in the cells that it measured.
    unsettled = (holds - cell_holds * (1 - kept)) ** 2 / past.row_precision[..., None]
    mean = holds * general + cell_holds * particular
    loading = blank.loading * np.sqrt(unsettled + 1 - holds**2)
    variance = blank.variance * (1 - cell_holds**2 * (1 - kept))
    log_shares = blank.log_shares
    if assumptions.doubt:
        # Memorised answers inflate a record, here by one spread, so a better one is more suspect.
        log_odds = np.log(assumptions.doubt / (1 - assumptions.doubt)) + standing[..., 0] - 0.5
        log_shares = -np.logaddexp(0, np.concatenate([log_odds, -log_odds], axis=1))
        mean = np.concatenate([mean, blank.mean], axis=1)
        loading = np.concatenate([loading, blank.loading], axis=1)
        variance = np.concatenate([variance, blank.variance], axis=1)
    return TablePrior(
        log_variants=np.log(past.variants + 1e-3 * np.exp(blank.log_variants)),
        log_shares=log_shares,
        mean=mean,
        loading=loading,
        variance=variance,
        level_mean=levels,
        level_precision=level_precision,
    )
