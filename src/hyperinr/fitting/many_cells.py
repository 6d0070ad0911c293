"""Refining a grid field, in which only each cell's last layer belongs to the image."""

import math
from functools import cached_property

import torch
from torch import Tensor
from torch.nn import functional

from hyperinr.inr.blending import reach
from hyperinr.inr.field import Field, Size
from hyperinr.inr.tiling import TILE, shifted, tiles
from hyperinr.io.images.resizing import resize

DAMPING = 1e-7
PIXEL_WEIGHT = 30.0
"""How much more a pixel's centre counts than a point between pixels."""
TAPS = 2  # pixels that bicubic reads on each side
ADAM_SCALE = 0.2


class ManyCells:
    """A direction makes each cell follow a smooth interpolation of the errors, also between the pixels.

    A cell has more weights than pixels, so the gradient would fit those and leave a grid between them.
    """

    last: Tensor
    output: Tensor

    def __init__(self, field: Field, size: Size, cell: int) -> None:
        self.field, self.size, self.cell = field, size, cell
        self.shared = field.weights.layers[:-1]
        self.side = max(TILE // math.isqrt(len(field)), 16)  # of a tile, which spans the whole batch
        self.sampled = field.sampled_size(size)
        self.factor = math.ceil(max(size[0] / field.size[0], size[1] / field.size[1]))

    def start(self) -> list[Tensor]:
        source = self.field.weights
        last = source.layers[-1].new_empty(*source.grid, *source.layers[-1].shape[-2:])
        for down, across in tiles(range(last.shape[1]), range(last.shape[2]), max(self.side // self.cell, 1)):
            last[:, shifted(down), shifted(across)] = source.window(shifted(down), shifted(across))[-1]
        return [last]

    def layers(self, weights: list[Tensor]) -> list[Tensor]:
        return [layer.detach().clone() for layer in self.shared] + weights

    def adam_scales(self, weights: list[Tensor]) -> list[Tensor]:
        return [weights[0].new_tensor(ADAM_SCALE)]

    def render(self, weights: list[Tensor]) -> Tensor:
        (self.last,) = weights
        self.output = self._painted(self.last)
        return self.output

    def gradient(self, errors: Tensor) -> list[Tensor]:
        total = torch.zeros_like(self.last)
        errors = resize(errors, self.sampled)  # at a fractional scale, close to the filter's transpose
        for rows, columns in tiles(range(self.sampled[0]), range(self.sampled[1]), self.side):
            down, across = self.field.cells_under(self.sampled, rows, columns)
            with torch.enable_grad():
                own = self.last[:, down, across].requires_grad_()
                painted = self.field.paint([*self.shared, own], self.sampled, rows, columns)
            total[:, down, across] += torch.autograd.grad(
                painted, own, errors[..., shifted(rows), shifted(columns)]
            )[0]
        return [total]

    def propose(self, errors: Tensor, step: int) -> tuple[list[Tensor], Tensor]:
        height, width = (side * self.factor for side in self.field.size)
        stride = self.cell * self.factor
        margin = stride // 2 + TAPS
        margins = margin, margin + -width % stride, margin, margin + -height % stride
        padded = functional.pad(resize(errors, (height, width)), margins, mode="replicate")
        windows = padded.unfold(2, stride + 2 * margin, stride).unfold(3, stride + 2 * margin, stride)
        direction = torch.empty_like(self.last)
        band = max(self.side**2 // (stride * width), 1)  # rows of cells
        for part, window in zip(direction.split(band, 1), windows.movedim(1, 3).split(band, 1), strict=True):
            part.copy_(window.flatten(4) @ self._projection)
        return [direction], self._painted(self.last + direction) - self.output

    @cached_property
    def _projection(self) -> Tensor:
        """(window, weights): from the errors around a cell to the weights that fit their bicubic best."""
        stride, device = self.cell * self.factor, self.field.device
        pixels = stride + 2 * (stride // 2)  # along an axis, in which the cell has a share
        places = torch.arange(3 * pixels, device=device)  # each pixel's centre, and a third to each side
        coords = (2 * places + 1 - len(places)) / (3 * stride)
        shares = reach((1 - coords.abs() / 2).clamp(min=0))[1][0]
        centres = (places % 3 == 1).float()
        importance = shares.outer(shares) * (1 + PIXEL_WEIGHT * centres.outer(centres))

        identity = torch.eye(self.last.shape[-1], device=device)
        grid = torch.cartesian_prod(coords, coords).flip(1).T
        units = self.field.mlp_at(self.sampled).last_units(self.shared, grid).double()
        weighted = units * importance.flatten()
        gram = weighted @ units.T
        fit = torch.linalg.solve(gram + DAMPING * gram.diagonal().mean() * identity, weighted)

        window = pixels + 2 * TAPS
        enlarge = resize(torch.eye(window, device=device)[None, None], (window, 3 * window))
        enlarge = enlarge[0, 0, :, 3 * TAPS : -3 * TAPS].double()
        return (enlarge @ fit.unflatten(1, importance.shape) @ enlarge.T).flatten(1).T.float()

    def _painted(self, last: Tensor) -> Tensor:
        return self.field.with_layers([*self.shared, last]).render(self.size, tile=self.side)
