from pathlib import Path

import pytest
from kubernetes.utils import parse_quantity
from ruamel.yaml import YAML

from hyperinr.pipeline.kubeflow.sizing import MEASURED_MIB, PodSize, describe_pods, pod_size
from hyperinr.pipeline.kubeflow.survey import survey
from hyperinr.pipeline.params import load_settings, preset_path
from hyperinr.pipeline.steps import STEPS
from hyperinr.settings.cluster import size_in_bytes
from hyperinr.studies import STANDARD

K8S = Path(__file__).parents[3] / "k8s"
ON_CPUS = ("cluster.train.gpus=0", "cluster.analysis.gpus=0")


def size(step, *overrides, preset="smoke"):
    return pod_size(load_settings(preset_path(preset), overrides), step)


def test_every_step_is_measured():
    assert set(MEASURED_MIB) == {"fingerprint", "study", "gather", *STEPS}


@pytest.mark.parametrize("preset", ["smoke", "demo"])
def test_it_fits_a_node_of_2_cpus_and_8_gb_beside_all_the_servers(preset):
    taken = [
        {"cpu": "950m", "memory": "300Mi"},  # an allowance for Kubernetes' own pods, control plane included
        {
            "cpu": "704m",
            "memory": "3174Mi",
        },  # the sum over the standalone manifests of Kubeflow Pipelines 2.17
    ]
    for file in ("base/mlflow.yaml", "base/postgres.yaml", "overlays/trial/s3.yaml"):
        server = next(iter(YAML(typ="safe").load_all((K8S / file).read_text())))
        taken.append(server["spec"]["template"]["spec"]["containers"][0]["resources"]["requests"])
    cpus, memory = (sum(parse_quantity(entry[kind]) for entry in taken) for kind in ("cpu", "memory"))
    for step in ("fingerprint", *STEPS, *STANDARD):
        pod = size(step, *ON_CPUS, preset=preset)
        assert float(cpus) + pod.cpus <= 2 and memory + parse_quantity(pod.memory) <= 8e9, step


WIDE_GLOBAL = (
    "models={a: {layout: global, latent: 1024, backbone: {width: 192, depth: 3},"
    " train: {steps: 9, batch_size: 32}}}",
)
WIDE_FEATURES = (
    "models={a: {layout: features, patch: 32, width: 128, blocks: 1, encoder_blocks: 0,"
    " backbone: {width: 681}, train: {steps: 9, batch_size: 160}}}",
    "probe.max_features=9216",
)


@pytest.mark.parametrize(
    ("preset", "changes", "step", "peak_mib"),
    [
        ("demo", (), "evaluate", 1053),
        ("folder", (), "evaluate", 2904),  # with photos of 24 megapixels
        ("photos-sr", (), "train", 1212),
        ("cifar10-features", WIDE_FEATURES, "train", 1199),
        ("cifar10-features", WIDE_FEATURES, "probe", 1622),
        ("gpu", (), "train", 1893),
        ("celeba-global", WIDE_GLOBAL, "train", 2373),
        ("single-image", (), "fit", 2273),
    ],
)
def test_a_request_covers_the_peak_that_was_measured_and_is_under_twice_that(preset, changes, step, peak_mib):
    request = size(step, *ON_CPUS, *changes, preset=preset).memory
    assert peak_mib < size_in_bytes(request) / 2**20 < 2 * peak_mib


@pytest.mark.parametrize(
    ("step", "override"),
    [
        ("train", "data.size=128"),
        ("train", "models.super-resolution.train.lpips_weight=1"),
        ("train", "cluster.train.gpus=1"),
        ("superres", "lpips.backbone=vgg"),
        ("probe", "probe.max_features=8192"),
    ],
)
def test_memory_follows_the_settings(step, override):
    assert size_in_bytes(size(step, override).memory) > size_in_bytes(size(step).memory)


def test_cpus_follow_the_work_and_the_gpus():
    def cpus(step, *overrides):
        pod = size(step, *overrides)
        return pod.cpus, pod.cpu_limit, pod.threads

    assert cpus("train") == cpus("evaluate") == (0.2, 1, 1)
    assert cpus("train", "models.local-siren.train={minutes: 1}") == (2, 2, 2)
    assert cpus("evaluate", "data={source: cifar10}") == (2, 2, 2)
    assert cpus("train", "cluster.train.gpus=4") == (8, 16, 2)


def test_ones_own_numbers_win():
    assert size("train", "cluster.train={gpus: 4, cpus: 2, memory: 5G}") == PodSize(2, 2, 1, "5G")


def test_the_summary_names_the_largest_requests():
    settings = load_settings(preset_path("smoke"), ["cluster.train.gpus=2", "cluster.other.memory=64Gi"])
    summary = describe_pods(settings, survey(settings).pods)
    assert "4 CPUs and 64Gi of memory, and 2 GPU(s) for cluster.train.gpus" in summary


@pytest.mark.parametrize("text", ["512Mi", "400M", "8Gi", "3G", "2Ti", "1T"])
def test_sizes_mean_what_they_do_in_kubernetes(text):
    assert size_in_bytes(text) == parse_quantity(text)
