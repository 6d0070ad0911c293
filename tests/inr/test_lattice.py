from dataclasses import replace

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from hyperinr.inr.backbones.backbone import Backbone
from hyperinr.inr.field import Field
from hyperinr.inr.lattice import Lattice
from hyperinr.inr.mlp import Mlp
from hyperinr.inr.one_cell import OneCellField
from hyperinr.inr.weights import HeldWeights

counts, sides = st.integers(1, 5), st.integers(1, 12)


def random_field(kind, down, across, size):
    torch.manual_seed(0)
    matrix = Lattice(9 * torch.rand(down), 9 * torch.rand(across)).matrix
    mlp = Mlp(Backbone.registry.get(kind)(width=6, depth=2), matrix, across)
    images = [mlp.backbone.initial_layers(3, matrix) for _ in range(2)]
    layers = [torch.stack(layer)[:, None, None] for layer in zip(*images, strict=True)]
    return OneCellField(mlp, HeldWeights(layers), size)


@given(st.sampled_from(["ffsiren", "fourier"]), counts, counts, sides, sides)
def test_axis_by_axis_gives_what_the_plain_backbone_does(kind, down, across, height, width):
    field = random_field(kind, down, across, (height, width))
    plain = replace(field, mlp=replace(field.mlp, lattice=0))

    torch.testing.assert_close(field.render(tile=5), plain.render(), atol=1e-4, rtol=0)


@given(counts, counts)
def test_joined_undoes_separated(down, across):
    lattice, weights = Lattice(torch.ones(down), torch.ones(across)), torch.randn(2, 3, 4 * down * across)

    torch.testing.assert_close(lattice.joined(lattice.separated(weights)), weights)


def test_a_file_keeps_the_lattice(tmp_path):
    field = random_field("ffsiren", 2, 3, (5, 7))
    field.save(tmp_path / "a.inr")

    loaded = Field.load(tmp_path / "a.inr")

    assert Lattice.of(loaded.mlp.matrix, loaded.mlp.lattice).across.tolist() == pytest.approx(
        field.mlp.matrix[:3, 0].tolist()
    )
    assert torch.equal(loaded.render(), field.render())
