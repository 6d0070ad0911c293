"""Training under kills, on a full disk and in several processes."""

import os
import shutil
import signal
from pathlib import Path

import psutil
import pytest
import torch
from ruamel.yaml import YAML

from hyperinr.data.prepared import PreparedData
from hyperinr.io import s3
from hyperinr.models.folder import load_model
from hyperinr.pipeline.marker import mark
from hyperinr.pipeline.params import load_settings, preset_path
from hyperinr.pipeline.steps import run_step
from hyperinr.pipeline.tracking.store import connect
from hyperinr.training.checkpoints import read_checkpoint
from hyperinr.training.loop import train
from hyperinr.training.record import TrainingRecord
from tests.pipeline.tracking.helpers import curve, runs_of
from tests.system import plain_descent, processes

pytestmark = pytest.mark.system

NAME = "local-siren"
STEPS = 512  # enough to be killed twice with most of the work still ahead
OUTPUT = Path("outputs", "models", NAME)


def train_command(data, *options):
    return [
        "hyperinr",
        "step",
        "train",
        "--model",
        NAME,
        "--data",
        data,
        "--device",
        "cpu",
        "-o",
        OUTPUT,
        *options,
    ]


def trained(settings, data, *, code_hash="test", checkpoints=None):
    """The model, and the records that the trainer announced."""
    records = []
    options = {"code_hash": code_hash, "checkpoints": checkpoints, "device": "cpu"}
    model, _ = train(
        NAME, settings.models[NAME], PreparedData.open(data), on_progress=records.append, **options
    )
    return model, records


def smoke(*overrides):
    return load_settings(preset_path("smoke"), overrides)


def write_params(settings, folder):
    YAML(typ="safe").dump(settings.model_dump(mode="json"), folder / "params.yaml")


@pytest.fixture(scope="module")
def long_settings():
    return smoke(f"models.{NAME}.train.steps={STEPS}")


@pytest.fixture(scope="module")
def unbroken(long_settings, smoke_data):
    model, records = trained(long_settings, smoke_data)
    return model, records[-1]


@pytest.fixture
def kill_and_resume(long_settings, unbroken, tmp_path):
    """Run a command through a SIGTERM and a SIGKILL to its end, and compare with an unbroken run."""
    write_params(long_settings, tmp_path)

    def check(command, checkpoints, store):
        def saved_steps():
            return max((read_checkpoint(location).record.steps for location in checkpoints()), default=0)

        log, reached = tmp_path / "log", [0]
        env = {"MLFLOW_TRACKING_URI": store, "CUDA_VISIBLE_DEVICES": ""}
        for number in (signal.SIGTERM, signal.SIGKILL):
            options = {"ready": lambda: saved_steps() > reached[-1], "cwd": tmp_path, "env": env}
            with processes.running(command, log, **options) as process:
                family = [psutil.Process(process.pid), *psutil.Process(process.pid).children(recursive=True)]
                os.killpg(process.pid, number)
                assert process.wait(processes.PATIENCE) != 0
                psutil.wait_procs(family, timeout=10)
            reached.append(saved_steps())
            assert reached[-1] < STEPS
            assert not (tmp_path / OUTPUT).exists()
        output = log.read_text() + processes.run(command, cwd=tmp_path, env=env).stdout
        for step in reached[1:]:
            assert f"Resuming {NAME} from step {step}\n" in output

        model, record = unbroken
        torch.testing.assert_close(
            load_model(tmp_path / OUTPUT).state_dict(), model.state_dict(), rtol=0, atol=0
        )
        with connect(store) as client:
            (run,) = runs_of(client, long_settings.project)
            assert run.info.status == "FINISHED"
            assert curve(client, run, "loss") == [(point.step, point.loss) for point in record.history]

    return check


def test_killed_under_dvc(kill_and_resume, tmp_path):
    shutil.copy(Path(__file__).parents[2] / "dvc.yaml", tmp_path)
    (tmp_path / ".dvc").mkdir()
    (tmp_path / ".dvc" / "config").write_text(
        "[core]\nno_scm = true\ncheck_update = false\nanalytics = false\n"
    )
    kill_and_resume(
        ["dvc", "repro", f"train@{NAME}"],
        lambda: map(str, tmp_path.glob(".checkpoints/[!.]*")),
        f"sqlite:///{tmp_path}/mlflow.db",
    )


def test_killed_as_a_pod_with_its_checkpoint_on_s3(kill_and_resume, smoke_data, s3_folder, mlflow_port):
    kill_and_resume(
        train_command(smoke_data, "--checkpoints", s3_folder),
        lambda: (entry.uri for entry in s3.list_objects(s3_folder)),
        f"http://127.0.0.1:{mlflow_port}",
    )


def test_only_a_checkpoint_of_the_same_settings_data_and_code_is_resumed(smoke_data, s3_folder, tmp_path):
    def first_step(settings, data, **options):
        return trained(settings, data, checkpoints=s3_folder, **options)[1][0].steps

    run_step("prepare", smoke("data.limit=40"), tmp_path / "other")
    assert first_step(smoke(), smoke_data) == 0
    assert first_step(smoke(), smoke_data) > 0
    assert first_step(smoke(f"models.{NAME}.train.learning_rate=0.00123"), smoke_data) == 0
    assert first_step(smoke(), tmp_path / "other") == 0
    assert first_step(smoke(), smoke_data, code_hash="other") == 0


