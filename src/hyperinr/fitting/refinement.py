"""Improving a field's weights on its own image at test time."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import count
from numbers import Integral
from typing import Any, Protocol

import torch
from torch import Tensor

from hyperinr.errors import UsageError
from hyperinr.fitting.many_cells import ManyCells
from hyperinr.fitting.one_cell import Masking, OneCell
from hyperinr.inr.field import Field, Size
from hyperinr.inr.grid import GridField
from hyperinr.inr.residual import ResidualField
from hyperinr.io.images.levels import restore, stretch
from hyperinr.io.images.masks import known_batch
from hyperinr.memory import require_memory

METHODS = ("preconditioned", "adam")
ADAM_RATE = 0.04
WARM_UP_STEPS = 5
WEIGHT_COPIES, IMAGE_COPIES = 5, 10  # held at once in a step
EXACT = 1e-11
"""A squared error of 110 dB, below that of rounding to 16 bits. An image that gets there is left alone."""

Steps = Iterator[tuple[list[Tensor], Tensor]]
"""From step 0, the weights and what they render. Neither is changed afterwards."""


class Problem(Protocol):
    """A field as a function of the weights that belong to its images, each (batch, ...)."""

    def start(self) -> list[Tensor]:
        """A copy of the field's weights."""

    def layers(self, weights: list[Tensor]) -> list[Tensor]:
        """All the layers of a field with these weights."""

    def adam_scales(self, weights: list[Tensor]) -> list[Tensor]:
        """What Adam's rate is a share of, for each of the weights."""

    def render(self, weights: list[Tensor]) -> Tensor:
        """The images. The two methods below work at the weights that were rendered last."""

    def gradient(self, errors: Tensor) -> list[Tensor]:
        """The gradient of the sum of `errors` times the images."""

    def propose(self, errors: Tensor, step: int) -> tuple[list[Tensor], Tensor]:
        """A direction that changes the images by about a multiple of `errors`, and that change."""


def refine(
    field: Field,
    images: Any,
    steps: int = 50,
    on_step: Callable[[int, Tensor], None] | None = None,
    *,
    mask: Any = None,
    method: str = "preconditioned",
    rate: float | None = None,
) -> Field:
    """A new field, after `steps` steps on each image's own weights. Each image keeps its best step.

    `images` are what `field` should render, in any form that a model takes. `on_step` gets each step from 0
    and the (batch,) lowest mean squared error so far. The method "adam" is a reference, and takes a `rate`.
    With a `mask`, only the pixels where it is True count, and the others have no effect.
    """
    with torch.inference_mode(False), torch.no_grad(), torch.autocast(field.device.type, enabled=False):
        target, known, _ = known_batch(images, field.channels, mask)
        target, known = target.to(field.device), None if known is None else known.to(field.device)
        _check(field, target, steps, method, rate)
        size = target.shape[2], target.shape[3]
        _check_memory(field, size)
        bare, stretched = replace(field, levels=None), stretch(target, field.levels)
        network, share = field.network, 1 if known is None else known.float().mean(dim=(1, 2, 3))

        def masked(errors: Tensor) -> Tensor:
            return errors if known is None else errors.where(known, 0)

        problem: Problem = (
            ManyCells(bare, size, network.cell)
            if isinstance(network, GridField)
            else OneCell(bare, size, masked)
        )
        descent = (
            _adam(problem, stretched, masked, rate or ADAM_RATE)
            if method == "adam"
            else _preconditioned(problem, stretched, masked)
        )
        best: list[Tensor] = []
        lowest = target.new_full((len(field),), torch.inf)
        for step in range(steps + 1):
            if reached := next(descent, None):
                weights, output = reached
                error = _mean_square(masked(restore(output, field.levels).clamp(0, 1) - target)) / share
                best = _where(error < lowest, weights, best or weights)
                lowest = torch.fmin(error, lowest)
            if on_step:
                on_step(step, lowest)
        return field.with_layers(problem.layers(best))


