"""A linear classifier on fixed features. It is the only code that sees both them and the labels."""

import re
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from hyperinr.data.batches import PIXELS_AT_ONCE
from hyperinr.data.prepared import PreparedData
from hyperinr.errors import HyperinrError
from hyperinr.models.devices import has_bfloat16
from hyperinr.studies.probe import Probe
from hyperinr.studies.probe.ridge import LinearMap, Moments

ROWS_AT_ONCE = 2048
Extractor = Callable[[Tensor], Tensor]
"""From images to (images, features)."""


def in_mixed_precision(extract: Extractor, device: torch.device) -> Extractor:
    """As networks are trained. It halves the time of a pass, which is most of a probe's."""

    def mixed(images: Tensor) -> Tensor:
        with torch.autocast(device.type, torch.bfloat16, enabled=has_bfloat16(device)):
            return extract(images).float()

    return mixed


@dataclass(frozen=True)
class Task:
    """The labelled images of each split."""

    data: PreparedData
    rows: dict[str, np.ndarray]
    labels: dict[str, np.ndarray]
    """(images,) classes, or (images, attributes) truth values."""

    def targets(self, part: slice) -> np.ndarray:
        labels = self.labels["train"]
        return labels[part] if labels.ndim == 2 else labels[part, None] == np.unique(labels)

    def decide(self, votes: np.ndarray) -> np.ndarray:
        labels = self.labels["train"]
        return votes > 0.5 if labels.ndim == 2 else np.unique(labels)[votes.argmax(1)]

    def samples(self) -> int:
        """Test images, or the files of a folder: the patches of one tend to be right or wrong together."""
        if self.data.manifest.source != "folder":
            return len(self.rows["test"])
        names = self.data.names("test")
        return len({re.sub(r"@\d+,\d+$", "", names[row]) for row in self.rows["test"]})

    def majority(self) -> np.ndarray:
        """The test accuracy of always giving the commonest training answer; one for each attribute."""
        labels = self.labels["train"]
        usual = labels.mean(0) > 0.5 if labels.ndim == 2 else np.bincount(labels).argmax()
        return np.atleast_1d(np.mean(self.labels["test"] == usual, axis=0))


class Probing:
    """One set of features: a pass over the training images, after which any of its columns can be probed."""

    def __init__(self, task: Task, extract: Extractor, title: str) -> None:
        self.task, self._extract, self._title = task, extract, title
        self.extraction_seconds = 0.0
        parts = ((table, task.targets(part)) for part, table in self._tables("train"))
        self.moments = Moments(*next(parts))
        for table, targets in parts:
            self.moments.add(table, targets)
        self._validation = [table for _, table in self._tables("validation")]

    def fit(self, penalties: Sequence[float], columns: slice = slice(None)) -> "Classifier":
        """With the penalty that does best on the validation split."""

        @cache
        def attempt(penalty: float) -> tuple[float, LinearMap | None]:
            if (votes := self.moments.ridge(penalty, columns)) is None:
                return -1, None
            answers = np.concatenate([self.task.decide(votes(table)) for table in self._validation])
            return float(np.mean(answers == self.task.labels["validation"])), votes

        penalty = best_penalty(penalties, lambda penalty: attempt(penalty)[0])
        accuracy, votes = attempt(penalty)
        if votes is None:
            raise HyperinrError(f"Cannot probe {self._title}: add a larger penalty to probe.regularisation.")
        return Classifier(votes, penalty, accuracy)

    def test(self, *classifiers: "Classifier") -> list[tuple[Probe, np.ndarray]]:
        """Each one's score and answers, from one pass over the test images."""
        parts = [
            [self.task.decide(classifier.votes(table)) for classifier in classifiers]
            for _, table in self._tables("test")
        ]
        answers = map(np.concatenate, zip(*parts, strict=True))
        return [
            (classifier.score(given == self.task.labels["test"], self.task.samples()), given)
            for classifier, given in zip(classifiers, answers, strict=True)
        ]

    def standardised_sample(self, count: int) -> np.ndarray:
        """The features of the first test images."""
        return (
            self._table("test", self.task.rows["test"][:count]) - self.moments.mean
        ) / self.moments.deviation

    def _tables(self, split: str) -> Iterator[tuple[slice, np.ndarray]]:
        rows = self.task.rows[split]
        with tqdm(total=len(rows), desc=self._title, unit="image", leave=False, disable=None) as progress:
            for start in range(0, len(rows), ROWS_AT_ONCE):
                part = slice(start, start + ROWS_AT_ONCE)
                yield part, self._table(split, rows[part])
                progress.update(len(rows[part]))

    def _table(self, split: str, rows: np.ndarray) -> np.ndarray:
        data, start = self.task.data, time.perf_counter()
        runs = np.array_split(rows, min(-(-len(rows) * data.manifest.size**2 // PIXELS_AT_ONCE), len(rows)))
        table = np.concatenate([self._extract(data.batch(split, run)).cpu().numpy() for run in runs])
        self.extraction_seconds += time.perf_counter() - start
        if not np.isfinite(table).all():
            raise HyperinrError(f"Cannot probe {self._title}: some are not finite numbers.")
        return table


@dataclass(frozen=True)
class Classifier:
    votes: LinearMap
    penalty: float
    validation_accuracy: float

    def score(self, correct: np.ndarray, samples: int) -> Probe:
        return Probe(
            features=len(self.votes.weights),
            samples=samples,
            accuracy=float(correct.mean()),
            attributes=correct.mean(0).tolist() if correct.ndim == 2 else [],
            validation_accuracy=self.validation_accuracy,
            regularisation=self.penalty,
        )


def best_penalty(penalties: Sequence[float], score: Callable[[float], float]) -> float:
    """Search from the middle of the list in halving strides, since each trial costs a factorisation.

    Fifteen penalties take seven trials, which find the best if the score has one peak. Ties go to the larger.
    """
    ordered = sorted(set(penalties))
    best, stride = len(ordered) // 2, 2 ** len(ordered).bit_length() // 4
    while stride:
        near = {max(best - stride, 0), best, min(best + stride, len(ordered) - 1)}
        best, stride = max(near, key=lambda index: (score(ordered[index]), index)), stride // 2
    return ordered[best]
