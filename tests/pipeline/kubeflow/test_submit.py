import socket

import pytest
from kfp_server_api import ApiException

import pipeline
from hyperinr.pipeline.kubeflow import submission
from hyperinr.pipeline.kubeflow.commands import main
from hyperinr.pipeline.kubeflow.submission import Server
from hyperinr.pipeline.params import preset_path
from tests.pipeline.kubeflow.definitions import VERSIONS
from tests.pipeline.kubeflow.kubeflow_api import RUN_ID, kubeflow_api

RECURRING = (
    "--set=data={source: folder, path: 's3://photos/all'}",
    f"--set=cluster.image=team/hyperinr@sha256:{'0' * 64}",
)


@pytest.fixture
def api():
    with kubeflow_api() as server:
        yield server


@pytest.fixture(autouse=True)
def empty_project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HYPERINR_GIT_COMMIT", "abc123")
    monkeypatch.delenv("KFP_TOKEN", raising=False)
    monkeypatch.setattr(submission, "PAUSE", 0)
    for own in ("_LOCAL_KFP_CONTEXT", "_NAMESPACE_PATH"):  # this machine's login and namespace
        monkeypatch.setattr(f"kfp.Client.{own}", str(tmp_path / "none"))


def submit(host, *options):
    return main(pipeline.build, ["submit", f"--params={preset_path('smoke')}", f"--host={host}", *options])


def test_a_run_is_created_and_its_url_printed(api, capsys):
    api.token, api.allowed_accounts = "s3cret", {"runner"}
    options = ["--token=s3cret", "--namespace=team", "--experiment=trials", "--data=prepare", "--wait"]
    assert submit(api.url + "/", *options, "--set=cluster.service_account=runner") == 0

    out, err = capsys.readouterr()
    assert out == f"{api.url}/#/runs/details/{RUN_ID}\n"
    ((experiment,), (run,)) = api.experiments, api.runs
    assert (experiment["display_name"], experiment["namespace"]) == ("trials", "team")
    assert (run["experiment_id"], run["service_account"]) == (experiment["experiment_id"], "runner")
    assert run["runtime_config"]["parameters"] == {
        "git_commit": "abc123-dirty"
    }  # it lacks what --set changed
    assert "s3cret" not in err + str(run)


@pytest.mark.parametrize("state", ["FAILED", "CANCELED"])
def test_an_s3_folder_needs_no_dvc_and_a_failed_run_fails_the_wait(api, capsys, monkeypatch, state):
    api.token, api.final_state = "s3cret", state
    monkeypatch.setenv("KFP_TOKEN", "s3cret\n")
    assert submit(api.url, "--set=data.source=folder", "--set=data.path=s3://photos/all", "--wait") == 1
    assert f"ended as {state}" in capsys.readouterr().err
    assert len(api.runs) == 1


def test_a_schedule_recurs_on_the_s3_folder_with_the_cache_and_replaces_the_one_before(api, capsys):
    assert submit(api.url, *RECURRING, "--schedule=@daily") == 0
    assert submit(api.url, *RECURRING, "--schedule=30 3 * * mon-fri") == 0

    assert capsys.readouterr().out.split()[-1] == f"{api.url}/#/recurringrun/details/1"
    assert [run["status"] for run in api.recurring_runs] == ["DISABLED", "ENABLED"] and not api.runs
    run = api.recurring_runs[1]
    assert run["trigger"] == {"cron_schedule": {"cron": "0 30 3 * * mon-fri"}}
    assert (run["mode"], run["no_catchup"], int(run["max_concurrency"])) == ("ENABLE", True, 1)
    assert "data_hash" not in run["runtime_config"]["parameters"]  # so `fingerprint` lists the folder
    components = run["pipeline_spec"]["pipeline_spec"]["components"].values()
    dags = [run["pipeline_spec"]["pipeline_spec"]["root"], *(one for one in components if "dag" in one)]
    tasks = {name: task for dag in dags for name, task in dag["dag"]["tasks"].items()}
    cached = {name for name, task in tasks.items() if task.get("cachingOptions", {}).get("enableCache")}
    assert {"prepare", "train", "superres"} <= cached and "fingerprint" not in cached


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--schedule=daily"], "five fields"),
        (["--schedule="], "five fields"),
        (["--schedule=0 24 * * *"], "'24' is no hour"),
        (["--schedule=0 3 * * 5-1"], "'5-1' is no weekday"),
        (["--schedule=*/0 * * * *"], "is no minute"),
        (["--schedule=@daily", "--wait"], "none of --wait"),
        (["--schedule=@daily", "--set=cluster.image=team/hyperinr:1"], "by its digest"),
        (["--schedule=@daily", "--set=data.path=photos"], "must be on S3"),
    ],
)
def test_a_schedule_that_could_not_work_is_refused(api, capsys, options, message):
    assert submit(api.url, *RECURRING, *options) == 2
    assert message in capsys.readouterr().err
    assert not api.recurring_runs


