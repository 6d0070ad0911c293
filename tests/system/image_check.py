"""Every step of the compiled pipeline, inside the image. Only .ci/check-image runs this."""

import json
import socket
from functools import partial
from pathlib import Path

import pytest
import torch
from ruamel.yaml import YAML

import hyperinr
import pipeline
from hyperinr.pipeline.kubeflow.commands import main
from hyperinr.pipeline.params import preset_path
from hyperinr.pipeline.steps import STEPS
from hyperinr.settings.cluster import size_in_bytes
from hyperinr.studies import STANDARD
from tests.system import pods, processes, servers

pytestmark = pytest.mark.system

IMAGE = "hyperinr-check"
WITH_LPIPS = [
    "lpips.backbone=vgg",
    "models.super-resolution.train.lpips_weight=1",
    "models.super-resolution.train.lpips_share=1",
]


def trial_config_map():
    built = processes.run(["kustomize", "build", Path(__file__).parents[2] / "k8s/overlays/trial"]).stdout
    return next(entry["data"] for entry in YAML(typ="safe").load_all(built) if entry["kind"] == "ConfigMap")


def test_the_image_takes_the_smoke_preset_to_registered_models(s3_server, tmp_path, monkeypatch):
    interfaces = {name for _, name in socket.if_nameindex()}
    assert len(Path("/proc/net/route").read_text().splitlines()) <= 1, f"there is a network: {interfaces}"
    config_map = trial_config_map() | {"AWS_ENDPOINT_URL": s3_server.env["AWS_ENDPOINT_URL"]}
    keys = {key: s3_server.env[key] for key in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY")}
    cluster = pods.Cluster(IMAGE, tmp_path, {"hyperinr": config_map}, {"hyperinr-s3": keys})

    with servers.mlflow_from_manifest(tmp_path, s3_server, partial(pods.container, IMAGE)) as port:
        mlflow, package = f"http://127.0.0.1:{port}", tmp_path / "pipeline.yaml"
        changes = [f"--set={change}" for change in (*WITH_LPIPS, f"cluster.tracking_uri={mlflow}")]
        assert (
            main(pipeline.build, ["compile", f"-o{package}", f"--params={preset_path('smoke')}", *changes])
            == 0
        )

        ((report,),) = cluster.run(*YAML(typ="safe").load_all(package)).values()

        monkeypatch.setenv("MLFLOW_TRACKING_URI", mlflow)
        field = hyperinr.load("models:/hyperinr.local-siren@champion", device="cpu")(torch.rand(1, 3, 32, 32))
        assert field.render((8, 8)).isfinite().all()

    for pod in cluster.pods:
        request = pod.resources["resourceMemoryRequest"]
        print(f"{pod.step:12}{pod.peak_bytes / 2**20:6.0f}Mi of {request:8}{pod.cpu_seconds:4.0f} s of CPU")
    assert {pod.step for pod in cluster.pods} == {"fingerprint", *STEPS, *STANDARD}
    for pod in cluster.pods:
        assert pod.owners == {1000}
        assert pod.peak_bytes < size_in_bytes(pod.resources["resourceMemoryRequest"]), pod.step
    folder = tmp_path / "store" / report["uri"].removeprefix(pods.STORE)
    assert json.loads((folder / "metrics.json").read_text())["local-siren"]["evaluate"]["lpips_vgg"] > 0
