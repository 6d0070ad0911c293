"""What each generated layer is worth to the picture."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from hyperinr.data.batches import batches, first_rows
from hyperinr.data.prepared import PreparedData
from hyperinr.inr.field import Field
from hyperinr.inr.weights import is_shared
from hyperinr.metrics.pixels import psnr
from hyperinr.models.hypernetwork import Hypernetwork
from hyperinr.models.pictures import render_like
from hyperinr.models.vectors import in_parts


@torch.no_grad()
def ablate(model: Hypernetwork, data: PreparedData, images: int | None) -> tuple[float, dict[int, float]]:
    """The test PSNR as it is, and by layer index with that layer set to its training mean in each cell.

    Both the mean and the PSNR are over the first `images` of their split.
    """

    def fields(split: str) -> Iterator[tuple[Field, Tensor]]:
        for batch in batches(data, split, first_rows(data, split, images), "ablation"):
            parts = list(in_parts(model(batch, data.levels)))
            yield from zip(parts, batch.to(model.device).split(len(parts[0])), strict=True)

    sums: dict[int, Tensor] = {}
    for field, _ in fields("train"):
        for index, layer in enumerate(field.layers()):
            if not is_shared(layer):
                sums[index] = layer.sum(0).double() + sums.get(index, 0)
    means = {index: (total / len(first_rows(data, "train", images))).float() for index, total in sums.items()}

    scores = []
    for field, truth in fields("test"):
        layers = field.layers()
        versions = [layers] + [
            [*layers[:index], mean.expand_as(layers[index]), *layers[index + 1 :]]
            for index, mean in means.items()
        ]
        changed = (field.with_layers(version) for version in versions)
        scores.append([psnr(render_like(one, truth), truth).tolist() for one in changed])
    intact, *ablated = np.concatenate(scores, axis=1).mean(1).tolist()
    return intact, dict(zip(means, ablated, strict=True))
