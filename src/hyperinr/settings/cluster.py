"""The `cluster` section: where and how the Kubeflow pipeline runs. The defaults match k8s/."""

import re
from pathlib import PurePosixPath
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from hyperinr.settings.section import Section
from hyperinr.settings.tracking import uri_secrets


def _written_as(pattern: str, hint: str) -> AfterValidator:
    def check(value: str) -> str:
        if not re.fullmatch(pattern, value):
            raise ValueError(f"expected {hint}")
        return value

    return AfterValidator(check)


Size = Annotated[str, _written_as(r"[1-9]\d*[MGT]i?", "a size such as 512Mi or 8Gi")]
ObjectName = Annotated[str, _written_as(r"[a-z0-9]([a-z0-9.-]*[a-z0-9])?", "a lower-case Kubernetes name")]
Variable = Annotated[str, _written_as(r"[A-Za-z_]\w*", "the name of an environment variable")]
Folder = Annotated[str, _written_as(r"/.+", "an absolute path")]
Image = Annotated[str, _written_as(r"\w[\w./:-]*(@sha256:[0-9a-f]{64})?", "NAME:TAG or NAME@sha256:DIGEST")]


def size_in_bytes(size: str) -> int:
    number = size.rstrip("MGTi")
    return int(number) * (1024 if size.endswith("i") else 1000) ** ("MGT".index(size[len(number)]) + 2)


def pod_of(step: str) -> str:
    """The subsection that sizes the step's pod."""
    if step in ("fingerprint", "prepare", "gather", "report", "register"):
        return "other"
    return "train" if step == "train" else "analysis"


class Toleration(Section):
    key: str | None = None
    """The taint's key."""
    operator: Literal["Equal", "Exists"] = "Equal"
    """Whether the taint's value must match."""
    value: str | None = None
    """The taint's value."""
    effect: Literal["NoSchedule", "PreferNoSchedule", "NoExecute"] | None = None
    """Null tolerates every effect."""

    @model_validator(mode="after")
    def _is_one_that_kubernetes_takes(self) -> Self:
        if self.value if self.operator == "Exists" else not self.key:
            raise ValueError("operator Equal needs a key, and operator Exists takes no value")
        return self


class Resources(Section):
    """What one pod gets."""

    gpus: int = Field(0, ge=0, le=64)
    """GPUs for the pod. A step fails if it finds fewer."""
    gpu_type: str = Field("nvidia.com/gpu", min_length=1)
    """The Kubernetes resource to ask for. Choose the card with `node_selector`."""
    cpus: int | None = Field(None, ge=1, le=1024)
    """Both request and limit. Null follows the step's work and its GPUs."""
    memory: Size | None = None
    """Both request and limit. Null asks for what the step is expected to use, and sets no limit."""
    shared_memory: Size = "1Gi"
    """Size of /dev/shm, through which training processes talk. What is used counts towards `memory`."""
    node_selector: dict[str, str] = Field(default_factory=dict)
    """Labels that the node must have."""
    tolerations: tuple[Toleration, ...] = ()
    """Taints that the pod accepts, as Kubernetes writes them."""


class TrainResources(Resources):
    gpus: int = Field(1, ge=0, le=64)
    """Several run data-parallel, under torchrun."""


class ClusterSettings(Section):
    image: Image = "hyperinr:latest"
    """The steps' image. Only one named by its digest turns caching on, since a tag can move."""
    pull_secrets: tuple[ObjectName, ...] = ()
    """Secrets that give access to the image's registry."""
    service_account: ObjectName | None = None
    """Null is the server's own. From Kubeflow Pipelines 2.18 on, the server must allow any other."""
    secrets: dict[ObjectName, list[Variable]] = Field(
        default_factory=lambda: {"hyperinr-s3": ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"]}
    )
    """Secrets, and their keys that become environment variables."""
    config_map: ObjectName = "hyperinr"
    """Holds AWS_ENDPOINT_URL and AWS_DEFAULT_REGION."""
    tracking_uri: str = "http://hyperinr-mlflow:5000"
    """MLflow as pods reach it; it replaces `tracking.uri` there."""
    storage: str = "s3://hyperinr/cluster"
    """Where checkpoints go, and data that the cluster prepares."""
    volume_size: Size = "20Gi"
    """Each pod's volume, which holds its copy of the data."""
    storage_class: ObjectName | None = None
    """Makes that volume a claim of this class. Without it, the volume is on the node's disk."""
    mounts: dict[ObjectName, Folder] = Field(default_factory=dict)
    """Existing claims, and where every step sees them."""
    retries: int = Field(2, ge=0, le=100)
    """Further attempts at a step that fails."""
    retry_policy: Literal["auto", "Always", "OnFailure", "OnError"] | None = "auto"
    """Argo's policy, which needs Kubeflow Pipelines 2.18. `auto` is Always there; null leaves it out."""
    train: TrainResources = TrainResources()
    """For training each model."""
    analysis: Resources = Resources()
    """For the studies."""
    other: Resources = Resources()
    """For prepare, report and register."""

    @model_validator(mode="after")  # not the fields' validators, whose errors would quote the values
    def _has_plain_addresses(self) -> Self:
        if not re.fullmatch(r"https?://\S+", self.tracking_uri) or uri_secrets(self.tracking_uri):
            raise ValueError("tracking_uri must be http(s)://HOST, with any login left to a Secret")
        if not re.fullmatch(r"s3://[^/@:]+(/.*)?", self.storage):
            raise ValueError("storage must be s3://BUCKET/PATH, with the keys left to a Secret")
        return self

    def resources(self, step: str) -> Resources:
        return getattr(self, pod_of(step))

    def is_mounted(self, path: str) -> bool:
        return any(PurePosixPath(path).is_relative_to(folder) for folder in self.mounts.values())
