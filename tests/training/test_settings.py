"""The trainer's choices: data, optimiser, schedule, initialisation and loss."""

import json
import math

import pytest
import torch
from PIL import Image
from torch.utils.data import TensorDataset

import hyperinr
from hyperinr.data.dataset import DatasetImages
from hyperinr.data.prepared import PreparedData
from hyperinr.errors import UsageError
from hyperinr.metrics.pixels import psnr, ssim
from hyperinr.optimisers.adamw import AdamW
from hyperinr.settings.model import ModelSettings, TrainSettings
from hyperinr.training import loop
from hyperinr.training.budget import Budget
from hyperinr.training.objective import Objective, StepKind
from hyperinr.training.setup import Setup
from tests.data.folders import fill, noise, numbered

SMALL = {"width": 8, "blocks": 1, "encoder_blocks": 1}


@pytest.fixture(scope="module")
def data(smoke_data):
    return PreparedData.open(smoke_data)


def entry(fields=SMALL, **train):
    return {**fields, "train": {"steps": 16, "batch_size": 4, **train}}


def record_of(model):
    return json.loads(model.training_record)


def test_a_dataset_with_labels_trains_a_model_that_saves_with_its_record(data, tmp_path):
    images = data.batch("train", slice(60))

    model = hyperinr.train(entry(), TensorDataset(images, torch.arange(len(images))), device="cpu")
    model.save(tmp_path / "model")

    held_out = data.batch("test", slice(None))
    assert psnr(hyperinr.load(tmp_path / "model")(held_out).render(), held_out).mean() > 25
    assert json.loads((tmp_path / "model" / "training.json").read_text())["steps"] == 16


def test_a_folder_trains_with_its_own_data_settings(tmp_path):
    fill(tmp_path / "images", numbered(4), height=24, width=24, channels=1)

    model = hyperinr.train(entry(steps=1), tmp_path / "images", prepare={"size": 16}, device="cpu")

    assert (model.channels, model.image_size) == (1, (16, 16))
    assert [path.name for path in tmp_path.iterdir()] == ["images"]


def test_a_datasets_items_may_be_any_kind_of_image_and_a_tenth_is_held_out():
    pixels = [noise(seed) for seed in range(20)]
    forms = [
        Image.fromarray,
        lambda array: array,
        lambda array: (torch.from_numpy(array).permute(2, 0, 1), 7),
    ]

    images = DatasetImages([forms[index % 3](array) for index, array in enumerate(pixels)])

    found = {
        split: {
            image.mul(255).round().byte().permute(1, 2, 0).numpy().tobytes()
            for image in images.batch(split, slice(None))
        }
        for split in ("train", "validation")
    }
    assert (len(found["train"]), len(found["validation"])) == (18, 2)
    assert found["train"] | found["validation"] == {array.tobytes() for array in pixels}


@pytest.mark.parametrize(
    ("items", "message"),
    [
        ([torch.rand(3, 16, 16)], "two or more"),
        ([torch.rand(3, 16, 20)] * 4, "one square size"),
        ([torch.rand(3, 16, 16) * 2 - 1] * 4, r"floats in \[0, 1\]"),
        (iter([]), "a Dataset"),
    ],
)
def test_a_dataset_that_cannot_be_used_is_refused(items, message):
    with pytest.raises(UsageError, match=message):
        hyperinr.train(entry(), items, device="cpu")


@pytest.mark.parametrize(
    ("keys", "rates"),
    [
        ({}, [0.1, 0.75, 0.5, 0.25]),
        ({"schedule": "cosine"}, [0.1, (1 + math.sqrt(0.5)) / 2, 0.5, (1 - math.sqrt(0.5)) / 2]),
        ({"schedule": "constant"}, [0.1, 1, 1, 1]),
        ({"hold": 0.5}, [0.1, 1, 1, 0.5]),
    ],
)
def test_the_schedules(keys, rates):
    budget = Budget(TrainSettings(steps=100, learning_rate=1, warm_up_steps=10, **keys))

    assert [budget.learning_rate(step, 0) for step in (0, 25, 50, 75)] == pytest.approx(rates)


def test_adamw_is_torchs_with_a_rate_for_each_parameter_and_no_decay_of_vectors():
    ours, theirs = ([torch.nn.Parameter(torch.ones(shape)) for shape in [(2, 2), 3]] for _ in range(2))
    optimizer = AdamW(zip(ours, [1, 0.5], strict=True), weight_decay=0.3)
    groups = [
        {"params": theirs[:1], "weight_decay": 0.3},
        {"params": theirs[1:], "lr": 0.05, "weight_decay": 0},
    ]
    reference = torch.optim.AdamW(groups, lr=0.1)

    for number in range(1, 5):
        for parameter in ours + theirs:
            parameter.grad = parameter.detach().sin() * number
        optimizer.step(number, 0.1)
        reference.step()

    torch.testing.assert_close(ours, theirs)


