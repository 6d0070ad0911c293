"""Pictures in, pictures out. Small ones of one size go through the model together."""

import math
from collections import defaultdict
from collections.abc import Sequence

import torch

from hyperinr.fields.field import Size
from hyperinr.images.picture import Picture
from hyperinr.models.hypernetwork import Hypernetwork

# Enough to spread the cost of a call; larger batches only fall out of the cache.
BATCH_INPUT_PIXELS = 1 << 14
BATCH_OUTPUT_PIXELS = 1 << 18
BATCH_IMAGES = 64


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
        alone = job if picture.depth > 8 else None  # the model treats these by their brightness
        alike[picture.size, size, alone].append((job, picture))
    for (source, size, _), members in alike.items():
        step = max(1, int(1 / batch_share(source, size)))
        for start in range(0, len(members), step):
            numbers, pictures = zip(*members[start : start + step], strict=True)
            results.update(zip(numbers, _render_batch(model, pictures, size), strict=True))
    return [results[job] for job in range(len(jobs))]


def _render_batch(model: Hypernetwork, pictures: Sequence[Picture], size: Size) -> list[Picture]:
    if len(pictures) == 1:  # it may be large, and this way is never held whole as floats
        return [model(pictures[0]).picture(size)]
    colours = model(torch.stack([picture.colour(model.channels) for picture in pictures])).render(size).cpu()
    return [picture.appearance.picture(colour) for picture, colour in zip(pictures, colours, strict=True)]
