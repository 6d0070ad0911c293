"""docs/deploy.md, by its own commands, against the real S3 and MLflow servers."""

import io
import json
import re
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from mlflow import MlflowClient
from PIL import Image
from ruamel.yaml import YAML

from hyperinr.models.folder import load_model
from tests.data.folders import save
from tests.system import processes, servers

pytestmark = pytest.mark.system

ROOT = Path(__file__).parents[2]


def noisy_pairs(folder, count):
    """Smooth targets, and inputs with noise that the shipped model takes for detail."""
    random = np.random.default_rng(0)
    for number in range(count):
        coarse = Image.fromarray(random.integers(40, 216, (4, 4, 3), dtype=np.uint8))
        target = coarse.resize((48, 48), Image.Resampling.BICUBIC)
        small = np.asarray(target.reduce(2)) + random.normal(0, 10, (24, 24, 3))
        save(folder / "HR" / f"{number}.png", np.asarray(target))
        save(folder / "LR" / f"{number}.png", small.round().clip(0, 255).astype(np.uint8))
    return sorted((folder / "LR").iterdir())


def make_tiny(file):
    params = YAML().load(file)
    params["data"] |= {"size": 32, "patches": 2, "validation_share": 0.25}
    params["models"]["upscaler"]["train"] = {"steps": 12, "batch_size": 4}
    params["lpips"] = {"backbone": "none"}
    YAML().dump(params, file)


def test_from_a_folder_of_pairs_to_a_champion_a_file_an_endpoint_and_a_job(
    s3_server, mlflow_port, free_port, tmp_path
):
    port, store, project = free_port(), f"http://127.0.0.1:{mlflow_port}", tmp_path / "lab"
    page = (ROOT / "docs" / "deploy.md").read_text().replace("8080", str(port))
    init, repro, download, serve, call, job, cluster = re.findall(r"```sh\n(.*?)```", page, re.DOTALL)
    env = {**s3_server.env, "MLFLOW_TRACKING_URI": store, "XDG_CACHE_HOME": str(tmp_path / "cache")}

    def follow(block, folder=project):
        processes.run(["bash", "-eo", "pipefail", "-c", block], cwd=folder, env=env)

    def assert_is_enlarged(result, file):
        expected = model(file).picture((48, 48)).pixels
        assert np.abs(np.asarray(result, float) - expected).max() <= 1

    inputs = noisy_pairs(tmp_path / "pairs", 16)
    follow(init, tmp_path)
    make_tiny(project / "params.yaml")
    follow(repro)
    model, client = load_model(project / "outputs/models/upscaler"), MlflowClient(store)
    champion = client.get_model_version_by_alias("lab.upscaler", "champion")
    decision = json.loads((project / "outputs/register/registered.json").read_text())["upscaler"]["reason"]
    assert (champion.tags["from"], champion.tags["decision"]) == ("photos-sr", decision)
    assert "against its start's" in decision and "its start" in (project / "reports/index.html").read_text()
    figures = client.get_run(champion.run_id).data.metrics
    assert figures["best_validation_psnr"] > figures["start_validation_psnr"]

    follow(download)
    image = np.asarray(Image.open(inputs[0]), np.float32).transpose(2, 0, 1)[None] / 255
    (result,) = onnxruntime.InferenceSession(project / "model.onnx").run(None, {"image": image})
    assert_is_enlarged(255 * result[0].transpose(1, 2, 0), inputs[0])

    (project / "small.png").write_bytes(inputs[1].read_bytes())
    with processes.running(
        ["bash", "-c", serve],
        tmp_path / "log",
        ready=lambda: processes.answers(f"http://127.0.0.1:{port}/ping"),
        cwd=project,
        env=env | {"TMPDIR": str(tmp_path)},
    ):
        follow(call)
    assert_is_enlarged(Image.open(project / "large.png"), inputs[1])

    # The API server is given these two in test_manifests.py, and test_mlflow.py runs the endpoint's command.
    assert re.findall(r"k8s/overlays/(\w+)", cluster) == ["serving", "batch"]
    assert "=models:/lab.upscaler@champion " in servers.container_of("overlays/serving/server.yaml")[0]
    s3, bucket = s3_server.client, s3_server.bucket
    for file in inputs:
        s3.upload_file(str(file), bucket, f"inbox/{file.name}")
    line, variables = servers.container_of("overlays/batch/job.yaml", **env, JOB_COMPLETION_INDEX=3)
    processes.run(line.split(), cwd=tmp_path, env=variables)
    assert 0 < s3.list_objects_v2(Bucket=bucket, Prefix="upscaled/")["KeyCount"] < len(inputs)
    follow(job)
    for file in inputs:
        stored = s3.get_object(Bucket=bucket, Key=f"upscaled/{file.name}")["Body"].read()
        assert_is_enlarged(Image.open(io.BytesIO(stored)), file)
