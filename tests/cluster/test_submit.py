import socket

import pytest
from kfp_server_api import ApiException

import pipeline
from hyperinr.cluster.commands import main
from hyperinr.cluster.submission import Server
from hyperinr.settings import preset_path
from tests.cluster.kubeflow_api import RUN_ID, kubeflow_api


@pytest.fixture
def api(shared_data):
    with kubeflow_api(shared_data) as server:
        yield server


@pytest.fixture(autouse=True)
def empty_project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HYPERINR_GIT_COMMIT", "abc123")
    monkeypatch.delenv("KFP_TOKEN", raising=False)


def submit(host, *options):
    return main(pipeline.build, ["submit", f"--params={preset_path('smoke')}", f"--host={host}", *options])


def test_a_run_is_created_and_its_url_printed(api, capsys):
    api.token = "s3cret"
    options = ["--token=s3cret", "--namespace=team", "--experiment=trials", "--data=prepare", "--wait"]
    assert submit(api.url + "/", *options, "--set=cluster.service_account=runner") == 0

    out, err = capsys.readouterr()
    assert out == f"{api.url}/#/runs/details/{RUN_ID}\n"
    ((experiment,), (run,)) = api.experiments, api.runs
    assert (experiment["display_name"], experiment["namespace"]) == ("trials", "team")
    assert (run["experiment_id"], run["service_account"]) == (experiment["experiment_id"], "runner")
    assert run["runtime_config"]["parameters"] == {"git_commit": "abc123"}
    assert "s3cret" not in err + str(run)


@pytest.mark.parametrize("state", ["FAILED", "CANCELED"])
def test_an_s3_folder_needs_no_dvc_and_a_failed_run_fails_the_wait(api, capsys, monkeypatch, state):
    api.token, api.final_state = "s3cret", state
    monkeypatch.setenv("KFP_TOKEN", "s3cret\n")
    assert submit(api.url, "--set=data.source=folder", "--set=data.path=s3://photos/all", "--wait") == 1
    assert f"ended as {state}" in capsys.readouterr().err
    assert len(api.runs) == 1


def test_the_stand_in_refuses_what_the_specification_does(api):
    runs = Server(api.url, None, None).client._run_api
    with pytest.raises(ApiException, match="service_acount"):
        runs.run_service_create_run({"service_acount": "runner"})


def test_a_refused_token_is_one_line(api, capsys):
    api.token = "s3cret"
    assert submit(api.url, "--token=mistaken", "--data=prepare") == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert "401" in line and "--token" in line and "mistaken" not in line


def test_a_server_that_is_down_is_named(capsys):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        host = f"http://127.0.0.1:{closed.getsockname()[1]}"
        assert submit(host, "--data=prepare") == 1
    assert f"Cannot reach Kubeflow Pipelines at {host}" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ([], "dvc.lock names no prepared data"),
        (["--data=prepare", "--set=data.source=folder", "--set=data.path=photos"], "cannot prepare photos"),
        (["--data=prepare", "--set=data.source=cifar10", "--set=data.size=32"], "cannot prepare cifar10"),
    ],
)
def test_data_that_pods_cannot_get_start_no_run(api, capsys, options, message):
    assert submit(api.url, *options) == 1
    assert message in capsys.readouterr().err
    assert not api.runs


def test_there_is_no_default_host():
    with pytest.raises(SystemExit, match="2"):
        main(pipeline.build, ["submit"])
    assert submit("") == 2
