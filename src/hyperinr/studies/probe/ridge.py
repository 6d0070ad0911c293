"""Ridge regression on standardised features, from sums that are gathered a batch at a time."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import blas, lapack


@dataclass(frozen=True)
class LinearMap:
    columns: slice
    """The features that it reads."""
    mean: np.ndarray
    weights: np.ndarray
    intercept: np.ndarray

    def __call__(self, features: np.ndarray) -> np.ndarray:
        return (features[:, self.columns] - self.mean) @ self.weights + self.intercept


class Moments:
    """All that ridge needs of a training set, in memory that does not grow with its rows."""

    def __init__(self, features: np.ndarray, targets: np.ndarray) -> None:
        """Start with a first batch of float32 `features` (rows, width) and `targets` (rows, outputs)."""
        width = features.shape[1]
        # Sums are taken about the first batch's mean, or float32 would lose a small spread on a large base.
        self._origin = features.mean(0, dtype=np.float64).astype(np.float32)
        self._gram = np.zeros((width, width), np.float32, order="F")  # its lower triangle
        self._cross = np.zeros((width, targets.shape[1]))
        self._sum, self._target_sum, self.count = np.zeros(width), np.zeros(targets.shape[1]), 0
        self.add(features, targets)

    def add(self, features: np.ndarray, targets: np.ndarray) -> None:
        shifted = features - self._origin
        blas.ssyrk(1, shifted.T, beta=1, c=self._gram, lower=True, overwrite_c=True)
        self._cross += shifted.T @ targets.astype(np.float32)
        self._sum += shifted.sum(0, dtype=np.float64)
        self._target_sum += targets.sum(0)
        self.count += len(features)

    @property
    def mean(self) -> np.ndarray:
        return (self._origin + self._sum / self.count).astype(np.float32)

    @property
    def deviation(self) -> np.ndarray:
        """1 for a constant feature."""
        variance = self._gram.diagonal() / self.count - (self._sum / self.count) ** 2
        return np.sqrt(np.where(variance > 0, variance, 1)).astype(np.float32)

    def scatter(self, columns: slice = slice(None)) -> np.ndarray:
        """A new lower triangle of the sums of products about the mean."""
        gram = self._gram[columns, columns].copy(order="F")
        return blas.ssyr(-1 / self.count, self._sum[columns], a=gram, lower=True, overwrite_a=True)

    def ridge(self, penalty: float, columns: slice = slice(None)) -> LinearMap | None:
        """Scikit-learn's StandardScaler, then Ridge with `alpha = penalty * count`.

        None if the penalty is too small to outweigh rounding.
        """
        # A penalty in proportion to each feature's variance is the same as standardising it.
        system, means = self.scatter(columns), self._target_sum / self.count
        system[np.diag_indices_from(system)] += penalty * self.count * self.deviation[columns] ** 2
        cross = self._cross[columns] - np.outer(self._sum[columns], means)
        _, weights, failed = lapack.sposv(system, cross, lower=True, overwrite_a=True)
        return None if failed else LinearMap(columns, self.mean[columns], weights, means.astype(np.float32))
