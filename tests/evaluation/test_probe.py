import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import RidgeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from hyperinr.evaluation import probe
from hyperinr.evaluation.features import features, pooled
from hyperinr.evaluation.probe import Labelled, linear_probe


def splits(classes):
    """Overlapping, unbalanced classes with gaps in their numbers, on features of very different scales."""
    random = np.random.default_rng(0)
    centres, scales = random.normal(size=(2 * classes, 30)), 10.0 ** random.uniform(-3, 3, 30)
    scales[0] = 0
    for count in (80, 200, 300):
        labels = 2 * np.minimum(random.integers(classes + 1, size=count), classes - 1)
        yield Labelled(
            ((centres[labels] + 3 * random.normal(size=(count, 30)) + 5) * scales).astype("f4"), labels
        )


@pytest.mark.parametrize("classes", [2, 5])
def test_it_equals_a_ridge_classifier_tuned_on_validation(monkeypatch, classes):
    monkeypatch.setattr(probe, "ROWS_AT_ONCE", 33)
    train, validation, test = splits(classes)
    fits = {
        penalty: make_pipeline(StandardScaler(), RidgeClassifier(penalty * 80)).fit(*train)
        for penalty in (100.0, 1.0, 0.01)
    }
    best = max(fits, key=lambda penalty: fits[penalty].score(*validation))
    result = linear_probe(train, validation, test, list(fits))
    assert (result.regularisation, result.features) == (best, 30)
    assert result.validation_accuracy == fits[best].score(*validation)
    assert result.accuracy == fits[best].score(*test)


def test_the_test_split_chooses_nothing():
    train, validation, test = splits(3)
    other = Labelled(test.features * 100, test.labels[::-1])
    first, second = (linear_probe(train, validation, split, [0.01, 1, 100]) for split in (test, other))
    assert first.accuracy > second.accuracy
    assert first.model_dump(exclude={"accuracy"}) == second.model_dump(exclude={"accuracy"})


def test_pooling_averages_cells_before_numbers():
    grid = torch.arange(16.0).view(1, 4, 2, 2)
    assert pooled([grid]).tolist() == [list(range(16))]
    assert pooled([grid[:, :1], grid[:, 1:]], 15).tolist() == [[1.5, 5.5, 9.5, 13.5]]
    assert pooled([grid], 2).tolist() == [[3.5, 11.5]]


@given(st.integers(1, 40), st.integers(1, 9), st.integers(1, 9), st.integers(1, 300))
def test_pooling_meets_the_limit_one_image_at_a_time(numbers, rows, columns, limit):
    grid = torch.rand(3, numbers, rows, columns, generator=torch.Generator().manual_seed(0))
    together = pooled([grid], limit)
    assert 1 <= together.shape[1] <= limit
    torch.testing.assert_close(together[1:2], pooled([grid[1:2]], limit))


def test_features_are_the_latent_and_the_weights_that_render(make_model):
    model, images = make_model(), torch.rand(2, 3, 16, 16, generator=torch.Generator().manual_seed(0))
    field = model(images)
    assert torch.equal(features(model, images), model.encode(images).flatten(1))
    own = torch.cat([layer.flatten(1) for layer in field.own_weights()], dim=1)
    assert own.shape[1] == field.weight_count
    assert torch.equal(features(model, images, "weights").sort().values, own.sort().values)