def test_the_stand_in_refuses_what_the_specification_does(api, shared_data):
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


@pytest.mark.parametrize("multi_user", [False, True])
@pytest.mark.parametrize("version", VERSIONS)
def test_a_stock_server_takes_the_defaults_and_gets_the_features_that_it_has(api, version, multi_user):
    api.version, api.is_multi_user, api.is_behind_ui = version, multi_user, multi_user
    assert submit(api.url, "--data=prepare", *["--namespace=team"] * multi_user) == 0
    (run,) = api.runs
    assert "service_account" not in run
    assert ("runAsNonRoot" in str(run)) == (version != "2.15")
    assert ("ALWAYS" in str(run)) == (version == "2.18")


@pytest.mark.parametrize(
    ("server", "options", "words"),
    [
        ({}, ["--set=cluster.service_account=own"], ["not allowed", "cluster.service_account to null"]),
        ({"tag": "2.14.3"}, [], ["2.14", "needs 2.15 or later"]),
        ({"is_multi_user": True}, [], ["--namespace"]),
        ({"version": "2.17"}, ["--set=cluster.retry_policy=Always"], ["is 2.17", "cluster.retry_policy"]),
        ({"version": "2.15"}, ["--set=cluster.retry_policy=Always"], ["unknown template", "retry_policy"]),
        ({"version": "2.15", "tag": "3.0"}, [], ["unknown template", "--server-version"]),
        ({"faults": {"healthz": [(200, "<html>Log in</html>")]}}, [], ["a page instead", "--token"]),
        ({"faults": {"runs": [(504, "timeout")]}}, [], ["may have started"]),
    ],
)
def test_a_refusal_names_its_cause_and_what_to_change(api, capsys, server, options, words):
    vars(api).update(server)
    assert submit(api.url, "--data=prepare", *options) in (1, 2)
    line = capsys.readouterr().err.splitlines()[-1]
    assert [word for word in words if word not in line] == []
    assert not api.runs


def test_a_stated_version_replaces_the_reported_one(api):
    api.version, api.tag = "2.15", "1.11"
    assert submit(api.url, "--data=prepare", "--server-version=2.15") == 0


@pytest.mark.parametrize(
    ("override", "named"),
    [
        ("cluster.train.memory=256Mi", "cluster.train.memory"),
        ("cluster.other.memory=400M", "cluster.other.memory"),
        ("cluster.train.gpus=16", "models.local-siren.train.batch_size"),
        ("cluster.train={gpus: 1, gpu_type: A100}", "cluster.train.gpu_type"),
        ("cluster.analysis.node_selector={card: Tesla T4}", "cluster.analysis.node_selector"),
        ("cluster.tracking_uri=http://localhost:5000", "cluster.tracking_uri"),
        ("cluster.mounts={photos: /scratch/}", "cluster.mounts.photos"),
        ("cluster.mounts={a: /data, b: /data}", "cluster.mounts.b"),
    ],
)
def test_settings_that_no_pod_could_satisfy_start_no_run(api, capsys, override, named):
    assert submit(api.url, "--data=prepare", f"--set={override}") == 2
    assert named in capsys.readouterr().err
    assert not api.experiments


def test_the_wait_outlasts_a_server_that_falters(api, capsys):
    running = (200, '{"state": "RUNNING"}')
    api.faults[RUN_ID] = [(502, "Bad Gateway"), (503, ""), running, *[(0, "")] * 6, (429, "")]
    assert submit(api.url, "--data=prepare", "--wait") == 0
    assert capsys.readouterr().err.count("Still waiting") == 2
    assert api.faults[RUN_ID] == []


@pytest.mark.parametrize(
    "faults", [[(401, "Jwt is expired")], [(200, "<html>Log in</html>")], [(502, "")] * 3], ids=str
)
def test_losing_sight_of_a_run_is_not_its_failure(api, capsys, monkeypatch, faults):
    monkeypatch.setattr(submission, "MOST_FAILURES", 3)
    api.faults[RUN_ID] = list(faults)
    assert submit(api.url, "--data=prepare", "--wait") == 3

    again = capsys.readouterr().err.split("`")[-2].split()[1:]
    assert main(pipeline.build, again) == 0
    api.final_state = "FAILED"
    assert main(pipeline.build, again) == 1
    api.token = "newer"
    assert main(pipeline.build, again) == 3
