"""Distances and kernels computed by matrix product, which is fast on one-hot features."""

from typing import Literal

import numpy as np
from sklearn.gaussian_process.kernels import Kernel

from labquota_base.arrays import Floats

Shape = Literal["rbf", "matern", "exponential", "rational", "linear"]


def squared_norms(points: Floats) -> Floats:
    return np.asarray(np.einsum("ij,ij->i", points, points))


def squared_distances(left: Floats, right: Floats) -> Floats:
    """Squared Euclidean distances, with a row for each of `left` and a column for each `right`."""
    squared: Floats = left @ (-2 * right).T
    squared += squared_norms(left)[:, None]
    squared += squared_norms(right)
    return np.abs(squared, out=squared)  # Rounding leaves tiny negatives.


class Similarity(Kernel):  # type: ignore[misc]
    """A scikit-learn kernel with fixed hyperparameters."""

    def __init__(self, shape: Shape, length: float) -> None:
        self.shape = shape
        self.length = length

    def __call__(self, left: Floats, right: Floats | None = None) -> Floats:
        right = left if right is None else right
        if self.shape == "linear":
            return 1 + left @ right.T / self.length**2
        squared = squared_distances(left / self.length, right / self.length)
        if self.shape == "rational":
            return 1 / (1 + squared / 2)
        if self.shape == "rbf":
            squared *= -0.5
            return np.exp(squared, out=squared)
        if self.shape == "exponential":
            return np.exp(-np.sqrt(squared))
        squared *= 3
        reach = np.sqrt(squared, out=squared)
        return np.asarray((1 + reach) * np.exp(-reach))

    def diag(self, points: Floats) -> Floats:
        if self.shape == "linear":
            return 1 + squared_norms(points) / self.length**2
        return np.ones(len(points))

    def is_stationary(self) -> bool:
        return self.shape != "linear"
