"""Losses on random pixels, in place of whole renders."""

import pytest
import torch

from hyperinr.errors import UsageError
from hyperinr.settings.model import ModelSettings
from hyperinr.training.losses.mse import Mse
from hyperinr.training.losses.ssim import Ssim
from hyperinr.training.objective import Objective, StepKind
from hyperinr.training.setup import Setup


@pytest.fixture
def model(make_model):
    return make_model(layout="global", image_size=(16, 16))


def terms(model, points, images, *names):
    objective = Objective(model, {"mse": Mse(), "ssim": Ssim()}, points)
    return objective.rendered_terms(images, images, StepKind(names))


def test_each_point_is_compared_with_its_own_pixel(model):
    torch.manual_seed(0)
    images = torch.rand(1, 3, 16, 16)
    errors = (model(images).render() - images).square().mean(dim=1).flatten()

    left_out = errors.sum() - 255 * terms(model, 255, images, "mse")["mse"]

    assert (errors - left_out).abs().min() < 1e-4
    assert len({terms(model, 16, images, "mse")["mse"].item() for _ in range(3)}) == 3


def test_a_loss_that_needs_neighbours_gets_the_whole_picture(model):
    images = torch.rand(2, 3, 16, 16, generator=torch.Generator().manual_seed(0))
    assert terms(model, 16, images, "mse", "ssim") == terms(model, None, images, "mse", "ssim")


@pytest.mark.parametrize(
    ("train", "message"),
    [
        ({"points": 64}, "points is not a setting of local"),
        ({"loss": {"mse": 1, "lpips": {"backbone": "alex"}}}, "31 px or more"),
    ],
)
def test_what_cannot_work_is_refused(train, message):
    with pytest.raises(UsageError, match=message):
        Setup.of(ModelSettings(train={"steps": 1, **train}), 16)
