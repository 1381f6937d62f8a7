"""Turns a user's record and paired runs into settings for a study."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from labquota_base.errors import LabquotaError
from priors.fit.convergence import Diagnostics
from priors.fit.smoothing_match import match_smoothing
from priors.outcome.evaluation import Estimate, Evaluation, brier_advantage, evaluate
from priors.outcome.model import OutcomeModel, default_outcome_model
from priors.outcome.pairs import PairedRun
from priors.outcome.training import fit_outcome_model, split_by_instance
from priors.record.records import Record

RACE_OPTIONS = ("agent_spread", "interaction_spread", "noise")


class FitError(LabquotaError):
    """The sampler did not converge, so no settings are suggested."""


@dataclass(frozen=True)
class Posterior:
    """A posterior median with its central 90% interval."""

    median: float
    low: float
    high: float


@dataclass(frozen=True)
class Suggestion:
    """The study settings that the recorded results suggest.

    Attributes:
        options: For the policy `race`. Without gate scores there is no `noise`.
        spreads: The posterior of each spread.
    """

    prior_strength: float
    pooling: float
    options: dict[str, float]
    spreads: dict[str, Posterior]
    trials: int
    scored_trials: int
    diagnostics: Diagnostics


@dataclass(frozen=True)
class OwnModel:
    """An outcome model fitted to the user's own agents, and evaluated on held-out instances.

    Attributes:
        advantage: The default model's Brier score on those instances minus this model's.
    """

    model: OutcomeModel
    evaluation: Evaluation
    advantage: Estimate


def suggest_settings(
    records: Sequence[Record],
    campaigns: Sequence[str],
    waves: int,
    *,
    draws: int = 2000,
    target_accept: float = 0.9,
    seed: int = 0,
) -> Suggestion:
    """Fit the hierarchical model, for a study of `waves` waves on `campaigns`.

    Raises:
        FitError: The sampler did not converge.
    """
    from priors.fit.hierarchy import fit_hierarchy  # PyMC takes seconds to import.

    everywhere = tuple(dict.fromkeys([*campaigns, *(record.campaign for record in records)]))
    fit = fit_hierarchy(
        records, (), everywhere, draws=draws, target_accept=target_accept, seed=seed
    )
    if fit.diagnostics.problems:
        remedy = f"--draws {max(2 * draws, 2000)}"
        if fit.diagnostics.divergences:
            remedy += f" --target-accept {1 - (1 - target_accept) / 5:.6g}"
        raise FitError(
            f"The fit failed, so nothing is suggested: {'; '.join(fit.diagnostics.problems)}. "
            f"Try again with {remedy}. If that fails too, record more trials or keep the defaults."
        )
    smoothing = match_smoothing(
        records,
        campaigns,
        dict(zip(everywhere, fit.campaign_effects.T, strict=True)),
        fit.spreads["agent_spread"],
        fit.spreads["interaction_spread"],
        waves,
        seed,
    )
    spreads = {
        name: Posterior(*np.quantile(values, [0.5, 0.05, 0.95]).tolist())
        for name, values in fit.spreads.items()
    }
    options = {
        name: float(f"{min(max(spreads[name].median, 0.001), 100):.2g}")
        for name in RACE_OPTIONS
        if name in spreads
    }
    trials = sum(record.trials for record in records)
    return Suggestion(*smoothing, options, spreads, trials, fit.scored_trials, fit.diagnostics)


def fit_own_model(pairs: Sequence[PairedRun]) -> OwnModel:
    """Train on half of the instances, calibrate on a quarter, and evaluate on the rest."""
    first, calibration, second, unseen = split_by_instance(pairs, 4)
    model = fit_outcome_model(first + second, calibration)
    advantage = brier_advantage(model, default_outcome_model(), unseen)
    return OwnModel(model, evaluate(model, unseen), advantage)
