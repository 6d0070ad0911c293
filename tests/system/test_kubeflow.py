"""The Kubeflow DAG beside the DVC one, on a real S3 server. All tests share one `dvc repro`."""

import json
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest
from kfp import dsl
from PIL import Image
from ruamel.yaml import YAML

import hyperinr
import pipeline
from hyperinr.data.prepared import PreparedData
from hyperinr.io import s3
from hyperinr.pipeline.kubeflow import tasks
from hyperinr.pipeline.kubeflow.commands import main
from hyperinr.pipeline.kubeflow.datasets import StoredData
from hyperinr.pipeline.kubeflow.encoding import encode
from hyperinr.pipeline.kubeflow.environment import IN_CLUSTER
from hyperinr.pipeline.kubeflow.plan import Plan
from hyperinr.pipeline.kubeflow.sources import with_pinned_starts
from hyperinr.pipeline.params import load_settings, preset_path
from hyperinr.training.record import TrainingRecord
from tests.pipeline.kubeflow.kubeflow_api import kubeflow_api
from tests.system import processes

pytestmark = pytest.mark.system

ROOT = Path(__file__).parents[2]
REMOTE = "s3://hyperinr/dvc"
MODEL = "local-siren"
TUNED = "{from: photos-sr, train: {steps: 1, batch_size: 2, seed: [0, 1]}}"


def read_yaml(path):
    return YAML(typ="safe").load(path)


def locked_hash(project):
    return read_yaml(project / "dvc.lock")["stages"]["prepare"]["outs"][0]["md5"]


@pytest.fixture(scope="module")
def project(tmp_path_factory, s3_server):
    """A project whose pipeline has run, and is committed and pushed."""
    folder = tmp_path_factory.mktemp("project")
    for name in ("dvc.yaml", "pipeline.py", ".gitignore"):
        shutil.copy(ROOT / name, folder)
    shutil.copytree(ROOT / "components", folder / "components")
    params = preset_path("smoke").read_text().replace("\nmodels:\n", f"\nmodels:\n  tuned: {TUNED}\n")
    (folder / "params.yaml").write_text(params)
    for command in (
        "git init",
        "dvc init",
        "dvc config core.check_update false",
        f"dvc remote add --default store {REMOTE}",
        "dvc repro",
        "dvc push",
        "git add --all",
        "git -c user.name=test -c user.email=test@example.com -c commit.gpgsign=false commit -m run",
    ):
        processes.run(command.split(), cwd=folder, env=s3_server.env)
    return folder


@pytest.fixture
def clone(project, s3_folder, tmp_path, monkeypatch):
    """The working folder is a fresh clone: no outputs, no DVC cache and no MLflow store."""
    processes.run(["git", "clone", project, tmp_path / "clone"])
    monkeypatch.chdir(tmp_path / "clone")
    return tmp_path / "clone"


def without_timings(tree):
    if not isinstance(tree, dict):
        return tree
    return {key: without_timings(value) for key, value in tree.items() if not key.endswith("seconds")}


def test_a_fresh_clone_pulls_the_results_and_redoes_no_work(project, clone):
    processes.run(["dvc", "pull"])
    log = processes.run(["dvc", "repro"]).stdout
    ran = [line.split("'")[1] for line in log.splitlines() if line.startswith("Running stage")]
    assert ran == ["source", "code", "register"]  # these look outside DVC, so they always run
    for name in ("dvc.lock", "reports/index.html", f"outputs/models/{MODEL}/model.safetensors"):
        assert (clone / name).read_bytes() == (project / name).read_bytes()


def test_the_kubeflow_dag_gives_the_metrics_of_dvc(project, clone):
    from mlflow import MlflowClient

    command = [sys.executable, "pipeline.py", "local", "--data=dvc"]
    result = subprocess.run(
        command, env=processes.environment(), capture_output=True, text=True, timeout=1200
    )
    assert result.returncode == 0, result.stderr[-6000:]
    page = Path(result.stdout.strip())

    expected = json.loads((project / "reports" / "metrics.json").read_text())
    settings = load_settings(project / "params.yaml", check_models=False)
    assert set(expected) == {*settings.entries, "single-image study"}
    assert without_timings(json.loads((page.parent / "metrics.json").read_text())) == without_timings(
        expected
    )

    shown = json.loads((page.parents[1] / "executor_output.json").read_text())["artifacts"]
    assert Path(shown["page"]["artifacts"][0]["uri"]).read_bytes() == page.read_bytes()
    logged = shown["metrics"]["artifacts"][0]["metadata"]
    assert logged[f"{MODEL}/evaluate/psnr"] == expected[MODEL]["evaluate"]["psnr"]

    client = MlflowClient(f"sqlite:///{clone / 'mlflow.db'}")
    registered = {model.name: len(model.latest_versions) for model in client.search_registered_models()}
    assert registered == {f"{settings.project}.{entry}": 1 for entry in settings.entries}
    assert any((clone / "mlruns").rglob("index.html"))


