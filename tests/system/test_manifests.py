"""k8s/ against a real kube-apiserver. It has no nodes, so no pod runs."""

import json
import os
import secrets
from contextlib import ExitStack
from pathlib import Path

import pytest
from kubeflow_trainer_api import models as trainer
from ruamel.yaml import YAML

from tests.system import processes

pytestmark = pytest.mark.system

K8S = Path(__file__).parents[2] / "k8s"
OVERLAYS = sorted(path.name for path in (K8S / "overlays").iterdir())
TRAINER_KINDS = {
    "TrainJob": trainer.TrainerV1alpha1TrainJob,
    "TrainingRuntime": trainer.TrainerV1alpha1TrainingRuntime,
}
# A folder with Kubeflow Trainer's definitions. With it, the API server checks the job too.
TRAINER_CRDS = os.environ.get("TRAINER_CRDS")


@pytest.fixture(scope="module")
def kubectl(tmp_path_factory, free_port):
    folder, token, port = tmp_path_factory.mktemp("kubernetes"), secrets.token_hex(16), free_port()
    store, peer = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
    (folder / "tokens").write_text(f"{token},admin,admin,system:masters\n")
    (folder / "config").touch()
    processes.run(["openssl", "genrsa", "-out", folder / "key", "2048"])
    etcd = [
        *("etcd", f"--data-dir={folder / 'etcd'}", f"--initial-cluster=default={peer}"),
        *(f"--listen-client-urls={store}", f"--advertise-client-urls={store}"),
        *(f"--listen-peer-urls={peer}", f"--initial-advertise-peer-urls={peer}"),
    ]
    server = [
        *("kube-apiserver", f"--etcd-servers={store}", f"--cert-dir={folder}", f"--secure-port={port}"),
        *("--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none"),
        *(f"--token-auth-file={folder / 'tokens'}", "--authorization-mode=RBAC"),
        *(
            f"--service-account-key-file={folder / 'key'}",
            f"--service-account-signing-key-file={folder / 'key'}",
        ),
        *("--service-account-issuer=https://127.0.0.1", "--service-cluster-ip-range=10.0.0.0/24"),
    ]

    def run(*arguments, objects=None, check=True):
        access = [f"--server=https://127.0.0.1:{port}", f"--token={token}", "--insecure-skip-tls-verify"]
        access += [
            f"--kubeconfig={folder / 'config'}",
            f"--cache-dir={folder / 'cache'}",
            "--warnings-as-errors",
        ]
        text = objects and json.dumps({"apiVersion": "v1", "kind": "List", "items": objects})
        return processes.run(["kubectl", *access, *arguments], input=text, check=check)

    def is_ready():
        return not run("get", "--raw=/readyz", check=False).returncode

    with ExitStack() as stack:
        stack.enter_context(
            processes.running(etcd, folder / "etcd.log", ready=lambda: processes.answers(f"{store}/health"))
        )
        stack.enter_context(processes.running(server, folder / "server.log", ready=is_ready))
        if TRAINER_CRDS:
            run("apply", "--server-side", "--warnings-as-errors=false", "-k", TRAINER_CRDS)
            run("wait", "--for=condition=Established", "crd", "--all")
        yield run


@pytest.fixture
def namespace(kubectl):
    """The option for a new namespace, held to the restricted Pod Security standard."""
    name = f"team-{secrets.token_hex(4)}"
    labels = {f"pod-security.kubernetes.io/{mode}": "restricted" for mode in ("enforce", "warn")}
    objects = [
        {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": labels}},
        {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "default", "namespace": name}},
    ]
    kubectl("create", "-f", "-", objects=objects)
    return f"--namespace={name}"


def build(overlay):
    return list(
        YAML(typ="safe").load_all(processes.run(["kustomize", "build", K8S / "overlays" / overlay]).stdout)
    )


def pods(objects):
    """The pods that controllers would make of `objects`."""
    for entry in objects:
        spec = entry.get("spec", {})
        if entry["kind"] == "TrainingRuntime":
            spec = spec["template"]["spec"]["replicatedJobs"][0]["template"]["spec"]
        if template := spec.get("template"):
            claims = [claim["metadata"]["name"] for claim in spec.get("volumeClaimTemplates", [])]
            volumes = [{"name": name, "persistentVolumeClaim": {"claimName": name}} for name in claims]
            yield {
                "apiVersion": "v1",
                "kind": "Pod",
                "metadata": {"name": entry["metadata"]["name"], **template["metadata"]},
                "spec": {**template["spec"], "volumes": template["spec"]["volumes"] + volumes},
            }


@pytest.mark.parametrize("overlay", OVERLAYS)
def test_the_overlay_and_its_pods_meet_the_restricted_standard(kubectl, namespace, overlay):
    objects = build(overlay)
    known = [entry for entry in objects if TRAINER_CRDS or entry["kind"] not in TRAINER_KINDS]
    kubectl("apply", namespace, "--server-side", "-f", "-", objects=known)
    kubectl("apply", namespace, "--server-side", "-f", K8S / "secrets.example.yaml")
    assert "created" in kubectl("create", namespace, "-f", "-", objects=list(pods(objects))).stdout


