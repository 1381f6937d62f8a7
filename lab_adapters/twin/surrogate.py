"""A model of each readout, fitted to the designs that have been measured."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from labquota_base.arrays import Floats, Ints
from labquota_base.errors import InputError

MIN_MEASURED = 5
FOLDS = 5
_TREES = 60
_DRAWN_TREES, _DRAWN_NOISE = 5, 0.4  # Chosen on the tuning world.
_MOST_VALIDATED = 2_000  # Keeps `check` quick. On a larger table the error is overstated.
_MOST_TUNED, _MOST_FITTED = 250, 3_000  # A Gaussian process costs the cube of its rows.


@dataclass(frozen=True)
class Accuracy:
    """How well one readout is predicted for designs that the model has not seen.

    Attributes:
        rmse: The cross-validated root mean square error, in the readout's units.
        r2: The share of variance explained. At 0, the mean would predict as well.
    """

    readout: str
    measured: int
    rmse: float
    r2: float

    def __str__(self) -> str:
        return (
            f"{self.readout} from {self.measured:,} measured designs: "
            f"cross-validated error {self.rmse:.3g}, R2 {self.r2:.2f}"
        )


class Surrogate:
    """Extremely randomised trees: they need no tuning, and stay within the measured range."""

    def __init__(self, features: Floats, values: Floats, readouts: Sequence[str]) -> None:
        self._features = features
        self._values = values
        self._readouts = readouts
        self._known = [np.flatnonzero(~np.isnan(column)) for column in values.T]

    def check(self) -> None:
        """Raise an InputError unless there are enough readings to fit and validate."""
        for name, rows in zip(self._readouts, self._known, strict=True):
            if len(rows) < MIN_MEASURED:
                raise InputError(
                    f"a twin needs {MIN_MEASURED} or more designs with a value of {name!r}, "
                    f"and has {len(rows)}",
                    "Fill some in, or name a live lab and have `labquota prepare` measure the "
                    "seed and held-out designs.",
                )

    @cached_property
    def completed(self) -> Floats:
        """The recorded values, and a prediction wherever there is none."""
        self.check()
        values = self._values.copy()
        for column, known in enumerate(self._known):
            if len(gaps := np.flatnonzero(np.isnan(values[:, column]))):
                values[gaps, column] = self._predict(column, known, gaps)
        return values

    def scattered(self, seed: int) -> Floats:
        """As `completed`, with each prediction off by one of the model's own errors.

        Bare predictions are smoother than any real response, and would flatter every agent.
        """
        return self._with_errors(self.completed.copy(), 1.0, seed)

    def drawn(self, seed: int) -> Floats:
        """One of the tables that the readings allow, from a few trees and a little noise.

        From few readings, most of a model's error is structure that it has missed, which agents can
        learn. A few trees have such errors. As noise, they would make every agent fail.
        """
        values = self._values.copy()
        for column, known in enumerate(self._known):
            if len(gaps := np.flatnonzero(np.isnan(values[:, column]))):
                values[gaps, column] = self._forest(column, known, gaps, _DRAWN_TREES, seed)
        return self._with_errors(values, _DRAWN_NOISE, seed)

    def _with_errors(self, values: Floats, share: float, seed: int) -> Floats:
        rng = np.random.default_rng(seed)
        for column, errors in enumerate(self._errors):
            recorded = self._values[:, column]
            gaps = np.isnan(recorded)
            drawn = values[gaps, column] + share * rng.choice(errors, int(gaps.sum()))
            values[gaps, column] = np.clip(drawn, np.nanmin(recorded), np.nanmax(recorded))
        return values

    @cached_property
    def accuracy(self) -> tuple[Accuracy, ...]:
        """The cross-validated error of each readout."""
        found = []
        for column, (name, errors) in enumerate(zip(self._readouts, self._errors, strict=True)):
            known = self._values[self._known[column], column]
            square, variance = float(np.mean(errors**2)), float(known.var())
            r2 = 1 - square / variance if variance else 0.0
            found.append(Accuracy(name, len(known), math.sqrt(square), r2))
        return tuple(found)

    @cached_property
    def _errors(self) -> list[Floats]:
        """For each readout, measured less predicted, by a model that had not seen the design."""
        self.check()
        errors = []
        for column, known in enumerate(self._known):
            rows = np.random.default_rng(0).permutation(known)[:_MOST_VALIDATED]
            parts = [
                self._values[fold, column] - self._predict(column, np.setdiff1d(rows, fold), fold)
                for fold in np.array_split(rows, FOLDS)
            ]
            errors.append(np.concatenate(parts))
        return errors

    def _predict(self, column: int, known: Ints, wanted: Ints) -> Floats:
        return self._forest(column, known, wanted, _TREES, 0)

    def _forest(self, column: int, known: Ints, wanted: Ints, trees: int, seed: int) -> Floats:
        from sklearn.ensemble import ExtraTreesRegressor  # Slow to import.

        model = ExtraTreesRegressor(trees, max_features=0.6, random_state=seed)
        model.fit(self._features[known], self._values[known, column])
        return np.asarray(model.predict(self._features[wanted]), dtype=np.float64)


class SmoothSurrogate(Surrogate):
    """A Gaussian process. Unlike trees it has slopes, and may peak between the measured designs.

    Its settings and predictions are rounded, so that they are the same on every machine.
    """

    @property
    def data(self) -> bytes:
        """All that it is fitted to."""
        return self._features.round(9).tobytes() + self._values.tobytes()

    def at(self, points: Floats) -> Floats:
        """The predicted readouts, a row for each point."""
        columns = []
        for process, column in zip(self._processes, self._values.T, strict=True):
            places = 5 - math.floor(math.log10(np.nanstd(column) or 1.0))
            columns.append(process.predict(points).round(places))
        return np.column_stack(columns)

    def doubt(self, points: Floats) -> Floats:
        """The uncertainty of the first readout at each point, as a share of its measured spread."""
        spread = self._processes[0].predict(points, return_std=True)[1]
        return np.asarray(spread / (np.nanstd(self._values[:, 0]) or np.inf))

    @property
    def noise(self) -> Floats:
        """The standard deviation of each readout that the fit puts down to chance."""
        shares = np.sqrt([process.alpha for process in self._processes])
        return np.asarray(shares * np.nanstd(self._values, axis=0))

    @cached_property
    def _processes(self) -> list[Any]:
        self.check()
        return [self._process(column, known) for column, known in enumerate(self._known)]

    def _predict(self, column: int, known: Ints, wanted: Ints) -> Floats:
        return np.asarray(self._process(column, known).predict(self._features[wanted]))

    def _process(self, column: int, known: Ints) -> Any:
        rows = np.random.default_rng(0).permutation(known)[:_MOST_FITTED]
        return _fit(
            np.column_stack([self._features[rows], self._values[rows, column]]).tobytes(), len(rows)
        )


@lru_cache(maxsize=32)  # A study is loaded several times in one command.
def _fit(table: bytes, rows: int) -> Any:
    """A process for the last column of a table, with a length scale for each other column."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.gaussian_process import GaussianProcessRegressor
    from sklearn.gaussian_process.kernels import ConstantKernel, Matern, WhiteKernel

    data = np.frombuffer(table).reshape(rows, -1)
    points, targets = data[:, :-1], data[:, -1]
    shape = Matern(np.full(points.shape[1], 0.7), (0.05, 50), nu=2.5)
    kernel = ConstantKernel(1, (0.01, 100)) * shape + WhiteKernel(0.05, (1e-4, 2))
    tuned = GaussianProcessRegressor(kernel, normalize_y=True)
    # A length scale at its bound only says that the factor has no effect.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        tuned.fit(points[:_MOST_TUNED], targets[:_MOST_TUNED])
    kernel = kernel.clone_with_theta(tuned.kernel_.theta.round(1))
    process = GaussianProcessRegressor(
        kernel.k1, alpha=kernel.k2.noise_level, optimizer=None, normalize_y=True
    )
    return process.fit(points, targets)
