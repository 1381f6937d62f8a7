"""A hierarchical model of recorded results, sampled with PyMC.

A trial's margin divided by `noise[c]` is Normal(campaign[c] + agent[i] + interaction[i, c], 1).
So the trial is resolved with probability Phi(mean). A trial without gate scores reveals only the
sign of its margin.
"""

import logging
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from scipy.special import ndtr, ndtri
from scipy.stats import norm

from labquota_base.arrays import Floats
from priors.fit.convergence import Diagnostics, diagnose
from priors.record.margins import margin
from priors.record.records import Record
from priors.record.tallies import Tallies

CHAINS = 4
MOST_TUNING_DRAWS = 500
TYPICAL_NOISE = 0.2
TYPICAL_INTERACTION = 0.7

Tensor = Any  # PyTensor ships no usable types.


@dataclass(frozen=True)
class Spreads:
    """Standard deviations, in units of a trial's noise. Those left as None are estimated.

    Attributes:
        agent: Of the agents' effects.
        interaction: Of an agent's own strength or weakness on a campaign.
        campaign: Of the campaigns' effects about their common level.
        level: Of that level about 0.
        noise: The typical standard deviation of a margin, on the margin's scale.
        noise_scatter: Of the log of each campaign's noise about the log of `noise`.
    """

    agent: float | None = None
    interaction: float | None = None
    campaign: float | None = None
    level: float = 1.5
    noise: float | None = None
    noise_scatter: float = 0.4


@dataclass(frozen=True, eq=False)
class HierarchyFit:
    """Posterior draws. Each array has one row for each draw.

    Attributes:
        rates: Each agent's chance of success, averaged over `campaigns`.
        campaign_effects: A column for each of `campaigns`.
        spreads: The learnt ones among `agent_spread`, `interaction_spread`, `campaign_spread`
            and `noise`. Without gate scores there is no `noise`.
    """

    agents: tuple[str, ...]
    campaigns: tuple[str, ...]
    rates: Floats
    campaign_effects: Floats
    spreads: dict[str, Floats]
    scored_trials: int
    diagnostics: Diagnostics


class Cells(NamedTuple):
    """The sufficient statistics of the likelihood: weighted sums by agent and campaign."""

    passes: Floats
    failures: Floats
    scored: Floats
    margins: Floats
    squared_margins: Floats


def usable_margin(record: Record) -> float | None:
    """A single trial's margin, or None if the margin's sign contradicts the recorded outcome."""
    value = margin(record.discovery, record.learning) if record.trials == 1 else None
    if value is None or (abs(value) > 1e-9 and (value > 0) != bool(record.successes)):
        return None
    return value


def tally(records: Iterable[Record], agents: Sequence[str], campaigns: Sequence[str]) -> Cells:
    """Sum the records. Each trial counts once: by its margin if usable, or else by its outcome."""
    usable = [
        replace(record, discovery=None, learning=None) if usable_margin(record) is None else record
        for record in records
    ]
    sums = Tallies.of_records(usable, agents, campaigns)
    passes = sums.resolved - sums.scored_resolved
    failures = (sums.trials - sums.scored - passes).clip(0)
    return Cells(*np.array([passes, failures, sums.scored, sums.margins, sums.squares]))


def build_model(cells: Cells, fixed: Spreads) -> Any:
    """Build the PyMC model. Its variable `mean` holds the probit of each chance of success."""
    precision, pull = _approximate_outcomes(cells)
    precision += cells.scored
    # Roughly what each cell tells us about its agent and campaign, allowing for its interaction.
    information = precision / (1 + precision * TYPICAL_INTERACTION**2)
    with pm.Model() as model:
        agent_spread = _spread("agent_spread", fixed.agent)
        interaction_spread = _spread("interaction_spread", fixed.interaction)
        campaign_spread = _spread("campaign_spread", fixed.campaign)
        level = pm.Normal("level", 0, fixed.level)
        campaign = level + _effect("campaign", campaign_spread, information.sum(axis=0))
        agent = _effect("agent", agent_spread, information.sum(axis=1))
        additive = campaign + agent[:, None]
        if cells.scored.any():
            log_noise = _log_noise(fixed, precision.shape[1])
            scale = pt.exp(-log_noise)
            pull = pull + cells.margins * scale
        mean = additive + _effect(
            "interaction", interaction_spread, precision, pull - precision * additive
        )
        pm.Deterministic("campaign", campaign)
        pm.Deterministic("agent", agent)
        pm.Deterministic("mean", mean)

        if cells.passes.any() or cells.failures.any():
            outcomes = cells.passes * _log_phi(mean) + cells.failures * _log_phi(-mean)
            pm.Potential("outcomes", outcomes)
        if cells.scored.any():
            squares = scale * (cells.squared_margins * scale - 2 * cells.margins * mean)
            pm.Potential("margins", -squares / 2 - cells.scored * (mean**2 / 2 + log_noise))
    return model


