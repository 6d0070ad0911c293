"""What each step's pod asks for, fitted to peak use on a CPU. .ci/check-image measures `smoke` again."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

from hyperinr.pipeline.params import Settings
from hyperinr.pipeline.steps import find_step
from hyperinr.pipeline.study import models_for
from hyperinr.settings.cluster import pod_of, size_in_bytes
from hyperinr.settings.model import ModelSettings
from hyperinr.studies.study import Needs

if TYPE_CHECKING:
    from hyperinr.models.architecture import Architecture

MIB = 2**20
# Peak resident memory with the smoke preset, nearly all of it libraries.
MEASURED_MIB = {
    "fingerprint": 90,
    "prepare": 110,
    "train": 920,
    "study": 880,  # the largest
    "gather": 90,
    "report": 260,
    "register": 820,
}
HEADROOM = 1.25
GPU_PROCESS = 3072 * MIB  # torch, CUDA and the loader's workers: an allowance, not a measurement


@dataclass(frozen=True)
class PodSize:
    cpus: float
    cpu_limit: int
    threads: int
    """For each process."""
    memory: str


def pod_size(settings: Settings, step: str) -> PodSize:
    resources = settings.cluster.resources(step)
    cpus: float
    if resources.cpus:
        cpus = limit = resources.cpus
    elif resources.gpus:  # one CPU drives a GPU, and the others make its batches
        cpus, limit = 2 * resources.gpus, 4 * resources.gpus
    elif _is_brief(settings, step):  # Kubernetes and Kubeflow leave little more of a node with two CPUs
        cpus, limit = 0.2, 1
    else:
        cpus = limit = 2
    threads = max(1, int(cpus) // max(1, resources.gpus))
    return PodSize(cpus, limit, threads, resources.memory or f"{_memory_mib(settings, step)}Mi")


def describe_pods(settings: Settings, sizes: Mapping[str, PodSize]) -> str:
    """The most that a node must have free, since a pod that fits none waits without a word."""
    cpus = max(size.cpus for size in sizes.values())
    memory = max((size.memory for size in sizes.values()), key=size_in_bytes)
    gpus = {pod_of(step): count for step in sizes if (count := settings.cluster.resources(step).gpus)}
    wanted = ", ".join(f"{count} GPU(s) for cluster.{pod}.gpus" for pod, count in gpus.items()) or "no GPU"
    return f"A pod asks for up to {cpus:g} CPUs and {memory} of memory, and {wanted}."


def _is_brief(settings: Settings, step: str) -> bool:
    """Whether the step does about as much as in the demo, or less."""
    data = settings.data
    if step == "train":
        budgets = [
            (model.train.steps or math.inf) * _batch_pixels(model, data.size)
            for model in settings.models.values()
        ]
        return max(budgets) <= 2e7
    if (is_brief := _needs(settings, step).is_brief) is not None:
        return is_brief
    return data.source == "demo" or (data.limit or math.inf) * data.size**2 <= 2**22


def _memory_mib(settings: Settings, step: str) -> int:
    """The number of images does not count: they are memory-mapped, and read a batch at a time."""
    gpus = settings.cluster.resources(step).gpus
    tensors = gpus * GPU_PROCESS if gpus else _tensor_bytes(settings, step)
    expected = MEASURED_MIB.get(step, MEASURED_MIB["study"]) + (tensors + _needs(settings, step).arrays) / MIB
    return 64 * math.ceil(HEADROOM * expected / 64)


def _tensor_bytes(settings: Settings, step: str) -> float:
    """What would be on the GPU, if the step had one."""
    models, size = settings.models.values(), settings.data.size
    if step == "train":
        return max(_training_bytes(model, size) for model in models)  # every model gets the same pod
    if (tensors := _needs(settings, step).tensors) is not None:
        return tensors
    fields = 32 * max(size**2, 2**14) * max(map(_hidden_units, models))
    has_lpips = "lpips" in find_step(settings, step).sections and settings.lpips.backbone != "none"
    return fields + has_lpips * _lpips_bytes(size**2)


def _needs(settings: Settings, step: str) -> Needs:
    if study := settings.chosen_studies().get(step):
        models = [_architecture(settings.models[name]) for name in models_for(study, settings)]
        return study.needs(settings.data, models)
    if step == "prepare":  # the whole photos in hand
        return Needs((256 if settings.data.source == "demo" else 1024) * MIB, 0)
    return Needs(0, 0, True) if step in ("fingerprint", "gather", "report") else Needs()


def _training_bytes(model: ModelSettings, size: int) -> float:
    """Mostly the activations that the backward pass needs."""
    pixels, architecture = _batch_pixels(model, size), _architecture(model)
    total = 20 * pixels / architecture.hypernetwork.rendered_one_in * _hidden_units(model)
    if architecture.hypernetwork.takes_any_size:
        scales, own = architecture.task.scales, architecture.settings.model_dump()
        if len(scales) == 1:
            total *= 3  # some steps also render between the pixels
        cells = pixels / (scales[-1] * own.get("cell", 1)) ** 2
        total += 12 * cells * own.get("width", 0) * (own.get("blocks", 0) + own.get("encoder_blocks", 0))
    return total + (_lpips_bytes(pixels) if "lpips" in model.train.terms else 0)


def _lpips_bytes(pixels: int) -> int:
    return 100 * MIB + 3000 * pixels


def _batch_pixels(model: ModelSettings, size: int) -> int:
    return model.train.batch_size * min(model.train.crop or size, size) ** 2


def _hidden_units(model: ModelSettings) -> int:
    backbone = _architecture(model).backbone
    return backbone.width * backbone.depth


def _architecture(model: ModelSettings) -> "Architecture":
    from hyperinr.models.architecture import Architecture  # imports torch

    return Architecture.parse(model.model_dump(exclude={"train"}))
