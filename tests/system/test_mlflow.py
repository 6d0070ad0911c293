"""The manifest's MLflow server, on PostgreSQL and S3, from a run to a served model."""

import http.client
import json
import select
import socket
import sysconfig
import time
from contextlib import contextmanager

import numpy as np
import pytest
import requests

from hyperinr.cli.main import main
from hyperinr.models.folder import load_model
from hyperinr.pipeline.params import load_settings, preset_path
from hyperinr.pipeline.steps import run_step
from hyperinr.pipeline.tracking.publishing import PUBLICATION
from hyperinr.pipeline.tracking.store import connect
from hyperinr.training.record import TrainingRecord
from tests.pipeline.tracking.helpers import curve, from_base64, noise, runs_of, to_base64, write_report
from tests.system import processes
from tests.system.servers import NAMESPACE, serving_from_manifest

pytestmark = pytest.mark.system

SERVICE = "hyperinr-mlflow"
UPSCALER = "models:/served.super-resolution@champion"


@contextmanager
def service_at(port):
    """In this process the tracking URI is the in-cluster one, and its name leads to a loopback port."""
    resolve = socket.getaddrinfo

    def to_loopback(host, *address, **options):
        return resolve(
            *(("127.0.0.1", port, *address[1:]) if host == SERVICE else (host, *address)), **options
        )

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(socket, "getaddrinfo", to_loopback)
        patch.setenv("no_proxy", "*")
        patch.setenv("MLFLOW_TRACKING_URI", f"http://{SERVICE}:5000")
        yield


@pytest.fixture(scope="module")
def registered(mlflow_port, smoke_settings, smoke_data, smoke_models, tmp_path_factory):
    """The environment of a user who has the server's address, and no key to S3."""
    folder = tmp_path_factory.mktemp("register")
    settings = smoke_settings.model_copy(update={"project": "served"})
    inputs = {
        "data": smoke_data,
        "models": smoke_models,
        "report": write_report(folder / "r", settings.models),
    }
    with service_at(mlflow_port):
        run_step("register", settings, folder / "out", inputs, device="cpu")
    return {"MLFLOW_TRACKING_URI": f"http://127.0.0.1:{mlflow_port}", "XDG_CACHE_HOME": str(folder / "cache")}


@pytest.mark.parametrize(
    "host, status",
    [
        (f"{SERVICE}:5000", 200),
        (f"{SERVICE}.{NAMESPACE}:5000", 200),
        (f"{SERVICE}.{NAMESPACE}.svc.cluster.local:5000", 200),
        ("localhost:5000", 200),
        ("another-name:5000", 403),
    ],
)
def test_the_server_answers_to_its_own_names(mlflow_port, host, status):
    url = f"http://127.0.0.1:{mlflow_port}/api/2.0/mlflow/experiments/get?experiment_id=0"
    assert requests.get(url, headers={"Host": host}, timeout=processes.PATIENCE).status_code == status


def test_after_an_outage_the_last_step_publishes_everything_once(
    mlflow_port, free_port, tmp_path, monkeypatch, capfd
):
    def step(name, *inputs, options=()):
        folders = [f"--{role}={role}" for role in inputs]
        return main(["step", name, *folders, *(options or ["-o", name])])

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    (tmp_path / "params.yaml").write_text(
        preset_path("smoke").read_text().replace("project: hyperinr", "project: outage")
    )
    settings, analyses = load_settings(tmp_path / "params.yaml"), ("evaluate", "refine", "probe", "superres")
    with service_at(free_port()):
        assert step("prepare", options=["-o", "data"]) == 0
        for name in settings.models:
            assert step("train", "data", options=["--model", name, "-o", f"models/{name}"]) == 0
        for name in analyses:
            assert step(name, "data", "models") == 0
        assert step("fit") == 0
        assert step("report", "data", "models", *analyses, "fit") == 0
        assert json.loads((tmp_path / "report" / PUBLICATION).read_text())["unpublished"]
        assert step("register", "data", "models", "report") == 1
    assert "Connection refused" in capfd.readouterr().err.splitlines()[-1]
    assert not (tmp_path / "register").exists()

    with service_at(mlflow_port):
        for _ in range(2):
            assert step("register", "data", "models", "report") == 0
        results = json.loads((tmp_path / "report" / "figures.json").read_text())
        with connect(None) as client:
            *runs, study = runs_of(client, "outage")
            assert study.data.metrics["siren/psnr"] == results[study.info.run_name]["siren"]["psnr"]
            assert [run.info.run_name for run in runs] == list(settings.models)
            (home,) = runs_of(client, "outage", reports=True)
            stored = client.list_artifacts(home.info.run_id, "report")
            assert "report/index.html" in [file.path for file in stored]
            for run in runs:
                name = run.info.run_name
                history = TrainingRecord.read(tmp_path / "models" / name).history
                assert curve(client, run, "loss") == [(point.step, point.loss) for point in history]
                assert results[name]
                for analysis, figures in results[name].items():
                    for key, value in figures.items():
                        assert curve(client, run, f"{analysis}/{key}") == [(0, value)]
                assert len(client.search_model_versions(f"name = 'outage.{name}'")) == 1


