from types import SimpleNamespace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest
from sklearn.linear_model import RidgeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from hyperinr.data.prepared import SPLITS
from hyperinr.errors import HyperinrError
from hyperinr.metrics.intervals import wilson
from hyperinr.studies.probe import classifier as probe
from hyperinr.studies.probe.classifier import Probing, Task, best_penalty

PENALTIES = [100.0, 1.0, 0.01]


def splits(classes):
    """Overlapping, unbalanced classes with gaps in their numbers, on features of very different scales."""
    random = np.random.default_rng(0)
    centres, scales = random.normal(size=(2 * classes, 30)), 10.0 ** random.uniform(-3, 3, 30)
    scales[0] = 0
    for count in (80, 200, 300):
        labels = 2 * np.minimum(random.integers(classes + 1, size=count), classes - 1)
        yield ((centres[labels] + 3 * random.normal(size=(count, 30)) + 5000) * scales).astype("f4"), labels


def probing(*parts):
    """Of (features, labels) for each split."""
    tables, labels = (dict(zip(SPLITS, column, strict=True)) for column in zip(*parts, strict=True))
    data = SimpleNamespace(
        manifest=SimpleNamespace(size=64, source="demo"), batch=lambda split, rows: tables[split][rows]
    )
    rows = {split: np.arange(len(labels[split])) for split in SPLITS}
    return Probing(Task(data, rows, labels), torch.from_numpy, "features")


def ridge(penalty, features, labels):
    return make_pipeline(StandardScaler(), RidgeClassifier(penalty * len(labels))).fit(
        features.astype(float), labels
    )


@pytest.mark.parametrize(("classes", "columns"), [(2, slice(None)), (5, slice(None)), (5, slice(7, 20))])
def test_it_equals_a_ridge_classifier_tuned_on_validation(monkeypatch, classes, columns):
    monkeypatch.setattr(probe, "ROWS_AT_ONCE", 33)
    ours = probing(*splits(classes))
    [(result, answers)] = ours.test(ours.fit(PENALTIES, columns))
    train, validation, test = ((table[:, columns], labels) for table, labels in splits(classes))
    fits = {penalty: ridge(penalty, *train) for penalty in PENALTIES}
    best = max(fits, key=lambda penalty: fits[penalty].score(*validation))
    assert (result.regularisation, result.features) == (best, train[0].shape[1])
    assert result.validation_accuracy == fits[best].score(*validation)
    assert result.accuracy == fits[best].score(*test)
    np.testing.assert_array_equal(answers, fits[best].predict(test[0]))


def test_each_attribute_is_probed_as_it_would_be_alone():
    parts = [(table, np.stack([labels == 0, labels > 4, labels < 0], 1)) for table, labels in splits(5)]
    ours = probing(*parts)
    [(result, _)] = ours.test(ours.fit([0.1]))
    (train, known), _, (test, truth) = parts
    alone = [ridge(0.1, train, known[:, i]).score(test, truth[:, i]) for i in range(2)]
    assert result.attributes == [*alone, 1]
    assert result.accuracy == pytest.approx(np.mean([*alone, 1]))
    assert ours.task.majority().tolist() == [np.mean(~truth[:, 0]), np.mean(truth[:, 1]), 1]


def test_the_test_split_affects_neither_scaling_nor_the_penalty():
    train, validation, test = splits(3)
    first, second = (probing(train, validation, split) for split in (test, (test[0] * 100, test[1][::-1])))
    fits = first.fit(PENALTIES), second.fit(PENALTIES)
    assert first.test(fits[0])[0][0].accuracy > second.test(fits[1])[0][0].accuracy
    assert fits[0].penalty == fits[1].penalty
    np.testing.assert_array_equal(fits[0].votes(test[0]), fits[1].votes(test[0]))
    np.testing.assert_allclose(second.moments.deviation[1:], train[0].astype(float).std(0)[1:], rtol=1e-5)


def test_a_penalty_that_rounding_outweighs_is_passed_over():
    repeated = probing(*((np.tile(table, 10), labels) for table, labels in splits(3)))
    assert repeated.fit([1e-30, 1.0]).penalty == 1
    with pytest.raises(HyperinrError, match="larger penalty"):
        repeated.fit([1e-30])


def test_features_that_are_not_finite_give_no_figure():
    train, validation, test = splits(2)
    validation[0][3, 3] = np.nan
    with pytest.raises(HyperinrError, match="not finite"):
        probing(train, validation, test)


@given(st.integers(1, 40), st.data())
def test_the_search_finds_a_single_peak_in_few_trials(count, data):
    peak, tried = data.draw(st.integers(0, count - 1)), set()
    slopes = data.draw(st.tuples(st.floats(0.01, 100), st.floats(0.01, 100)))

    def score(penalty):
        tried.add(penalty)
        return -abs(penalty - peak) * slopes[penalty > peak]

    assert best_penalty(data.draw(st.permutations(range(count))), score) == peak
    assert len(tried) <= 2 * count.bit_length() - 1


@given(st.integers(1, 10_000), st.floats(0, 1))
def test_the_interval_is_wilsons(count, share):
    correct = round(share * count)
    expected = binomtest(correct, count).proportion_ci(method="wilson")
    assert wilson(correct / count, count) == pytest.approx(tuple(expected), abs=1e-6)


def test_the_patches_of_a_file_are_one_sample():
    names = ["a.png@0,0", "a.png@32,0", "b@2x.png", "c.png@0,0", "unlabelled.png"]
    data = SimpleNamespace(manifest=SimpleNamespace(source="folder"), names=lambda split: names)

    assert Task(data, {"test": np.arange(4)}, {}).samples() == 3
