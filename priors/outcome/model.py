"""Predicts the outcome that a trial would have at full budget, from its history so far.

The model sees only what a live lab sees: hits, the hits that the gate asks for, and how much of
the budget and of the rounds has gone.
"""

import json
import math
from dataclasses import asdict, dataclass
from functools import cache, cached_property
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

from pydantic import TypeAdapter, ValidationError

from labquota_base.errors import InputError
from labquota_base.files import write_file

STAGE_TERMS = 4
LABEL_TERMS = 3 * STAGE_TERMS
HIT_TERMS = 7


class History(NamedTuple):
    """A trial's progress so far, in terms that are comparable across campaigns.

    Attributes:
        hits: The normalised discovery score so far, times `needed`.
        needed: About how many hits pass the discovery gate.
        used: The share of the full budget that the trial has been offered.
        elapsed: The share of the rounds that had gone when it was last funded.
    """

    hits: float
    needed: float
    used: float
    elapsed: float

    @property
    def pace(self) -> float:
        """The log ratio of its hits to those of a trial that is exactly on course to pass."""
        return math.log((self.hits + 1) / (self.used * self.needed + 1))


def label_terms(history: History) -> list[float]:
    """The classifier's features: intercept, pace and negative pace, times each stage term."""
    stage = (1.0, math.sqrt(history.used), history.used, history.elapsed)
    pace = history.pace
    return [factor * term for factor in (1.0, pace, min(pace, 0.0)) for term in stage]


def hit_terms(history: History, full_budget: int, elapsed: float, resolved: bool) -> list[float]:
    """The features that predict the hit rate of the round that ends at `elapsed`."""
    on_course = min(max(history.needed / full_budget, 0.005), 0.995)
    return [
        1.0,
        math.log(on_course / (1 - on_course)),
        history.pace,
        math.sqrt(history.used),
        elapsed,
        float(resolved),
        float(resolved) * math.sqrt(history.used),
    ]


@dataclass(frozen=True)
class OutcomeModel:
    """A calibrated classifier of outcomes, and a beta-binomial model of the next round's hits.

    Attributes:
        label_weights: Turn `label_terms` into the log odds of a resolved outcome.
        base_rate: The share of resolved outcomes among the runs that calibrated those odds.
        hit_weights: Turn `hit_terms` into the log odds that a design is a hit.
        hit_concentration: The sum of the Beta parameters of that rate; lower is more variable.
    """

    label_weights: tuple[float, ...]
    base_rate: float
    hit_weights: tuple[float, ...]
    hit_concentration: float

    def __post_init__(self) -> None:
        if (len(self.label_weights), len(self.hit_weights)) != (LABEL_TERMS, HIT_TERMS):
            raise ValueError(f"needs {LABEL_TERMS} label weights and {HIT_TERMS} hit weights")
        if not all(map(math.isfinite, (*self.label_weights, *self.hit_weights))):
            raise ValueError("needs finite weights")
        if not (0 < self.base_rate < 1 and 0 < self.hit_concentration < math.inf):
            raise ValueError("needs a base rate between 0 and 1 and a positive concentration")

    @cached_property
    def base_log_odds(self) -> float:
        return math.log(self.base_rate / (1 - self.base_rate))

    def log_ratio(self, history: History) -> float:
        """The log likelihood ratio L(1) / L(0): the classifier's log odds minus the base rate's."""
        if history.used == 0:
            return 0.0
        return _dot(self.label_weights, label_terms(history)) - self.base_log_odds

    def probability(self, history: History) -> float:
        """The chance of a resolved outcome, for an agent like those in the training data."""
        return logistic(self.log_ratio(history) + self.base_log_odds)

    def hit_rate(self, history: History, full_budget: int, elapsed: float, resolved: bool) -> float:
        """The mean hit rate of the round that ends at `elapsed`, given the outcome."""
        return logistic(_dot(self.hit_weights, hit_terms(history, full_budget, elapsed, resolved)))


def logistic(log_odds: float) -> float:
    """The logistic function, clipped so that the result is strictly between 0 and 1."""
    return 1 / (1 + math.exp(-min(max(log_odds, -30.0), 30.0)))


def _dot(weights: tuple[float, ...], terms: list[float]) -> float:
    return sum(map(float.__mul__, terms, weights))


def write_outcome_model(model: OutcomeModel, path: Path, evaluation: object = None) -> None:
    """Save a model as JSON. The evaluation is included for people who read the file."""
    document = {"format_version": 1, **asdict(model), "evaluation": evaluation}
    write_file(path, json.dumps(document, indent=2) + "\n")


def read_outcome_model(path: Path) -> OutcomeModel:
    """Open a saved model."""
    remedy = "Write it again with `labquota fit`, or leave `outcome_model` out of the study."
    try:
        document = json.loads(path.read_bytes())
        if isinstance(document, dict) and document.get("format_version") in range(2, 1000):
            raise InputError("a newer labquota wrote this model", "Upgrade labquota.", path)
        if not isinstance(document, dict) or document.get("format_version") != 1:
            raise InputError("this is not an outcome model of format 1", remedy, path)
        return TypeAdapter(OutcomeModel).validate_python(document)
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"]))
        raise InputError(first["msg"], remedy, path, place) from error
    except (OSError, ValueError) as error:
        raise InputError(f"cannot read the outcome model: {error}", remedy, path) from error


@cache
def default_outcome_model() -> OutcomeModel:
    """The model that ships with labquota."""
    return read_outcome_model(Path(str(files("priors.outcome") / "default_outcome_model.json")))
