import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import hyperinr
from hyperinr.inr.weights import GeneratedWeights
from hyperinr.models.features import FEATURE_GAIN, FeatureNetwork
from hyperinr.models.layers import OUTPUT_GAIN
from hyperinr.models.vectors import features

FEATURES = {"features": True, "cell": 8, "patch": 8, "latent": 24}


def noise(*shape, seed=0):
    return torch.rand(*shape, generator=torch.Generator().manual_seed(seed))


@given(outputs=st.integers(17, 80), rows=st.integers(1, 3), columns=st.integers(1, 4))
def test_an_image_and_its_mirror_image_fold_to_the_same_features(make_model, outputs, rows, columns):
    torch.manual_seed(0)
    network, pixels = FeatureNetwork(3, outputs), noise(2, 3, 8 * rows, 8 * columns) - 0.5

    plain, mirrored = network(pixels), network(pixels.flip(3))

    assert plain.shape == (2, outputs, rows, columns)
    assert not torch.allclose(plain, mirrored)
    fold = make_model(**FEATURES).fold_weights
    torch.testing.assert_close(fold([plain]), fold([mirrored]))


def test_the_weights_of_an_image_do_not_depend_on_its_batch(make_model):
    model, images = make_model(**FEATURES).train(), noise(3, 3, 32, 32)

    torch.testing.assert_close(model(images).own_weights()[0][1:2], model(images[1:2]).own_weights()[0])


def test_a_window_of_weights_equals_that_part_of_all_of_them(make_model):
    field = make_model(**FEATURES, blocks=1)(noise(1, 3, 128, 128))

    window = field.weights.window(slice(7, 9), slice(8, 10))[-1]

    torch.testing.assert_close(window, field.layers()[-1][:, 7:9, 8:10], atol=1e-6, rtol=0)


def test_each_feature_is_added_to_one_weight(make_model):
    model, images = make_model(**FEATURES), noise(2, 3, 16, 16)
    generator = model.decoder
    generator.head.weight.zero_()
    generator.projection.weight.zero_()
    found = generator.features(model.kept_pixels(images)).movedim(1, 3)

    (weights,) = model(images).own_weights()

    not_a_bias = torch.arange(51) % 17 < 16
    expected = FEATURE_GAIN * OUTPUT_GAIN * (found[0] - found[1])
    torch.testing.assert_close((weights[0] - weights[1])[..., not_a_bias], expected[..., not_a_bias])
    assert expected.abs().max() > 1e-4


def test_the_probe_gets_the_weights_as_they_are_or_a_mean_of_twins(make_model):
    model, images = make_model(**FEATURES), noise(1, 3, 8, 16)
    weights = model(images).own_weights()[0][0, 0]  # (2 cells, 51)

    whole, folded = (features(model, images, "weights", limit)[0] for limit in (102, 101))

    assert torch.equal(whole, weights.T.flatten())
    torch.testing.assert_close(folded.view(25, 2).T, (weights[:, :25] + weights[:, 25:50].flip(0)) / 2)


@pytest.mark.parametrize("channels", [1, 3])
def test_a_saved_field_carries_its_feature_network(make_model, tmp_path, channels):
    field = make_model(**FEATURES, channels=channels)(noise(1, channels, 400, 403))
    field.save(tmp_path / "a.inr")

    loaded = hyperinr.Field.load(tmp_path / "a.inr")

    assert isinstance(loaded.weights, GeneratedWeights)
    torch.testing.assert_close(loaded.render(), field.render(), atol=5e-3, rtol=0)


def test_all_weights_of_a_large_image_are_made_in_tiles_that_leave_no_trace(make_model):
    field = make_model(**FEATURES)(noise(1, 3, 16, 1200))

    whole = field.weights.decoder(field.weights.latent) + field.weights.layers[-1].flatten()

    torch.testing.assert_close(field.own_weights()[0], whole, atol=1e-6, rtol=0)
