import json

import numpy as np
import pytest
import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file

from hyperinr import Field, HyperinrError, Picture
from hyperinr.models.folder import save_model


def picture(height, width, channels=3):
    return Picture(np.random.default_rng(0).integers(256, size=(height, width, channels), dtype=np.uint8))


@pytest.fixture
def saved(make_model, tmp_path):
    make_model()(picture(130, 150)).save(tmp_path / "a.inr")
    return tmp_path / "a.inr"


def edit_header(path, **changes):
    with safe_open(path, "pt") as file:
        header = json.loads(file.metadata()["hyperinr"])
    tensors = {name: tensor.clone() for name, tensor in load_file(path).items()}
    save_file(tensors, path, {"hyperinr": json.dumps(header | changes)})


@pytest.mark.parametrize(
    ("fields", "size"),
    [
        ({}, (5, 7)),
        ({"backbone": {"kind": "ffsiren"}}, (130, 150)),
        ({"layout": "global", "backbone": {"kind": "fourier"}}, (32, 32)),
        ({"task": "super_resolution"}, (40, 50)),
    ],
)
def test_a_saved_field_renders_the_same_without_its_model(make_model, tmp_path, fields, size):
    field = make_model(**fields)(picture(*size))
    field.save(tmp_path / "a.inr")

    loaded, larger = Field.load(tmp_path / "a.inr"), (2 * size[0], 3 * size[1])

    torch.testing.assert_close(loaded.render(larger), field.render(larger), atol=1e-3, rtol=0)
    assert loaded.describe() == field.describe()


def test_depth_alpha_and_profile_are_kept(make_model, tmp_path):
    alpha = np.arange(35, dtype=np.uint16).reshape(5, 7) * 1000
    make_model()(Picture(alpha[..., None], alpha, b"profile")).save(tmp_path / "a.inr")

    result = Field.load(tmp_path / "a.inr").picture()

    assert (result.channels, result.depth, result.profile) == (1, 16, b"profile")
    assert np.array_equal(result.alpha, alpha)


def test_a_large_image_is_stored_as_its_latent_and_the_count_is_true(saved):
    described, tensors = Field.load(saved).describe(), load_file(saved)

    assert described["image_numbers"] == tensors["latent"].numel() == 9 * 10 * 96
    assert described["stored_numbers"] == sum(tensor.numel() for tensor in tensors.values())
    assert described["weights_per_image"] == 65 * 75 * 3 * 17


def test_a_newer_version_asks_for_an_upgrade(saved):
    edit_header(saved, version=99)

    with pytest.raises(HyperinrError, match=r"field format 99.*upgrade"):
        Field.load(saved)


@pytest.mark.parametrize("changes", [{"size": [500, 150]}, {"cell": 0}, {"cell": 4}, {"backbone": {}}])
def test_a_header_that_does_not_match_the_weights_is_damage(saved, changes):
    edit_header(saved, **changes)

    with pytest.raises(HyperinrError, match="damaged"):
        Field.load(saved)


@pytest.mark.parametrize("kept", [0, 5, 100, -1])
def test_a_truncated_file_is_damage(saved, kept):
    saved.write_bytes(saved.read_bytes()[:kept])

    with pytest.raises(HyperinrError, match="damaged"):
        Field.load(saved)


def test_a_changed_byte_is_damage(saved):
    content = bytearray(saved.read_bytes())
    content[-1000] ^= 1
    saved.write_bytes(content)

    with pytest.raises(HyperinrError, match=r"damaged.*checksum"):
        Field.load(saved)


def test_other_safetensors_files_are_not_fields(make_model, tmp_path):
    save_model(make_model(), tmp_path)
    save_file({"weight": torch.zeros(2)}, tmp_path / "other.inr")

    for name in ("model.safetensors", "other.inr"):
        with pytest.raises(HyperinrError, match="is not a hyperinr field"):
            Field.load(tmp_path / name)
