"""Sweeps and fine-tuning, in the step that both pipelines run."""

import json
from contextlib import nullcontext
from pathlib import Path

import pytest

import hyperinr
from hyperinr.pipeline import train, workers
from hyperinr.pipeline.params import load_settings, preset_path
from hyperinr.pipeline.steps import run_step
from hyperinr.training.record import TrainingRecord


@pytest.fixture(autouse=True)
def trained(tmp_path, monkeypatch):
    """The names of the models that reach the trainer, which runs in this process and without MLflow."""
    names, real = [], train.train
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(workers, "cpu_count", lambda: 1)
    monkeypatch.setattr(train, "live_log", lambda settings: nullcontext())
    monkeypatch.setattr(
        train, "train", lambda name, *more, **keys: names.append(name) or real(name, *more, **keys)
    )
    return names


@pytest.fixture
def step(smoke_data):
    def run(name, entry):
        settings = load_settings(preset_path("smoke"), [f"models={{a: {entry}}}"], check_models=False)
        inputs = {"data": smoke_data} | ({} if name == "train" else {"models": Path("models")})
        output = Path("models/a" if name == "train" else name)
        run_step(name, settings, output, inputs, model="a", device="cpu")
        return output

    return run


def test_a_sweep_trains_only_what_is_new_and_drops_what_is_gone(step, trained):
    def sweep(seed, steps=1):
        entry = f"{{width: 8, blocks: 1, train: {{steps: {steps}, batch_size: 2, seed: {seed}}}}}"
        trained.clear()
        step("train", entry)
        return entry

    sweep(0)
    alone = Path("models/a/model.safetensors").read_bytes()
    sweep([0, 1])
    assert trained == ["a-seed1"]
    assert Path("models/a/a-seed0/model.safetensors").read_bytes() == alone
    assert TrainingRecord.read(Path("models/a/a-seed0")).name == "a-seed0"

    entry = sweep([2, 1])
    assert trained == ["a-seed2"]
    assert sorted(path.name for path in Path("models/a").glob("a*")) == ["a-seed1", "a-seed2"]
    scores = json.loads((step("evaluate", entry) / "metrics.json").read_bytes())
    assert scores["a-seed1"]["psnr"] != scores["a-seed2"]["psnr"]

    sweep([1], steps=2)
    assert trained == ["a-seed1"]


def test_a_fine_tune_has_its_starts_architecture_and_recipe_and_keeps_the_start(step, smoke_models):
    entry = f"{{from: {smoke_models / 'super-resolution'}, train: {{steps: 2, seed: 5}}}}"
    folder, start = step("train", entry), hyperinr.load(smoke_models / "super-resolution")

    record, before = TrainingRecord.read(folder), TrainingRecord.read(smoke_models / "super-resolution")
    assert hyperinr.load(folder).architecture == start.architecture
    assert (
        record.origin.weights_hash == hyperinr.load(folder / "start").weights_hash() == start.weights_hash()
    )
    assert record.start_psnr == pytest.approx(before.best_psnr)
    assert record.settings.train.learning_rate < before.settings.train.learning_rate
    assert (record.steps, record.settings.train.seed) == (2, 5)
    assert "a" in json.loads((step("superres", entry) / "metrics.json").read_bytes())