def test_submit_sends_the_hash_of_current_pushed_data_only(project, clone, s3_server, s3_folder, capsys):
    with kubeflow_api() as api:

        def submit(*options):
            return main(pipeline.build, ["submit", f"--host={api.url}", *options]), capsys.readouterr().err

        status, message = submit()
        assert status == 0, message
        commit = processes.run(["git", "rev-parse", "HEAD"]).stdout.strip()
        arguments = {"data_remote": REMOTE, "data_hash": locked_hash(project), "git_commit": commit}
        assert api.runs.pop()["runtime_config"]["parameters"] == arguments

        assert "stale: data.limit has changed" in submit("--set=data.limit=77")[1]
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr("hyperinr.pipeline.source.source_fingerprint", lambda data: "other images")
            assert "stale: their source" in submit()[1]

        config = clone / ".dvc" / "config"
        config.write_text(config.read_text().replace(REMOTE, s3_folder))
        assert "dvc push" in submit()[1]  # on neither this machine nor the remote
        shutil.copytree(project / ".dvc" / "cache", clone / ".dvc" / "cache", dirs_exist_ok=True)
        assert "dvc push" in submit()[1]  # only on this machine

        processes.run(["dvc", "push", "prepare"])
        s3_server.delete(max(s3.list_objects(s3_folder), key=lambda entry: entry.size).uri)
        message = submit()[1]  # the listing is there, and an array is not
        assert "are gone" in message and not api.runs

        s3_server.delete(message.partition("Delete ")[2].partition(",")[0])
        processes.run(["dvc", "push", "prepare"])
        assert submit()[0] == 0


def test_the_remotes_keys_need_not_be_in_the_environment(clone, s3_server, monkeypatch):
    options = {
        "endpointurl": "AWS_ENDPOINT_URL",
        "access_key_id": "AWS_ACCESS_KEY_ID",
        "secret_access_key": "AWS_SECRET_ACCESS_KEY",
    }
    for option, variable in options.items():
        processes.run(["dvc", "remote", "modify", "--local", "store", option, s3_server.env[variable]])
        monkeypatch.setenv(variable, "http://127.0.0.1:9" if option == "endpointurl" else "for-kubectl")
    with kubeflow_api() as api:
        assert main(pipeline.build, ["submit", f"--host={api.url}"]) == 0


def test_submit_refuses_a_version_aware_remote_and_data_too_large_for_a_pod(clone, capsys):
    with kubeflow_api() as api:

        def refusal(*options):
            assert main(pipeline.build, ["submit", f"--host={api.url}", *options]) == 1
            return capsys.readouterr().err

        lock = read_yaml(clone / "dvc.lock")
        (output,) = lock["stages"]["prepare"]["outs"]
        output["size"] = 30 * 2**30
        YAML().dump(lock, clone / "dvc.lock")
        assert "30.00Gi: raise cluster.volume_size" in refusal()

        processes.run(["dvc", "remote", "modify", "store", "version_aware", "true"])
        assert "must not be version_aware" in refusal("--set=cluster.volume_size=40Gi")
        output["files"] = [{"relpath": "manifest.json", "md5": output.pop("md5")[:32], "size": 1}]
        YAML().dump(lock, clone / "dvc.lock")  # as a push to that remote leaves it
        assert "must not be version_aware" in refusal()


