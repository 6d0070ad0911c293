import shutil

import pytest

from hyperinr.pipeline.tracking.store import connect


@pytest.fixture(scope="session")
def empty_store(tmp_path_factory):
    """Creating the tables takes seconds, so tests copy this file."""
    file = tmp_path_factory.mktemp("store") / "mlflow.db"
    with connect(f"sqlite:///{file}"):
        return file


@pytest.fixture
def client(empty_store, tmp_path, monkeypatch):
    """Work in a new project folder with the default store."""
    project = tmp_path / "my project #1 100%"
    project.mkdir()
    shutil.copy(empty_store, project)
    monkeypatch.chdir(project)
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    with connect(None) as opened:
        return opened
