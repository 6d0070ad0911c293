import json
import os
from pathlib import Path

import pytest
from kfp import dsl

from hyperinr.data.prepared import PreparedData
from hyperinr.pipeline.kubeflow import tasks
from hyperinr.pipeline.kubeflow.datasets import StoredData
from hyperinr.pipeline.kubeflow.encoding import encode
from hyperinr.pipeline.kubeflow.environment import IN_CLUSTER, name_in_pod


@pytest.mark.parametrize(("promised", "found"), [(1, 0), (4, 2)])
def test_a_step_without_its_gpus_fails_before_it_reads_anything(monkeypatch, promised, found):
    monkeypatch.setattr("torch.cuda.device_count", lambda: found)
    with pytest.raises(SystemExit, match=rf"promised {promised} GPU\(s\), and torch finds {found}"):
        tasks.train("a", encode({}), promised, "", data=None, model=None, metrics=None)
    with pytest.raises(SystemExit, match="promised"):
        tasks.study("evaluate", encode({}), promised, data=None, models=None, output=None)


def test_the_dataset_artifact_holds_the_manifest_and_location_but_no_arrays(smoke_data, tmp_path):
    stored = StoredData.store(smoke_data, str(tmp_path / "remote"))
    data = dsl.Dataset(uri=str(tmp_path / "artifact"))
    tasks.prepare(encode({}), stored.remote, stored.hash, "", data)

    assert sorted(path.name for path in Path(data.path).iterdir()) == ["location.json", "manifest.json"]
    assert StoredData(**json.loads(Path(data.path, "location.json").read_text())) == stored
    assert data.metadata["hash"] == stored.hash
    assert data.metadata["content_hash"] == PreparedData.open(smoke_data).manifest.content_hash


def test_a_pod_never_downloads_a_data_set(monkeypatch):
    monkeypatch.setenv(IN_CLUSTER, "1")
    with pytest.raises(SystemExit, match="cannot prepare cifar10"):
        tasks.fingerprint(encode({"data": {"source": "cifar10"}}), data_hash="")


def test_a_step_uses_our_store_and_keys_and_not_the_launchers(monkeypatch):
    launchers = {"AWS_ACCESS_KEY_ID": "theirs", "AWS_SESSION_TOKEN": "theirs"}
    ours = {"AWS_ACCESS_KEY_ID": "ours", "AWS_ENDPOINT_URL": "http://127.0.0.1:8333"}
    monkeypatch.setattr(os, "environ", launchers | {name_in_pod(name): value for name, value in ours.items()})
    with tasks.workspace():
        assert {name: value for name, value in os.environ.items() if name.startswith("AWS_")} == ours
