"""The score that picks checkpoints and champions."""

import torch

from hyperinr.data.prepared import PreparedData
from hyperinr.evaluation.metrics import psnr
from hyperinr.images.resizing import quantize
from hyperinr.models.hypernetwork import Hypernetwork
from hyperinr.training.objective import input_and_target

PIXELS_AT_ONCE = 2**17


@torch.no_grad()
def score(model: Hypernetwork, data: PreparedData, split: str, limit: int | None = None) -> float:
    """Mean PSNR at the model's own task, over a split or its first `limit` images."""
    count = min(data.count(split), limit or data.count(split))
    batch = max(PIXELS_AT_ONCE // data.manifest.size**2, 1)
    scores = []
    for start in range(0, count, batch):
        images = data.batch(split, slice(start, min(start + batch, count))).to(model.device)
        inputs, target = input_and_target(model.architecture, images)
        result = model(inputs).render((target.shape[2], target.shape[3]))
        scores.append(psnr(quantize(result) if model.is_residual else result, target))
    return torch.cat(scores).mean().item()
