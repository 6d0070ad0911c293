"""The score that picks checkpoints and champions."""

import torch

from hyperinr.data.prepared import PreparedData
from hyperinr.evaluation.metrics import psnr
from hyperinr.images.resizing import quantize
from hyperinr.models.hypernetwork import Hypernetwork
from hyperinr.training.batches import data_in_batches, input_and_target


@torch.no_grad()
def score(model: Hypernetwork, data: PreparedData, split: str, limit: int | None = None) -> float:
    """Mean PSNR at the model's own task and scales, over a split or its first `limit` images."""
    scores = []
    for images in data_in_batches(data, split, limit, 2**20 if model.device.type == "cuda" else 2**16):
        for scale in model.architecture.scales:
            inputs, target = input_and_target(model.architecture, images.to(model.device), scale)
            result = model(inputs).render((target.shape[2], target.shape[3]))
            scores.append(psnr(quantize(result) if model.is_residual else result, target))
    return torch.cat(scores).mean().item()
