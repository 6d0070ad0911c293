"""The compiled pipeline."""

import base64
import json
import shutil
import sys
import zlib
from pathlib import Path

import pytest
from ruamel.yaml import YAML

import pipeline
from hyperinr.errors import HyperinrError
from hyperinr.models.folder import save_model
from hyperinr.models.shipped import SHIPPED
from hyperinr.pipeline.kubeflow.commands import main
from hyperinr.pipeline.kubeflow.encoding import decode
from hyperinr.pipeline.params import load_settings, preset_path
from hyperinr.pipeline.starts import fetched_starts
from tests.system import processes

ROOT = Path(__file__).parents[3]
PINNED = "team/hyperinr@sha256:" + "0" * 64
ANALYSIS = {"evaluate", "refine", "probe", "superres"}


class Compiled:
    def __init__(self, path):
        self.path, self.text = path, path.read_text()
        self.spec, platform = YAML(typ="safe").load_all(self.text)
        self.tasks = dict(self.spec["root"]["dag"]["tasks"])
        (self.loop_name,) = [name for name, task in self.tasks.items() if "parameterIterator" in task]
        self.loop = self.tasks.pop(self.loop_name)
        self.tasks |= self.spec["components"][self.loop["componentRef"]["name"]]["dag"]["tasks"]
        pods = platform["platforms"]["kubernetes"]["deploymentSpec"]["executors"]
        self.pods = {step: pods[f"exec-{step}"] for step in self.tasks}
        executors = self.spec["deploymentSpec"]["executors"]
        self.containers = {step: executors[f"exec-{step}"]["container"] for step in self.tasks}

    def cached(self):
        return {step for step, task in self.tasks.items() if task["cachingOptions"].get("enableCache")}

    def settings(self):
        """What each step, and the training of each model, is sent."""
        items = json.loads(self.loop["parameterIterator"]["items"]["raw"])
        return {item["label"]: item["settings"] for item in items} | {
            step: task["inputs"]["parameters"]["settings"]["runtimeValue"]["constant"]
            for step, task in self.tasks.items()
            if step != "train"
        }


@pytest.fixture(scope="module")
def compiled(tmp_path_factory):
    def compile_with(*overrides, flags=()):
        path = tmp_path_factory.mktemp("compiled") / "pipeline.yaml"
        options = [f"--params={preset_path('smoke')}", *(f"--set={override}" for override in overrides)]
        assert main(pipeline.build, ["compile", "-o", str(path), *options, *flags]) == 0
        return Compiled(path)

    return compile_with


@pytest.fixture(scope="module")
def default(compiled):
    return compiled()


def test_both_dags_have_the_same_steps_and_edges(default):
    stages = {
        name: stage.get("do", stage)
        for name, stage in YAML(typ="safe").load(ROOT / "dvc.yaml")["stages"].items()
        if name != "study"  # the preset has no further study
    }

    def paths(entries):
        return [Path(next(iter(entry)) if isinstance(entry, dict) else entry) for entry in entries]

    dvc_edges = {
        (producer, consumer)
        for consumer in stages
        for needed in paths(stages[consumer].get("deps", []))
        for producer in stages
        for made in paths(stages[producer]["outs"])
        if needed.is_relative_to(made) or made.is_relative_to(needed)
    }
    names = {default.loop_name: "train", "fingerprint": "code"}
    kubeflow_edges = {
        (names.get(producer, producer), names.get(consumer, consumer))
        for consumer, task in default.spec["root"]["dag"]["tasks"].items()
        for producer in task.get("dependentTasks", [])
    }
    assert {names.get(step, step) for step in default.tasks} == set(stages) - {"source"}
    # In Kubeflow the image stands for the code, so only prepare needs the stages that always run.
    assert kubeflow_edges == {edge for edge in dvc_edges if edge[0] not in ("source", "code")} | {
        ("code", "prepare")
    }


def test_artifacts_are_typed(default):
    def types(step):
        outputs = default.spec["components"][f"comp-{step}"]["outputDefinitions"]["artifacts"]
        return {output["artifactType"]["schemaTitle"].removeprefix("system.") for output in outputs.values()}

    assert types("prepare") == {"Dataset"}
    assert types("train") == {"Model", "Metrics"}
    assert all("Metrics" in types(step) for step in (*ANALYSIS, "fit"))
    assert types("report") >= {"HTML", "Metrics"}


