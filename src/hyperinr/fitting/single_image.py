"""Training a field on one image, with no hypernetwork."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from numbers import Integral
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from hyperinr.errors import UsageError
from hyperinr.fitting.choices import (
    DEFAULT_BACKBONE,
    DEFAULT_OPTIMIZER,
    DEFAULT_STEPS,
    OPTIMIZERS,
)
from hyperinr.fitting.defaults import default_network, peak_rate, seeded
from hyperinr.fitting.descent import Fit, Recipe, descend
from hyperinr.inr.field import Field
from hyperinr.inr.weights import HeldWeights
from hyperinr.io.images.levels import Levels, as_table, stretch
from hyperinr.io.images.limits import check_size
from hyperinr.io.images.masks import filled, hide, known_batch
from hyperinr.io.images.picture import Appearance
from hyperinr.io.images.reading import as_picture

logger = logging.getLogger(__name__)

MOST_PIXELS = 64_000_000
CLUSTERED = 2.5  # deviations above the share of 5x5 pixels that a random mask would hide


def fit_image(
    image: Any,
    device: torch.device,
    *,
    mask: Any = None,
    backbone: str | Mapping[str, Any] = DEFAULT_BACKBONE,
    steps: int = DEFAULT_STEPS,
    optimizer: str = DEFAULT_OPTIMIZER,
    seed: int = 0,
    progress: bool = False,
) -> Fit:
    """Fit a network whose size, frequencies and batches follow the image's. See `hyperinr.fit`."""
    if optimizer not in OPTIMIZERS:
        raise UsageError(f"The optimizer must be one of {', '.join(OPTIMIZERS)}, not {optimizer!r}.")
    if not isinstance(steps, Integral) or steps < 1:
        raise UsageError(f"A fit needs a whole number of steps, 1 or more, not {steps!r}.")
    with torch.inference_mode(False), torch.enable_grad(), torch.autocast(device.type, enabled=False):
        colours, known, appearance = _colours(image, mask)
        is_grey = all(torch.equal(colours[0], channel) for channel in colours[1:])
        levels = as_table(Levels.of_each(colours[None]), device)
        target = stretch((colours[:1] if is_grey else colours)[None].to(device), levels)[0]
        share, fitted = 1.0, None
        if known is not None:
            share, (target, fitted) = float(known.float().mean()), _with_holes(target, known[0].to(device))
        with seeded(seed):
            network, strides = default_network(backbone, target, share)
        recipe = Recipe(optimizer, int(steps), peak_rate(backbone, optimizer, steps), strides)
        fit = descend(network, target, recipe, known=fitted, seed=seed, progress=progress)
    if fit.diverged:
        logger.warning(
            "The fit diverged by step %d, so its best step, %d, is returned.",
            fit.checks[-1].step,
            fit.best.step,
        )
    return replace(fit, field=_finished(replace(fit.field, levels=levels), len(colours), appearance))


def _colours(image: Any, mask: Any) -> tuple[Tensor, Tensor | None, Appearance | None]:
    """(channels, height, width) in [0, 1], the mask, and what a picture has beside them."""
    if not isinstance(image, Tensor):
        image, mask = (as_picture(image), None) if mask is None else hide(image, mask)
        channels, size = image.channels, image.size
    elif image.dim() == 4 and len(image) == 1 and image.shape[1] in (1, 3):
        channels, size = image.shape[1], image.shape[2:]
    else:
        raise UsageError(f"A fit takes one image, as (1, 1 or 3, height, width), not {tuple(image.shape)}.")
    check_size(size[0], size[1], MOST_PIXELS)
    batch, known, appearance = known_batch(image, channels, mask)
    return batch[0].detach().clamp(0, 1), known, appearance


def _with_holes(image: Tensor, known: Tensor) -> tuple[Tensor, Tensor]:
    """The target, and the pixels to fit.

    The network's frequencies suit evenly scattered holes. It would fill a scratch or a wide hole with noise,
    so where holes cluster it follows a smooth fill.
    """
    hidden = (~known).float()
    around = functional.avg_pool2d(functional.pad(hidden, [2] * 4, mode="replicate"), 5, stride=1)
    by_chance = hidden.mean() + CLUSTERED * hidden.std(correction=0) / 5
    clustered = around >= by_chance.clamp(max=1)
    return filled(image.where(known, torch.nan)[None])[0], (known | clustered)[0]


def _finished(field: Field, channels: int, appearance: Appearance | None) -> Field:
    """With the image's own channels, where three equal ones were fitted as one."""
    *hidden, last = field.layers()
    weights = HeldWeights([*hidden, last.expand(-1, -1, -1, channels, -1).contiguous()])
    return replace(field, weights=weights, appearance=appearance)
