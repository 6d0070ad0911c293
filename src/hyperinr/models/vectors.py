"""An image's latent or generated weights as one feature vector."""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import Literal

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import adaptive_avg_pool2d

from hyperinr.inr.field import Field
from hyperinr.io.images.levels import Levels
from hyperinr.models.hypernetwork import Hypernetwork

WEIGHTS_AT_ONCE = 2**21  # what a CPU's cache holds


@torch.no_grad()
def features(
    model: Hypernetwork,
    images: Tensor,
    what: Literal["latent", "weights"] = "latent",
    limit: int | None = None,
    levels: Levels | None = None,
) -> Tensor:
    """(batch, n) float32 features of the model's input `images`, pooled down to `limit` if there are more.

    They are in the model's own levels, so that a brighter image has other features. Patches give `levels`.
    """
    latent = model.encode(images, levels)
    if what == "weights":
        field = model.generate(latent, (images.shape[2], images.shape[3]))
        return torch.cat([pooled(weight_grids(model, part, limit), limit) for part in in_parts(field)])
    return pooled([latent if latent.ndim == 4 else latent.reshape(len(latent), -1, 1, 1)], limit)


def in_parts(field: Field) -> Iterator[Field]:
    """Runs of images whose weights can be generated at once."""
    step = max(WEIGHTS_AT_ONCE * (1 if field.device.type == "cpu" else 64) // field.weight_count, 1)
    return (field[start : start + step] for start in range(0, len(field), step))


def weight_grids(model: Hypernetwork, field: Field, limit: int | None = None) -> list[Tensor]:
    """Each layer as (batch, numbers, rows, columns). Past `limit`, the model folds them first."""
    grids = [layer.movedim(-1, 1) for layer in field.own_weights()]
    return model.fold_weights(grids) if limit and field.weight_count > limit else grids


def pooled(grids: Sequence[Tensor], limit: int | None = None) -> Tensor:
    """Join (batch, numbers, rows, columns) grids into (batch, at most `limit`) features."""
    return torch.cat(pooled_apart(grids, limit), dim=1)


def pooled_apart(grids: Sequence[Tensor], limit: int | None = None) -> list[Tensor]:
    """Each grid's part of the features. The pooling is linear, and depends on shapes alone.

    Neighbouring cells are averaged. If one cell is still too wide, each grid keeps a fixed random subset of
    its numbers: they have no order, so an average of neighbours would only cancel them.
    """
    widths, (rows, columns) = [grid.shape[1] for grid in grids], grids[0].shape[2:]
    if limit is None or sum(widths) * rows * columns <= limit:
        return [grid.float().flatten(1) for grid in grids]
    rows, columns = pooled_cells(grids, limit)
    if grids[0].shape[2:] != (rows, columns):
        grids = [adaptive_avg_pool2d(grid.float(), (rows, columns)) for grid in grids]
    if sum(widths) <= limit:
        return [grid.flatten(1) for grid in grids]
    return [
        grid.flatten(1)[:, _subset(width, share)].float()
        for grid, width, share in zip(grids, widths, _shares(widths, limit), strict=True)
    ]


def pooled_cells(grids: Sequence[Tensor], limit: int) -> tuple[int, int]:
    """The rows and columns that pooling leaves."""
    width, (rows, columns) = sum(grid.shape[1] for grid in grids), grids[0].shape[2:]
    while width * rows * columns > limit and rows * columns > 1:
        longest = max(rows, columns) - 1
        rows, columns = min(rows, longest), min(columns, longest)
    return rows, columns


def _shares(widths: list[int], total: int) -> list[int]:
    """Equal parts of `total`, where the wide ones take what the narrow ones cannot."""
    shares = [0] * len(widths)
    for served, index in enumerate(np.argsort(widths, kind="stable")):
        shares[index] = min(widths[index], (total - sum(shares)) // (len(widths) - served))
    return shares


@cache
def _subset(width: int, count: int) -> np.ndarray:
    return np.sort(np.random.RandomState(0).permutation(width)[:count])  # RandomState's numbers never change