def test_only_training_gets_the_gpu_nodes(compiled):
    result = compiled(
        "cluster.train={gpus: 4, gpu_type: amd.com/gpu, cpus: 8, memory: 64Gi, shared_memory: 8Gi, "
        "node_selector: {pool: big}, tolerations: [{key: gpu, operator: Exists, effect: NoSchedule}]}"
    )
    resources, pod = result.containers["train"]["resources"], result.pods["train"]
    assert resources["accelerator"]["resourceType"] == "amd.com/gpu"
    assert resources["accelerator"]["resourceCount"] == "4"
    assert result.tasks["train"]["inputs"]["parameters"]["gpus"]["runtimeValue"]["constant"] == 4
    assert (resources["resourceMemoryLimit"], resources["resourceCpuLimit"]) == ("64Gi", "8")
    assert {"name": "OMP_NUM_THREADS", "value": "2"} in result.containers["train"]["env"]
    assert pod["nodeSelector"]["labels"] == {"pool": "big"}
    assert pod["tolerations"] == [{"key": "gpu", "operator": "Exists", "effect": "NoSchedule"}]
    (shared,) = [mount for mount in pod["emptyDirMounts"] if mount["mountPath"] == "/dev/shm"]
    assert (shared["medium"], shared["sizeLimit"]) == ("Memory", "8Gi")
    assert "iteratorPolicy" not in result.loop  # all models at once
    for step in set(result.tasks) - {"train"}:
        assert "accelerator" not in result.containers[step]["resources"]
        assert not {"nodeSelector", "tolerations"} & set(result.pods[step])


def test_every_pod_is_non_root_retried_and_installs_nothing(compiled):
    newest = compiled(flags=["--server-version=2.18"])
    assert "pip install" not in newest.text
    assert "\nUSER 1000:1000\n" in (ROOT / "Dockerfile").read_text()
    for step, pod in newest.pods.items():
        assert newest.containers[step]["image"] == "hyperinr:latest"
        assert pod["securityContext"]["runAsNonRoot"]
        retry = newest.tasks[step]["retryPolicy"]
        assert retry["maxRetryCount"] == 2
        assert "ALWAYS" in retry["policy"]
        assert int(retry["backoffMaxDuration"].removesuffix("s")) > 30 * 86_400


@pytest.mark.parametrize(
    ("image", "policy"), [("hyperinr:1", "Never"), ("team/hyperinr:1", "Always"), (PINNED, None)]
)
def test_an_image_is_pulled_only_from_a_registry_and_again_only_by_tag(compiled, image, policy):
    assert {pod.get("imagePullPolicy") for pod in compiled(f"cluster.image={image}").pods.values()} == {
        policy
    }


def test_kubeflows_launcher_sees_none_of_our_aws_variables(compiled):
    result = compiled("cluster.secrets={own: [AWS_ACCESS_KEY_ID, MLFLOW_TRACKING_TOKEN]}")
    for pod in result.pods.values():
        sources = pod["secretAsEnv"] + pod["configMapAsEnv"]
        names = {key["envVar"] for source in sources for key in source["keyToEnv"]}
        assert {"HYPERINR_STEP_AWS_ENDPOINT_URL", "MLFLOW_TRACKING_TOKEN"} < names
        assert not [name for name in names if name.startswith("AWS_")]


def test_volumes_and_pull_secrets_are_settings(compiled):
    result = compiled(
        "cluster={storage_class: fast, volume_size: 300Gi, mounts: {weights: /w}, pull_secrets: [key]}"
    )
    for pod in result.pods.values():
        (volume,) = pod["genericEphemeralVolume"]
        assert (volume["size"], volume["storageClassName"], volume["mountPath"]) == (
            "300Gi",
            "fast",
            "/scratch",
        )
        assert [mount["mountPath"] for mount in pod["pvcMount"]] == ["/w"]
        assert [secret["secretName"] for secret in pod["imagePullSecret"]] == ["key"]