def fit_hierarchy(
    records: Sequence[Record],
    agents: Sequence[str] = (),
    campaigns: Sequence[str] = (),
    *,
    fixed: Spreads | None = None,
    draws: int = 2000,
    target_accept: float = 0.9,
    seed: int = 0,
) -> HierarchyFit:
    """Sample the model. Check `diagnostics.problems` before using the result.

    Args:
        records: Every record informs the fit, whether or not its names are among those below.
        agents: Those whose rates are wanted; by default, all in the records.
        campaigns: Those that a rate is the mean over; by default, all in the records.
        fixed: The spreads that are known.
        draws: How many each chain keeps.
    """
    all_agents = tuple(dict.fromkeys([*agents, *(record.agent for record in records)]))
    all_campaigns = tuple(dict.fromkeys([*campaigns, *(record.campaign for record in records)]))
    agents, campaigns = tuple(agents) or all_agents, tuple(campaigns) or all_campaigns
    model = build_model(tally(records, all_agents, all_campaigns), fixed or Spreads())
    samples, divergences = _sample(model, draws, target_accept, seed)
    rates = ndtr(samples["mean"][..., : len(agents), : len(campaigns)]).mean(axis=-1)
    names = ("agent_spread", "interaction_spread", "campaign_spread", "noise")
    spreads = {name: samples[name] for name in names if name in samples}
    watched = spreads | {f"the rate of {name}": rates[..., i] for i, name in enumerate(agents)}
    return HierarchyFit(
        agents=agents,
        campaigns=campaigns,
        rates=rates.reshape(-1, len(agents)),
        campaign_effects=samples["campaign"][..., : len(campaigns)].reshape(-1, len(campaigns)),
        spreads={name: values.ravel() for name, values in spreads.items()},
        scored_trials=sum(usable_margin(record) is not None for record in records),
        diagnostics=diagnose(watched, divergences),
    )


def _spread(name: str, known: float | None) -> Tensor:
    # A spread of 1 already takes an even chance to 16% or 84%.
    return pm.HalfNormal(name, 1.5) if known is None else known


def _log_noise(fixed: Spreads, campaigns: int) -> Tensor:
    common = pt.log(fixed.noise or pm.LogNormal("noise", np.log(TYPICAL_NOISE), 1.0))
    if fixed.noise_scatter == 0:
        return common
    return pm.Normal("log_noise", common, fixed.noise_scatter, shape=campaigns)


def _approximate_outcomes(cells: Cells) -> tuple[Floats, Floats]:
    """A normal approximation to the outcomes' likelihood: its precision, and precision * mean."""
    trials = cells.passes + cells.failures
    share = (cells.passes + 0.5) / (trials + 1)
    precision = trials * norm.pdf(ndtri(share)) ** 2 / (share * (1 - share))
    return precision, precision * ndtri(share)


def _effect(name: str, spread: Tensor, precision: Floats, pull: Tensor = None) -> Tensor:
    """Normal(0, spread) effects, sampled as offsets from their approximate posterior.

    The usual centred form stalls on thin records, and the non-centred form on rich ones. This
    change of variables moves between the two, and with its Jacobian leaves the model as it is.
    """
    shrinkage = 1 / (1 + precision * spread**2)
    offsets = pm.Flat(f"{name}_offset", shape=precision.shape)
    standard = pt.sqrt(shrinkage) * offsets
    if pull is not None:  # A pull of 0 would make PyTensor's graph rewriter loop.
        standard += shrinkage * spread * pull
    pm.Potential(f"{name}_prior", (pt.log(shrinkage) - standard**2) / 2)
    return spread * standard


def _log_phi(value: Tensor) -> Tensor:
    # The floor keeps 0 times the log finite in a cell with no such outcome.
    return pt.log(pt.erfc(-value / np.sqrt(2)) / 2 + 1e-300)


def _sample(
    model: Any, draws: int, target_accept: float, seed: int
) -> tuple[dict[str, Floats], int]:
    """Run NUTS. Returns plain arrays, because PyMC 5 and 6 use different containers."""
    logging.getLogger("pymc").setLevel(logging.ERROR)
    # Only the gradient runs often enough to be worth compiling, and Numba needs no C compiler.
    with warnings.catch_warnings(), pytensor.config.change_flags(mode="FAST_COMPILE", cxx=""):
        warnings.simplefilter("ignore")  # The diagnostics say what matters.
        step = pm.NUTS(target_accept=target_accept, model=model, compile_kwargs={"mode": "NUMBA"})
        rng = np.random.default_rng(seed)
        # Chains that start apart let R-hat see a failure to mix.
        starts = [
            {
                variable.name: rng.uniform(-1, 1, variable.type.shape)
                for variable in model.free_RVs
                if variable.name.endswith("_offset")
            }
            for _ in range(CHAINS)
        ]
        result = pm.sample(
            draws,
            tune=min(draws, MOST_TUNING_DRAWS),
            chains=CHAINS,
            cores=1,
            nuts_sampler="pymc",
            step=step,
            initvals=starts,
            random_seed=seed,
            progressbar=False,
            compute_convergence_checks=False,
            model=model,
        )
    samples = {str(name): result.posterior[name].values for name in result.posterior.data_vars}
    return samples, int(result.sample_stats["diverging"].values.sum())
