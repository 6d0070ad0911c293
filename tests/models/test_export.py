"""ONNX files, run in ONNX Runtime at sizes that neither the trace nor the export's own check saw."""

import json

import numpy as np
import onnx
import onnxruntime
import pytest
import torch

import hyperinr
from hyperinr.cli.main import main
from hyperinr.errors import UsageError
from hyperinr.io.images.levels import Levels
from hyperinr.models import portable
from hyperinr.models.export import export_onnx
from tests.data.folders import noise

UPSCALER = {"task": "super_resolution", "scale": 4, "lowest_scale": 2}
SHAPES = [(1, 1, 2), (2, 5, 70), (1, 33, 16), (4, 48, 47)]


def largest_error(path, model, scale):
    """In 8-bit levels of the model's span."""
    session, errors = onnxruntime.InferenceSession(path), []
    for batch, height, width in SHAPES:
        images = torch.rand(batch, model.channels, height, width, generator=torch.Generator().manual_seed(1))
        images = model.levels.restore(images)
        images[:, :, 0, 0] = 1
        expected = model(images, model.levels).render((height * scale, width * scale)).clamp(0, 1)
        found = torch.from_numpy(session.run(["result"], {"image": images.numpy()})[0])
        assert found.shape == expected.shape
        errors.append(float((found - expected).abs().max()) * 255 / model.levels.span)
    return max(errors)


@pytest.mark.parametrize(
    ("entry", "scale"),
    [
        (UPSCALER, 3),
        (UPSCALER | {"dense": True, "channels": 1, "backbone": {"kind": "fourier", "depth": 2}}, 5),
        ({"patch": 8, "latent": 12}, 1),
        ({"patch": 6, "cell": 3, "latent": 9, "channels": 1, "encoder_blocks": 0}, 1),
        ({"patch": 4, "cell": 1, "latent": 9, "backbone": {"kind": "wire"}}, 1),
        ({"layout": "features", "patch": 16, "latent": 12}, 1),
    ],
)
@pytest.mark.parametrize("levels", [Levels(), Levels(1 / 64, 1 / 32, 16)], ids=["wide", "narrow"])
def test_the_file_gives_what_the_model_gives(make_model, tmp_path, entry, scale, levels):
    model, path = make_model(**entry), tmp_path / "a.onnx"
    model.levels = levels

    export_onnx(model, path, scale)

    assert largest_error(path, model, scale) < 0.1
    onnx.checker.check_model(graph := onnx.load(path), full_check=True)
    assert {node.domain for node in graph.graph.node} == {""}


@pytest.mark.parametrize(
    ("name", "options", "scale"), [("photos", [], 1), ("photos-sr", ["--scale", "2"], 2)]
)
def test_the_command_exports_a_shipped_model_and_overwrites_nothing(tmp_path, capsys, name, options, scale):
    path = tmp_path / "new" / "a.onnx"
    command = ["export", name, "-o", str(path), *options, "--json"]

    assert main(command) == 0
    assert json.loads(capsys.readouterr().out)["scale"] == scale
    assert largest_error(path, hyperinr.load(name), scale) < 0.1
    assert main(command) == 1
    assert "--overwrite" in capsys.readouterr().err


def test_a_colour_model_s_file_gives_a_grey_16_bit_image_what_the_product_does(make_model, tmp_path):
    model, pixels = make_model(**UPSCALER), noise(0, 21, 30, 1, np.uint16) // 16
    model.levels = Levels(0, 1 / 16, 16)
    export_onnx(model, tmp_path / "a.onnx", 2)

    image = (pixels.transpose(2, 0, 1)[None] / 65535).astype(np.float32)
    (result,) = onnxruntime.InferenceSession(tmp_path / "a.onnx").run(None, {"image": image})

    assert result.shape == (1, 1, 42, 60)
    assert np.abs(65535 * result[0, 0] - model(pixels).picture((42, 60)).pixels[..., 0]).max() < 1


@pytest.mark.parametrize(
    ("entry", "scale", "reason"),
    [
        ({"layout": "global"}, None, "one size"),
        ({"task": "inpainting"}, None, "mask"),
        ({"patch": 128, "latent": 2816}, None, "too large"),
        ({}, 2, "does not enlarge"),
        (UPSCALER, 2.5, "whole number from 2 to 16"),
        (UPSCALER, 17, "whole number from 2 to 16"),
        ({"task": "super_resolution", "scale": 4}, 2, "whole number from 4"),
    ],
)
def test_what_cannot_be_exported_is_refused(make_model, tmp_path, entry, scale, reason):
    with pytest.raises(UsageError, match=reason):
        export_onnx(make_model(**entry), tmp_path / "a.onnx", scale)

    assert not list(tmp_path.iterdir())


def test_an_operator_that_onnx_lacks_is_named(make_model, tmp_path):
    model = make_model(**UPSCALER)
    model.decoder.blocks.register_forward_hook(lambda module, given, result: result.digamma().tanh())

    with pytest.raises(UsageError, match="digamma"):
        export_onnx(model, tmp_path / "a.onnx")


def test_a_graph_that_differs_from_its_model_replaces_no_file(make_model, tmp_path, monkeypatch):
    (path := tmp_path / "a.onnx").write_text("earlier")
    monkeypatch.setattr(portable, "RESIDUAL_BOUND", 0.5)

    with pytest.raises(UsageError, match="off by"):
        export_onnx(make_model(**UPSCALER), path)

    assert path.read_text() == "earlier"
