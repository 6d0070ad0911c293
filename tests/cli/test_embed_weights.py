"""`embed --what weights` is a data set of INRs: NumPy and the documented formula rebuild each."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

from hyperinr.io.images.levels import Levels
from hyperinr.io.images.reading import read_picture
from hyperinr.models.folder import save_model
from tests.io.images.files import noise, save

ACTIVATIONS = {
    "siren": lambda z, settings: np.sin(z),
    "fourier": lambda z, settings: np.maximum(z, 0),
    "wire": lambda z, settings: np.sin(z) * np.exp(-((settings["sharpness"] * z) ** 2)),
}


def layers_of(file, row):
    """Each as (outputs, inputs + 1, rows, columns)."""
    layers = []
    for index, shape in enumerate(file["layer_shapes"]):
        whole = (*shape, *file["grid"])
        if f"shared_{index}" in file:
            layers.append(np.broadcast_to(file[f"shared_{index}"][..., None, None], whole))
        else:
            part, row = np.split(row, [np.prod(whole)])
            layers.append(part.reshape(whole))
    assert not len(row)
    return layers


def mlp(file, layers, point):
    backbone, units = json.loads(str(file["backbone"])), point
    if "fourier" in file:
        units = np.concatenate([np.sin(file["fourier"] @ point), np.cos(file["fourier"] @ point)])
    for layer, frequency in zip(layers, file["frequencies"], strict=True):
        sums = frequency * (layer @ np.append(units, 1))
        units = ACTIVATIONS[backbone["kind"]](sums, backbone)
    return sums


def colour(file, row, point):
    layers, (low, span) = layers_of(file, row), file["levels"]
    if not file["cell"]:
        return low + span * mlp(file, [layer[..., 0, 0] for layer in layers], point)
    position = (point + 1) / 2 * file["input_size"][::-1] / file["cell"]
    values, shares = [], []
    for down, across in np.ndindex(*file["grid"]):
        offset = position - [across + 0.5, down + 0.5]
        if (near := 1 - abs(offset)).min() > 0:
            values.append(mlp(file, [layer[..., down, across] for layer in layers], 2 * offset))
            shares.append(np.prod(3 * near**2 - 2 * near**3))
    return low + span * np.average(values, axis=0, weights=shares)


@pytest.mark.parametrize(
    ("settings", "size", "is_narrow"),
    [
        ({"layout": "global", "backbone": {"kind": "siren", "depth": 2}}, (32, 32), False),
        ({"layout": "global", "backbone": {"kind": "fourier"}}, (32, 32), True),
        ({"layout": "transformer", "backbone": {"kind": "wire"}}, (32, 32), False),
        ({"layout": "local", "backbone": {"kind": "siren", "depth": 2}}, (13, 20), False),
    ],
)
def test_each_row_rebuilds_its_image_s_inr(hyperinr, make_model, settings, size, is_narrow):
    model = make_model(**settings)
    if is_narrow:
        model.levels = Levels(1 / 16, 1 / 16, 16)
    save_model(model, Path("model"))
    for seed in range(2):
        pixels = noise(*size, seed=seed)
        save(Path(f"in/{seed}.png"), pixels[..., :1].astype(np.uint16) * 16 + 4096 if is_narrow else pixels)
    for _ in range(2):  # also when the rows come from the file itself
        assert hyperinr("embed in -o all.npz --model model --what weights").status == 0
    file, points = dict(np.load("all.npz")), np.random.default_rng(0).uniform(-1, 1, (20, 2))
    rebuilt = np.array([[colour(file, row, point) for point in points] for row in file["features"]])
    fields = [model(read_picture(Path("in", name)), model.levels) for name in file["paths"]]
    expected = [field(torch.from_numpy(points))[0] for field in fields]
    assert_allclose(rebuilt, np.array(expected), atol=2e-4 * file["levels"][1])
    assert abs(rebuilt[0] - rebuilt[1]).max() > 2e-3 * file["levels"][1]


@pytest.mark.parametrize("options", ["--what latent", "--what weights --max-features 8"])
def test_rows_that_hold_no_inr_claim_none(hyperinr, options):
    save(Path("in/a.png"))
    hyperinr(f"embed in -o all.npz {options}")
    assert "layer_shapes" not in np.load("all.npz")
