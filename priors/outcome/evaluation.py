"""Measures how well an outcome model predicts paired runs that it was not trained on."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from labquota_base.arrays import Bools, Floats, Ints
from labquota_base.errors import InputError
from priors.outcome.model import OutcomeModel
from priors.outcome.pairs import PairedRun

RESAMPLES = 2000
CHANCE_BANDS = (0.0, 0.1, 0.2, 0.4, 0.6, 0.8, 1.0)
BUDGET_BANDS = (0.0, 0.25, 0.5, 1.0)


@dataclass(frozen=True)
class Estimate:
    """A mean with its 95% bootstrap interval. Whole pairs are resampled."""

    value: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.value:.3f} ({self.low:.3f} to {self.high:.3f})"


@dataclass(frozen=True)
class Group:
    """The model's predictions for one group of histories.

    Attributes:
        predicted: Their mean predicted chance.
        predicted_from_own_rate: The same when the model's likelihood ratio updates the agent's
            own rate on other instances, as it does in a study.
        observed: The share of them whose pair was resolved.
        base_brier: The Brier score of always predicting that share.
        gain: `base_brier` minus `brier`.
        gain_on_own_rate: How much the likelihood ratio lowers the Brier score of the own rate.
    """

    name: str
    histories: int
    predicted: float
    predicted_from_own_rate: float
    observed: Estimate
    brier: Estimate
    base_brier: float
    gain: Estimate
    gain_on_own_rate: Estimate


@dataclass(frozen=True)
class Evaluation:
    """Scores over all histories, and split by agent strength, budget used and predicted chance."""

    pairs: int
    instances: int
    overall: Group
    by_strength: tuple[Group, ...]
    by_budget: tuple[Group, ...]
    calibration: tuple[Group, ...]


def evaluate(model: OutcomeModel, pairs: Sequence[PairedRun]) -> Evaluation:
    """Score a model on every unfinished history of the pairs."""
    owners, labels, ratios = _predict(model, pairs)
    chances = expit(ratios + model.base_log_odds)
    own_rates = _rates_elsewhere(pairs)[owners]
    predictions = np.array([chances, own_rates, expit(ratios + logit(own_rates))])
    used = np.array([history.used for pair in pairs for history in pair.histories()])

    def groups(members: dict[str, Bools]) -> tuple[Group, ...]:
        return tuple(
            _group(name, owners[rows], labels[rows], predictions[:, rows])
            for name, rows in members.items()
            if rows.any()
        )

    strong = _is_strong(pairs)[owners]
    return Evaluation(
        pairs=len(np.unique(owners)),
        instances=len({(pair.campaign, pair.instance) for pair in pairs}),
        overall=_group("all", owners, labels, predictions),
        by_strength=groups({"weak agents": ~strong, "strong agents": strong}),
        by_budget=groups(_bands(used, BUDGET_BANDS, "of the budget")),
        calibration=groups(_bands(chances, CHANCE_BANDS, "predicted")),
    )


def brier_advantage(
    model: OutcomeModel, rival: OutcomeModel, pairs: Sequence[PairedRun]
) -> Estimate:
    """How much lower the model's Brier score is than the rival's, on the same histories."""
    owners, labels, ratios = _predict(model, pairs)
    ours = np.square(expit(ratios + model.base_log_odds) - labels)
    theirs = np.square(expit(_predict(rival, pairs)[2] + rival.base_log_odds) - labels)
    return _bootstrap(theirs - ours, owners)


def _predict(model: OutcomeModel, pairs: Sequence[PairedRun]) -> tuple[Ints, Floats, Floats]:
    """For each history: the index of its pair, its label and its log likelihood ratio."""
    rows = [(k, history) for k, pair in enumerate(pairs) for history in pair.histories()]
    if not rows:
        raise InputError("No paired run has an unfinished history", "Record each of its rounds.")
    owners = np.array([k for k, _ in rows])
    labels = np.array([pair.resolved for pair in pairs], dtype=float)[owners]
    return owners, labels, np.array([model.log_ratio(history) for _, history in rows])


def _is_strong(pairs: Sequence[PairedRun]) -> Bools:
    """Whether each pair's agent passes more often than the median agent."""
    _, agents = np.unique([pair.agent for pair in pairs], return_inverse=True)
    rates = np.bincount(agents, [pair.resolved for pair in pairs]) / np.bincount(agents)
    return np.asarray(rates > np.median(rates))[agents]


def _rates_elsewhere(pairs: Sequence[PairedRun]) -> Floats:
    """For each pair, its agent's pass rate on the other instances, which avoids label leakage."""
    runs: Counter[tuple[str, ...]] = Counter()
    resolved: Counter[tuple[str, ...]] = Counter()
    keys = [((pair.agent,), (pair.agent, pair.campaign, pair.instance)) for pair in pairs]
    for pair, both in zip(pairs, keys, strict=True):
        runs.update(both)
        resolved.update(both if pair.resolved else ())
    return np.array(
        [(resolved[all_] - resolved[own] + 1) / (runs[all_] - runs[own] + 2) for all_, own in keys]
    )


def _bands(values: Floats, edges: tuple[float, ...], suffix: str) -> dict[str, Bools]:
    band = np.searchsorted(edges[1:-1], values)
    return {
        f"{edges[k]:.0%} to {edges[k + 1]:.0%} {suffix}": band == k for k in range(len(edges) - 1)
    }


def _group(name: str, owners: Ints, labels: Floats, predictions: Floats) -> Group:
    chances, own_rates, from_own = predictions
    own_gains = np.square(own_rates - labels) - np.square(from_own - labels)
    errors, base_errors = np.square(chances - labels), np.square(labels.mean() - labels)
    return Group(
        name=name,
        histories=len(labels),
        predicted=float(chances.mean()),
        predicted_from_own_rate=float(from_own.mean()),
        observed=_bootstrap(labels, owners),
        brier=_bootstrap(errors, owners),
        base_brier=float(base_errors.mean()),
        gain=_bootstrap(base_errors - errors, owners),
        gain_on_own_rate=_bootstrap(own_gains, owners),
    )


def _bootstrap(values: Floats, owners: Ints) -> Estimate:
    """Bootstrap a mean. A pair's histories share one label, so they are resampled together."""
    _, places, counts = np.unique(owners, return_inverse=True, return_counts=True)
    sums, rng = np.bincount(places, values), np.random.default_rng(0)
    draws = (rng.integers(len(sums), size=len(sums)) for _ in range(RESAMPLES))
    low, high = np.quantile([sums[d].sum() / counts[d].sum() for d in draws], [0.025, 0.975])
    return Estimate(float(values.mean()), float(low), float(high))
