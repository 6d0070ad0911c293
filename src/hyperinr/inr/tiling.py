"""Cutting large images into tiles, so that working memory does not grow with them."""

from collections.abc import Callable, Iterable
from itertools import product

import torch
from torch import Tensor

TILE = 512
"""Side of a tile in pixels."""
BATCH_PIXELS = 2**16
"""Of small images at once on a CPU, whose cache a larger batch would overflow."""

Tile = tuple[range, range]


def tiles(rows: range, columns: range, side: int | tuple[int, int]) -> list[Tile]:
    def runs(whole: range, length: int) -> list[range]:
        return [whole[start : start + length] for start in range(0, len(whole), length)]

    down, across = (side, side) if isinstance(side, int) else side
    return list(product(runs(rows, down), runs(columns, across)))


def assemble(
    compute: Callable[[range, range], Tensor], rows: range, columns: range, side: int | tuple[int, int]
) -> Tensor:
    """Fill (batch, channels, rows, columns) with `compute` of each tile."""
    if len(parts := tiles(rows, columns, side)) == 1:
        return compute(rows, columns)
    result = None
    for tile in parts:
        part = compute(*tile)
        if result is None:
            result = part.new_empty(*part.shape[:2], len(rows), len(columns))
        result[:, :, shifted(tile[0], rows.start), shifted(tile[1], columns.start)] = part
    assert result is not None
    return result


def in_batches(compute: Callable[[slice], Tensor], count: int, pixels: int, device: torch.device) -> Tensor:
    """Join `compute` of runs of `count` images, each as costly as this many pixels."""
    step = max(BATCH_PIXELS * (1 if device.type == "cpu" else 64) // pixels, 1)
    if count <= step:
        return compute(slice(None))
    return torch.cat([compute(slice(first, first + step)) for first in range(0, count, step)])


def shifted(run: range | slice, origin: int = 0) -> slice:
    return slice(run.start - origin, run.stop - origin)


def convolve_window(
    network: Callable[[Tensor], Tensor],
    grid: Tensor,
    window: Iterable[range | slice],
    halo: int,
    *,
    inputs: int = 1,
    outputs: int = 1,
) -> Tensor:
    """A window of `network(grid)`, from only the part of the grid within `halo` outputs of it.

    Along an axis, the network makes `outputs` positions of every `inputs` in the grid.
    """
    read, keep = [], []
    for run in window:
        first, last = max(run.start - halo, 0) // outputs, -(-(run.stop + halo) // outputs)
        read.append(slice(first * inputs, last * inputs))
        keep.append(shifted(run, first * outputs))
    return network(grid[:, :, read[0], read[1]])[:, :, keep[0], keep[1]]


def cover(size: tuple[int, int], side: int) -> tuple[int, int]:
    """How many rows and columns of squares it takes to cover `size`."""
    return -(-size[0] // side), -(-size[1] // side)
