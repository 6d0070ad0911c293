"""How much memory a training step takes, measured on one image and on two."""

from weakref import WeakSet

import torch
from torch import Tensor

from hyperinr.memory import require_memory
from hyperinr.training.objective import ROUND, Objective

MEASURED_SIDE = 96  # a local model's need grows with the pixels
SMALL_PIXELS = 2**18  # a batch of fewer is not worth measuring
# Measured: a step also holds gradients, and the blending of many cells makes copies that are not saved.
GRID_PEAK_OVER_SAVED, PEAK_OVER_SAVED = 2.6, 1.3


def check_step_fits(objective: Objective, side: int, batch_size: int) -> None:
    """A GPU reports by itself, in the first step, that it is full."""
    if objective.model.device.type == "cpu" and batch_size * side**2 > SMALL_PIXELS:
        smaller = "data.size" if objective.model.input_size else "train.crop (128 is plenty)"
        require_memory(
            step_bytes(objective, side, batch_size),
            f"A training step on {batch_size} images of {side} px",
            f"set a lower {smaller} or train.batch_size",
        )


def step_bytes(objective: Objective, side: int, batch_size: int) -> float:
    """For the costliest kind of step."""
    model = objective.model
    scale = model.task.scales[-1]
    small = (side if model.input_size else min(side, max(MEASURED_SIDE, 2 * scale))) // scale
    kinds = {objective.kind_of(step, spent=1) for step in range(ROUND)}

    def saved(count: int) -> int:
        inputs, target = (torch.zeros(count, model.channels, n, n) for n in (small, small * scale))
        counters = [_SavedBytes() for _ in kinds]
        for counter, kind in zip(counters, kinds, strict=True):
            with torch.autograd.graph.saved_tensors_hooks(counter.add, lambda nothing: nothing):
                objective.rendered_terms(inputs, target, kind)
        return max(counter.total for counter in counters)

    one, two = saved(1), saved(2)
    rendered = -(-batch_size // model.rendered_one_in)
    batch = one + (two - one) * (rendered * (side // scale / small) ** 2 - 1)
    return batch * (GRID_PEAK_OVER_SAVED if model.takes_any_size else PEAK_OVER_SAVED)


class _SavedBytes:
    """Counts what autograd would keep for the backward pass, and keeps none of it."""

    def __init__(self) -> None:
        self.total = 0
        self._seen: WeakSet[torch.UntypedStorage] = WeakSet()

    def add(self, tensor: Tensor) -> None:
        if (storage := tensor.untyped_storage()) not in self._seen:
            self._seen.add(storage)
            self.total += storage.nbytes()
