import numpy as np
import pytest
import torch
from PIL import Image

import hyperinr
from hyperinr.errors import HyperinrError, UsageError
from hyperinr.inr.one_cell import pixel_centres
from hyperinr.io.images.resizing import resize
from hyperinr.models import local
from hyperinr.models.architecture import Architecture
from hyperinr.models.folder import load_model, save_model


def noise(*shape):
    return torch.rand(*shape, generator=torch.Generator().manual_seed(0))


@pytest.mark.parametrize("layout", ["local", "global"])
def test_generate_gets_nothing_but_the_latent(make_model, tmp_path, layout):
    model, images = make_model(layout=layout, latent=96), noise(2, 3, 32, 32)
    save_model(model, tmp_path)
    numbers = model.encode(images).tolist()

    elsewhere = load_model(tmp_path).generate(torch.tensor(numbers))  # this copy never saw the images

    assert np.size(numbers) == 2 * model.latent_size((32, 32)) == 2 * {"local": 384, "global": 96}[layout]
    torch.testing.assert_close(elsewhere.render(), model(images).render(), atol=1e-5, rtol=0)
    assert not torch.allclose(elsewhere[0].render(), elsewhere[1].render(), atol=1e-3)


def test_a_zero_delta_gives_the_base_network(make_model):
    model = make_model(layout="global", backbone={"depth": 2})
    for head in model.heads:
        for parameter in head.delta[-1].parameters():
            parameter.zero_()
    base = model.mlp(list(model.base), pixel_centres((32, 32), range(32), range(32), model.device).T)

    result = model(noise(2, 3, 32, 32)).render()

    torch.testing.assert_close(result.flatten(2), base.expand(2, -1, -1))
    assert base.std() > 0


def test_a_zero_delta_gives_every_local_cell_the_base_layer(make_model):
    model = make_model()
    model.base[-1].copy_(noise(3, 17))
    for parameter in model.decoder.head.parameters():
        parameter.zero_()

    (weights,) = model.generate(torch.zeros(1, 96, 1, 1), size=(6, 8)).own_weights()

    assert torch.equal(weights, model.base[-1].flatten().expand(1, 3, 4, -1))


@pytest.mark.parametrize("layout", ["local", "global"])
def test_untrained_super_resolution_is_close_to_bicubic(layout):
    torch.manual_seed(0)
    model = Architecture.parse({"task": "super_resolution", "layout": layout, "width": 8}).build(3, (32, 32))
    small = noise(2, 3, 16, 16)

    torch.testing.assert_close(model(small).render((32, 32)), resize(small, (32, 32)), atol=0.03, rtol=0)


def test_the_global_encoder_has_four_blocks_and_a_head_for_each_layer(make_model):
    model = make_model(layout="global", latent=384, backbone={"depth": 3})

    assert len(model.encoder.blocks) == 4
    assert model.encoder.blocks(noise(1, 3, 32, 32)).shape[2:] == (4, 4)
    assert [weights.shape[-1] for weights in model(noise(1, 3, 32, 32)).own_weights()] == [48, 272, 272, 51]


@pytest.mark.parametrize("size", [(1, 64), (37, 91), (1, 1)])
def test_a_local_model_returns_any_size_exactly(make_model, size):
    model, images = make_model(), noise(1, 3, *size)

    assert model(images).render().shape == images.shape
    assert torch.equal(model.generate(model.encode(images), size=size).render(), model(images).render())


def test_encoding_in_tiles_changes_nothing(make_model, monkeypatch):
    model, images = make_model(encoder_blocks=7), noise(1, 3, 75, 130)
    whole = model.encode(images)
    monkeypatch.setattr(local, "TILE", 32)

    torch.testing.assert_close(model.encode(images), whole, atol=1e-5, rtol=0)


def test_a_global_model_never_resizes(make_model):
    with pytest.raises(UsageError, match="only 32x32 images, not 40x30"):
        make_model(layout="global")(noise(1, 3, 30, 40))


def test_a_latent_must_fit_its_size(make_model):
    with pytest.raises(UsageError, match=r"latent of \(96, 3, 2\)"):
        make_model().generate(torch.zeros(1, 96, 2, 2), size=(33, 32))


def test_paths_pil_images_arrays_and_tensors_give_one_field(make_model, tmp_path):
    model, array = make_model(), (255 * noise(9, 11, 3)).byte().numpy()
    Image.fromarray(array).save(tmp_path / "a.png")
    expected = model(torch.from_numpy(array).permute(2, 0, 1)[None] / 255).render()

    for image in (tmp_path / "a.png", str(tmp_path / "a.png"), Image.fromarray(array), array):
        torch.testing.assert_close(model(image).render(), expected)


@pytest.mark.parametrize(
    "images",
    [255 * noise(1, 3, 8, 8), 2 * noise(1, 3, 8, 8) - 1, noise(1, 3, 8, 8) * torch.nan, noise(1, 8, 8, 3)],
)
def test_tensors_of_the_wrong_range_or_shape_are_refused(make_model, images):
    with pytest.raises(UsageError, match="Images must be"):
        make_model()(images)


def test_loading_leaves_random_numbers_alone_and_freezes_the_model(make_model, tmp_path):
    save_model(make_model(), tmp_path)
    state = torch.get_rng_state()

    model = hyperinr.load(tmp_path)

    assert torch.equal(torch.get_rng_state(), state)
    assert not model(noise(1, 3, 8, 8)).render().requires_grad


def test_a_missing_model_lists_what_may_be_given(tmp_path):
    with pytest.raises(HyperinrError, match=r"no model .* shipped model"):
        hyperinr.load(tmp_path / "absent")


@pytest.mark.parametrize("frequency", [29.9, 30])
def test_a_sirens_first_layer_has_the_full_rate_at_any_frequency(make_model, frequency):
    model = make_model(backbone={"frequency": frequency, "depth": 2}).requires_grad_(True)

    rates = model.rates()

    assert [rates[layer] for layer in model.base] == [1, 1 / 30, 1 / 30]


@pytest.mark.parametrize("value", [torch.nan, torch.inf])
def test_a_latent_that_is_not_finite_is_refused(make_model, value):
    latent = make_model().encode(torch.rand(1, 3, 16, 16))
    latent[0, 0] = value

    with pytest.raises(UsageError, match="not finite"):
        make_model().generate(latent)


def test_colours_that_overflow_never_become_a_black_picture(make_model):
    with pytest.raises(HyperinrError, match="not finite"):
        make_model().generate(torch.full((1, 96, 1, 1), 3e38)).picture()


def test_a_model_with_weights_that_are_not_finite_is_refused(make_model, tmp_path):
    model = make_model()
    model.base[0][0, 0] = torch.nan
    save_model(model, tmp_path)

    with pytest.raises(HyperinrError, match="not finite"):
        load_model(tmp_path)
