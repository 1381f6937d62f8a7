"""Fits the outcome model to paired runs."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.optimize import minimize
from scipy.special import betaln, expit
from sklearn.linear_model import LogisticRegression

from labquota_base.arrays import Bools, Floats
from labquota_base.errors import InputError
from priors.outcome.model import HIT_TERMS, STAGE_TERMS, OutcomeModel, hit_terms, label_terms
from priors.outcome.pairs import PairedRun

FEWEST_OF_EACH_OUTCOME = 5

# Combinations of the stage terms (1, s, s^2, elapsed) that are never negative, s being the root
# of the share used: (1 - s)^2, 2s(1 - s), s^2, elapsed and 1 - elapsed.
_STAGE_SHAPES = np.array(
    [[1, -2, 1, 0], [0, 2, -2, 0], [0, 0, 1, 0], [0, 0, 0, 1], [1, 0, 0, -1]], dtype=float
).T
_LEVELS = STAGE_TERMS - 1  # The constant is the regression's own intercept.
# Turns `label_terms` into the levels, then the slopes when ahead of pace, then those when behind.
_BASIS = np.hstack(
    [
        np.eye(3 * STAGE_TERMS)[:, 1:STAGE_TERMS],
        np.kron([[0], [1], [-1]], _STAGE_SHAPES),
        np.kron([[0], [0], [1]], _STAGE_SHAPES),
    ]
)


def split_by_instance(pairs: Sequence[PairedRun], parts: int) -> list[list[PairedRun]]:
    """Split the pairs by instance, spreading each campaign over as many parts as possible."""
    instances = sorted({(pair.campaign, pair.instance) for pair in pairs})
    if len(instances) < parts:
        raise InputError(
            f"The paired runs come from {len(instances)} instance(s), and {parts} are needed",
            "Record runs on more campaigns, or on more splits of one.",
        )
    part_of = {instance: place % parts for place, instance in enumerate(instances)}
    dealt: list[list[PairedRun]] = [[] for _ in range(parts)]
    for pair in pairs:
        dealt[part_of[pair.campaign, pair.instance]].append(pair)
    return dealt


def fit_outcome_model(
    training: Sequence[PairedRun], calibration: Sequence[PairedRun]
) -> OutcomeModel:
    """Train the classifier on `training` and calibrate it on `calibration`.

    The model of hit rates is fitted to both.
    """
    seen = {(pair.campaign, pair.instance) for pair in training}
    if any((pair.campaign, pair.instance) in seen for pair in calibration):
        raise ValueError("an instance may be used for training or for calibration, not both")
    weights = _monotone_weights(*_labelled(training, "training"))
    terms, labels = _labelled(calibration, "calibration")
    weights = _calibrated(weights, terms, labels)
    hit_weights, concentration = _fit_hits([*training, *calibration])
    return OutcomeModel(
        tuple(weights.tolist()), float(labels.mean()), tuple(hit_weights.tolist()), concentration
    )


def _labelled(pairs: Sequence[PairedRun], purpose: str) -> tuple[Floats, Bools]:
    outcomes = [pair.resolved for pair in pairs if pair.histories()]
    resolved, unresolved = outcomes.count(True), outcomes.count(False)
    if min(resolved, unresolved) < FEWEST_OF_EACH_OUTCOME:
        raise InputError(
            f"The {purpose} instances have {resolved} resolved and {unresolved} unresolved pairs",
            f"At least {FEWEST_OF_EACH_OUTCOME} of each are needed: add pairs, or set gates that "
            "some runs pass and some miss.",
        )
    rows = [(label_terms(h), pair.resolved) for pair in pairs for h in pair.histories()]
    return np.array([terms for terms, _ in rows]), np.array([label for _, label in rows])


def _regression(terms: Floats, labels: Bools, prior_variance: float) -> Any:
    regression = LogisticRegression(max_iter=2000)
    renamed = "alpha" in regression.get_params()  # scikit-learn 1.10 replaces C by its inverse.
    regression.set_params(**({"alpha": 1 / prior_variance} if renamed else {"C": prior_variance}))
    return regression.fit(terms, labels)


def _monotone_weights(terms: Floats, labels: Bools) -> Floats:
    """Fit a logistic regression that is monotone in hits, by dropping negative slopes."""
    basis = _BASIS
    while True:
        fitted = _regression(terms @ basis, labels, prior_variance=3.0)
        slopes = fitted.coef_[0, _LEVELS:]
        if (slopes >= 0).all():
            weights: Floats = basis @ fitted.coef_[0]
            weights[0] += fitted.intercept_[0]
            return weights
        basis = np.delete(basis, _LEVELS + slopes.argmin(), axis=1)


def _calibrated(weights: Floats, terms: Floats, labels: Bools) -> Floats:
    """Apply Platt scaling to the weights."""
    fitted = _regression((terms @ weights)[:, None], labels, prior_variance=10.0)
    scale, shift = float(fitted.coef_[0, 0]), float(fitted.intercept_[0])
    if scale <= 0:
        # What was learnt does not carry over, so a history is no evidence.
        scale, shift = 0.0, float(np.log(labels.mean() / (1 - labels.mean())))
    scaled = scale * weights
    scaled[0] += shift
    return scaled


def _fit_hits(pairs: Sequence[PairedRun]) -> tuple[Floats, float]:
    """Fit a beta-binomial model to the hits of each funded round, by maximum likelihood."""
    steps = [(pair, step) for pair in pairs for step in pair.steps()]
    terms = np.array(
        [hit_terms(s.before, pair.full_budget, s.after.elapsed, pair.resolved) for pair, s in steps]
    )
    quotas = np.array([step.quota for _, step in steps])
    hits = np.array([step.after.hits - step.before.hits for _, step in steps]).clip(0, quotas)
    # The start predicts rounds that are on course for the gate. A weak penalty towards it fixes
    # the weights that the data cannot identify, as when all pairs come from one campaign.
    start = np.zeros(HIT_TERMS + 1)
    start[1], start[-1] = 1.0, np.log(10)

    def cost(parameters: Floats) -> float:
        rate, concentration = expit(terms @ parameters[:-1]), np.exp(parameters[-1])
        alpha, beta = rate * concentration + 1e-9, (1 - rate) * concentration + 1e-9
        likelihood = betaln(alpha + hits, beta + quotas - hits) - betaln(alpha, beta)
        return float(0.05 * np.square(parameters - start).sum() - likelihood.sum()) / len(hits)

    bounds = [(None, None)] * HIT_TERMS + [(np.log(0.1), np.log(1000))]
    best = minimize(cost, start, method="L-BFGS-B", bounds=bounds).x
    return best[:-1], float(np.exp(best[-1]))
