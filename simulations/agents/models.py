"""The agents' models: scikit-learn estimators with fixed settings, behind one interface.

Each is a frozen value whose `fit` returns a surrogate. Targets are standardised, and lengths are
relative to the typical distance between designs, so one setting suits any table.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, Literal, Protocol

import numpy as np
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import Ridge
from sklearn.neighbors import NearestNeighbors
from sklearn.tree import DecisionTreeRegressor

from labquota_base.arrays import Floats
from simulations.agents.kernels import Shape, Similarity


class Surrogate(ABC):
    """A fitted model of merit. Points are rows of scaled features."""

    def mean(self, points: Floats) -> Floats:
        """The predicted merit."""
        return self.forecast(points)[0]

    @abstractmethod
    def forecast(self, points: Floats) -> tuple[Floats, Floats]:
        """The predicted merit and its standard deviation."""

    def draws(self, points: Floats, count: int, rng: np.random.Generator) -> Floats:
        """Sampled merits, one row a draw. By default the points are sampled independently."""
        mean, spread = self.forecast(points)
        return mean + spread * rng.standard_normal((count, len(points)))


class Model(Protocol):
    def fit(self, points: Floats, targets: Floats, rng: np.random.Generator) -> Surrogate:
        """Learn from at least one measured design."""


@dataclass(frozen=True)
class _PointEstimate(Surrogate):
    estimator: Any

    def forecast(self, points: Floats) -> tuple[Floats, Floats]:
        return self.estimator.predict(points), np.zeros(len(points))


@dataclass(frozen=True)
class _Posterior(Surrogate):
    process: Any

    def mean(self, points: Floats) -> Floats:
        return np.asarray(self.process.predict(points))

    def forecast(self, points: Floats) -> tuple[Floats, Floats]:
        mean, spread = self.process.predict(points, return_std=True)
        return mean, spread

    def draws(self, points: Floats, count: int, rng: np.random.Generator) -> Floats:
        mean, covariance = self.process.predict(points, return_cov=True)
        root = np.linalg.cholesky(covariance + 1e-6 * np.eye(len(points)))
        return np.asarray(mean + rng.standard_normal((count, len(points))) @ root.T)


@dataclass(frozen=True)
class _TreeEnsemble(Surrogate):
    trees: list[Any]

    def votes(self, points: Floats) -> Floats:
        narrow = points.astype(np.float32)
        return np.array([tree.tree_.predict(narrow).ravel() for tree in self.trees])

    def forecast(self, points: Floats) -> tuple[Floats, Floats]:
        votes = self.votes(points)
        return votes.mean(axis=0), votes.std(axis=0)

    def draws(self, points: Floats, count: int, rng: np.random.Generator) -> Floats:
        # One tree ties whole leaves; a draw averages three.
        voters = rng.integers(len(self.trees), size=(3, count))
        return np.asarray(self.votes(points)[voters].mean(axis=0))


@dataclass(frozen=True)
class _Neighbourhood(Surrogate):
    index: Any
    targets: Floats

    def forecast(self, points: Floats) -> tuple[Floats, Floats]:
        distances, nearest = self.index.kneighbors(points)
        weights = 1 / (distances**2 + 0.01) ** 2
        return np.average(self.targets[nearest], axis=1, weights=weights), distances[:, 0]


@dataclass(frozen=True)
class GaussianProcess:
    """A Gaussian process. With the linear kernel it is Bayesian linear regression."""

    shape: Shape = "rbf"
    length: float = 0.7
    noise: float = 0.1

    def fit(self, points: Floats, targets: Floats, rng: np.random.Generator) -> Surrogate:
        kernel = Similarity(self.shape, self.length)
        process = GaussianProcessRegressor(kernel, alpha=self.noise, optimizer=None)
        return _Posterior(process.fit(points, targets))


@dataclass(frozen=True)
class Linear:
    """Ridge regression."""

    penalty: float = 0.1

    def fit(self, points: Floats, targets: Floats, rng: np.random.Generator) -> Surrogate:
        return _PointEstimate(Ridge(self.penalty, solver="cholesky").fit(points, targets))


@dataclass(frozen=True)
class Polynomial:
    """Kernel ridge regression on products of the features."""

    degree: int = 2
    penalty: float = 0.3

    def fit(self, points: Floats, targets: Floats, rng: np.random.Generator) -> Surrogate:
        ridge = KernelRidge(self.penalty, kernel="poly", degree=self.degree, gamma=1.0)
        return _PointEstimate(ridge.fit(points, targets))


@dataclass(frozen=True)
class Forest:
    """A random forest, or extremely randomised trees if `splitter` is "random"."""

    splitter: Literal["best", "random"] = "best"
    trees: int = 10
    features: float = 0.5

    def fit(self, points: Floats, targets: Floats, rng: np.random.Generator) -> Surrogate:
        # At this size scikit-learn's own forests spend most of their time on bookkeeping.
        narrow, size = points.astype(np.float32), len(points)
        state = np.random.RandomState(rng.integers(2**31))
        trees = []
        for _ in range(self.trees):
            tree = DecisionTreeRegressor(
                splitter=self.splitter, max_features=self.features, random_state=state
            )
            rows = rng.integers(size, size=size) if self.splitter == "best" else np.arange(size)
            trees.append(tree.fit(narrow[rows], targets[rows], check_input=False))
        return _TreeEnsemble(trees)


@dataclass(frozen=True)
class Boosting:
    """Gradient-boosted trees."""

    trees: int = 12
    depth: int = 4

    def fit(self, points: Floats, targets: Floats, rng: np.random.Generator) -> Surrogate:
        boosted = GradientBoostingRegressor(
            n_estimators=self.trees,
            max_depth=self.depth,
            learning_rate=0.3,
            max_features=0.5,
            init="zero",
            random_state=int(rng.integers(2**31)),
        )
        return _PointEstimate(boosted.fit(points, targets))


@dataclass(frozen=True)
class Neighbours:
    """A distance-weighted mean of the nearest measured designs. Uncertainty grows with distance."""

    count: int = 5

    def fit(self, points: Floats, targets: Floats, rng: np.random.Generator) -> Surrogate:
        index = NearestNeighbors(n_neighbors=min(self.count, len(points)), algorithm="brute")
        return _Neighbourhood(index.fit(points), targets)
