"""Files that the code of each earlier format wrote, beside what that code rendered from them."""

from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file

import hyperinr

VERSION_3 = Path(__file__).parent / "version3"
RENDERS_3 = load_file(VERSION_3 / "renders.safetensors")


@pytest.fixture(params=["version1", "version2", "version3"])
def stored(request):
    folder = Path(__file__).parent / request.param
    return folder, load_file(folder / "renders.safetensors")


@pytest.mark.parametrize("name", ["local", "upscaler", "global"])
def test_a_field_renders_as_it_did(stored, name):
    folder, renders = stored

    rendered = hyperinr.Field.load(folder / f"{name}.inr").render((16, 16))

    torch.testing.assert_close(rendered, renders[name], atol=1e-3, rtol=0)


@pytest.mark.parametrize("name", ["local", "upscaler"])
def test_a_model_renders_as_it_did(stored, name):
    folder, renders = stored

    rendered = hyperinr.load(folder / name)(renders["image"]).render((16, 16))

    torch.testing.assert_close(rendered, renders[name])


@pytest.mark.parametrize("name", ["features-head", "local-head", "refined", "global-upscaler", "lattice"])
def test_each_other_kind_of_field_renders_as_it_did(name):
    rendered = hyperinr.Field.load(VERSION_3 / f"{name}.inr").render((16, 16))

    torch.testing.assert_close(rendered, RENDERS_3[name], atol=1e-4, rtol=0)


@pytest.mark.parametrize("name", ["global", "features", "photos", "photos-sr", "photos-clean"])
def test_each_other_kind_of_model_and_each_shipped_one_renders_as_it_did(name):
    model = hyperinr.load(name if name.startswith("photos") else VERSION_3 / name)

    torch.testing.assert_close(model(RENDERS_3["image"]).render((16, 16)), RENDERS_3[name], atol=1e-4, rtol=0)