def test_credentials_come_only_from_secrets(compiled, monkeypatch):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "hunter2")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "postgresql://me:hunter2@127.0.0.1/mlflow")
    result = compiled()
    sent = [zlib.decompress(base64.b64decode(text)) for text in result.settings().values()]
    assert "hunter2" not in result.text + str(sent)
    for pod in result.pods.values():
        (secret,) = pod["secretAsEnv"]
        assert secret["secretName"] == "hyperinr-s3"
        assert {key["secretKey"] for key in secret["keyToEnv"]} == {
            "AWS_ACCESS_KEY_ID",
            "AWS_SECRET_ACCESS_KEY",
        }


@pytest.mark.parametrize(
    ("override", "named"),
    [
        ("cluster.tracking_uri=https://me:hunter2@mlflow", "tracking_uri"),
        ("cluster.storage=s3://me:hunter2@bucket", "storage"),
        ("cluster.storage=checkpoints", "storage"),
        ("models.local-siren.widht=8", "local-siren.widht is not a setting"),
        (f"models.local-siren.train.seed={list(range(300))}", "302 models do not fit"),
        (f"models.tuned={{from: {SHIPPED}/photos, train: {{steps: 1}}}}", "Pods cannot read"),
        ("cluster.train.memory=8", "cluster.train.memory"),
        ("cluster.image=hyperinr@sha256:12", "cluster.image"),
        ("cluster.train.tolerations=[{value: big}]", "needs a key"),
    ],
)
def test_impossible_settings_are_refused_by_name(override, named, tmp_path, capsys):
    options = [f"--params={preset_path('smoke')}", f"--set={override}", f"--output={tmp_path / 'a.yaml'}"]
    assert main(pipeline.build, ["compile", *options]) == 2
    message = capsys.readouterr().err
    assert named in message and "hunter2" not in message
    assert not list(tmp_path.iterdir())


def test_caching_needs_a_digest_and_never_skips_mlflow(compiled, default):
    assert default.cached() == set()
    assert compiled(f"cluster.image={PINNED}").cached() == {"prepare", "train", "fit", *ANALYSIS}
    assert compiled(f"cluster.image={PINNED}", flags=["--no-cache"]).cached() == set()
    outside = compiled(f"cluster.image={PINNED}", "lpips={backbone: vgg, weights: 's3://b/vgg.safetensors'}")
    assert outside.cached() == {"prepare", "train", "refine", "probe", "fit"}


@pytest.mark.parametrize(
    ("override", "affected"),
    [
        ("data.limit=77", {"fingerprint", "prepare"}),
        ("fit.steps=5", {"fit", "report", "register"}),
        ("lpips.backbone=alex", {"evaluate", "superres", "register"}),
        ("models.global-relu.train.seed=5", {"global-relu", *ANALYSIS, "report", "register"}),
        ("cluster.train.memory=3Gi", set()),
    ],
)
def test_a_setting_changes_the_cache_keys_of_the_steps_that_read_it(compiled, default, override, affected):
    before, after = default.settings(), compiled(override).settings()
    assert {name for name in before if before[name] != after[name]} == affected


def test_a_sweep_is_a_task_for_each_model_and_a_new_seed_changes_no_others_key(compiled, tmp_path):
    before, after = (compiled(f"models.local-siren.train.seed={seeds}").settings() for seeds in ([0], [0, 7]))

    assert after.keys() - before.keys() == {"local-siren-seed7"}
    assert {name for name in before if before[name] != after[name]} == {*ANALYSIS, "report", "register"}
    assert decode(after["local-siren-seed7"], tmp_path).models["local-siren-seed7"].train.seed == 7
    assert decode(after["report"], tmp_path).entries["local-siren"] == [
        "local-siren-seed0",
        "local-siren-seed7",
    ]


def test_a_start_model_is_in_the_cache_key_by_its_weights(compiled, make_model, tmp_path):
    def sent(seed):
        save_model(make_model(seed=seed, task="super_resolution"), tmp_path / "start")
        tuned = f"models.tuned={{from: {tmp_path / 'start'}, train: {{steps: 1}}}}"
        return compiled(tuned, f"cluster.mounts={{models: {tmp_path}}}").settings()

    before, after = sent(0), sent(1)

    assert before["tuned"] != after["tuned"] and before["local-siren"] == after["local-siren"]
    settings = decode(before["tuned"], tmp_path)
    assert settings.models["tuned"].train.model_fields_set == {"steps"}  # the rest is the start's recipe
    with pytest.raises(HyperinrError, match="not the model that it was"), fetched_starts(settings, ["tuned"]):
        pass


