"""The whole pipeline under DVC, on the smoke preset. The tests share one project, in this order."""

import json
import re
import shutil
from pathlib import Path

import pytest

from hyperinr.pipeline.params import preset_path
from hyperinr.pipeline.tracking.store import connect
from tests.system import processes

ROOT = Path(__file__).parents[2]
ALWAYS = {"source", "code", "register"}


def dvc(project, *arguments):
    return processes.run(["dvc", *arguments], cwd=project).stdout


def stages_run(log):
    return set(re.findall(r"^Running stage '(.+)':", log, re.MULTILINE))


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("project")
    for name in ("dvc.yaml", ".gitignore", ".dvcignore", ".dvc/config", ".dvc/.gitignore"):
        (folder / name).parent.mkdir(exist_ok=True)
        shutil.copy(ROOT / name, folder / name)
    shutil.copy(preset_path("smoke"), folder / "params.yaml")
    for command in ("init", "config user.name test", "config user.email test@example.com", "add --all"):
        processes.run(["git", *command.split()], cwd=folder)
    processes.run(["git", "-c", "commit.gpgsign=false", "commit", "-m", "start"], cwd=folder)
    dvc(folder, "repro")
    return folder


def test_dvc_shows_the_metrics_and_plots(project):
    shown = json.loads(dvc(project, "metrics", "show", "--json"))[""]["data"]["reports/metrics.json"]["data"]
    dvc(project, "plots", "show")

    assert 20 < shown["local-siren"]["evaluate"]["psnr"] < 60
    page = (project / "dvc_plots" / "index.html").read_text()
    assert '"model": "super-resolution"' in page
    assert '"color": {"field": "model"' in page


def test_a_second_run_redoes_no_work_but_fills_a_store_that_was_deleted(project):
    lock = (project / "dvc.lock").read_text()
    (project / "mlflow.db").unlink()

    assert stages_run(dvc(project, "repro")) == ALWAYS
    assert (project / "dvc.lock").read_text() == lock
    with connect(f"sqlite:///{project}/mlflow.db") as client:
        assert [dict(model.aliases) for model in client.search_registered_models()] == [{"champion": 1}] * 3


def test_an_experiment_with_a_probe_setting_reruns_only_the_probe_and_the_report(project):
    log = dvc(project, "exp", "run", "--name", "narrow", "-S", "probe.max_features=16")

    assert stages_run(log) == {*ALWAYS, "probe", "report"}
    assert "narrow" in dvc(project, "exp", "list")
    assert "An experiment registers no model" in log
