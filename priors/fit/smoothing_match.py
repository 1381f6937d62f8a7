"""Finds the kappa and lambda with which the published prior best mimics a hierarchical fit."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import betaln, ndtr

from labquota_base.arrays import Floats
from priors.record.records import Record
from priors.record.smoothing import smooth

CANDIDATES = (0.25, 0.5, 0.75, 1.0, 1.5, 2.0, 3.0, 4.0, 6.0, 8.0, 12.0, 16.0, 24.0, 32.0, 64.0)
SIMULATED_CELLS = 20_000


class Smoothing(NamedTuple):
    prior_strength: float
    pooling: float


def match_smoothing(
    records: Sequence[Record],
    campaigns: Sequence[str],
    campaign_effects: Mapping[str, Floats],
    agent_spread: Floats,
    interaction_spread: Floats,
    live_trials: int,
    seed: int = 0,
) -> Smoothing:
    """Choose the candidates that best predict live outcomes of agents drawn from the posterior.

    Each simulated agent gets a record of the size and weights of a real agent's, and then
    `live_trials` trials on each of `campaigns`. The score is the log probability of their outcomes
    under the Beta priors that the record gives.
    """
    rng = np.random.default_rng(seed)
    count = max(SIMULATED_CELLS // len(campaign_effects), 100)
    draws = rng.integers(len(agent_spread), size=count)
    agent_effects = rng.normal(0, agent_spread[draws])
    chances = {
        name: ndtr(effects[draws] + agent_effects + rng.normal(0, interaction_spread[draws]))
        for name, effects in campaign_effects.items()
    }
    sizes: dict[str, Counter[tuple[str, float]]] = {}
    for record in records:
        sizes.setdefault(record.agent, Counter())[record.campaign, record.weight] += record.trials
    layouts, names = list(sizes.values()), [str(number) for number in range(count)]
    simulated = [
        Record(name, campaign, int(rng.binomial(n, chances[campaign][i])), n, weight=weight)
        for i, name in enumerate(names)
        for (campaign, weight), n in layouts[i % len(layouts)].items()
    ]
    # One trial would say nothing of kappa.
    trials = max(live_trials, 2)
    resolved = rng.binomial(trials, np.array([chances[name] for name in campaigns]).T)

    scores = {}
    for pooling in CANDIDATES:
        means = smooth(simulated, names, campaigns, pooling)
        for strength in CANDIDATES:
            alpha, beta = strength * means, strength * (1 - means)
            chance = betaln(alpha + resolved, beta + trials - resolved) - betaln(alpha, beta)
            scores[Smoothing(strength, pooling)] = float(chance.sum())
    return max(scores, key=scores.__getitem__)
