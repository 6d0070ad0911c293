import json
import os
import shutil
from pathlib import Path
from unittest import mock

import mlflow
import onnxruntime
import pytest
import torch
from dvc.repo import Repo
from mlflow.tracking._tracking_service import utils as mlflow_state

import hyperinr
from hyperinr.errors import HyperinrError
from hyperinr.models.folder import load_model, save_model
from hyperinr.pipeline import register
from hyperinr.pipeline.params import Settings
from hyperinr.pipeline.tracking.descriptions import NOTE_TAG, VIEW_TAG
from hyperinr.pipeline.tracking.fetch import fetch_champion, fetch_model
from hyperinr.pipeline.tracking.registry import BUNDLE_TAG, MARKS_FILE, download_model
from hyperinr.pipeline.tracking.sweeps import PARENT_TAG
from hyperinr.training.record import Origin, TrainingRecord
from tests.data.folders import contents
from tests.pipeline.tracking.helpers import program_in, runs_of, write_report

URI = "models:/p.net@champion"


@pytest.fixture
def offer(client, smoke_settings, smoke_data, smoke_models, tmp_path):
    """Run the register step on one model, and return its version, the champion's and the reason."""
    models = {"net": smoke_settings.models["local-siren"]}
    settings = smoke_settings.model_copy(update={"project": "p", "models": models})
    report, folder = write_report(tmp_path / "reports", models), tmp_path / "models" / "net"
    folder.mkdir(parents=True)

    def run_step(model, start=None, **recorded):
        shutil.rmtree(folder)
        save_model(model, folder)
        if start:
            save_model(start, folder / "start")
            recorded["origin"] = Origin(source="models:/p.net/1", weights_hash=start.weights_hash())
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
    assert kinds == {".json", ".npy", ".onnx", ".py", ".safetensors", ".txt", ".yaml", ".zip"}
    assert "mlflow" not in "".join(capfd.readouterr()).lower()


def test_a_version_has_its_onnx_file_or_says_why_not(offer, client, trained, smoke_models, tmp_path):
    with mock.patch("hyperinr.models.export.require_extra", side_effect=HyperinrError("Install onnx.")):
        offer(trained)
    assert client.get_model_version("p.net", "1").tags["onnx"] == "none: Install onnx."
    offer(trained)
    file = mlflow.artifacts.download_artifacts(
        f"{URI}/model.onnx",
        dst_path=str(tmp_path),
        tracking_uri=client.tracking_uri,
        registry_uri=client.tracking_uri,
    )
    session, image = onnxruntime.InferenceSession(file), torch.rand(1, 3, 20, 12)
    (result,) = session.run(None, {session.get_inputs()[0].name: image.numpy()})
    assert (torch.from_numpy(result).clamp(0, 1) - trained(image).render().clamp(0, 1)).abs().max() < 1 / 255

    assert offer(load_model(smoke_models / "global-relu"), fingerprint="fixed")[0] == 2
    reason = client.get_model_version("p.net", "2").tags["onnx"]
    assert reason.startswith("none: ") and "size" in reason
    assert json.loads((tmp_path / "registered.json").read_text())["net"]["onnx"] == reason


@pytest.mark.parametrize(
    "fields, shape",
    [
        ({"channels": 1}, (1, 1, 64, 64)),
        ({"task": "inpainting"}, (1, 3, 64, 64)),
        ({"layout": "global"}, (1, 3, 32, 32)),
        ({"task": "super_resolution", "scale": 3}, (1, 3, 192, 192)),
    ],
)
def test_the_description_s_program_runs_from_anywhere(offer, client, make_model, monkeypatch, fields, shape):
    client.create_registered_model(
        "p.net", description=f'Mine.\n```python\nmodel = hyperinr.load("{URI}")\n```'
    )
    offer(make_model(**fields))
    description, names = client.get_registered_model("p.net").description, {}
    monkeypatch.chdir("..")
    monkeypatch.setattr(os, "environ", os.environ.copy())
    exec(program_in(description), names)
    assert names["result"].shape == shape
    assert description.startswith("Mine.\n```python\nimport")


