"""The score that picks checkpoints and champions."""

import torch
from torch import Tensor

from hyperinr.data.prepared import PreparedData
from hyperinr.evaluation.metrics import psnr
from hyperinr.models.hypernetwork import Hypernetwork
from hyperinr.models.pictures import render_like
from hyperinr.training.batches import data_in_batches, input_and_target


@torch.no_grad()
def image_scores(
    model: Hypernetwork, data: PreparedData, images: Tensor, scale: int
) -> tuple[Tensor, Tensor]:
    """The model's result for a batch of `data`, and the target to score it against."""
    levels = data.levels
    inputs, target = input_and_target(model.architecture, images.to(model.device), scale, levels.depth)
    result = render_like(model(inputs, levels), target)
    return levels.quantize(result) if model.is_residual else result, target


def score(model: Hypernetwork, data: PreparedData, split: str, limit: int | None = None) -> float:
    """Mean PSNR at the model's own task and scales, over a split or its first `limit` images."""
    scores = [
        psnr(*image_scores(model, data, images, scale))
        for images in data_in_batches(data, split, limit, 2**20 if model.device.type == "cuda" else 2**16)
        for scale in model.architecture.scales
    ]
    return torch.cat(scores).mean().item()
