import math

import numpy as np
import pytest
import skimage.data
import torch
from hypothesis import given
from hypothesis import strategies as st

import hyperinr
from hyperinr.errors import UsageError
from hyperinr.fitting import single_image
from hyperinr.fitting.defaults import MOST_FEATURES, RATE, default_network, seeded
from hyperinr.fitting.descent import Recipe, descend, strides_for, sub_grids
from hyperinr.fitting.networks import parameter_count
from hyperinr.inr.one_cell import pixel_centres
from hyperinr.io.images.resizing import resize, shrink
from hyperinr.metrics.pixels import psnr

CPU = torch.device("cpu")
TRUTH = torch.from_numpy(skimage.data.chelsea()[100:164, 120:216]).permute(2, 0, 1)[None] / 255
PHOTO = shrink(TRUTH, (32, 48))
SMALL = PHOTO[..., :12, :16]


def test_the_defaults_fit_a_colour_photo_and_are_right_between_its_pixels():
    field = hyperinr.fit(PHOTO, steps=300)

    assert psnr(field.render(), PHOTO) > 50
    assert psnr(field.render((64, 96)), TRUTH) > psnr(resize(PHOTO, (64, 96)), TRUTH) - 0.2
    at_points = field(pixel_centres((32, 48), range(32), range(48), CPU))
    torch.testing.assert_close(at_points.mT.view_as(PHOTO), field.render(), atol=1e-4, rtol=0)


def test_a_short_default_fit_is_already_close():
    assert psnr(hyperinr.fit(PHOTO, steps=50).render(), PHOTO) > 38


@pytest.mark.parametrize("optimizer", ["soap", "adam"])
@pytest.mark.parametrize("backbone", hyperinr.Backbone.registry.names())
def test_every_backbone_and_optimizer_beats_the_mean_colour(backbone, optimizer):
    field = hyperinr.fit(SMALL, backbone=backbone, optimizer=optimizer, steps=80)

    assert field.mlp.backbone.name == backbone
    assert psnr(field.render(), SMALL) > psnr(SMALL.mean((2, 3), keepdim=True).expand_as(SMALL), SMALL) + 3


@pytest.mark.parametrize("size", [(1, 1), (1, 9), (7, 1), (2, 2)])
@pytest.mark.parametrize("backbone", ["ffsiren", "siren"])
def test_tiny_images_are_fitted(backbone, size):
    image = PHOTO[..., : size[0], : size[1]]

    assert psnr(hyperinr.fit(image, backbone=backbone, steps=80).render(), image) > 35


@pytest.mark.parametrize("backbone", hyperinr.Backbone.registry.names())
def test_a_grey_256_px_image_gets_no_more_parameters_than_the_reference_siren(backbone):
    network, _ = default_network(backbone, torch.zeros(1, 256, 256))

    assert 250_000 < parameter_count(network.field((256, 256))) <= 264_200


@given(st.sampled_from([1, 3]), st.integers(1, 4000), st.integers(1, 4000))
def test_frequencies_follow_each_side_and_the_work_of_a_step_is_bounded(channels, height, width):
    network, strides = default_network("ffsiren", torch.zeros(()).expand(channels, height, width))
    matrix = network.field((height, width)).mlp.matrix

    assert (matrix.abs().amax(dim=0) < torch.tensor([width, height]) * math.pi / 2).all()  # Nyquist's
    assert 2 * len(matrix) < 1.2 * MOST_FEATURES
    assert height * width / math.prod(strides) < 9 * MOST_FEATURES


@given(st.integers(1, 30), st.integers(1, 30), st.integers(1, 900))
def test_a_round_of_batches_sees_each_pixel_once(height, width, pixels):
    strides, seen = strides_for((height, width), pixels), torch.zeros(height, width)
    batches = sub_grids((height, width), strides, torch.Generator().manual_seed(0), CPU)

    for _ in range(math.prod(strides)):
        rows, columns = next(batches)
        assert len(rows) and len(columns)
        seen[rows[:, None], columns] += 1

    assert (seen == 1).all()


