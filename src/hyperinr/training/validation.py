"""The score that picks checkpoints and champions."""

from collections.abc import Sequence

import torch
from torch import Tensor

from hyperinr.data.batches import first_rows, row_batches
from hyperinr.data.dataset import ImageSet
from hyperinr.data.prepared import Rows
from hyperinr.metrics.pixels import psnr
from hyperinr.models.hypernetwork import Hypernetwork
from hyperinr.models.pictures import render_like


def scales_on(model: Hypernetwork, data: ImageSet) -> Sequence[int]:
    """The model's own, unless the data are pairs and its task takes them."""
    return [data.pair_scale] if data.pair_scale and model.task.takes_pairs else model.task.scales


@torch.no_grad()
def predict(model: Hypernetwork, data: ImageSet, split: str, rows: Rows, scale: int) -> tuple[Tensor, Tensor]:
    """The model's result for these images at one of `scales_on`, and the target to score it against."""
    if data.pair_scale and model.task.takes_pairs:
        inputs, target = data.pairs(split, rows)
    else:
        with torch.random.fork_rng(devices=[]):  # a task's noise is the same at each validation
            torch.default_generator.manual_seed(0)
            inputs, target = model.task.pair(data.batch(split, rows), scale, data.levels)
    inputs, target = inputs.to(model.device), target.to(model.device)
    return model.task.as_scored(
        render_like(model.through(model.validated, inputs, data.levels), target), data.levels
    ), target


def score(model: Hypernetwork, data: ImageSet, split: str, limit: int | None = None) -> float:
    """Mean PSNR at the model's own task and scales, over a split or its first `limit` images."""
    pixels = 2**20 if model.device.type == "cuda" else None
    scores = [
        psnr(*predict(model, data, split, rows, scale))
        for rows in row_batches(data, first_rows(data, split, limit), pixels)
        for scale in scales_on(model, data)
    ]
    return torch.cat(scores).mean().item()