def test_adamw_learns_and_a_resumed_run_ends_the_same(data, tmp_path):
    settings = ModelSettings(**entry(optimizer="adamw", weight_decay=0.01, init="random", steps=24))

    def run(checkpoints, on_progress=None):
        return loop.train(
            "a", settings, data, code_hash="", checkpoints=checkpoints, device="cpu", on_progress=on_progress
        )

    def interrupt(record):
        if record.steps == 16:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run(str(tmp_path), interrupt)
    (resumed, record), unbroken = run(str(tmp_path)), run(None)

    assert resumed.weights_hash() == unbroken[0].weights_hash()
    assert [point.terms for point in record.history] == [point.terms for point in unbroken[1].history]
    assert record.best_psnr > record.start_psnr + 1


@pytest.mark.parametrize("fields", [SMALL, {"layout": "global", "width": 8}])
def test_a_random_initialisation_leaves_the_closed_form_out(data, fields):
    pca, random = (
        record_of(hyperinr.train(entry(fields, steps=1, init=init), data, device="cpu"))
        for init in (None, "random")
    )

    assert pca["start_psnr"] > random["start_psnr"] + 4


def test_the_loss_is_the_weighted_sum_of_its_terms(data, make_model):
    model, images = make_model(), data.batch("test", slice(4))
    loss = {"mse": 3, "l1": {"weight": 0.5}, "log_mse": {"floor": 0.01}}
    setup = Setup.of(ModelSettings(**entry(loss=loss, ssim_weight=2)), 32)
    result = model(images).render()
    error = result - images

    total, (terms, _) = Objective(model, setup.losses)(
        images, images, images[:0], StepKind(tuple(setup.losses))
    )

    logarithms = (error.square().mean(dim=(1, 2, 3)) + 0.01).log()
    expected = torch.stack(
        [error.square().mean(), error.abs().mean(), logarithms.mean(), 1 - ssim(result, images).mean()]
    )
    torch.testing.assert_close(terms, expected)
    torch.testing.assert_close(total, expected @ torch.tensor([3, 0.5, 1, 2]))


def test_terms_are_recorded_apart_while_they_are_on(data):
    loss = {"mse": 10, "l1": {"share": 0.5}}

    early, late = record_of(hyperinr.train(entry(loss=loss), data, device="cpu"))["history"]

    assert early["loss"] == pytest.approx(10 * early["terms"]["mse"]) and "l1" not in early["terms"]
    assert late["loss"] == pytest.approx(10 * late["terms"]["mse"] + late["terms"]["l1"])


@pytest.mark.parametrize("optimizer", ["soap", "adamw"])
def test_a_parameter_without_a_gradient_is_left_alone(data, monkeypatch, optimizer):
    local = hyperinr.Hypernetwork.registry.get("local")
    build = local.build

    def with_a_spare(self, layers):
        build(self, layers)
        self.spare = torch.nn.Parameter(torch.ones(3, 5))

    monkeypatch.setattr(local, "build", with_a_spare)

    model = hyperinr.train(entry(optimizer=optimizer, init="random"), data, device="cpu")

    assert record_of(model)["best_step"] > 0
    assert torch.equal(model.spare, torch.ones(3, 5))


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        (
            entry({"backbone": {"kind": "relu", "frequency": 3}}),
            "backbone.frequency is not a setting of relu",
        ),
        (
            entry({"layout": "global", "cell": 4}),
            "cell is not a setting of global reconstruction, which takes latent",
        ),
        (entry({"scale": 4}), "scale is not a setting of local reconstruction"),
        (
            entry({"task": "super_resolution", "latent": 8}),
            "latent is not a setting of local super_resolution",
        ),
        (
            entry({"task": "super_resolution", "layout": "global", "lowest_scale": 2, "scale": 4}),
            "takes one size",
        ),
        (entry({"layout": "unet"}), "no layout 'unet'; choose from .*transformer"),
        (entry(spoiled=0.5), "train.spoiled is not a setting of local reconstruction"),
        (entry(weight_decay=0.1), "only to the optimizer adamw"),
        (entry({"layout": "transformer"}, init="pca"), "has no pca initialisation"),
        (entry(loss={"l2": 1}), "train.loss: there is no loss 'l2'"),
        (entry(loss={"l1": {"floor": 1}}), "train.loss.l1.floor is not a setting"),
        (entry(loss={"l1": -1}), "train.loss.l1.weight: .*not -1"),
        (entry(loss={"l1": 0}), "a term with a weight above 0"),
        (entry(loss="lpips"), "a term with a share of 1"),
    ],
)
def test_a_key_that_does_not_apply_is_refused(data, keys, message):
    with pytest.raises(UsageError, match=message):
        hyperinr.train(keys, data, device="cpu")


def test_a_name_that_is_taken_is_refused():
    with pytest.raises(UsageError, match="backbone 'siren' is already defined"):

        @hyperinr.register("siren")
        class Mine(hyperinr.Backbone): ...
