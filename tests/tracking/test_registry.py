import json
import shutil
from pathlib import Path

import pytest
import torch

import hyperinr
from hyperinr.data.prepared import PreparedData
from hyperinr.errors import HyperinrError
from hyperinr.models.folder import load_model, save_model
from hyperinr.models.hypernetwork import Hypernetwork
from hyperinr.steps import register
from hyperinr.tracking.registry import download_model
from hyperinr.training.record import TrainingRecord
from hyperinr.training.validation import score
from tests.tracking.helpers import write_report

URI = "models:/p.net@champion"


@pytest.fixture
def offer(client, smoke_settings, smoke_data, smoke_models, tmp_path):
    """Run the register step on one model, and return its version, the champion's and the reason."""
    models = {"net": smoke_settings.models["local-siren"]}
    settings = smoke_settings.model_copy(update={"project": "p", "models": models})
    report, folder = write_report(tmp_path / "reports", models), tmp_path / "models" / "net"
    folder.mkdir(parents=True)

    def run_step(model, **recorded):
        save_model(model, folder)
        record = TrainingRecord.read(smoke_models / "local-siren")
        record.model_copy(update={"name": "net", **recorded}).write(folder)
        register.run(settings, tmp_path, data=smoke_data, models=folder.parent, report=report, device="cpu")
        result = json.loads((tmp_path / "registered.json").read_text())["net"]
        return result["version"], result["champion"], result["reason"]

    return run_step


@pytest.fixture
def trained(smoke_models):
    return load_model(smoke_models / "local-siren")


@pytest.fixture
def spoilt(smoke_models):
    def with_noise(deviation):
        model, generator = load_model(smoke_models / "local-siren"), torch.Generator().manual_seed(0)
        for weight in model.parameters():
            weight += deviation * torch.randn(weight.shape, generator=generator)
        return model

    return with_noise


def test_the_alias_moves_only_to_a_model_that_wins_when_scored_again(offer, trained, spoilt, smoke_data):
    weak, weaker = spoilt(0.03), spoilt(0.3)
    assert offer(weak, fingerprint="weak", best_psnr=99.0)[:2] == (1, 1)
    assert offer(weaker, fingerprint="weaker", best_psnr=100.0)[:2] == (2, 1)
    image = torch.rand(1, 3, 8, 8)
    assert torch.equal(hyperinr.load(URI, "cpu").encode(image), weak.encode(image))

    version, champion, reason = offer(trained, best_psnr=1.0)
    assert (version, champion) == (3, 3)
    assert f"champion's {score(weak, PreparedData.open(smoke_data), 'validation'):.3f} dB" in reason
    assert torch.equal(hyperinr.load(URI, "cpu").encode(image), trained.encode(image))
    assert torch.equal(hyperinr.load("models:/p.net/2", "cpu").encode(image), weaker.encode(image))
    assert offer(weak, fingerprint="same weights")[:2] == (1, 3)


def test_a_version_has_figures_and_lineage_and_no_pickle(offer, client, trained, monkeypatch, capfd):
    monkeypatch.setenv("HYPERINR_GIT_COMMIT", "abc123")
    offer(trained, data_hash="d1", code_hash="c1")
    offer(trained, data_hash="d1", code_hash="c1")
    (version,) = client.search_model_versions()
    lineage = {"data_hash": "d1", "code_hash": "c1", "mlflow.source.git.commit": "abc123"}
    assert {"evaluate/psnr": "21.5", **lineage}.items() <= version.tags.items()
    assert client.get_run(version.run_id).info.run_name == "net"
    kinds = {path.suffix for path in Path("mlruns").glob("p/*/artifacts/model-*/**/*.*")}
    assert kinds == {".json", ".py", ".safetensors", ".txt", ".yaml", ".zip"}
    assert "mlflow" not in "".join(capfd.readouterr()).lower()


@pytest.mark.parametrize(
    "name, channels, size, cause",
    [
        ("super-resolution", 3, 16, "super-resolution"),
        ("local-siren", 1, 16, "grey"),
        ("global-relu", 3, 24, "24"),
    ],
)
def test_a_champion_that_cannot_be_compared_stays(offer, trained, smoke_models, name, channels, size, cause):
    offer(
        Hypernetwork(load_model(smoke_models / name).architecture, channels, (size, size)), fingerprint="old"
    )
    version, champion, reason = offer(trained)
    assert (version, champion) == (2, 1)
    assert "cannot be compared" in reason
    assert cause in reason


def test_loading_says_what_is_missing_or_wrong(offer, trained, smoke_models, tmp_path, monkeypatch):
    offer(trained)
    for uri in ("models:/net@champion", "models:/p.net@best", "models:/p.net/7"):
        with pytest.raises(HyperinrError, match=r"Its models: p\.net"):
            download_model(uri)
    with pytest.raises(HyperinrError, match="NAME@ALIAS"):
        download_model("models:/p.net")
    shutil.copy(
        smoke_models / "global-relu" / "model.safetensors", *Path("mlruns").rglob("model.safetensors")
    )
    with pytest.raises(HyperinrError, match="not those registered"):
        download_model(URI)
    monkeypatch.chdir(tmp_path)
    with pytest.raises(HyperinrError, match="Set MLFLOW_TRACKING_URI"):
        download_model(URI)
    assert not list(tmp_path.glob("mlflow.db*"))