def _preconditioned(problem: Problem, target: Tensor, masked: Masking) -> Steps:
    """Each step is the mix of a new direction and the last step that would best cancel the errors."""
    weights = problem.start()
    output = problem.render(weights)
    last_move, last_change = [torch.zeros_like(part) for part in weights], torch.zeros_like(output)
    trust = target.new_ones(len(target))
    for step in count():
        yield weights, output
        errors = masked(target - output)
        if not (unfinished := _mean_square(errors) > EXACT).any():
            return
        direction, change = problem.propose(errors, step)
        new, old = unfinished * trust * _least_squares(masked(change), masked(last_change), errors)
        last_move = [
            move.mul_(_each(old, move)).addcmul_(part, _each(new, part))
            for move, part in zip(last_move, direction, strict=True)
        ]
        del direction
        moved = [part + move for part, move in zip(weights, last_move, strict=True)]
        result = problem.render(moved)
        better = ~unfinished | (_mean_square(masked(target - result)) < _mean_square(errors))
        last_change, trust = result - output, torch.where(better, 2 * trust, trust / 3).clamp(max=1)
        if not better.all():  # those images stay, forget their last step, and try a shorter one
            moved = _where(better, moved, weights)
            result = problem.render(moved)
            for part in *last_move, last_change:
                part.masked_fill_(~_each(better, part), 0)
        weights, output = moved, result


def _adam(problem: Problem, target: Tensor, masked: Masking, rate: float) -> Steps:
    weights = problem.start()
    scales = problem.adam_scales(weights)
    # Adam moves unit-free offsets, so that each image can have its own scales in one optimiser.
    moves = [torch.zeros_like(part) for part in weights]
    optimizer = torch.optim.Adam(moves, betas=(0.9, 0.99), eps=1e-12, fused=True)
    for step in count(1):
        output = problem.render(weights)
        yield weights, output
        for move, gradient in zip(moves, problem.gradient(masked(output - target)), strict=True):
            move.zero_().grad = gradient.contiguous()
        optimizer.param_groups[0]["lr"] = rate * min(step / WARM_UP_STEPS, 1)
        optimizer.step()
        weights = [part.addcmul(*move) for part, *move in zip(weights, moves, scales, strict=True)]


def _least_squares(first: Tensor, second: Tensor, wanted: Tensor) -> Tensor:
    """(2, batch): for each image, the multiples of `first` and `second` whose sum is nearest to `wanted`."""

    def dot(left: Tensor, right: Tensor) -> Tensor:
        return (left * right).sum(dim=(1, 2, 3)).double()

    a, c = (dot(part, part) * (1 + 1e-5) + 1e-30 for part in (first, second))  # damped, since one may be zero
    b, p, q = dot(first, second), dot(first, wanted), dot(second, wanted)
    return (torch.stack([c * p - b * q, a * q - b * p]) / (a * c - b * b)).float()


def _mean_square(errors: Tensor) -> Tensor:
    return errors.square().mean(dim=(1, 2, 3))


def _each(values: Tensor, like: Tensor) -> Tensor:
    """One value for each image, shaped to broadcast."""
    return values.view(-1, *[1] * (like.dim() - 1))


def _where(images: Tensor, chosen: list[Tensor], others: list[Tensor]) -> list[Tensor]:
    if images.all():  # as on most steps; it saves a copy of the weights
        return chosen
    return [torch.where(_each(images, one), one, other) for one, other in zip(chosen, others, strict=True)]


def _check_memory(field: Field, size: Size) -> None:
    """A GPU reports by itself, in the first step, that it is full."""
    if field.device.type == "cpu":
        pixels = math.prod(field.sampled_size(size))
        numbers = WEIGHT_COPIES * field.weight_count + IMAGE_COPIES * field.channels * pixels
        job = f"Refining {len(field) * math.prod(size) / 1e6:,.1f} megapixels"
        require_memory(4 * len(field) * numbers, job, "refine a smaller image, or fewer at once")


def _check(field: Field, target: Tensor, steps: int, method: str, rate: float | None) -> None:
    height, width = target.shape[2:]
    if not isinstance(steps, Integral) or steps < 0:
        raise UsageError(f"Cannot refine for {steps!r} steps.")
    if method not in METHODS:
        raise UsageError(f"The method is {' or '.join(METHODS)}, not {method!r}.")
    if rate is not None and (method != "adam" or not 0 < rate < math.inf):
        raise UsageError(f"Only the method adam takes a rate, which is above 0; got {method} and {rate}.")
    if len(target) != len(field):
        raise UsageError(f"The field holds {len(field)} images, and {len(target)} were given.")
    if (height, width) == field.size and field.mlp.scales:
        raise UsageError("A super-resolution field holds its input exactly; refine it on a larger image.")
    if (height, width) != field.size and (
        not isinstance(field, ResidualField) or height < field.size[0] or width < field.size[1]
    ):
        raise UsageError(f"The field is {field.size[1]}x{field.size[0]}, and the image {width}x{height}.")