def in_two_processes(command, folder):
    launch = [
        "torchrun",
        "--nproc-per-node=2",
        "--master-addr=127.0.0.1",
        f"--master-port={processes.free_port()}",
    ]
    processes.run([*launch, "--no-python", *command], cwd=folder, env={"GLOO_SOCKET_IFNAME": "lo"})
    record = TrainingRecord.read(folder / OUTPUT)
    assert record.processes == 2
    return record


def test_two_processes_follow_the_curve_of_one_in_one_run(smoke_data, smoke_models, tmp_path):
    """Only the curve: SOAP magnifies rounding, so even reordering one process's batch moves the weights."""
    two = in_two_processes(train_command(smoke_data, "--params", preset_path("smoke")), tmp_path)
    one = TrainingRecord.read(smoke_models / NAME)
    assert [point.loss for point in two.history] == pytest.approx(
        [point.loss for point in one.history], abs=0.03
    )
    with connect(f"sqlite:///{tmp_path}/mlflow.db") as client:
        assert [run.data.tags["processes"] for run in runs_of(client, smoke().project)] == ["2"]


def test_two_processes_take_the_steps_of_one_even_on_an_odd_batch(smoke_data, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # Without its closed-form start, plain descent improves a global model, so the last weights are kept.
    model = smoke("models.global-relu.train.batch_size=7").models["global-relu"]
    write_params(smoke().model_copy(update={"models": {NAME: model}}), tmp_path)
    arguments = train_command(smoke_data)[1:]
    assert in_two_processes(["python", plain_descent.__file__, *arguments], tmp_path).best_step > 0
    two = load_model(OUTPUT).state_dict()
    assert plain_descent.run(arguments) == 0
    torch.testing.assert_close(two, load_model(OUTPUT).state_dict(), rtol=0, atol=1e-5)


def test_two_processes_create_one_store_and_one_run(smoke_models, tmp_path):
    script = (
        "import pathlib, sys, time, mlflow\n"
        "from hyperinr.pipeline.tracking import runs, store\n"
        "record = runs.TrainingRecord.read(pathlib.Path(sys.argv[1]))\n"
        "pathlib.Path(sys.argv[2]).touch()\n"
        "while len(list(pathlib.Path().glob('*.ready'))) < 2: time.sleep(0.01)\n"
        "with store.connect(None) as client: runs.log_training(client, 'p', record)\n"
    )
    command = ["python", "-c", script, smoke_models / NAME]
    with processes.running([*command, "first.ready"], tmp_path / "log", cwd=tmp_path) as first:
        processes.run([*command, "second.ready"], cwd=tmp_path)
        assert first.wait(processes.PATIENCE) == 0, (tmp_path / "log").read_text()
    with connect(f"sqlite:///{tmp_path}/mlflow.db") as client:
        (run,) = runs_of(client, "p")
        assert len(curve(client, run, "loss")) == len(TrainingRecord.read(smoke_models / NAME).history)


def on_a_full_disk(command, project):
    """Run a command in `project` with 8 KB of room. Returns its result and the files that it left."""
    mount = "mkdir -p disk && mount -t tmpfs -o size=4m tmpfs disk"
    shell = ["unshare", "--map-root-user", "--mount", "sh", "-c"]  # the mount ends with the shell
    if (
        shutil.which("unshare")
        and not processes.run([*shell, mount], cwd=project.parent, check=False).returncode
    ):
        fill = (
            f"{mount} && cp -R project/. disk && {{ cat /dev/zero >disk/fill; truncate -s -8K disk/fill; }}"
        )
        script = f'{{ {fill}; }} 2>/dev/null; (cd disk && "$@"); status=$?; rm disk/fill; cp -R disk after'
    else:
        shell = ["sh", "-c"]
        script = 'cp -R project after; (cd after && ulimit -f 16 && "$@"); status=$?'
    result = processes.run(
        [*shell, f"{script}; exit $status", "sh", *command], cwd=project.parent, check=False
    )
    return result, contents(project.parent / "after")


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and path.suffix != ".lock")
    return {path.relative_to(folder): path.read_bytes() for path in files}


@pytest.mark.parametrize("written", ["data", "model", "checkpoint"])
def test_a_full_disk_gives_one_line_and_keeps_the_earlier_output(written, smoke_data, smoke_models, tmp_path):
    project = tmp_path / "project"
    shutil.copytree(smoke_data, project / "data")
    shutil.copytree(smoke_models / NAME, project / OUTPUT)
    mark(project / OUTPUT, "train")
    shutil.copy(preset_path("smoke"), project / "params.yaml")
    command = {
        "data": ["hyperinr", "step", "prepare", "-o", "data"],
        "model": train_command("data"),
        "checkpoint": train_command("data", "--checkpoints", "checkpoints"),
    }[written]
    result, left = on_a_full_disk(command, project)
    assert result.returncode == 1, result.stdout
    assert "Traceback" not in result.stdout
    assert any(cause in result.stdout.splitlines()[-1] for cause in ("No space left", "File too large"))
    assert left == contents(project)
