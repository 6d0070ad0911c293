"""Pictures in, pictures out. Small ones of one size go through the model together."""

import math
from collections import defaultdict
from collections.abc import Sequence

import torch
from torch import Tensor

from hyperinr.inr.field import Field, Size
from hyperinr.io.images.levels import FULL_RANGE
from hyperinr.io.images.picture import Picture
from hyperinr.models.hypernetwork import Hypernetwork

# Enough to spread the cost of a call; larger batches only fall out of the cache.
BATCH_INPUT_PIXELS = 1 << 14
BATCH_OUTPUT_PIXELS = 1 << 18
BATCH_IMAGES = 64


def render_like(field: Field, images: Tensor, size: Size | None = None) -> Tensor:
    """At the images' size unless one is given and, as in a file that is written, grey where they are."""
    result = field.render(size or (images.shape[2], images.shape[3]))
    return result.mean(dim=1, keepdim=True) if images.shape[1] < result.shape[1] else result


def batch_share(source: Size, size: Size) -> float:
    """How much of a batch a picture fills when it goes from `source` to `size`."""
    return max(
        math.prod(source) / BATCH_INPUT_PIXELS, math.prod(size) / BATCH_OUTPUT_PIXELS, 1 / BATCH_IMAGES
    )


@torch.no_grad()
def render_pictures(model: Hypernetwork, jobs: Sequence[tuple[Picture, Size]]) -> list[Picture]:
    """`model(picture).picture(size)` for each job, up to rounding."""
    alike = defaultdict(list)
    results: dict[int, Picture] = {}
    for job, (picture, size) in enumerate(jobs):
        alike[picture.size, size, picture.depth].append((job, picture))
    for (source, size, _), members in alike.items():
        step = max(1, int(1 / batch_share(source, size)))
        for start in range(0, len(members), step):
            numbers, pictures = zip(*members[start : start + step], strict=True)
            results.update(zip(numbers, _render_batch(model, pictures, size), strict=True))
    return [results[job] for job in range(len(jobs))]


def _render_batch(model: Hypernetwork, pictures: Sequence[Picture], size: Size) -> list[Picture]:
    if len(pictures) == 1:  # it may be large, and this way is never held whole as floats
        return [model(pictures[0]).picture(size)]
    batch = torch.stack([picture.colour(model.channels) for picture in pictures])
    colours = model(batch, FULL_RANGE if pictures[0].depth == 8 else None).render(size).cpu()
    return [picture.appearance.picture(colour) for picture, colour in zip(pictures, colours, strict=True)]
