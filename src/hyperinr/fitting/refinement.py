"""Improving a field's weights on its own image at test time."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from hyperinr.errors import UsageError
from hyperinr.fields.field import Field
from hyperinr.fields.tiling import TILE, shifted, tiles
from hyperinr.fields.weights import HeldWeights, is_shared
from hyperinr.images.batches import as_batch

CELL_RATE = 2e-3
"""Adam's rate for the last layer of `local` cells."""
LAYER_RATE = 1e-2
"""Adam's rate for a one-cell field, as a share of the deviation of each layer's weights."""
ADAM_RATE = 1e-2
WARM_UP_STEPS = 5


def refine(
    field: Field,
    images: Any,
    steps: int = 50,
    on_step: Callable[[int, Tensor], None] | None = None,
    *,
    method: str = "preconditioned",
    rate: float = ADAM_RATE,
) -> Field:
    """A new field, after `steps` of Adam on each image's own weights. Each image keeps its best step.

    `images` are what `field` should render, in any form that a model takes. `on_step` gets each step from 0
    and the (batch,) lowest squared error so far.
    """
    target = as_batch(images, field.channels)[0].detach().to(field.device)
    _check(field, target, steps)
    with torch.inference_mode(False), torch.enable_grad():
        layers = _held_layers(field)
        own = [layer for layer in layers if not is_shared(layer)]
        best = [layer.clone() for layer in own]
        lowest = torch.full((len(field),), torch.inf, device=field.device)
        rates = [_rate(field, layer) * rate / ADAM_RATE for layer in own]
        # Adam moves unit-free offsets, so that each image can have its own rate in one optimiser.
        moves = [torch.zeros_like(layer) for layer in own]
        optimizer = torch.optim.Adam(moves, betas=(0.9, 0.99), eps=1e-12, fused=True)
        for step in range(steps + 1):
            error, gradients = _error_and_gradients(field, layers, target, with_gradients=step < steps)
            improved = error < lowest
            lowest = torch.where(improved, error, lowest)
            for kept, layer in zip(best, own, strict=True):
                torch.where(improved.view(-1, 1, 1, 1, 1), layer, kept, out=kept)
            if on_step:
                on_step(step, lowest)
            if step == steps:
                break
            for move, gradient in zip(moves, gradients, strict=True):
                move.zero_().grad = gradient
            optimizer.param_groups[0]["lr"] = min((step + 1) / WARM_UP_STEPS, 1)
            optimizer.step()
            for layer, move, size in zip(own, moves, rates, strict=True):
                layer.addcmul_(move, size)
    kept_layers = iter(best)
    return replace(
        field, weights=HeldWeights([layer if is_shared(layer) else next(kept_layers) for layer in layers])
    )


def _check(field: Field, target: Tensor, steps: int) -> None:
    height, width = target.shape[2:]
    if steps < 0:
        raise UsageError(f"Cannot refine for {steps} steps.")
    if len(target) != len(field):
        raise UsageError(f"The field holds {len(field)} images, and {len(target)} were given.")
    if (height, width) != field.size and (
        field.base is None or height < field.size[0] or width < field.size[1]
    ):
        raise UsageError(f"The field is {field.size[1]}x{field.size[0]}, and the image {width}x{height}.")


def _rate(field: Field, layer: Tensor) -> Tensor:
    if field.cell is not None:
        return layer.new_tensor(CELL_RATE)
    return LAYER_RATE * layer[..., :-1].std(dim=(-2, -1), keepdim=True, correction=0)


@torch.no_grad()
def _held_layers(field: Field) -> list[Tensor]:
    """A copy of all the field's weights, generated a tile at a time."""
    _, rows, columns = field.weights.grid
    layers: list[Tensor] = []
    for down, across in tiles(range(rows), range(columns), TILE // (field.cell or 1)):
        parts = field.weights.window(shifted(down), shifted(across))
        layers = layers or [
            part.clone() if is_shared(part) else part.new_empty(*field.weights.grid, *part.shape[3:])
            for part in parts
        ]
        for layer, part in zip(layers, parts, strict=True):
            if not is_shared(layer):
                layer[:, shifted(down), shifted(across)] = part
    return layers


def _error_and_gradients(
    field: Field, layers: list[Tensor], target: Tensor, *, with_gradients: bool
) -> tuple[Tensor, list[Tensor]]:
    """Each image's mean squared error after clamping, and the gradients of the layers that are its own."""
    size = target.shape[2], target.shape[3]
    gradients = [torch.zeros_like(layer) for layer in layers if not is_shared(layer)]
    error = target.new_zeros(len(target))
    for rows, columns in tiles(range(size[0]), range(size[1]), TILE):
        cells = field.cells_under(size, rows, columns)
        window = HeldWeights(layers).window(*cells)
        own = [layer.requires_grad_(with_gradients) for layer in window if not is_shared(layer)]
        result, wanted = (
            field.paint(window, size, rows, columns),
            target[:, :, shifted(rows), shifted(columns)],
        )
        error += (result.detach().clamp(0, 1) - wanted).square().sum(dim=(1, 2, 3))
        if with_gradients:
            parts = torch.autograd.grad((result - wanted).square().sum(), own)
            for gradient, part in zip(gradients, parts, strict=True):
                gradient[:, cells[0], cells[1]] += part
    return error / target[0].numel(), gradients
