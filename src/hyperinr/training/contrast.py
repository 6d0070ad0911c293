"""Learning features without labels: two random views of an image should be told from those of the others."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from hyperinr.fields.feature_network import CELL
from hyperinr.models.local import LocalLayout

DRAWS = 10
"""Random numbers that a view takes."""
VIEW_SHARE = 0.75  # of the image's side: a view costs about half as much as the image
SMALLEST_CROP, LARGEST_CROP = 0.5, 0.95
JITTER = 0.35
GREY_SHARE = 0.15
TEMPERATURE = 0.2


def views(images: Tensor, draws: Tensor) -> Tensor:
    """A cropped, perhaps mirrored and recoloured view of each image, from (batch, DRAWS) in [-1, 1]."""
    size, aspect, mirror, x, y, hue, saturation, grey, contrast, brightness = draws.T
    share = SMALLEST_CROP + (LARGEST_CROP - SMALLEST_CROP) * (size + 1) / 2
    width, height = ((share * (sign * 0.15 * aspect).exp()).clamp(max=1) for sign in (1, -1))
    zero = torch.zeros_like(size)
    affine = torch.stack([width.copysign(mirror), zero, (1 - width) * x, zero, height, (1 - height) * y], 1)
    side = max(round(VIEW_SHARE * images.shape[3] / CELL), 1) * CELL
    grid = functional.affine_grid(affine.view(-1, 2, 3), [len(images), 1, side, side], align_corners=False)
    crops = functional.grid_sample(images, grid, padding_mode="border", align_corners=False).movedim(0, 3)

    luma = crops.mean(dim=0, keepdim=True)
    mean, chroma, angle = luma.mean(dim=(1, 2), keepdim=True), crops - luma, 1.5 * JITTER * hue
    chroma = chroma * angle.cos() + (chroma.roll(1, 0) - chroma.roll(2, 0)) * angle.sin() / math.sqrt(3)
    chroma = chroma * (1 + 1.5 * JITTER * saturation) * (grey > 2 * GREY_SHARE - 1)
    changed = ((luma + chroma - mean) * (1 + JITTER * contrast) + mean) * (1 + JITTER * brightness)
    return changed.clamp(0, 1).movedim(3, 0).contiguous()


def contrastive_loss(layout: LocalLayout, both: Tensor) -> Tensor:
    """For a first view of each image followed by a second. The features see only what the latent keeps."""
    network, projector = layout.generator.features, layout.projector
    assert network is not None and projector is not None
    last = network.layers(layout.kept_pixels(both), learning=True)[-1]
    return info_nce(projector(last.mean(dim=(2, 3))))


def info_nce(embeddings: Tensor) -> Tensor:
    """The loss of SimCLR. Row i of the first half pairs with row i of the second."""
    with torch.autocast(embeddings.device.type, enabled=False):
        unit = functional.normalize(embeddings.float(), dim=1)
        rows = torch.arange(len(unit), device=unit.device)
        similarity = (unit @ unit.T / TEMPERATURE).masked_fill(rows[:, None] == rows, -torch.inf)
        return functional.cross_entropy(similarity, rows.roll(len(unit) // 2))