@pytest.mark.parametrize(("rate", "optimizer"), [(30.0, "adam"), (1e30, "soap"), (1e30, "adam")])
def test_a_fit_that_diverges_returns_its_best_step_and_says_so(monkeypatch, caplog, rate, optimizer):
    monkeypatch.setattr(Recipe, "rate_at", lambda _, step: RATE / 4 if step <= 40 else rate)

    fit = single_image.fit_image(PHOTO, CPU, steps=60, optimizer=optimizer)

    assert fit.diverged and fit.best.step == 40
    assert (fit.field.render().clamp(0, 1) - PHOTO).square().mean() == pytest.approx(fit.best.error, rel=1e-3)
    assert "diverged" in caplog.text and "best step, 40," in caplog.text


def test_a_batch_taken_in_bands_gives_the_same_steps():
    def errors(points_at_once):
        with seeded(0):
            network, _ = default_network("siren", SMALL[0])
        network.points_at_once = points_at_once
        return [check.error for check in descend(network, SMALL[0], Recipe("adam", 12, 0.01)).checks]

    assert errors(80) == pytest.approx(errors(1000), rel=1e-3)


def test_an_exact_fit_ends_early():
    network, _ = default_network("ffsiren", torch.ones(1, 4, 4))

    fit = descend(network, torch.ones(1, 4, 4), Recipe("soap", 10_000, 1e-3))

    assert fit.checks[-1].step < 2000 and fit.best.error <= 1e-10 and not fit.diverged


def test_a_fit_repeats_and_leaves_the_callers_state_alone():
    image, state = SMALL.clone().requires_grad_(), torch.get_rng_state()
    first = hyperinr.fit(image, steps=5).render()
    with torch.inference_mode(), torch.autocast("cpu"):
        second = hyperinr.fit(SMALL.clone(), steps=np.int64(5))

    assert torch.equal(first, second.render()) and not first.requires_grad
    assert not torch.equal(first, hyperinr.fit(SMALL, steps=5, seed=1).render())
    assert torch.equal(state, torch.get_rng_state()) and image.grad is None and torch.equal(image, SMALL)


def test_grey_saved_as_colour_gives_the_fit_of_grey():
    grey = SMALL[:, :1]

    as_colour = hyperinr.fit(grey.expand(-1, 3, -1, -1), steps=5).render()

    torch.testing.assert_close(as_colour, hyperinr.fit(grey, steps=5).render().expand(-1, 3, -1, -1))


def test_alpha_depth_and_profile_are_kept():
    pixels = (SMALL[0].permute(1, 2, 0) * 65535).numpy().astype(np.uint16)
    alpha = np.linspace(1000, 65535, 12 * 16).astype(np.uint16).reshape(12, 16)

    picture = hyperinr.fit(hyperinr.Picture(pixels, alpha, b"profile"), steps=150).picture()

    assert (picture.depth, picture.profile) == (16, b"profile") and np.array_equal(picture.alpha, alpha)
    assert np.abs(picture.pixels.astype(int) - pixels).max() < 257


@pytest.mark.parametrize(
    ("image", "options", "message"),
    [
        (SMALL.repeat(2, 1, 1, 1), {}, "one image"),
        (SMALL * 255, {}, r"in \[0, 1\]"),
        (SMALL * math.nan, {}, r"in \[0, 1\]"),
        (SMALL, {"backbone": "gelu"}, "choose from ffsiren"),
        (SMALL, {"optimizer": "sgd"}, "one of soap"),
        (SMALL, {"steps": 0}, "1 or more"),
    ],
)
def test_bad_input_is_refused_with_the_cause(image, options, message):
    with pytest.raises(UsageError, match=message):
        hyperinr.fit(image, **options)


def test_an_image_past_the_limit_is_refused():
    with pytest.raises(hyperinr.HyperinrError, match="64 megapixels"):
        hyperinr.fit(torch.zeros(()).expand(1, 1, 9000, 9000))
