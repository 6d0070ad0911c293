import json

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import hyperinr
from hyperinr.api.loading import model_folder
from hyperinr.cli.main import main
from hyperinr.data.dataset import DatasetImages
from hyperinr.errors import UsageError
from hyperinr.io.images.levels import Levels
from hyperinr.metrics.pixels import psnr
from hyperinr.settings.model import ModelSettings
from hyperinr.training import loop
from hyperinr.training.batches import Batches
from hyperinr.training.recipe import Start
from hyperinr.training.record import TrainingRecord
from hyperinr.training.setup import Setup
from hyperinr.training.start import build_model
from hyperinr.training.validation import score
from tests.data.folders import fill_pairs, noise, numbered, prepare_folder, save

SMALL = {"task": "super_resolution", "width": 8, "blocks": 1}


def blocky(scale, count=6, side=12):
    """Each target is its input's negative in blocks, so any shift or a made-up input shows."""
    inputs = torch.rand(count, 3, side, side, generator=torch.Generator().manual_seed(0))
    return list(zip(inputs, enlarged(inputs, scale), strict=True))


def enlarged(inputs, scale):
    return 1 - inputs.repeat_interleave(scale, 2).repeat_interleave(scale, 3)


def batches_of(data, *process, **train):
    settings = ModelSettings(**SMALL, train={"steps": 1, "batch_size": 4, **train})
    return Batches(data, Setup.of(settings, data.size, pair_scale=data.pair_scale), *process)


