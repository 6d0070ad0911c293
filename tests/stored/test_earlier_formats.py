"""Files that the code of each earlier format wrote, beside what that code rendered from them."""

from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file

import hyperinr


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
