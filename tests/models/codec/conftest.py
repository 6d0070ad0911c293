import pytest
import torch
from skimage import data


@pytest.fixture(scope="package")
def codec(make_model):
    return make_model(task="compression", context_width=16)


@pytest.fixture(scope="package")
def photo():
    return torch.from_numpy(data.astronaut()[40:141, 160:291].copy()).permute(2, 0, 1)[None] / 255


@pytest.fixture
def small_tiles(monkeypatch):
    for module in "codec.streams", "local_codec":
        monkeypatch.setattr(f"hyperinr.models.{module}.TILE_PATCHES", 4)
