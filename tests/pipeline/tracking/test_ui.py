"""`hyperinr ui` where it starts no server; tests/system opens the one that it does start."""

import shutil
import socket
from types import SimpleNamespace

import pytest

from hyperinr.cli.main import main
from hyperinr.pipeline.params import preset_path


@pytest.fixture(autouse=True)
def project(client):
    shutil.copy(preset_path("smoke"), "params.yaml")


def test_it_says_when_there_are_no_runs_or_the_port_is_taken(client, capsys):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        command = ["ui", "--port", str(taken.getsockname()[1])]
        assert main(command) == 1
        assert "no runs of hyperinr yet" in capsys.readouterr().err
        client.create_experiment("hyperinr")
        assert main(command) == 1
        assert "is not free" in capsys.readouterr().err


def test_a_server_gets_only_its_address_printed_without_the_login(monkeypatch, capsys):
    def server(uri):
        found = SimpleNamespace(experiment_id="7")
        return SimpleNamespace(tracking_uri=uri, get_experiment_by_name={"hyperinr": found}.get)

    monkeypatch.setattr("mlflow.MlflowClient", server)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "https://me:p@ss@mlflow.invalid/team/")
    assert main(["ui"]) == 0
    assert capsys.readouterr().out.startswith("https://mlflow.invalid/team/#/experiments/7/runs?")
