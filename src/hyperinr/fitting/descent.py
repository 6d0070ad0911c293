"""Training a network on one image, and keeping its best step."""

import math
import time
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

import torch
from torch import Tensor

from hyperinr.fitting.networks import Network
from hyperinr.inr.field import Field, Size
from hyperinr.inr.one_cell import pixel_centres
from hyperinr.io.jobs.running import progress_bar
from hyperinr.optimisers.adamw import AdamW
from hyperinr.optimisers.soap import Soap

WARM_UP_STEPS = 10
CHECK_STEPS = 20
CHECK_PIXELS = 512 * 512  # a larger image's steps are compared on a fixed sample of about this many
EXACT = 1e-10  # a squared error of 100 dB, past which nothing is scored
RELAPSE = 2.0  # a fit whose error ends this many times above its lowest has diverged


@dataclass(frozen=True)
class Recipe:
    optimizer: str
    steps: int
    rate: float
    strides: Size = (1, 1)
    """A batch takes one of every so many rows and columns."""
    annealed: bool = True
    """Whether to descend the error's logarithm at a rate that rises and falls, or the error at one rate."""

    def rate_at(self, step: int) -> float:
        if not self.annealed:
            return self.rate
        return self.rate * min(step / WARM_UP_STEPS, 1) * (1 - (step - 1) / self.steps) ** 2


@dataclass(frozen=True)
class Check:
    step: int
    seconds: float
    error: float
    """Mean squared, after clamping; infinite once the network's output is not finite."""


@dataclass(frozen=True)
class Fit:
    field: Field
    """The best step."""
    last: Field
    checks: list[Check]

    @property
    def best(self) -> Check:
        return min(self.checks, key=lambda check: check.error)

    @property
    def diverged(self) -> bool:
        end = self.checks[-1].error
        return end > RELAPSE * max(self.best.error, EXACT) or end > self.checks[0].error


def descend(
    network: Network,
    image: Tensor,
    recipe: Recipe,
    *,
    known: Tensor | None = None,
    seed: int = 0,
    progress: bool = False,
) -> Fit:
    """Fit `image`, (channels, height, width), or its `known` pixels, (height, width).

    It ends early at an exact fit, or one that is not finite.
    """
    began, size, device = time.perf_counter(), (image.shape[1], image.shape[2]), image.device
    y, x = (pixel_centres((1, side), range(1), range(side), device)[:, 0] for side in size)
    generator = torch.Generator().manual_seed(seed)
    check_strides = strides_for(size, CHECK_PIXELS)
    checked = next(sub_grids(size, check_strides, generator, device))
    batches = sub_grids(size, recipe.strides, generator, device)
    is_full_batch = recipe.strides == (1, 1)  # then each step is its own check
    interval = max(CHECK_STEPS, 3 * math.prod(recipe.strides) // math.prod(check_strides))
    low, high = min(float(image.min()), 0), max(float(image.max()), 1)  # a stretched hot pixel lies beyond 1
    optimizer = (Soap if recipe.optimizer == "soap" else AdamW)(network.parameters)

    def measure(rows: Tensor, columns: Tensor, *, learns: bool) -> Tensor:
        """The error on these pixels. If it `learns`, the parameters get their gradients."""
        wanted = image[:, rows[:, None], columns]
        counted = torch.ones_like(wanted[0]) if known is None else known[rows[:, None], columns].float()
        shares = counted / (len(image) * counted.sum().clamp(min=1))
        band, results = max(network.points_at_once // len(columns), 1), []
        for down, part, share in zip(
            y[rows].split(band), wanted.split(band, 1), shares.split(band), strict=True
        ):
            with torch.set_grad_enabled(learns):
                result = network(down, x[columns])
                if learns:
                    ((result - part).square() * share).sum().backward()
            results.append(result.detach())
        result = torch.cat(results, dim=1)
        if learns and recipe.annealed:
            # The gradient of the logarithm keeps its size, and Adam's running variance, as the error falls.
            loss = ((result - wanted).square() * shares).sum() + EXACT
            for parameter, _ in network.parameters:
                assert parameter.grad is not None
                parameter.grad /= loss
        error = ((result.clamp(low, high) - wanted).square() * shares).sum()
        return error.where(result.isfinite().all(), math.inf)

    checks: list[Check] = []
    best, lowest = network.field(size), math.inf
    with progress_bar(recipe.steps * progress, "step") as bar:
        for step in range(recipe.steps + 1):
            is_last = step == recipe.steps
            batch_error = measure(*next(batches), learns=not is_last)
            if is_full_batch or step % interval == 0 or is_last:
                error = float(batch_error if is_full_batch else measure(*checked, learns=False))
                checks.append(Check(step, time.perf_counter() - began, error))
                if error < lowest:
                    best, lowest = network.field(size), error
                if is_last or not EXACT < error < math.inf:
                    break
                bar.set_postfix_str(f"{-10 * math.log10(error):.1f} dB", refresh=False)
            optimizer.step(step + 1, recipe.rate_at(step + 1))
            bar.update()
    return Fit(best, network.field(size), checks)


def strides_for(size: Size, pixels: int) -> Size:
    """The most even strides that leave about `pixels` of an image."""
    share = max(math.prod(size) / pixels, 1)
    short = min(round(math.sqrt(share)), min(size))
    long = max(round(share / short), 1)
    return (short, long) if size[0] <= size[1] else (long, short)


def sub_grids(
    size: Size, strides: Size, generator: torch.Generator, device: torch.device
) -> Iterator[tuple[Tensor, Tensor]]:
    """Endless rows and columns, one at random from each stride of them. Every round sees each pixel once."""

    def deal(side: int, stride: int) -> list[Tensor]:
        starts = torch.arange(0, side, stride)
        hands = torch.rand(stride, len(starts), generator=generator).argsort(dim=0) + starts
        return [hand[hand < side].to(device) for hand in hands]

    while True:
        grids = list(product(deal(size[0], strides[0]), deal(size[1], strides[1])))
        for index in torch.randperm(len(grids), generator=generator).tolist():
            yield grids[index]