def test_a_fresh_process_in_another_folder_loads_the_champion(registered, s3_server, smoke_models, tmp_path):
    stored = s3_server.client.list_objects_v2(Bucket=s3_server.bucket, Prefix="mlflow/")["Contents"]
    assert any(entry["Key"].endswith("model.safetensors") for entry in stored)
    np.save(tmp_path / "in.npy", noise(9, 7))
    script = (
        f"import hyperinr, numpy; model = hyperinr.load('{UPSCALER}', 'cpu');"
        "numpy.save('out.npy', model(numpy.load('in.npy')).picture((18, 14)).pixels)"
    )
    processes.run(["python", "-c", script], cwd=tmp_path, env=registered)
    expected = load_model(smoke_models / "super-resolution")(noise(9, 7)).picture((18, 14)).pixels
    assert np.array_equal(np.load(tmp_path / "out.npy"), expected)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in.npy", "out.npy"]


def test_a_registered_model_runs_where_hyperinr_is_not_installed(registered, tmp_path):
    script = (
        f"import mlflow, pandas; model = mlflow.pyfunc.load_model('{UPSCALER}');"
        f"reply = model.predict(pandas.DataFrame(dict(image=['{to_base64(noise(9, 7))}'])));"
        "import hyperinr, json; json.dump([hyperinr.__file__, reply.image[0]], open('out.json', 'w'))"
    )
    env = {**registered, "HYPERINR_DEVICE": "cpu", "PYTHONPATH": sysconfig.get_path("purelib")}
    processes.run(["python", "-S", "-c", script], cwd=tmp_path, env=env)  # -S hides editable installs
    origin, image = json.loads((tmp_path / "out.json").read_text())
    assert "hyperinr.zip" in origin
    assert from_base64(image).shape == (18, 14, 3)


@pytest.fixture(scope="module")
def endpoint(registered, mlflow_port, tmp_path_factory):
    with serving_from_manifest(tmp_path_factory.mktemp("serve"), mlflow_port, MODEL=UPSCALER) as port:
        yield f"127.0.0.1:{port}"


@pytest.fixture
def ask(endpoint):
    return lambda body=None, **options: requests.post(
        f"http://{endpoint}/invocations", json=body, timeout=processes.PATIENCE, **options
    )


def test_the_largest_request_does_not_hold_up_health_checks(endpoint):
    body = json.dumps({"dataframe_records": [{"image": to_base64(noise(2048, 2048))}]})
    large, waits = http.client.HTTPConnection(endpoint, timeout=processes.PATIENCE), []
    large.request("POST", "/invocations", body, {"Content-Type": "application/json"})
    sent = time.monotonic()
    while not select.select([large.sock], [], [], 0.05)[0]:
        asked = time.monotonic()
        assert processes.answers(f"http://{endpoint}/ping")
        waits.append(time.monotonic() - asked)
    # A share, not a time: a server that took turns would keep one check waiting for nearly all of it.
    assert max(waits) < (time.monotonic() - sent) / 2
    reply = json.load(large.getresponse())
    assert from_base64(reply["predictions"][0]["image"]).shape == (4096, 4096, 3)


def test_the_served_model_takes_any_size_and_scale(ask, smoke_models):
    model = load_model(smoke_models / "super-resolution")
    first, second = noise(9, 7), noise(20, 30)
    rows = [{"image": to_base64(first), "scale": 3}, {"image": to_base64(second), "scale": 1.5}]
    reply = ask({"dataframe_records": [*rows, {"image": to_base64(first)}]})
    assert reply.status_code == 200, reply.text
    jobs = [(first, (27, 21)), (second, (30, 45)), (first, (18, 14))]
    for row, (pixels, size) in zip(reply.json()["predictions"], jobs, strict=True):
        assert np.array_equal(from_base64(row["image"]), model(pixels).picture(size).pixels)
    assert ask({"inputs": rows[:1]}).json()["predictions"] == reply.json()["predictions"][:1]


def test_each_form_of_request_takes_scale_and_refuses_any_other_key(ask):
    image = to_base64(noise(8, 8))

    def replies(key):
        row = {"image": image, key: 4}
        yield from (ask({form: [row]}) for form in ("dataframe_records", "inputs", "instances"))
        yield ask({"dataframe_split": {"columns": list(row), "data": [list(row.values())]}})
        yield ask({"inputs": row})
        yield ask({"inputs": {name: [value] for name, value in row.items()}})
        yield ask(data=f"image,{key}\n{image},4\n", headers={"Content-Type": "text/csv"})

    for reply in replies("scale"):
        assert from_base64(reply.json()["predictions"][0]["image"]).shape == (32, 32, 3)
    for reply in replies("Scale"):
        assert (reply.status_code, "'Scale' is not a key" in reply.text) == (400, True)
    for beside in {"scale": 4}, {"params": {"scale": 4}}:
        reply = ask({"dataframe_records": [{"image": image}], **beside})
        assert (reply.status_code, "has no place" in reply.text) == (400, True)


@pytest.mark.parametrize(
    "row, cause",
    [
        ({"image": "photo.png"}, "not valid base64"),
        ({"image": "bm8gaW1hZ2U="}, "the image"),
        ({"scale": 2}, "image must be"),
        ({"image": to_base64(noise(8, 8)), "scale": -1}, "scale must be above 0"),
        ({"image": to_base64(noise(8, 8)), "scale": "big"}, "big"),
        ({"image": to_base64(noise(8, 8)), "scale": 1000}, "ask for 16,777,216"),
    ],
)
def test_a_bad_request_gets_400_with_its_cause(ask, row, cause):
    reply = ask({"dataframe_records": [row]})
    assert reply.status_code == 400
    assert cause in reply.json()["message"]
