"""Parts that users are likely to write, which use hooks that no built-in one does."""

import json
from typing import ClassVar

import pytest
import torch

import hyperinr
from examples.mlp_mixer import Mixer
from hyperinr.data.prepared import PreparedData
from hyperinr.errors import UsageError
from hyperinr.inr.backbones.fourier import Fourier
from hyperinr.inr.backbones.siren import Siren
from hyperinr.inr.one_cell import pixel_centres
from hyperinr.metrics.pixels import psnr
from hyperinr.training.validation import score


@pytest.fixture
def register(monkeypatch):
    """For this test alone."""

    def add(part):
        part.registry.names()
        monkeypatch.setitem(part.registry._classes, "mine", part)
        part.name = "mine"
        return part

    return add


@pytest.fixture(scope="module")
def data(smoke_data):
    return PreparedData.open(smoke_data)


def test_a_task_that_adds_noise_is_learned_and_repeats(register, data):
    @register
    class Denoising(hyperinr.Task):
        is_residual: ClassVar[bool] = True

        def pair(self, images, scale, levels):
            return images + 0.2 * torch.randn_like(images), images

    settings = {"task": "mine", "width": 16, "blocks": 1, "train": {"steps": 64, "warm_up_steps": 5}}
    state = torch.get_rng_state()

    model, again = (hyperinr.train(settings, data, device="cpu") for _ in range(2))

    record = json.loads(model.training_record)
    assert record["best_psnr"] > record["start_psnr"] + 2
    assert model.weights_hash() == again.weights_hash()
    assert torch.equal(torch.get_rng_state(), state)


def test_batch_normalisation_never_sees_validation_and_is_scored_as_it_is_used(register, data):
    @register
    class Normalised(Mixer):
        def build(self, layers):
            super().build(layers)
            self.norm = torch.nn.BatchNorm1d(self.settings.latent)

        def to_latent(self, images):
            return self.norm(super().to_latent(images))

    model = hyperinr.train(
        {"layout": "mine", "train": {"steps": 16, "learning_rate": 0.003}}, data, device="cpu"
    )

    record = json.loads(model.training_record)
    assert model.norm.num_batches_tracked == record["best_step"] > 0
    assert score(model, data, "validation") == pytest.approx(record["best_psnr"])


@pytest.mark.parametrize("base", [Fourier, Siren])
def test_a_fit_uses_a_backbones_own_encoding_and_settings(register, data, base, tmp_path):
    @register
    class Cubed(base):
        scales: int = 1

        def encode(self, coords, matrix):
            return torch.cat([super().encode(coords, matrix), self.scales * coords**3], dim=-2)

    image = data.batch("test", slice(1))
    hyperinr.fit(image, backbone={"kind": "mine", "scales": 3, "depth": 2}, steps=5).save(tmp_path / "a.inr")

    field = hyperinr.Field.load(tmp_path / "a.inr")

    points = field(pixel_centres((32, 32), range(32), range(32), field.device)).mT.view(1, 3, 32, 32)
    assert (field.mlp.backbone.scales, len(field.layers())) == (3, 3)
    assert psnr(points, field.render()) > 80
    assert not hyperinr.fit(image, backbone="mine", steps=1).mlp.lattice


def test_a_key_that_a_task_and_a_hypernetwork_share_is_refused(register, data):
    @register
    class Masked(hyperinr.Task):
        patch: int = 4

    with pytest.raises(UsageError, match="patch means two things"):
        hyperinr.train({"task": "mine", "train": {"steps": 1}}, data, device="cpu")
