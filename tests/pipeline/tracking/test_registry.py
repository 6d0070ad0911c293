import json
import shutil
from pathlib import Path

import pytest
import torch
from dvc.repo import Repo
from mlflow.tracking._tracking_service import utils as mlflow_state

import hyperinr
from hyperinr.errors import HyperinrError
from hyperinr.models.folder import load_model, save_model
from hyperinr.pipeline import register
from hyperinr.pipeline.tracking.registry import BUNDLE_TAG, MARKS_FILE, download_model
from hyperinr.training.record import TrainingRecord
from tests.data.folders import contents
from tests.pipeline.tracking.helpers import write_report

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
        result = json.loads((tmp_path / "registered.json").read_text()).get("net")
        return result and (result["version"], result["champion"], result["reason"])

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


def test_the_alias_moves_only_to_a_model_that_wins_when_scored_again(offer, trained, spoilt):
    weak, weaker = spoilt(0.03), spoilt(0.3)
    assert offer(weak, fingerprint="weak", best_psnr=99.0)[:2] == (1, 1)
    assert offer(weaker, fingerprint="weaker", best_psnr=100.0)[:2] == (2, 1)
    image = torch.rand(1, 3, 8, 8)
    assert torch.equal(hyperinr.load(URI, "cpu").encode(image), weak.encode(image))

    version, champion, reason = offer(trained, best_psnr=1.0)
    assert (version, champion) == (3, 3)
    assert reason.startswith("PSNR") and "validation files" in reason
    assert torch.equal(hyperinr.load(URI, "cpu").encode(image), trained.encode(image))
    assert torch.equal(hyperinr.load("models:/p.net/2", "cpu").encode(image), weaker.encode(image))
    assert offer(weak, fingerprint="same weights")[:2] == (1, 3)


def test_a_version_has_figures_and_lineage_and_no_pickle(offer, client, trained, monkeypatch, capfd):
    for commit in "before-dirty", "abc123", "later":
        monkeypatch.setenv("HYPERINR_GIT_COMMIT", commit)
        offer(trained, code_hash="c1")
    (version,) = client.search_model_versions()
    lineage = {"code_hash": "c1", "mlflow.source.git.commit": "abc123"}
    assert {"evaluate/psnr": "21.5", **lineage}.items() <= version.tags.items()
    assert client.get_run(version.run_id).info.run_name == "net"
    kinds = {path.suffix for path in Path("mlruns").glob("p/*/artifacts/model-*/**/*.*")}
    assert kinds == {".json", ".npy", ".py", ".safetensors", ".txt", ".yaml", ".zip"}
    assert "mlflow" not in "".join(capfd.readouterr()).lower()


def test_a_better_model_that_takes_one_size_does_not_replace_a_local_one(offer, spoilt, smoke_models):
    offer(spoilt(0.3), fingerprint="local")
    assert offer(load_model(smoke_models / "global-relu")) == (2, 1, "the candidate takes only 32x32 images")


def test_an_experiment_registers_nothing_until_it_is_run_as_the_project(offer, trained, spoilt, monkeypatch):
    offer(spoilt(0.3), fingerprint="weak")
    monkeypatch.setenv("DVC_EXP_NAME", "trial")
    assert offer(trained) is None
    monkeypatch.delenv("DVC_EXP_NAME")
    assert offer(trained)[:2] == (2, 2)


def test_an_alias_that_was_moved_by_hand_stays(offer, client, trained, spoilt):
    offer(spoilt(0.3), fingerprint="weak")
    assert offer(trained) == offer(trained)
    client.set_registered_model_alias("p.net", "champion", "1")
    assert offer(trained)[:2] == (2, 1)


def test_a_champion_without_marks_is_compared_by_the_data_in_dvc_s_cache(offer, trained, spoilt, smoke_data):
    data = shutil.copytree(smoke_data, "data")
    manifest = json.loads(Path(data, "manifest.json").read_text())
    Path(data, "manifest.json").write_text(json.dumps(manifest | {"content_hash": "earlier"}))
    shutil.copy(Path(data, "validation.npy"), Path(data, "train.npy"))
    offer(trained, data_hash="earlier", fingerprint="earlier")
    assert not list(Path("mlruns").rglob(MARKS_FILE))

    assert "may have trained on those" in offer(spoilt(0.3))[2]
    with Repo.init(no_scm=True) as repository:
        repository.add(data)
    assert "that neither trained on, and there are 0" in offer(spoilt(0.3))[2]


def test_a_champion_whose_files_were_collected_gives_way(offer, client, trained, spoilt):
    def collect():
        run_id = client.get_model_version_by_alias("p.net", "champion").run_id
        client.delete_run(run_id)
        shutil.rmtree(Path("mlruns", "p", run_id))

    offer(trained)
    collect()
    with pytest.raises(HyperinrError, match="are gone"):
        download_model(URI)
    assert offer(trained)[:2] == (2, 2)
    assert download_model(URI).is_dir()
    collect()
    assert offer(spoilt(0.3), fingerprint="next")[:2] == (3, 3)  # no other version loads
    assert offer(trained, fingerprint="again")[:2] == (4, 4)
    collect()
    assert offer(spoilt(0.6), fingerprint="worse")[:2] == (5, 3)


def test_a_champion_from_an_earlier_release_gets_todays_serving_files(offer, client, trained):
    offer(trained)
    (description,) = Path("mlruns").rglob("MLmodel")
    weights = contents(description.parent / "artifacts" / "model")
    description.write_text("an earlier signature")
    client.delete_model_version_tag("p.net", "1", BUNDLE_TAG)

    assert offer(trained)[:2] == (1, 1)

    assert "python_function" in description.read_text()
    assert contents(description.parent / "artifacts" / "model") == weights


@pytest.mark.parametrize("how", ["renamed", "copied", "copied without its artifacts"])
def test_a_project_in_a_new_place_keeps_its_registry_and_leaves_the_old_place_alone(
    offer, trained, spoilt, tmp_path, monkeypatch, how
):
    offer(spoilt(0.3), fingerprint="weak")
    old, new = Path.cwd(), tmp_path / "new é 50%"
    if how == "renamed":
        old.rename(new)
    else:
        shutil.copytree(old, new, ignore=None if how == "copied" else shutil.ignore_patterns("mlruns"))
    before = contents(old)
    monkeypatch.chdir(new)
    mlflow_state._artifact_repos_cache.clear()  # as in a new process

    assert download_model(URI).is_dir()
    assert offer(trained)[:2] == (2, 2)
    assert len(list(new.rglob("model.safetensors"))) == 2
    assert contents(old) == before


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
