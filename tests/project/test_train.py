import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import hyperinr
from hyperinr.api import single_model
from hyperinr.api.loading import model_folder
from hyperinr.api.single_settings import single_settings
from hyperinr.cli.main import main
from hyperinr.data.prepared import PreparedData
from hyperinr.models.folder import save_model
from hyperinr.training.recipe import Start
from hyperinr.training.record import Origin, TrainingRecord
from hyperinr.training.validation import score
from tests.data.folders import contents, fill, numbered


@pytest.fixture(autouse=True)
def grey_images(tmp_path, monkeypatch):
    fill(tmp_path / "images", numbered(6), height=70, width=80, channels=1, dtype=np.uint16)
    monkeypatch.chdir(tmp_path)


def opened(name):
    return Start.open(model_folder(name))


def train(data, *options):
    quick = ["--set", "train.steps=2", "--set", "train.batch_size=2", "--device", "cpu"]
    return main(["train", str(data), "-o", "model", *quick, *map(str, options)])


def test_a_grey_folder_trains_a_grey_model_and_leaves_nothing_else(tmp_path, capsys):
    assert train("images", "--set", "width=8", "--set", "data.size=16", "--json") == 0
    model, record = hyperinr.load("model"), TrainingRecord.read(tmp_path / "model")
    assert (model.channels, model.settings.width, record.steps) == (1, 8, 2)
    assert json.loads(capsys.readouterr().out)["best_psnr"] == record.best_psnr
    assert {path.name for path in tmp_path.iterdir()} == {"images", "model"}


def test_fine_tuning_starts_from_the_model_and_may_replace_it_when_asked(smoke_data, smoke_models, tmp_path):
    shutil.copytree(smoke_models / "global-relu", "model")
    original, before = hyperinr.load("model"), contents(tmp_path / "model")
    assert train(smoke_data, "--from", "model") == 1
    assert contents(tmp_path / "model") == before

    assert train(smoke_data, "--from", "model", "--overwrite", "--set", "train.learning_rate=1e-9") == 0
    record = TrainingRecord.read(tmp_path / "model")
    assert hyperinr.load("model").describe() == original.describe()
    assert record.history[-1].validation_psnr == pytest.approx(
        score(original, PreparedData.open(smoke_data), "validation"), abs=1e-3
    )


def test_features_are_fine_tuned_gently_unless_told_otherwise(make_model, smoke_data, tmp_path):
    save_model(make_model(features=True, cell=8), tmp_path / "start")

    assert train(smoke_data, "--from", "start", "--set", "train.batch_size=4") == 0

    used = TrainingRecord.read(tmp_path / "model").settings.train
    assert (used.learning_rate, used.batch_size) == (0.0003, 4)


def test_a_colour_model_of_fixed_size_is_fine_tuned_on_grey_images(smoke_models):
    assert train("images", "--from", smoke_models / "global-relu") == 0
    assert hyperinr.load("model").describe() == hyperinr.load(smoke_models / "global-relu").describe()


def test_an_interrupted_run_keeps_only_its_checkpoint_and_goes_on(tmp_path, monkeypatch, capsys):
    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(single_model, "save_model", interrupt)
        assert train("images", "--preset", "smoke") == 130
    assert [path.suffix for path in (tmp_path / ".model.training").iterdir()] == [".safetensors"]
    assert train("images", "--preset", "smoke") == 0
    assert "already trained" in capsys.readouterr().err


@pytest.mark.parametrize("name", ["model", "model/thesis.tex"])
def test_anything_but_a_model_is_never_replaced(tmp_path, name):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text("mine")
    before = contents(tmp_path)
    assert train("images", "--overwrite") == 2
    assert contents(tmp_path) == before


def test_minutes_replace_the_presets_budget():
    _, settings, _ = single_settings("smoke", "images", ["train.minutes=1.5"], None)
    assert (settings.train.minutes, settings.train.steps) == (1.5, None)


@pytest.mark.parametrize(
    ("data", "options", "status", "message"),
    [
        ("absent", [], 1, "no folder at absent"),
        ("images", ["--from", "absent"], 1, "no model 'absent'"),
        ("images", ["--set", "train.step=3"], 2, "did you mean steps"),
        ("images", ["--set", "probe.images=3"], 2, "Cannot set probe.images"),
        ("images", ["--set", "train.seed=[0, 1]"], 2, "A list makes a sweep"),
        ("images", ["--minutes", "nan"], 2, "above 0"),
    ],
)
def test_a_wrong_request_is_one_line_and_leaves_nothing(tmp_path, capsys, data, options, status, message):
    assert train(data, *options) == status
    assert message in capsys.readouterr().err.splitlines()[-1]
    assert [path.name for path in tmp_path.iterdir()] == ["images"]


def test_a_fine_tune_follows_its_models_recipe_gently(tmp_path):
    recipe = opened("photos-sr").record.settings.train
    fill(tmp_path / "large", numbered(3), height=200, width=200)

    _, settings, data = single_settings(None, "large", [], opened("photos-sr"))

    assert (settings.train.spoiled, settings.train.turns) == (recipe.spoiled, True)
    assert settings.train.learning_rate == pytest.approx(recipe.learning_rate / 10)
    assert (data.size, settings.train.batch_size, settings.train.minutes) == (128, 8, 5)
    assert single_settings(None, "images", [], opened("photos-sr"))[2].size == 70


def test_a_named_preset_gives_a_fine_tune_the_training_of_its_own_task():
    _, settings, _ = single_settings("folder", "images", [], opened("photos-clean"))

    assert (settings.train.spoiled, settings.train.learning_rate) == (0.5, 0.01)


def test_a_fine_tune_gains_and_prints_both_scores_and_the_next_is_no_gentler(tmp_path, capsys):
    assert train("images", "--from", "photos-sr", "--set", "train.steps=24") == 0

    record = TrainingRecord.read(tmp_path / "model")
    assert record.best_psnr > record.start_psnr
    assert record.origin == Origin(source="photos-sr", weights_hash=hyperinr.load("photos-sr").weights_hash())
    assert f"{record.start_psnr:.2f} dB before, {record.best_psnr:.2f} dB after" in capsys.readouterr().out
    again = single_settings(None, "images", [], opened("model"))[1]
    assert again.train.learning_rate == record.settings.train.learning_rate


def test_a_fine_tune_that_gains_nothing_says_that_it_kept_the_start(smoke_data, capsys):
    assert train(smoke_data, "--from", "photos", "--set", "train.learning_rate=3") == 0

    assert "the starting weights, unchanged" in capsys.readouterr().out
    assert hyperinr.load("model").weights_hash() == hyperinr.load("photos").weights_hash()