def test_the_server_refuses_a_pod_that_may_run_as_root(kubectl, namespace):
    pod = next(pods(build("trial")))
    del pod["spec"]["securityContext"]["runAsNonRoot"]
    assert (
        "violates PodSecurity" in kubectl("create", namespace, "-f", "-", objects=[pod], check=False).stdout
    )


@pytest.mark.parametrize("overlay", ["trial", "external-s3", "serving"])
def test_servers_are_private_limited_and_probed(overlay):
    objects = build(overlay)
    kinds = {
        kind: [entry for entry in objects if entry["kind"] == kind] for kind in ("Service", "NetworkPolicy")
    }
    assert not {"Ingress", "Secret", "ClusterRole"} & {entry["kind"] for entry in objects}
    assert all(service["spec"].get("type", "ClusterIP") == "ClusterIP" for service in kinds["Service"])
    for pod in pods(objects):
        labels = pod["metadata"]["labels"].items()
        assert sum(entry["spec"]["selector"].items() <= labels for entry in kinds["Service"]) == 1
        assert any(
            entry["spec"]["podSelector"]["matchLabels"].items() <= labels for entry in kinds["NetworkPolicy"]
        )
        (container,) = pod["spec"]["containers"]
        assert {"startupProbe", "readinessProbe", "livenessProbe"} <= set(container)
        assert set(container["resources"]["limits"]) == {"cpu", "memory"}


def selects(selector, pod):
    labels = pod["metadata"]["labels"]
    return selector.get("matchLabels", {}).items() <= labels.items() and all(
        labels.get(rule["key"]) in rule["values"] for rule in selector.get("matchExpressions", [])
    )


def test_the_network_policies_admit_the_calls_that_the_pods_make_and_no_others():
    objects = [entry for overlay in ("trial", "serving", "batch") for entry in build(overlay)]
    policies = [entry["spec"] for entry in objects if entry["kind"] == "NetworkPolicy"]
    servers = {pod["metadata"]["name"].removeprefix("hyperinr-"): pod for pod in pods(objects)}
    others = {"client": {"hyperinr-client": "true"}, "stranger": {}}
    callers = servers | {name: {"metadata": {"labels": labels}} for name, labels in others.items()}

    def allows(pod, direction, side, peer, port):
        own = [
            one for one in policies if selects(one["podSelector"], pod) and direction in one["policyTypes"]
        ]
        return not own or any(
            port in [entry["port"] for entry in rule["ports"]]
            and (side not in rule or any(selects(entry["podSelector"], peer) for entry in rule[side]))
            for one in own
            for rule in one.get(direction.lower(), [])
        )

    calls = {
        f"{caller} > {name}"
        for caller, client in callers.items()
        for name, server in servers.items()
        for entry in server["spec"]["containers"][0].get("ports", [])
        if allows(client, "Egress", "to", server, entry["containerPort"])
        and allows(server, "Ingress", "from", client, entry["containerPort"])
    }
    assert calls == {
        *("mlflow > postgres", "mlflow > s3", "upscale > mlflow", "upscale > s3"),
        *("serving > mlflow", "client > serving"),
    }


def test_the_autoscaler_and_the_shards_fit_what_they_count():
    kinds = {entry["kind"]: entry for overlay in ("serving", "batch") for entry in build(overlay)}
    deployment, job = kinds["Deployment"], kinds["Job"]["spec"]
    assert (
        kinds["HorizontalPodAutoscaler"]["spec"]["scaleTargetRef"]["name"] == deployment["metadata"]["name"]
    )
    assert "replicas" not in deployment["spec"]
    shard = f"--shard=$(JOB_COMPLETION_INDEX)/{job['completions']}"
    assert shard in job["template"]["spec"]["containers"][0]["args"]


def test_a_pod_that_is_scaled_away_lasts_as_long_as_a_request_may():
    (pod,) = pods(build("serving"))
    (container,) = pod["spec"]["containers"]
    timeout = dict(argument.split("=") for argument in container["args"])["--timeout"]
    _, wait = container["lifecycle"]["preStop"]["exec"]["command"]
    assert int(timeout) < int(wait) < pod["spec"]["terminationGracePeriodSeconds"]


def test_the_pipelines_account_reads_only_what_kubeflow_needs(kubectl, namespace):
    kubectl("apply", namespace, "-k", K8S / "overlays" / "trial")
    account = f"--as=system:serviceaccount:{namespace.partition('=')[2]}:hyperinr-pipeline"

    def may(*request):
        return kubectl("auth", "can-i", namespace, account, *request, check=False).stdout.strip()

    assert may("get", "secrets/mlpipeline-minio-artifact") == may("get", "configmaps/kfp-launcher") == "yes"
    assert may("get", "secrets/hyperinr-postgres") == may("list", "secrets") == may("create", "pods") == "no"


def test_the_trainer_job_fits_kubeflows_own_models():
    custom = [entry for entry in build("multinode") if entry["kind"] in TRAINER_KINDS]
    assert [entry["kind"] for entry in custom] == ["TrainingRuntime", "TrainJob"]  # as Trainer needs them
    for entry in custom:  # the models drop keys that they do not know
        assert TRAINER_KINDS[entry["kind"]].from_dict(entry).to_dict() == entry