def test_a_fine_tuned_model_must_beat_its_start_even_for_a_free_alias(offer, client, trained, spoilt):
    version, champion, reason = offer(spoilt(0.3), start=trained, fingerprint="worse")
    assert (version, champion) == (1, None) and reason.startswith("it does not beat its start: PSNR")
    assert offer(spoilt(0.3), start=trained, fingerprint="worse") == (1, None, reason)
    assert '"models:/p.net/1"' in client.get_registered_model("p.net").description
    assert offer(spoilt(0.1), start=spoilt(0.3), fingerprint="better")[:2] == (2, 2)
    # These two would beat the champion.
    assert offer(spoilt(0.03), start=spoilt(0.03), fingerprint="unchanged")[:2] == (3, 2)
    start = spoilt(0.03)
    assert offer(trained, start=start)[:2] == (4, 4)

    version = client.get_model_version("p.net", "4")
    run = client.get_run(version.run_id)
    lineage = {"from": "models:/p.net/1", "from_weights_hash": start.weights_hash()}
    assert lineage.items() <= version.tags.items() and lineage.items() <= run.data.tags.items()
    assert "(#/models/p.net/versions/1)" in run.data.tags[NOTE_TAG]
    assert not list(Path("mlruns").rglob("start"))


def test_a_champion_of_real_pairs_stays_when_the_data_have_none(offer, trained, spoilt):
    assert offer(spoilt(0.3), pair_scale=2, fingerprint="pairs")[:2] == (1, 1)
    assert offer(trained) == (2, 1, "the candidate was not trained on real pairs")


def test_a_sweep_is_one_group_of_runs_and_one_version(client, smoke_data, smoke_models, spoilt, tmp_path):
    def sweep(*seeds):
        """Returns the runs by name. Seed 1 is the best on validation, and the worst on the test images."""
        entry = {"train": {"steps": 1, "seed": list(seeds)}}
        settings = Settings.model_validate({"project": "p", "models": {"net": entry}})
        report, figures = write_report(tmp_path / "reports", settings.models), {}
        for (name, model), seed in zip(settings.models.items(), seeds, strict=True):
            save_model(spoilt(seed / 100), tmp_path / name)
            fields = {"name": name, "settings": model, "best_psnr": 30 - abs(seed - 1)}
            TrainingRecord.read(smoke_models / "local-siren").model_copy(update=fields).write(tmp_path / name)
            figures[name] = {"evaluate": {"psnr": 20 + abs(seed - 1)}}
        (report / "figures.json").write_text(json.dumps(figures))
        assert (fetch_champion(settings, name, tmp_path / "champion") is None) == (len(seeds) == 3)
        register.run(settings, tmp_path, data=smoke_data, models=tmp_path, report=report, device="cpu")
        assert sum(run.info.run_name == "net" for run in runs_of(client, "p")) == 1
        return {run.info.run_name: run for run in runs_of(client, "p")}

    for seeds in (0, 1, 2), (0, 1, 2, 3):
        runs = sweep(*seeds)
        parent = runs.pop("net")
        assert [run.data.params["train.seed"] for run in runs.values()] == list(map(str, seeds))
        assert {run.data.tags[PARENT_TAG] for run in runs.values()} == {parent.info.run_id}
        assert parent.data.params == {"train.seed": ", ".join(map(str, seeds)), "best": "net-seed1"}
        assert (parent.info.status, parent.data.metrics) == ("FINISHED", {"evaluate/psnr": 20})
        (version,) = client.search_model_versions()
        assert (version.name, version.run_id) == ("p.net", runs["net-seed1"].info.run_id)
        assert version.tags["train.seed"] == "1"
    assert "params.`train.seed`" in client.get_experiment_by_name("p").tags[VIEW_TAG]
    assert fetch_model(URI, None, tmp_path / "fetched") == "models:/p.net/1"
    assert (
        contents(tmp_path / "fetched") == contents(tmp_path / "champion") == contents(tmp_path / "net-seed1")
    )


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
