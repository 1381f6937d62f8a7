"""Each recorded agent's smoothed prior, in the form that `labquota priors` prints."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from labquota_base.errors import InputError
from priors.record.records import Record
from priors.record.smoothing import smooth
from priors.summaries.intervals import beta_interval

MAX_PAIRS = 1_000_000


@dataclass(frozen=True)
class CampaignPrior:
    """The unweighted counts on one campaign, and the Beta prior with its 95% interval."""

    successes: float
    trials: int
    mean: float
    alpha: float
    beta: float
    low: float
    high: float


@dataclass(frozen=True)
class AgentPrior:
    """An agent's prior on each campaign. `estimate` is the average of their means."""

    name: str
    estimate: float
    campaigns: dict[str, CampaignPrior]


def estimate_priors(records: Sequence[Record], strength: float, pooling: float) -> list[AgentPrior]:
    """The priors of every recorded agent on every recorded campaign, best agent first."""
    successes: dict[tuple[str, str], float] = defaultdict(int)
    trials: Counter[tuple[str, str]] = Counter()
    for record in records:
        successes[record.agent, record.campaign] += record.successes
        trials[record.agent, record.campaign] += record.trials
    agents = list(dict.fromkeys(agent for agent, _ in trials))
    campaigns = list(dict.fromkeys(campaign for _, campaign in trials))
    if len(agents) * len(campaigns) > MAX_PAIRS:
        problem = f"{len(agents):,} agents on {len(campaigns):,} campaigns are past the limit"
        raise InputError(f"{problem} of {MAX_PAIRS:,} pairs", "Check which columns name them.")
    priors = []
    for agent, means in zip(agents, smooth(records, agents, campaigns, pooling), strict=True):
        own = {}
        for campaign, mean in zip(campaigns, means.tolist(), strict=True):
            shape = strength * mean, strength * (1 - mean)
            counts = successes[agent, campaign], trials[agent, campaign]
            own[campaign] = CampaignPrior(*counts, mean, *shape, *beta_interval(*shape))
        priors.append(AgentPrior(agent, float(means.mean()), own))
    return sorted(priors, key=lambda prior: (-round(prior.estimate, 12), prior.name))
