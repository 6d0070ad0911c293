"""The three examples as a project's plugins. The tests share one project, in this order."""

import json
import shutil
import sys
from pathlib import Path

import pytest

from hyperinr.cli.main import main
from tests.pipeline.test_dvc import ALWAYS, dvc, stages_run
from tests.pipeline.tracking.helpers import from_base64, noise, to_base64
from tests.system import processes

pytestmark = pytest.mark.system

EXAMPLES = Path(__file__).parents[2] / "examples"
PARAMS = """
project: own
plugins: [gaussian, mlp_mixer, sharpness, tally]
data: {limit: 16}
models:
  mixer: {layout: mixer, backbone: {kind: gaussian}, train: {steps: 8, batch_size: 4, learning_rate: 0.001}}
  plain: {width: 8, blocks: 1, train: {steps: 2, batch_size: 4}}
lpips: {backbone: none}
refine: false
probe: false
superres: false
fit: false
studies: {sharpness: {images: 4}, tally: null}
"""
TALLY = """
import hyperinr

@hyperinr.register("tally")
class Tally(hyperinr.Study):
    def run(self, context):
        return {"<b>all</b>": {"models": len(context.models)}}
"""
SERVE = """
import sys, mlflow.pyfunc
mlflow.set_tracking_uri(sys.argv[1])
print(mlflow.pyfunc.load_model("models:/own.mixer@champion").predict([{"image": sys.argv[2]}])["image"][0])
"""


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("own")
    assert main(["init", str(folder)]) == 0
    (folder / "params.yaml").write_text(PARAMS)
    for example in EXAMPLES.glob("*.py"):
        shutil.copy(example, folder)
    for command in ("config user.name test", "config user.email test@example.com", "add --all"):
        processes.run(["git", *command.split()], cwd=folder)
    processes.run(["git", "-c", "commit.gpgsign=false", "commit", "-m", "start"], cwd=folder)
    (folder / "tally.py").write_text(TALLY)  # which git does not track
    dvc(folder, "repro")
    return folder


def figures(report):
    found = json.loads((report / "figures.json").read_text())
    return {name: {group: row[group] for group in row if group != "train"} for name, row in found.items()}


def edit(path):
    path.write_text(path.read_text() + "# edited\n")


def test_they_reach_the_report_and_what_is_left_out_does_not(project):
    found, page = figures(project / "reports"), (project / "reports" / "index.html").read_text()

    assert (
        list(found["mixer"]) == ["evaluate", "sharpness"]
        and 0.8 < found["plain"]["sharpness"]["detail"] < 1.2
    )
    assert found["tally study"] == {"_b_all_b_": {"models": 2}}
    assert f"{found['mixer']['sharpness']['detail']:.1%}" in page and "Reconstruction, mixer layout" in page
    assert "&lt;b&gt;all" in page and "Fitting one image" not in page


def test_kubeflow_takes_their_source_along_and_gives_the_same_figures(project, tmp_path):
    # The steps run in a folder that has no plugins.
    command = [sys.executable, project / "pipeline.py", "local", f"--params={project / 'params.yaml'}"]
    page = processes.run(command, cwd=tmp_path).stdout.splitlines()[-1]

    assert figures(Path(page).parent) == figures(project / "reports")


def test_a_registered_model_is_served_with_them_but_its_folder_imports_nothing(project, tmp_path):
    command = [sys.executable, "-c", SERVE, f"sqlite:///{project}/mlflow.db", to_base64(noise(32, 32))]
    assert from_base64(processes.run(command, cwd=tmp_path).stdout.splitlines()[-1]).shape == (32, 32, 3)

    command = ["hyperinr", "info", "outputs/models/mixer"]
    assert "load the plugin" in processes.run(command, cwd=project, check=False).stdout
    assert (
        "gaussian"
        in processes.run(command, cwd=project, env={"HYPERINR_PLUGINS": "gaussian,mlp_mixer"}).stdout
    )


def test_each_process_under_torchrun_imports_them(project, tmp_path):
    launcher = [
        "torchrun",
        "--nproc-per-node=2",
        "--master-addr=127.0.0.1",
        f"--master-port={processes.free_port()}",
    ]
    step = f"step train --model mixer --params {project}/params.yaml --data {project}/outputs/data -o model"
    processes.run(
        [*launcher, "-m", "hyperinr.cli.main", *step.split()], cwd=tmp_path, env={"GLOO_SOCKET_IFNAME": "lo"}
    )

    assert json.loads((tmp_path / "model" / "training.json").read_text())["processes"] == 2


def test_editing_the_backbone_retrains_only_the_model_that_uses_it(project):
    edit(project / "gaussian.py")
    log = dvc(project, "repro", "train")

    assert stages_run(log) == {"source", "code", "train@mixer"} and "already trained" not in log


def test_editing_a_study_reruns_only_that_one_also_in_an_experiments_copy(project):
    dvc(project, "repro")
    edit(project / "sharpness.py")

    assert stages_run(dvc(project, "exp", "run", "--temp")) == {*ALWAYS, "study@sharpness", "report"}
