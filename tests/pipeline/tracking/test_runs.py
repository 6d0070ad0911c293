import itertools
import math
import socket
import subprocess

import pytest

from hyperinr.errors import HyperinrError
from hyperinr.pipeline.tracking import store
from hyperinr.pipeline.tracking.runs import (
    COLOUR_TAG,
    COMMIT_TAG,
    PROCESS_TAG,
    colour_runs,
    live_log,
    log_training,
)
from hyperinr.pipeline.tracking.workspace import git_commit
from hyperinr.training.record import Point, TrainingRecord
from tests.pipeline.tracking.helpers import curve, runs_of


@pytest.fixture
def record(smoke_settings):
    def after(*psnrs, **changes):
        history = [
            Point(step=10 * number, seconds=number, loss=-psnr, learning_rate=0.1, validation_psnr=psnr)
            for number, psnr in enumerate(psnrs, 1)
        ]
        fields = {"name": "net", "fingerprint": "f1", "data_hash": "d1", "code_hash": "c1", "parameters": 7}
        fields |= {"device": "cpu", "threads": 1, "processes": 1, "history": history}
        return TrainingRecord(settings=smoke_settings.models["local-siren"], **fields | changes)

    return after


def statuses(client):
    return [run.info.status for run in runs_of(client, "hyperinr")]


def test_each_loss_term_has_a_curve_over_the_steps_in_which_it_was_on(client, record):
    trained = record(20.0, 21.0)
    trained.history[0].terms, trained.history[1].terms = {"l1": 0.5}, {"l1": 0.25, "lpips": 0.125}
    run = log_training(client, "hyperinr", trained)

    assert curve(client, run, "loss/l1") == [(10, 0.5), (20, 0.25)]
    assert curve(client, run, "loss/lpips") == [(20, 0.125)]


def test_models_get_colours_that_differ_and_a_chosen_one_stays(client, record):
    def colours():
        return [run.data.tags[COLOUR_TAG] for run in runs_of(client, "p")]

    runs = [log_training(client, "p", record(fingerprint=str(number))).info for number in range(12)]
    given = colours()
    pairs = itertools.combinations([bytes.fromhex(colour[1:]) for colour in given], 2)
    assert min(math.dist(*pair) for pair in pairs) > 50

    for run, colour in zip(runs[1:], [given[0], "#000000", "#000000"], strict=False):
        client.set_tag(run.run_id, COLOUR_TAG, colour)  # as by two pods at once, and by a user
    colour_runs(client, runs[0].experiment_id)
    assert colours() == [*given[:2], "#000000", "#000000", *given[4:]]


def test_a_run_that_diverged_or_lost_its_process_does_not_stay_running(client, smoke_settings, record):
    with subprocess.Popen(["true"]) as ended:
        pass
    lost = log_training(client, "hyperinr", record(fingerprint="lost"))
    client.set_tag(lost.info.run_id, PROCESS_TAG, f"{socket.gethostname()}:{ended.pid}")
    log_training(client, "hyperinr", record(fingerprint="alive"))
    with pytest.raises(HyperinrError), live_log(smoke_settings) as on_progress:
        on_progress(record(20.0))
        raise HyperinrError("The loss is not finite.")
    assert statuses(client) == ["KILLED", "RUNNING", "FAILED"]


def test_parallel_trainings_and_experiments_never_share_a_curve(client, record, monkeypatch):
    for psnrs in [(), (), (20.0,), (20.5,), (20.5, 21.5), (20.0, 21.0)]:
        log_training(client, "p", record(*psnrs))
    monkeypatch.setenv("DVC_EXP_BASELINE_REV", "0123456789")
    for name in "one", "two", "one":
        monkeypatch.setenv("DVC_EXP_NAME", name)
        log_training(client, "p", record(20.0))
    assert [(run.info.run_name, curve(client, run, "validation_psnr")) for run in runs_of(client, "p")] == [
        ("net", [(10, 20.0), (20, 21.0)]),
        ("net", [(10, 20.5), (20, 21.5)]),
        ("net (one@0123456)", [(10, 20.0)]),
        ("net (two@0123456)", [(10, 20.0)]),
    ]


