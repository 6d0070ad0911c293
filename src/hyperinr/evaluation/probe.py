"""A linear classifier on fixed features."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from sklearn.kernel_ridge import KernelRidge
from sklearn.preprocessing import StandardScaler
from sklearn.utils import gen_batches

from hyperinr.evaluation.results import Probe

ROWS_AT_ONCE = 4096


class Labelled(NamedTuple):
    features: np.ndarray
    """(images, numbers)."""
    labels: np.ndarray


def linear_probe(train: Labelled, validation: Labelled, test: Labelled, penalties: Sequence[float]) -> Probe:
    """Ridge classification of standardised features, with the penalty that does best on `validation`.

    This equals scikit-learn's RidgeClassifier with `alpha = penalty * images`, which would form the same
    Gram matrix again for every penalty.
    """
    count, width = train.features.shape
    classes, frequencies = np.unique(train.labels, return_counts=True)
    scaler = StandardScaler()
    for rows in gen_batches(count, ROWS_AT_ONCE):
        scaler.partial_fit(train.features[rows])
    gram, class_sums = np.zeros((width, width)), np.zeros((width, len(classes)))
    for rows in gen_batches(count, ROWS_AT_ONCE):
        scaled = scaler.transform(train.features[rows])
        gram += scaled.T @ scaled
        class_sums += scaled.T @ (train.labels[rows, None] == classes).astype(scaled.dtype)

    def accuracy(weights: np.ndarray, split: Labelled) -> float:
        correct = 0
        for rows in gen_batches(len(split.labels), ROWS_AT_ONCE):
            votes = scaler.transform(split.features[rows]) @ weights + frequencies / count
            correct += int(np.count_nonzero(classes[votes.argmax(1)] == split.labels[rows]))
        return correct / len(split.labels)

    fits = {
        penalty: KernelRidge(penalty * count, kernel="precomputed").fit(gram, class_sums).dual_coef_
        for penalty in penalties
    }
    best, penalty = max((accuracy(weights, validation), penalty) for penalty, weights in fits.items())
    return Probe(
        features=width,
        accuracy=accuracy(fits[penalty], test),
        validation_accuracy=best,
        regularisation=penalty,
    )