def test_compiling_the_same_again_imports_no_torch(default):
    options = ["compile", f"--params={preset_path('smoke')}", f"--output={default.path.with_stem('again')}"]
    program = f"import sys, pipeline; pipeline.main(pipeline.build, {options}); print('torch' in sys.modules)"

    assert processes.run([sys.executable, "-c", program], cwd=ROOT).stdout.split()[-1] == "False"
    assert default.path.with_stem("again").read_text() == default.text


def test_a_plugins_source_is_in_the_cache_keys_of_the_steps_that_use_it(tmp_path):
    for name in ("gaussian.py", "sharpness.py"):
        shutil.copy(ROOT / "examples" / name, tmp_path)
    shutil.copy(preset_path("smoke"), tmp_path / "params.yaml")
    changes = [
        "plugins=[gaussian, sharpness]",
        "studies.sharpness={}",
        "models.global-relu.backbone.kind=gaussian",
    ]

    def sent():
        command = [sys.executable, ROOT / "pipeline.py", "compile", "-o", "out.yaml"]
        processes.run([*command, *(f"--set={change}" for change in changes)], cwd=tmp_path)
        return Compiled(tmp_path / "out.yaml").settings()

    before = sent()
    (tmp_path / "gaussian.py").write_text((tmp_path / "gaussian.py").read_text() + "# edited\n")
    after = sent()
    assert {name for name in before if before[name] != after[name]} == {
        *("global-relu", "evaluate", "refine", "probe", "study", "report", "register")
    }


def test_pods_get_the_settings_whole_with_the_clusters_addresses(compiled, tmp_path):
    overrides = [
        "project=My_python3",
        "lpips={backbone: vgg, weights: my/vgg.pth}",
        "tracking.uri=sqlite:///laptop.db",
    ]
    sent = {name: decode(text, tmp_path) for name, text in compiled(*overrides).settings().items()}
    settings = load_settings(preset_path("smoke"), overrides)
    assert sent["local-siren"].models == {"local-siren": settings.models["local-siren"]}
    assert list(sent["report"].models) == list(settings.models)
    assert sent["prepare"].data == settings.data
    assert sent["register"].project == "My_python3"
    for name in ("local-siren", "report", "register"):
        assert sent[name].tracking.uri == "http://hyperinr-mlflow:5000"
    assert sent["evaluate"].lpips == settings.lpips


def test_the_pods_use_the_names_in_the_manifests(default):
    files = [*(ROOT / "k8s" / "base").glob("*.yaml"), ROOT / "k8s" / "secrets.example.yaml"]
    objects = {
        (entry["kind"], entry.get("metadata", {}).get("name")): entry
        for file in files
        for entry in YAML(typ="safe").load_all(file)
    }
    assert objects["Service", "hyperinr-mlflow"]["spec"]["ports"][0]["port"] == 5000
    (allowed,) = objects["NetworkPolicy", "hyperinr-mlflow"]["spec"]["ingress"][0]["from"]
    for pod in default.pods.values():
        assert pod["podMetadata"]["labels"] == allowed["podSelector"]["matchLabels"]
        assert ("ConfigMap", pod["configMapAsEnv"][0]["configMapName"]) in objects
        (secret,) = pod["secretAsEnv"]
        example = objects["Secret", secret["secretName"]]["stringData"]
        assert example == {key["secretKey"]: "" for key in secret["keyToEnv"]}


def test_the_image_suits_any_build_of_torch_and_gkes_driver():
    pins = (ROOT / "constraints.txt").read_text().splitlines()
    assert [
        pin for pin in pins if pin.startswith(("cuda-", "nvidia-"))
    ] == []  # they would bring CUDA 13 back
    assert "ENV LD_LIBRARY_PATH=/usr/local/nvidia/lib64 " in (ROOT / "Dockerfile").read_text()
