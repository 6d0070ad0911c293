"""Where a training run begins: its identity, and its model."""

import hashlib
from collections.abc import Iterator
from dataclasses import replace

import torch
from torch import Tensor

from hyperinr.data.batches import first_rows, row_batches
from hyperinr.data.dataset import ImageSet
from hyperinr.errors import UsageError
from hyperinr.models.hypernetwork import Hypernetwork
from hyperinr.training.batches import stretched
from hyperinr.training.setup import Setup


def fingerprint(name: str, setup: Setup, data: ImageSet, code_hash: str, initial: Hypernetwork | None) -> str:
    start = initial.weights_hash() if initial else ""
    identity = f"{name} {data.content_hash} {code_hash} {setup.settings.model_dump_json()} {start}"
    return hashlib.sha256(identity.encode()).hexdigest()[:32]


def build_model(setup: Setup, data: ImageSet, initial: Hypernetwork | None) -> Hypernetwork:
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(setup.train.seed)
        model = setup.architecture.build(data.channels, (data.size, data.size), data.levels)
    if initial:
        model.load_state_dict(_starting_weights(initial, model, setup.pair_scale))
    if setup.train.init == "random":
        for parameter in model.closed_form_parameters():
            parameter.requires_grad_(True)
    return model


def _starting_weights(
    initial: Hypernetwork, model: Hypernetwork, pair_scale: int | None
) -> dict[str, Tensor]:
    task = initial.task.at_scale(pair_scale) if pair_scale else initial.task
    if replace(initial.architecture, task=task) != model.architecture:
        raise UsageError("To be fine-tuned, a model needs the same architecture as the run.")
    if initial.channels != model.channels:
        raise UsageError("A model of grey images cannot be fine-tuned on images in colour.")
    if initial.input_size and initial.input_size != model.input_size:
        side = initial.input_size[0] * task.scales[-1]
        raise UsageError(f"This model can be fine-tuned only at a data.size of {side}.")
    weights = initial.state_dict()
    if pair_scale and initial.zoom is not None:  # at one scale, the size of a pixel is just a bias
        first, shift = weights["base.0"].clone(), weights.pop("zoom")[:, 0]
        first[:, -1] += initial.mlp.at_scale(pair_scale).coarseness * shift / initial.mlp.backbone.omega(0)
        weights["base.0"] = first
    return weights


def initialise(model: Hypernetwork, setup: Setup, data: ImageSet) -> None:
    def images(count: int | None, pixels: int) -> Iterator[Tensor]:
        for rows in row_batches(data, first_rows(data, "train", count), pixels):
            yield stretched(data.batch("train", rows), data.levels).to(model.device)

    if setup.has_closed_form and setup.train.init != "random":
        model.initialise(images, setup.train)
