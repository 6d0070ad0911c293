"""Files that the first formats' code wrote, beside what that code rendered from them."""

from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file

import hyperinr

STORED = Path(__file__).parent / "version1"
RENDERS = load_file(STORED / "renders.safetensors")


@pytest.mark.parametrize("name", ["local", "upscaler", "global"])
def test_a_field_renders_as_it_did(name):
    rendered = hyperinr.Field.load(STORED / f"{name}.inr").render((16, 16))

    torch.testing.assert_close(rendered, RENDERS[name], atol=1e-3, rtol=0)


@pytest.mark.parametrize("name", ["local", "upscaler"])
def test_a_model_renders_as_it_did(name):
    rendered = hyperinr.load(STORED / name)(RENDERS["image"]).render((16, 16))

    torch.testing.assert_close(rendered, RENDERS[name])
