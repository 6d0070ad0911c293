"""Where a training run begins: its identity, and its model."""

import hashlib

import torch

from hyperinr.data.dataset import ImageSet
from hyperinr.errors import UsageError
from hyperinr.models.hypernetwork import Hypernetwork
from hyperinr.training.batches import stretched_batches
from hyperinr.training.setup import Setup


def fingerprint(name: str, setup: Setup, data: ImageSet, code_hash: str, initial: Hypernetwork | None) -> str:
    start = initial.weights_hash() if initial else ""
    identity = f"{name} {data.content_hash} {code_hash} {setup.settings.model_dump_json()} {start}"
    return hashlib.sha256(identity.encode()).hexdigest()[:32]


def build_model(setup: Setup, data: ImageSet, initial: Hypernetwork | None) -> Hypernetwork:
    size = data.size, data.size
    if initial and (initial.architecture != setup.architecture or initial.channels != data.channels):
        raise UsageError("To be fine-tuned, a model needs the same architecture and channels as the run.")
    if initial and initial.input_size and initial.image_size != size:
        raise UsageError(f"This model can be fine-tuned only at a data.size of {initial.image_size[0]}.")
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(setup.train.seed)
        model = setup.architecture.build(data.channels, size, data.levels)
    if initial:
        model.load_state_dict(initial.state_dict())
    if setup.train.init == "random":
        for parameter in model.closed_form_parameters():
            parameter.requires_grad_(True)
    return model


def initialise(model: Hypernetwork, setup: Setup, data: ImageSet) -> None:
    if setup.has_closed_form and setup.train.init != "random":
        model.initialise(
            lambda count, pixels: (
                batch.to(model.device) for batch in stretched_batches(data, count, pixels)
            ),
            setup.train,
        )