def test_the_cluster_prepares_an_s3_folder_and_notices_a_new_image_or_lost_data(
    s3_server, s3_folder, tmp_path, monkeypatch
):
    monkeypatch.setenv(IN_CLUSTER, "1")
    random = np.random.default_rng(0)

    def add_image(number):
        Image.fromarray(random.integers(0, 256, (16, 16, 3), dtype=np.uint8)).save(tmp_path / "image.png")
        s3.upload_file(tmp_path / "image.png", f"{s3_folder}/photos/class {number % 2}/{number}.png")

    for number in range(29):
        add_image(number)
    source, storage = {"source": "folder", "path": f"{s3_folder}/photos", "size": 16}, f"{s3_folder}/cluster"
    settings = encode({"data": source, "cluster": {"storage": storage}})
    before = tasks.fingerprint(settings, "")
    assert tasks.fingerprint(settings, "") == before
    add_image(29)
    key = tasks.fingerprint(settings, "")
    assert key != before

    data = dsl.Dataset(uri=str(tmp_path / "artifact"))
    tasks.prepare(settings, "", "", storage, data)
    StoredData(data.metadata["remote"], data.metadata["hash"]).fetch(tmp_path / "copy")
    manifest = PreparedData.open(tmp_path / "copy").manifest
    assert (sum(manifest.counts.values()), manifest.classes) == (30, ["class 0", "class 1"])

    assert tasks.fingerprint(settings, "") == key
    s3_server.delete(max(s3.list_objects(storage), key=lambda entry: entry.size).uri)
    after_a_loss = tasks.fingerprint(settings, "")
    tasks.prepare(settings, "", "", storage, data)
    assert tasks.fingerprint(settings, "") == after_a_loss != key
    for entry in list(s3.list_objects(storage)):
        s3_server.delete(entry.uri)
    assert tasks.fingerprint(settings, "") not in (key, after_a_loss)


def test_a_component_with_several_gpus_trains_under_torchrun(project, s3_folder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    monkeypatch.setattr(tasks, "promised_device", lambda gpus: "cpu")
    data, model, metrics = (
        kind(uri=str(tmp_path / kind.__name__)) for kind in (dsl.Dataset, dsl.Model, dsl.Metrics)
    )
    tasks.prepare(encode({}), REMOTE, locked_hash(project), "", data)
    items = Plan(load_settings(project / "params.yaml"), tmp_path).models()
    (settings,) = [item["settings"] for item in items if item["label"] == MODEL]

    tasks.train(MODEL, settings, 2, s3_folder, data, model, metrics)

    record = TrainingRecord.read(Path(model.path))
    assert (record.processes, record.best_psnr) == (2, metrics.metadata["best_psnr"])


def test_a_pod_fine_tunes_a_registered_model_and_a_local_one_that_submit_uploaded(
    project, s3_folder, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    original, registered = project / "outputs" / "models" / MODEL, f"models:/hyperinr.{MODEL}"
    shutil.copytree(original, "my model")
    changes = [
        f"models={{a: {{from: ['my model', '{registered}@champion'], train: {{steps: 1}}}}}}",
        f"cluster.storage={s3_folder}",
        f"tracking.uri=sqlite:///{project}/mlflow.db",
    ]
    settings = with_pinned_starts(load_settings(project / "params.yaml", changes), upload=True)
    shutil.rmtree("my model")
    data, metrics = dsl.Dataset(uri=str(tmp_path / "data")), dsl.Metrics()
    tasks.prepare(encode({}), REMOTE, locked_hash(project), "", data)

    origins = []
    for item in Plan(settings, tmp_path).models():
        model = dsl.Model(uri=str(tmp_path / item["label"]))
        tasks.train(item["label"], item["settings"], 0, s3_folder, data, model, metrics)
        origins.append(TrainingRecord.read(Path(model.path)).origin)

    assert origins[0].source.startswith(f"{s3_folder}/starts/") and origins[1].source == f"{registered}/1"
    assert {origin.weights_hash for origin in origins} == {hyperinr.load(original).weights_hash()}


def test_the_trainer_jobs_command_trains_across_two_nodes(project, s3_folder, tmp_path, free_port):
    job = read_yaml(ROOT / "k8s" / "overlays" / "multinode" / "job.yaml")["spec"]["trainer"]
    command = [
        *job["command"],
        *job["args"],
        *(f"--params={project / 'params.yaml'}", f"--data-hash={locked_hash(project)}", "--gpus=0"),
        *("--set=tracking.uri=null", f"--set=cluster.storage={s3_folder}"),
    ]
    meeting = {"PET_NNODES": "2", "PET_MASTER_ADDR": "127.0.0.1", "PET_MASTER_PORT": str(free_port())}
    with ExitStack() as stack:
        nodes = [
            stack.enter_context(
                processes.running(
                    command, tmp_path / "log", cwd=tmp_path, env={**meeting, "PET_NODE_RANK": rank}
                )
            )
            for rank in "01"
        ]
        statuses = [node.wait(processes.PATIENCE) for node in nodes]
    log = (tmp_path / "log").read_text()
    assert statuses == [0, 0], log[-4000:]

    (uri,) = [line for line in log.splitlines() if line.startswith(f"{s3_folder}/models/{MODEL}/")]
    record = TrainingRecord.read(s3.local_copy(uri))
    assert record.processes == 2
    assert hyperinr.load(uri, device="cpu").parameter_count == record.parameters