def test_a_resumed_training_continues_its_run(client, smoke_settings, record, monkeypatch):
    monkeypatch.setenv("HYPERINR_GIT_COMMIT", "abc123")
    with pytest.raises(KeyboardInterrupt), live_log(smoke_settings) as before:
        before(record())
        before(record(20.1))
        raise KeyboardInterrupt
    assert statuses(client) == ["KILLED"]
    with live_log(smoke_settings) as after:
        after(record(20.1, 21.2))
        assert statuses(client) == ["RUNNING"]
        after(record(20.1, 21.2, 22.3, finished=True, best_psnr=22.3))

    (run,) = runs_of(client, smoke_settings.project)
    assert (run.info.run_name, run.info.status) == ("net", "FINISHED")
    assert curve(client, run, "validation_psnr") == [(10, 20.1), (20, 21.2), (30, 22.3)]
    assert curve(client, run, "loss") == [(10, -20.1), (20, -21.2), (30, -22.3)]
    assert run.data.metrics["best_validation_psnr"] == 22.3
    assert {"backbone.kind": "siren", "parameters": "7"}.items() <= run.data.params.items()
    assert {"fingerprint": "f1", "data_hash": "d1", COMMIT_TAG: "abc123"}.items() <= run.data.tags.items()


def test_training_again_adds_a_run_only_for_another_model(client, record):
    def train(*psnrs, **changes):
        for count in range(len(psnrs)):
            log_training(client, "p", record(*psnrs[:count], **changes))
        return log_training(client, "p", record(*psnrs, finished=True, **changes))

    first = train(20.0, 21.0)
    assert train(20.0, 21.0).info.run_id == first.info.run_id
    diverged = train(20.0, 21.5)
    train(20.0, fingerprint="f2")
    assert len(runs_of(client, "p")) == 3
    assert curve(client, first, "validation_psnr") == [(10, 20.0), (20, 21.0)]
    assert curve(client, diverged, "validation_psnr") == [(10, 20.0), (20, 21.5)]


def test_deleted_runs_are_made_again_and_a_deleted_experiment_is_named(client, record):
    deleted = log_training(client, "p", record(20.0))
    client.delete_run(deleted.info.run_id)
    assert curve(client, log_training(client, "p", record(20.0)), "loss") == [(10, -20.0)]
    client.delete_experiment(deleted.info.experiment_id)
    with pytest.raises(HyperinrError, match="mlflow experiments restore"):
        log_training(client, "p", record(20.0))


def test_a_server_that_hangs_is_asked_once_and_then_left_alone(smoke_settings, record, monkeypatch, caplog):
    monkeypatch.setitem(store.HURRIED, "MLFLOW_HTTP_REQUEST_TIMEOUT", "1")
    with socket.create_server(("127.0.0.1", 0)) as silent:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{silent.getsockname()[1]}")
        with live_log(smoke_settings) as on_progress:
            for _ in range(3):
                on_progress(record(20.0))
        silent.setblocking(False)
        silent.accept()[0].close()
        with pytest.raises(BlockingIOError):
            silent.accept()
    assert caplog.text.count("Training goes on") == 1


def test_the_commit_comes_from_git_where_there_is_one(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("HYPERINR_GIT_COMMIT", raising=False)
    subprocess.run(["git", "init", "-q"], check=True)
    assert git_commit() is None
    author = ["-c", "user.name=test", "-c", "user.email=test@localhost", "-c", "commit.gpgsign=false"]
    subprocess.run(["git", *author, "commit", "-q", "--allow-empty", "-m", "First"], check=True)
    assert git_commit() == subprocess.check_output(["git", "log", "--format=%H"], text=True).strip()
    (tmp_path / "params.yaml").touch()
    assert git_commit().endswith("-dirty")
    monkeypatch.setenv("PATH", "")
    assert git_commit() is None
