"""An image's latent or generated weights as one feature vector."""

from typing import Literal

import torch
from torch import Tensor
from torch.nn.functional import adaptive_avg_pool1d, adaptive_avg_pool2d

from hyperinr.models.hypernetwork import Hypernetwork


@torch.no_grad()
def features(
    model: Hypernetwork,
    images: Tensor,
    what: Literal["latent", "weights"] = "latent",
    limit: int | None = None,
) -> Tensor:
    """(batch, n) float32 features of the model's input `images`, pooled down to `limit` if there are more."""
    images = images.to(model.device)
    if what == "weights":
        return pooled([layer.movedim(-1, 1) for layer in model(images).own_weights()], limit)
    latent = model.encode(images)
    return pooled([latent if latent.ndim == 4 else latent.reshape(len(latent), -1, 1, 1)], limit)


def pooled(grids: list[Tensor], limit: int | None = None) -> Tensor:
    """Join (batch, numbers, rows, columns) grids into (batch, at most `limit`) features.

    The pooling depends on shapes alone. It averages neighbouring cells first, and neighbouring numbers only
    if a single cell is still too wide.
    """
    joined = torch.cat(grids, dim=1).float()
    numbers, rows, columns = joined.shape[1:]
    if limit is None or numbers * rows * columns <= limit:
        return joined.flatten(1)
    while numbers * rows * columns > limit and rows * columns > 1:
        longest = max(rows, columns) - 1
        rows, columns = min(rows, longest), min(columns, longest)
    flat = adaptive_avg_pool2d(joined, (rows, columns)).flatten(1)
    return flat if flat.shape[1] <= limit else adaptive_avg_pool1d(flat, limit)
