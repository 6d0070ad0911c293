"""`to_module`, against the formula of docs/formats.md, which sees only the state dict."""

import ast
from dataclasses import replace
from pathlib import Path

import pytest
import torch

import hyperinr
from examples import rebuild_inr
from hyperinr.errors import UsageError
from hyperinr.inr.residual import on_top_of

BACKBONES = ["siren", "fourier", "relu", "ffsiren", "finer", "wire"]
KINDS = {
    "one cell": {"layout": "global", "latent": 8},
    "grid": {"patch": 6, "cell": 3, "latent": 8},
    "residual grid": {"task": "super_resolution", "scale": 4, "lowest_scale": 2},
    "residual cell": {"task": "inpainting", "layout": "global", "latent": 8},
}
IMAGES = torch.rand(2, 3, 11, 16, generator=torch.Generator().manual_seed(0))
POINTS = torch.cat([2 * IMAGES.view(-1, 2) - 1, torch.cartesian_prod(*[torch.tensor([-1.0, 0, 1])] * 2)])


def assert_rebuilt(field, kind):
    module = field.to_module()

    torch.testing.assert_close(module(POINTS), field(POINTS)[0], atol=1e-4, rtol=0)
    torch.testing.assert_close(
        rebuild_inr.inr(module.state_dict(), kind, POINTS), module(POINTS), atol=1e-4, rtol=0
    )


def test_the_formula_imports_only_torch():
    nodes = ast.walk(ast.parse(Path(rebuild_inr.__file__).read_bytes()))

    assert [ast.unparse(node) for node in nodes if isinstance(node, ast.Import | ast.ImportFrom)] == [
        "import torch"
    ]


@pytest.mark.parametrize("kind", BACKBONES)
@pytest.mark.parametrize("entry", KINDS.values(), ids=KINDS)
def test_every_backbone_and_kind_of_field_is_rebuilt_from_its_state_dict(make_model, entry, kind):
    field = make_model(**entry, backbone={"kind": kind, "depth": 2}, image_size=(11, 16))(IMAGES)
    narrow = replace(on_top_of(field, 3.0 * (IMAGES > 0.99)), levels=torch.tensor([[0, 1], [0.125, 0.25]]))

    assert field(POINTS).std() > 1e-3
    assert_rebuilt(field[0], kind)
    assert_rebuilt(narrow[1], kind)


def test_a_lattice_fit_and_a_refined_field_are_rebuilt():
    assert_rebuilt(hyperinr.fit(IMAGES[:1], steps=10), "ffsiren")
    assert_rebuilt(hyperinr.refine(hyperinr.load()(IMAGES), IMAGES, 1)[1], "siren")


@pytest.mark.parametrize("entry", KINDS.values(), ids=KINDS)
def test_the_module_trains_and_leaves_its_field_and_the_random_numbers_alone(make_model, entry):
    with torch.inference_mode():
        field = make_model(**entry, image_size=(11, 16))(IMAGES[:1])
        before, random = field(POINTS), torch.get_rng_state()
        module = field.to_module()
    optimizer, losses = torch.optim.Adam(module.double().parameters(), 1e-3), []

    for _ in range(5):
        optimizer.zero_grad()
        losses.append(module(POINTS.double()).square().mean())
        losses[-1].backward()
        optimizer.step()

    assert losses[-1] < losses[0]
    assert all(parameter.grad is not None for parameter in module.parameters())
    with torch.inference_mode():
        assert torch.equal(field(POINTS), before)
    assert torch.equal(torch.get_rng_state(), random)


def test_a_module_is_one_image(make_model):
    with pytest.raises(UsageError, match=r"field\[0\].to_module"):
        make_model()(IMAGES).to_module()
