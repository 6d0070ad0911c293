"""Masks, which say what pixels are known. Nothing of the others gets past this module."""

import os
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional

from hyperinr.errors import UsageError
from hyperinr.io.images.batches import as_batch
from hyperinr.io.images.picture import Appearance, Picture
from hyperinr.io.images.reading import as_picture
from hyperinr.io.images.transparency import push_pull

SMOOTHINGS = 3  # enough to blur the blocks that halving an image leaves


def known_batch(
    images: Any, channels: int, mask: Any, *, checks_range: bool = True
) -> tuple[Tensor, Tensor | None, Appearance | None]:
    """`as_batch` with hidden pixels black, and between its results the mask as (batch, 1, height, width)."""
    if mask is None:
        batch, appearance = as_batch(images, channels, checks_range=checks_range)
        return batch, None, appearance
    images, known = hide(images, mask)
    batch, appearance = as_batch(images, channels, checks_range=checks_range)
    if appearance and appearance.alpha is not None:
        alpha = torch.from_numpy(appearance.alpha.astype(np.float32)).where(known, torch.nan)
        whole = filled(alpha)[0, 0].round().numpy().astype(appearance.alpha.dtype)
        appearance = replace(appearance, alpha=whole)
    return batch, known, appearance


def hide(images: Any, mask: Any) -> tuple[Tensor | Picture, Tensor]:
    """The images with their hidden pixels black and transparent, and the mask."""
    if isinstance(images, Tensor):
        if images.dim() != 4:
            raise UsageError(f"Images must be (batch, channels, height, width), not {tuple(images.shape)}.")
        known = _as_mask(mask, len(images), images.shape[2:]).to(images.device)
        return images.where(known, 0), known
    if isinstance(images, np.ndarray) and images.ndim in (2, 3):  # its values are checked as it is read
        images = _black(images, _as_mask(mask, 1, images.shape[:2]))
    picture = as_picture(images)
    known = _as_mask(mask, 1, picture.size).cpu()
    alpha = None if picture.alpha is None else _black(picture.alpha, known)
    return replace(picture, pixels=_black(picture.pixels, known), alpha=alpha), known


def filled(images: Tensor) -> Tensor:
    """(batch, channels, height, width), with each pixel that is NaN interpolated from those that are not."""
    known = ~images[:, :1].isnan()
    with torch.autocast(images.device.type, enabled=False):
        result = push_pull(images.where(known, 0), known.float())
        for _ in range(SMOOTHINGS):
            result = images.where(known, (result + neighbour_sum(result)) / 5)
    return result


def neighbour_sum(images: Tensor) -> Tensor:
    """Of the four pixels beside each one."""
    around = functional.pad(images, [1] * 4, mode="replicate")
    return around[..., :-2, 1:-1] + around[..., 2:, 1:-1] + around[..., 1:-1, :-2] + around[..., 1:-1, 2:]


def _black(samples: np.ndarray, known: Tensor) -> np.ndarray:
    samples = samples.copy()
    samples[~known[0, 0].cpu().numpy()] = 0
    return samples


def _as_mask(mask: Any, count: int, size: tuple[int, ...]) -> Tensor:
    if isinstance(mask, str | os.PathLike | Image.Image | Picture):  # white is known
        mask = as_picture(mask)
        mask = mask.colour(mask.channels).mean(dim=0) > 0.5
    known = mask.detach() if isinstance(mask, Tensor) else torch.from_numpy(np.array(mask))
    if known.shape not in (tuple(size), (1, 1, *size), (count, 1, *size)):
        raise UsageError(
            f"The mask must have the shape {(count, 1, *size)} or {tuple(size)}, not {tuple(known.shape)}."
        )
    if not ((known == 0) | (known == 1)).all():
        raise UsageError(
            "A mask holds True or 1 where a pixel is known, False or 0 elsewhere, and nothing else."
        )
    known = known.bool().expand(count, 1, *size)
    if not known.flatten(1).any(dim=1).all():
        raise UsageError("The mask hides a whole image. It is True, or white, where a pixel is known.")
    return known
