"""A renderer on a CPU, against the model's own render."""

import importlib.util

import pytest
import torch

from hyperinr.errors import UsageError
from hyperinr.inr.cuda_graphs import EAGER_CALLS
from hyperinr.models import runtime
from hyperinr.models.local import Local


def images(*shape):
    return torch.rand(shape, generator=torch.Generator().manual_seed(0)).mul(255).round() / 255


def warmed(model, size=None):
    render = model.renderer(size)
    for _ in range(EAGER_CALLS + 1):
        render(images(1, model.channels, 32, 32))
    return render


@pytest.mark.parametrize("fields", [{}, {"channels": 1, "cell": 1, "patch": 8, "latent": 20}])
def test_the_runtime_gives_the_same_pixels_unclamped(make_model, monkeypatch, fields):
    model = make_model(**fields)
    model.base[-1][:, -1] += 0.6
    batches = [images(1, model.channels, 32, 32), images(70, model.channels, 32, 32), images(2, 1, 37, 5)]
    expected, render = [model(batch).render() for batch in batches], warmed(model)

    monkeypatch.setattr(Local, "to_latent", lambda *_: pytest.fail("run by torch"))

    assert expected[0].max() > 1
    torch.testing.assert_close([render(batch) for batch in batches], expected, atol=1e-5, rtol=0)
    with pytest.raises(UsageError, match="floats in"):
        render(255 * batches[0])


def test_it_follows_changes_of_the_weights(make_model):
    model, batch = make_model(), images(1, 3, 32, 32)
    render = warmed(model)

    model.load_state_dict(make_model(seed=1).state_dict())

    for _ in range(EAGER_CALLS + 2):
        torch.testing.assert_close(render(batch), model(batch).render(), atol=1e-5, rtol=0)


def test_torch_renders_other_sizes_and_narrow_ranges(make_model):
    model, batch = make_model(), images(1, 3, 16, 16)
    dim = batch / 17

    assert torch.equal(warmed(model, (32, 32))(batch), model(batch).render((32, 32)))
    assert torch.equal(warmed(model)(dim), model(dim).render())


@pytest.mark.parametrize("fault", ["no extra", "no export", "inference mode"])
def test_torch_renders_what_the_runtime_cannot(make_model, monkeypatch, fault):
    with torch.inference_mode(fault == "inference mode"):
        model, batch = make_model(), images(1, 3, 32, 32)
    if fault == "no extra":
        monkeypatch.setattr(importlib.util, "find_spec", lambda _: None)
    if fault == "no export":
        monkeypatch.setattr(runtime, "traced", lambda _: b"not a graph")

    assert torch.equal(warmed(model)(batch), model(batch).render())
