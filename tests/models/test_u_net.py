"""The upscaler with `coarse_blocks`."""

import json

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import hyperinr
from hyperinr.inr.one_cell import pixel_centres
from hyperinr.metrics.pixels import psnr
from hyperinr.models import devices
from hyperinr.models.export import export_onnx

ENTRY = {"task": "super_resolution", "lowest_scale": 2, "scale": 4, "dense": True, "coarse_blocks": 2}


@pytest.fixture(scope="module")
def model(make_model):
    return make_model(**ENTRY)


@pytest.fixture
def image():
    return torch.rand(1, 3, 37, 50, generator=torch.Generator().manual_seed(0))


@given(st.tuples(*[st.floats(0, 1)] * 3), st.integers(1, 9), st.sampled_from([2, 2.5, 4]))
def test_flat_colour_stays_flat_to_the_border(model, colour, side, scale):
    flat = (255 * torch.tensor(colour)).round().view(1, 3, 1, 1) / 255

    result = model(flat.expand(1, 3, side, 6)).render((int(scale * side), int(scale * 6)))

    assert (result - flat).abs().max() < 0.1 / 255


def test_tiles_points_and_its_file_give_one_picture(model, image, tmp_path):
    field, size = model(image), (148, 200)
    field.save(tmp_path / "a.inr")

    with devices.in_float32():
        whole = field.render(size)
        points = field(pixel_centres(size, *map(range, size), field.device)).mT.unflatten(-1, size)
        others = field.render(size, tile=27), points, hyperinr.Field.load(tmp_path / "a.inr").render(size)

    for other, tolerance in zip(others, (1e-5, 1e-4, 1e-3), strict=True):
        torch.testing.assert_close(other, whole, atol=tolerance, rtol=0)


def test_bfloat16_is_near_float32_and_can_be_turned_off(model, image, monkeypatch):
    monkeypatch.setattr(devices, "has_bfloat16", lambda device: True)
    with devices.in_float32():
        exact = model(image).render((74, 100))

    rounded = model(image).render((74, 100))
    monkeypatch.setenv(devices.FLOAT32_VARIABLE, "1")

    assert 60 < psnr(rounded, exact) < 100
    assert torch.equal(model(image).render((74, 100)), exact)


def test_it_is_exported_for_any_size(model, tmp_path):
    assert export_onnx(model, tmp_path / "a.onnx", 3) < 0.1


def test_training_gains_and_keeps_the_base_at_zero(smoke_data):
    train = {"steps": 40, "batch_size": 8, "learning_rate": 0.005, "warm_up_steps": 5}

    model = hyperinr.train(ENTRY | {"width": 8, "blocks": 2, "train": train}, smoke_data, device="cpu")

    record = json.loads(model.training_record)
    assert record["best_psnr"] > record["start_psnr"] + 0.1
    assert not model.base[-1].any()


def test_inpainting_has_no_u_net_and_says_so(make_model):
    with pytest.raises(hyperinr.HyperinrError, match="coarse_blocks is not a setting of inpainting"):
        make_model(task="inpainting", dense=True, coarse_blocks=1)
