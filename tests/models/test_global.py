import pytest
import torch

from hyperinr.data.prepared import PreparedData
from hyperinr.io.images.resizing import resize
from hyperinr.metrics.pixels import psnr
from hyperinr.settings.model import ModelSettings
from hyperinr.training.setup import Setup
from hyperinr.training.start import build_model, initialise


def started(data, kind):
    backbone = {"kind": kind, "width": 48, "depth": 2} | ({} if kind == "relu" else {"frequency": 10})
    settings = ModelSettings(layout="global", backbone=backbone, latent=48, width=16, train={"steps": 1})
    setup = Setup.of(settings, data.size)
    model = build_model(setup, data, None)
    initialise(model, setup, data)
    return model.requires_grad_(False)


@pytest.mark.parametrize("kind", ["siren", "fourier", "relu", "ffsiren"])
def test_the_start_is_about_as_good_as_a_thumbnail_of_the_latents_size(smoke_data, kind):
    data = PreparedData.open(smoke_data)
    images = data.batch("validation", slice(None))
    thumbnails = resize(resize(images, (4, 4)), images.shape[2:])

    assert psnr(started(data, kind)(images).render(), images).mean() > psnr(thumbnails, images).mean() - 1


def test_the_start_is_linear_in_the_image(smoke_data):
    data = PreparedData.open(smoke_data)
    model, pair = started(data, "siren"), data.batch("test", slice(2))

    of_mean, mean_of = model(pair.mean(0, keepdim=True)).render(), model(pair).render().mean(0, keepdim=True)

    torch.testing.assert_close(of_mean, mean_of, atol=1e-3, rtol=0)