@given(st.integers(2, 4), st.integers(8, 50), st.integers(0, 99), st.sampled_from([(), (1, 2)]))
def test_crops_flips_and_turns_keep_the_real_input_aligned(scale, crop, step, process):
    data = DatasetImages(blocky(scale))
    inputs, targets, _ = batches_of(data, *process, crop=crop, turns=True, spoiled=1.0)[step]
    assert targets.equal(enlarged(inputs, scale)) and inputs.shape[-1] == min(crop // scale, 12)


def test_pairs_are_mirrored_only_with_turns():
    data = DatasetImages(blocky(2))
    for turns in False, True:
        batches = batches_of(data, turns=turns)
        kept = [batches[step][0].equal(data.pairs("train", batches.indices(step))[0]) for step in range(8)]
        assert all(kept) != turns


def test_a_mask_is_no_target_and_a_pair_of_another_scale_is_named():
    assert DatasetImages([(image, image[:1]) for image, _ in blocky(2)]).pair_scale is None
    with pytest.raises(UsageError, match="of the Dataset has the shape"):
        DatasetImages([*blocky(2), blocky(3)[0]], blocky(2)).batch("train", slice(None))


@pytest.mark.parametrize("scale", [2, 3])
def test_a_model_of_several_scales_starts_as_it_was_at_the_pairs_scale(scale):
    start, data = Start.open(model_folder("photos-sr")), DatasetImages(blocky(scale))
    setup = Setup.of(
        ModelSettings(**start.model.architecture.dump(), train={"steps": 1}), data.size, pair_scale=scale
    )
    model, (inputs, targets) = build_model(setup, data, start.model), data.pairs("validation", slice(None))

    wanted = start.model(inputs).render(targets.shape[2:])

    assert list(model.task.scales) == [scale]
    torch.testing.assert_close(model(inputs).render(targets.shape[2:]), wanted, atol=1e-5, rtol=0)
    assert score(model, data, "validation") == pytest.approx(psnr(wanted, targets).mean().item(), abs=0.01)


def test_a_narrow_16_bit_grey_folder_teaches_its_own_flaw_and_scale(tmp_path):
    for seed, name in enumerate(numbered(6)):
        small = (3000 + 8 * noise(seed, 2, 2, 1).astype(np.uint16)).repeat(8, 0).repeat(8, 1)
        save(tmp_path / "in/HR" / name, small.repeat(3, 0).repeat(3, 1))
        save(tmp_path / "in/LR" / name, small - 300)  # an offset that no shrinking would give

    train = {"steps": 32, "batch_size": 4, "warm_up_steps": 4}
    model = hyperinr.train(SMALL | {"train": train}, tmp_path / "in", device="cpu")

    record = TrainingRecord.model_validate_json(model.training_record)
    assert (model.task.scale, model.channels, record.pair_scale) == (3, 1, 3) and model.levels != Levels()
    made = model(tmp_path / "in/LR/0.png").picture((48, 48)).pixels
    truth = 3000 + 8 * noise(0, 2, 2, 1).astype(float)
    assert abs(made.mean() - truth.mean()) < 100 and record.best_psnr > record.start_psnr + 3


@pytest.mark.parametrize(("depth", "gain", "keeps"), [(16, 1, True), (16, 0, False), (8, 1, False)])
def test_a_model_of_16_bit_pairs_sees_a_dim_image_as_it_was_validated(
    tmp_path, monkeypatch, depth, gain, keeps
):
    """Stretched to its own range, the image's noise would be several times what the model learned."""
    scores = iter([30, 30 + gain])
    monkeypatch.setattr(loop, "score", lambda *_: next(scores))
    as_stored = {16: lambda image: image / 16, 8: lambda image: (255 * image).round() / 255}[depth]
    pairs = [tuple(map(as_stored, pair)) for pair in blocky(2)]
    hyperinr.train({"from": "photos-sr", "train": {"steps": 1}}, pairs, device="cpu").save(tmp_path)
    model, dim = hyperinr.load(tmp_path), blocky(2)[0][0][None] / 128

    assert model(dim).render((24, 24)).equal(model(dim, model.levels).render((24, 24))) == keeps
    assert model(128 * dim).levels is None  # an image beyond its levels still gets its own


def test_a_reconstruction_model_takes_the_targets(tmp_path):
    fill_pairs(tmp_path / "in", numbered(4))
    data = prepare_folder(tmp_path / "in")
    setup = Setup.of(ModelSettings(train={"steps": 1}), data.size, pair_scale=data.pair_scale)
    inputs, targets, _ = Batches(data, setup)[0]
    assert inputs.equal(targets) and inputs.shape[-1] == 16


@pytest.mark.parametrize(
    ("change", "task"),
    [
        ("width=8", "super_resolution"),
        ("scale=2", "super_resolution"),
        ("task=reconstruction", "reconstruction"),
    ],
)
def test_the_command_trains_an_upscaler_on_pairs_unless_told_otherwise(tmp_path, change, task):
    fill_pairs(tmp_path / "in", numbered(3), 4)
    words = f"train {tmp_path}/in -o {tmp_path}/model --set train.steps=1 --set {change} --device cpu"
    assert main(words.split()) == 0
    found = hyperinr.load(tmp_path / "model").task
    assert (found.name, list(found.scales)) == (task, [1 if task == "reconstruction" else 4])


def test_the_upscaler_preset_fine_tunes_on_pairs_and_the_next_fine_tune_is_alike(tmp_path, capsys):
    fill_pairs(tmp_path / "in", numbered(4), 4, height=40, width=40, channels=1)
    words = (
        f"train {tmp_path}/in -o {tmp_path}/model --preset upscaler --set train.steps=2 --device cpu --json"
    )

    assert main(words.split()) == 0

    record, again = json.loads(capsys.readouterr().out), Start.open(tmp_path / "model")
    assert (record["origin"]["source"], record["pair_scale"], again.model.image_size) == (
        "photos-sr",
        4,
        (40, 40),
    )
    rate = record["settings"]["train"]["learning_rate"]
    assert again.recipe(40, 4)["learning_rate"] == pytest.approx(rate)
    assert again.recipe(40)["learning_rate"] == pytest.approx(again.recipe(40, 4)["learning_rate"] / 7)


@pytest.mark.parametrize(("gain", "best_step"), [(0.04, 0), (0.06, 1)])
def test_a_fine_tune_replaces_its_start_only_for_a_clear_gain(monkeypatch, gain, best_step):
    scores = iter([30, 30 + gain])
    monkeypatch.setattr(loop, "score", lambda *_: next(scores))
    model = hyperinr.train({"from": "photos-sr", "train": {"steps": 1}}, blocky(2), device="cpu")
    assert json.loads(model.training_record)["best_step"] == best_step
