import os
import string
import traceback

import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hyperinr.errors import HyperinrError, UsageError
from hyperinr.pipeline.params import load_settings, preset_path
from hyperinr.pipeline.tracking.store import connect, sqlite_file, store_uri, without_secrets
from tests.pipeline.tracking.helpers import closed_address


def test_the_setting_beats_the_variable_beats_the_project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "")
    assert sqlite_file(store_uri()) == tmp_path / "mlflow.db"
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "http://variable")
    assert store_uri() == "http://variable"
    assert store_uri("http://setting") == "http://setting"
    assert sqlite_file(store_uri("sqlite:///stores/a.db")) == tmp_path / "stores" / "a.db"


def test_a_queued_experiment_uses_the_store_of_its_project(tmp_path, monkeypatch):
    copy = tmp_path / ".dvc/tmp/exps/standalone/tmp1234"
    copy.mkdir(parents=True)
    monkeypatch.chdir(copy)
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
    assert sqlite_file(store_uri()) == tmp_path / "mlflow.db"
    for name in ".dvc", "study":
        (copy / name).mkdir()
    monkeypatch.chdir("study")
    assert sqlite_file(store_uri()) == tmp_path / "study" / "mlflow.db"


def test_a_new_store_is_closed_before_it_is_renamed(tmp_path):
    with connect(f"sqlite:///{tmp_path}/mlflow.db") as client:
        client._tracking_client.store.engine.dispose()
    assert not [file for file in psutil.Process().open_files() if file.path.startswith(str(tmp_path))]


def test_telemetry_is_off_and_the_environment_is_left_as_it_was(client, monkeypatch):
    monkeypatch.delenv("MLFLOW_DISABLE_TELEMETRY", raising=False)
    before = dict(os.environ)
    with connect(None):
        assert os.environ["MLFLOW_DISABLE_TELEMETRY"] == "true"
    assert dict(os.environ) == before


def test_a_creation_that_is_cut_short_leaves_no_store(tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("alembic.command.upgrade", interrupt)
    with pytest.raises(KeyboardInterrupt), connect(f"sqlite:///{tmp_path}/mlflow.db"):
        pass
    assert {path.name for path in tmp_path.iterdir()} <= {"mlflow.db.lock"}


@pytest.mark.parametrize("form", ["http://me:hunter2@{}", "http://hunter2@{}", "http://{}/?token=hunter2"])
def test_credentials_reach_no_message(form, monkeypatch, capfd):
    address = closed_address()
    monkeypatch.setenv("MLFLOW_TRACKING_URI", form.format(address))
    with pytest.raises(HyperinrError, match=f"{address}.*refused") as failure:  # noqa: SIM117
        with connect(None, hurried=True) as client:
            client.search_experiments()
    assert "hunter2" not in "".join([*traceback.format_exception(failure.value), *capfd.readouterr()])

    with pytest.raises(UsageError, match="MLFLOW_TRACKING_URI") as refusal:
        load_settings(preset_path("smoke"), [f"tracking.uri={form.format(address)}"])
    assert "hunter2" not in str(refusal.value)


@given(st.text(string.punctuation + "ab1", max_size=6))
def test_a_password_is_masked_whatever_it_holds(middle):
    uri = f"postgresql://me:zebra{middle}yak@db:5432/runs"
    masked = without_secrets(f"cannot parse {uri}", uri)
    assert masked == "cannot parse postgresql://me:***@db:5432/runs"
