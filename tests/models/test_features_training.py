import math
import shutil

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from hyperinr.data.prepared import PreparedData
from hyperinr.errors import UsageError
from hyperinr.models.features import DRAWS, TEMPERATURE, PatchDictionary, info_nce, random_views
from hyperinr.settings.model import ModelSettings
from hyperinr.training import loop
from hyperinr.training.batches import Batches
from hyperinr.training.setup import Setup
from hyperinr.training.start import build_model, initialise


def settings(steps=32, **fields):
    fields = {"features": True, "cell": 8, "backbone": {"width": 85, "frequency": 20}, **fields}
    train = {"steps": steps, "batch_size": 16, "learning_rate": 0.003}
    return ModelSettings(width=8, blocks=1, encoder_blocks=1, train=train, **fields)


def checked(**fields):
    return Setup.of(settings(**fields), 32)


def run(folder, model_settings, checkpoints=None, **options):
    data = PreparedData.open(folder)
    return loop.train(
        "a", model_settings, data, code_hash="", checkpoints=checkpoints, device="cpu", **options
    )


def same_weights(one, other):
    return all(map(torch.equal, one.state_dict().values(), other.state_dict().values()))


@pytest.fixture(scope="module")
def trained(smoke_data):
    return run(smoke_data, settings())


def test_the_loss_of_matching_views_of_unrelated_images():
    loss = info_nce(3 * torch.eye(4).repeat(2, 1))

    assert loss.item() == pytest.approx(math.log(1 + 6 * math.exp(-1 / TEMPERATURE)), rel=1e-4)
    assert info_nce(torch.ones(8, 4)).item() == pytest.approx(math.log(7))


def test_a_view_without_jitter_is_a_central_crop_or_its_mirror_image():
    ramp = ((torch.arange(32) + 0.5) / 32).expand(2, 3, 32, 32)
    draws = torch.zeros(2, DRAWS)
    draws[:, 0], draws[:, 2] = -1, torch.tensor([1, -1])  # the smallest crop, of half the side

    plain, mirrored = random_views(ramp, draws)

    torch.testing.assert_close(plain, (0.25 + (torch.arange(24) + 0.5) / 48).expand(3, 24, 24))
    torch.testing.assert_close(mirrored, plain.flip(2))


@given(seed=st.integers(0, 999), channels=st.sampled_from([1, 3]), side=st.integers(8, 70))
def test_a_view_is_an_image_of_whole_cells(seed, channels, side):
    random = torch.Generator().manual_seed(seed)
    images = torch.rand(4, channels, side, side, generator=random)

    result = random_views(images, 2 * torch.rand(4, DRAWS, generator=random) - 1)

    assert result.shape[:2] == (4, channels)
    assert result.shape[2] % 8 == 0
    assert 0 <= result.min() < result.max() <= 1


def test_processes_share_out_the_pairs_of_views(smoke_data):
    data = PreparedData.open(smoke_data)
    whole = Batches(data, checked())[5][2].unflatten(0, (2, -1))

    second = Batches(data, checked(), 1, 2)[5][2].unflatten(0, (2, -1))

    torch.testing.assert_close(second, whole[:, 1::2])
    assert not torch.allclose(whole[0], whole[1], atol=0.05)


def test_the_dictionary_centres_and_decorrelates_its_code(smoke_data):
    dictionary, pixels = PatchDictionary(3), PreparedData.open(smoke_data).batch("train", slice(64)) - 0.5

    dictionary.fit(pixels, seed=0)

    code = dictionary(pixels).movedim(1, 0).flatten(1)
    assert code.mean(dim=1).abs().max() < 0.05
    assert (code.corrcoef() - torch.eye(len(code))).abs().max() < 0.05


def test_flat_images_give_a_finite_dictionary():
    dictionary = PatchDictionary(1)

    dictionary.fit(torch.zeros(2, 1, 8, 8), seed=0)

    assert dictionary(torch.rand(1, 1, 8, 8)).isfinite().all()


def test_training_learns_to_pair_views_and_keeps_its_last_weights(smoke_data, trained):
    data, (model, record) = PreparedData.open(smoke_data), trained
    start = build_model(checked(), data, None)
    initialise(start, checked(), data)
    after = build_model(checked(), data, model)  # a copy, since the loss moves the running means

    losses = [
        np.mean([one.losses(Batches(data, checked())[n][2])[0].item() for n in range(90, 94)])
        for one in (start, after)
    ]

    assert losses[1] < losses[0] - 0.2
    assert record.best_step == 32


def test_labels_play_no_part_and_a_resumed_run_ends_the_same(smoke_data, trained, tmp_path):
    def interrupt(record):
        if record.steps == 16:
            raise KeyboardInterrupt

    other = shutil.copytree(smoke_data, tmp_path / "data")
    labels = np.load(other / "train.labels.npy")
    np.save(other / "train.labels.npy", np.zeros_like(labels))
    with pytest.raises(KeyboardInterrupt):
        run(other, settings(), str(tmp_path), on_progress=interrupt)

    assert labels.any()
    assert same_weights(run(other, settings(), str(tmp_path))[0], trained[0])


@pytest.mark.parametrize(
    "fields", [{"cell": 2}, {"layout": "global"}, {"task": "super_resolution"}, {"backbone": {"width": 4}}]
)
def test_features_are_refused_where_they_cannot_work(fields):
    with pytest.raises(UsageError, match=r"features need|cell: .*8|is not a setting of global"):
        checked(**fields)
