"""The score that picks checkpoints and champions."""

import torch
from torch import Tensor

from hyperinr.data.dataset import ImageSet
from hyperinr.metrics.pixels import psnr
from hyperinr.models.hypernetwork import Hypernetwork
from hyperinr.models.pictures import render_like
from hyperinr.training.batches import data_in_batches


@torch.no_grad()
def result_and_target(
    model: Hypernetwork, data: ImageSet, images: Tensor, scale: int
) -> tuple[Tensor, Tensor]:
    """The model's result for a batch of `data`, and the target to score it against."""
    levels = data.levels
    with torch.random.fork_rng(devices=[]):  # a task's noise is the same at each validation
        torch.default_generator.manual_seed(0)
        inputs, target = (part.to(model.device) for part in model.task.pair(images.cpu(), scale, levels))
    result = render_like(model(inputs, levels), target)
    return model.task.as_scored(result, levels), target


def score(model: Hypernetwork, data: ImageSet, split: str, limit: int | None = None) -> float:
    """Mean PSNR at the model's own task and scales, over a split or its first `limit` images."""
    scores = [
        psnr(*result_and_target(model, data, images, scale))
        for images in data_in_batches(data, split, limit, 2**20 if model.device.type == "cuda" else 2**16)
        for scale in model.task.scales
    ]
    return torch.cat(scores).mean().item()
