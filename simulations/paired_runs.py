"""Makes the paired runs that the outcome model learns from."""

import math
from collections.abc import Mapping, Sequence
from itertools import cycle, islice, product

import numpy as np

from labquota_base.errors import InputError
from priors.outcome.pairs import PairedRun
from scheduler.campaigns.agent import Agent
from scheduler.campaigns.campaign import Campaign
from scheduler.campaigns.judging.gates import normalised, passes
from scheduler.campaigns.loading import resplit
from scheduler.studyfile.study import Study
from simulations.agents.study_agent import agents_of
from simulations.calibration import with_auto_gates
from simulations.progress import progress_bar
from simulations.sources.cache import digest
from simulations.sources.runs import full_quotas, run_trial

# Runs on one split are alike, so many splits of a few pairs teach more than a few of many.
PAIRS_PER_SPLIT = 3
ON_TRACK_SHARE = 1 / 3
_FIRST_SPLIT_SEED = 2_000_000  # Far from any seed that a study is likely to have.


def varying_quotas(campaign: Campaign, rng: np.random.Generator) -> tuple[int, ...]:
    """Random quotas like those of real policies: full until the last round, or mixed with gaps."""
    rounds, batch = campaign.rounds, campaign.batch
    while True:
        partial = rng.integers(1, max(batch, 2), size=rounds)
        quotas = np.choose(rng.choice(3, size=rounds, p=[0.25, 0.45, 0.3]), [0, partial, batch])
        if rng.random() < ON_TRACK_SHARE:
            quotas[:-1] = batch
        if quotas.any():
            return tuple(quotas.tolist())


def paired_run(
    campaign: Campaign, name: str, agent: Agent, quotas: Sequence[int], seed: int
) -> PairedRun:
    """A run under `quotas`, labelled by a full-budget run with the same randomness."""
    varied = run_trial(campaign, agent, quotas, np.random.default_rng(seed))
    full = run_trial(campaign, agent, full_quotas(campaign), np.random.default_rng(seed))
    so_far = (np.concatenate(varied.orders[: done + 1]) for done in range(campaign.rounds))
    resolved = passes(normalised(full.discovery, campaign.discovery.need))
    if campaign.learning:
        resolved = resolved and passes(normalised(full.learning, campaign.learning.need))
    return PairedRun(
        agent=name,
        campaign=campaign.name,
        # Where a campaign has no random split, all its splits are one instance.
        instance=campaign.fingerprint[:16],
        batch=campaign.batch,
        needed=float(campaign.discovery.hits_needed),
        quotas=tuple(quotas),
        discovery=tuple(
            float(campaign.discovery.score(rows, campaign.values[rows]).score) for rows in so_far
        ),
        resolved=resolved,
    )


def make_paired_runs(
    campaigns: Sequence[Campaign], agents: Mapping[str, Agent], splits: Sequence[int]
) -> list[PairedRun]:
    """A few pairs on each split of each campaign, with the agents taking turns.

    The campaigns keep their gates; only their seed and held-out designs are drawn again.
    """
    turns, pairs = cycle(agents), []
    total = len(campaigns) * len(splits) * PAIRS_PER_SPLIT
    with progress_bar("Pairing runs", "pair", total) as bar:
        for campaign, split in product(campaigns, splits):
            instance = resplit(campaign, split)
            for turn, name in enumerate(islice(turns, PAIRS_PER_SPLIT)):
                rng = np.random.default_rng(int(digest(campaign.name, split, turn), 16))
                quotas, seed = varying_quotas(instance, rng), int(rng.integers(2**63))
                pairs.append(paired_run(instance, name, agents[name], quotas, seed))
                bar.update()
    return pairs


def study_pairs(study: Study, count: int) -> list[PairedRun]:
    """About `count` pairs of a study's built-in agents, on splits that the study does not use."""
    agents = agents_of(study)
    campaigns = [
        campaign
        for campaign in study.campaigns
        if not np.isnan(campaign.values[:, 0]).any()
        and resplit(campaign, _FIRST_SPLIT_SEED).fingerprint != campaign.fingerprint
    ]
    if not agents or not campaigns:
        raise InputError(
            "Paired runs need a built-in agent, and a recorded campaign whose seed or held-out "
            "designs are drawn by lot",
            "For other agents, give a table of their runs with --pairs.",
        )
    splits = math.ceil(count / (len(campaigns) * PAIRS_PER_SPLIT))
    seeds = range(_FIRST_SPLIT_SEED, _FIRST_SPLIT_SEED + splits)
    return make_paired_runs([with_auto_gates(each) for each in campaigns], agents, seeds)
