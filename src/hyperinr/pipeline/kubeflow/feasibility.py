"""Settings that no pod could satisfy. A cluster would show them late, or as a run that stays Pending."""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath
from urllib.parse import urlsplit

from hyperinr.errors import UsageError
from hyperinr.pipeline.kubeflow.plan import SHARED_MEMORY, VOLUME
from hyperinr.pipeline.kubeflow.sizing import MEASURED_MIB
from hyperinr.pipeline.params import Settings
from hyperinr.settings.cluster import ClusterSettings, pod_of, size_in_bytes

WORD = r"[A-Za-z0-9]([\w.-]{0,61}[A-Za-z0-9])?"  # as in Kubernetes' labels and resource names
DOMAIN = r"[a-z0-9.-]+/"


def check_feasible(settings: Settings) -> None:
    cluster = settings.cluster
    problems = [*_of_pods(cluster), *_of_places(cluster), *_of_batches(settings)]
    if problems:
        raise UsageError("No pod could run with these settings: " + "; ".join(problems) + ".")


def _of_pods(cluster: ClusterSettings) -> Iterator[str]:
    for pod in dict.fromkeys(map(pod_of, MEASURED_MIB)):
        resources = getattr(cluster, pod)
        least = max(memory for step, memory in MEASURED_MIB.items() if pod_of(step) == pod)
        if resources.memory and size_in_bytes(resources.memory) < least * 2**20:
            yield f"cluster.{pod}.memory is under the {least}Mi that the smallest run takes"
        if resources.gpus and not re.fullmatch(DOMAIN + WORD, resources.gpu_type):
            yield f"cluster.{pod}.gpu_type must be a resource such as nvidia.com/gpu, not a card's name"
        for label, value in resources.node_selector.items():
            if not (re.fullmatch(f"({DOMAIN})?{WORD}", label) and re.fullmatch(f"({WORD})?", value)):
                yield f"cluster.{pod}.node_selector has {label}={value}, which no node's label can be"


def _of_places(cluster: ClusterSettings) -> Iterator[str]:
    if urlsplit(cluster.tracking_uri).hostname in ("localhost", "127.0.0.1", "::1"):
        yield "cluster.tracking_uri would lead each pod to itself; name MLflow's service"
    taken = {PurePosixPath(VOLUME), PurePosixPath(SHARED_MEMORY)}
    for claim, folder in cluster.mounts.items():
        if PurePosixPath(folder) in taken:
            yield f"cluster.mounts.{claim} is at {folder}, where another volume is"
        taken.add(PurePosixPath(folder))


def _of_batches(settings: Settings) -> Iterator[str]:
    gpus = settings.cluster.train.gpus
    for name, model in settings.models.items():
        if model.train.batch_size < gpus:
            yield f"models.{name}.train.batch_size cannot be shared among the {gpus} of cluster.train.gpus"
