"""The range of values that images really use, such as 12 bits of a 16-bit file, and stretching it to [0, 1].

A network takes faint detail for noise, so it only ever sees stretched values. Its field restores them.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor
from torch.nn import functional

from hyperinr.io.images.resizing import quantize

NARROW = 1 / 4  # a span of at most this is stretched
NARROWEST = 1 / 256  # as for 8-bit values in a 16-bit file
HEADROOM = 1.125  # resampling overshoots a full range by about this much
RARE = 0.02  # single pixels and lines set the range only where they exceed this share
FOREIGN = 0.05  # nor does up to this share of values that lie far from all others
BINS = 256
SAMPLED_VALUES = 2**16


@dataclass(frozen=True)
class Levels:
    """Values run from `low` to `low + span`, in a file of `depth` bits whose range is [0, 1]."""

    low: float = 0.0
    span: float = 1.0
    depth: int = 8

    @classmethod
    def of(cls, images: Tensor) -> Self:
        """Of a whole batch. Hot and dead pixels, columns, burnt-in labels and black borders do not count.

        The span is a power of two, so that a few pixels more or less change nothing.
        """
        images, sample = images.detach(), _sample(images).flatten()
        if _is_8_bit(sample):
            return cls()
        low, high = _extent(images, sample, 0, math.inf)
        if high - low > HEADROOM * NARROW:
            low, high = _extent(images, sample, *_bulk(images))
        grain = _span(high - low) / 8
        start = math.floor(low / grain) * grain
        if _span(high) <= min(2 * _span(high - start), NARROW):
            start = 0.0  # black stays black, where that costs little
        span = _span(high - start)
        return cls(start, span, 16) if span <= NARROW else cls(depth=16)

    @classmethod
    def of_each(cls, images: Tensor) -> list[Self]:
        """Of each image of a batch. Most are plainly 8-bit or wide, which one look at all of them tells."""
        sample = _sample(images).flatten(1)
        if all(are_8_bit := _is_8_bit(sample).tolist()):
            return [cls()] * len(images)
        kinds = zip(are_8_bit, _is_wide(sample).tolist(), strict=True)
        return [
            cls() if is_8_bit else cls(depth=16) if is_wide else cls.of(image)
            for (is_8_bit, is_wide), image in zip(kinds, images.split(1), strict=True)
        ]

    @property
    def is_narrow(self) -> bool:
        return self.span < 1

    def holds(self, other: Self) -> bool:
        """Whether the other's values lie among these, give or take a quarter of the span."""
        slack = self.span / 4
        return self.low - slack <= other.low and other.low + other.span <= self.low + self.span + slack

    def suits(self, other: Self) -> bool:
        """Whether stretching these levels also leaves the other's values in range and clear to see."""
        return self.holds(other) and other.span / self.span > NARROW

    def stretch(self, images: Tensor) -> Tensor:
        return (images - self.low) / self.span if self.is_narrow else images

    def restore(self, images: Tensor) -> Tensor:
        return images * self.span + self.low if self.is_narrow else images

    def quantize(self, images: Tensor) -> Tensor:
        return quantize(images, self.depth)


FULL_RANGE = Levels()


def as_table(levels: Sequence[Levels], device: torch.device) -> Tensor | None:
    """(batch, 2): each image's low and span, or None where there is nothing to stretch."""
    if not any(one.is_narrow for one in levels):
        return None
    return torch.tensor([[one.low, one.span] for one in levels], device=device)


def stretch(images: Tensor, table: Tensor | None) -> Tensor:
    if table is None:
        return images
    low, span = _columns(table, images)
    return (images - low) / span


def restore(values: Tensor, table: Tensor | None) -> Tensor:
    """`values` are (batch, ...)."""
    if table is None:
        return values
    low, span = _columns(table, values)
    return low.addcmul(values, span)


def _extent(images: Tensor, sample: Tensor, floor: float, ceiling: float) -> tuple[float, float]:
    """The lowest and highest values that count, of those above `floor` and up to `ceiling`."""
    inside = sample[(sample > floor) & (sample <= ceiling)]
    if not len(inside):
        return 0, 1
    ranks = int(RARE * len(inside)) + 1, len(inside) - int(RARE * len(inside))
    low, high = (inside.kthvalue(rank).values.item() for rank in ranks)
    # Anything as large as two pixels square counts, however rare: a star, or a stained cell.
    block = min(images.shape[2], 2), min(images.shape[3], 2)
    darks, brights = (sign * functional.max_pool2d(sign * images, block) for sign in (1, -1))
    return (
        darks.where(darks > floor, low).min().clamp(max=low).item(),
        brights.where(brights <= ceiling, high).max().clamp(min=high).item(),
    )


def _bulk(images: Tensor) -> tuple[float, float]:
    """Bounds of the values around the commonest, up to gaps that are wider than they are."""
    counts = images.clamp(0, 1).histc(BINS, 0, 1).cpu()
    counts[0] -= (images <= 0).sum().item()
    first = last = int(counts.argmax())
    while True:
        reach = max(last + 1 - first, 4)
        near = [place for place in range(max(first - reach, 0), min(last + reach + 1, BINS)) if counts[place]]
        if not near or (near[0], near[-1]) == (first, last):
            break
        first, last = near[0], near[-1]
    is_most = counts[first : last + 1].sum() >= (1 - FOREIGN) * counts.sum()
    return (first / BINS, (last + 1) / BINS) if is_most else (0, math.inf)


def _sample(images: Tensor) -> Tensor:
    stride = max(math.isqrt(images[0].numel() // SAMPLED_VALUES), 1)
    return images.detach()[..., ::stride, ::stride] if stride > 1 else images.detach()


def _is_8_bit(values: Tensor) -> Tensor:
    """Along the last axis. 8 bits hold no detail that a network would miss."""
    return values.mul(255).add_(1e-3).frac_().abs_().amax(dim=-1) < 2e-3


def _is_wide(values: Tensor) -> Tensor:
    """Along the last axis: whether values that are not rare lie further apart than a narrow range allows."""
    offsets, lit = values - values.mean(dim=-1, keepdim=True), values > 0
    counts = [((sign * offsets > HEADROOM * NARROW / 2) & lit).sum(dim=-1) for sign in (1, -1)]
    return torch.minimum(*counts) > FOREIGN * values.shape[-1]


def _columns(table: Tensor, like: Tensor) -> tuple[Tensor, ...]:
    return table.T.reshape(2, -1, *[1] * (like.dim() - 1)).unbind()


def _span(length: float) -> float:
    return 2.0 ** math.ceil(math.log2(max(length / HEADROOM, NARROWEST)))
