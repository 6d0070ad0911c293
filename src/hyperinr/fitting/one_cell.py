"""Refining a one-cell field, in which every layer belongs to the image."""

from collections.abc import Callable, Iterable

import torch
from torch import Tensor

from hyperinr.fitting.linearised import Elementwise, Linearised, slopes_of
from hyperinr.inr.field import Field, Size
from hyperinr.inr.lattice import LatticeInputs
from hyperinr.inr.mlp import Inputs
from hyperinr.inr.one_cell import pixel_centres
from hyperinr.inr.residual import ResidualField
from hyperinr.inr.tiling import Tile, tiles
from hyperinr.io.images.masks import neighbour_sum
from hyperinr.io.images.resizing import resize

TILE_UNITS = 2**20
"""Activations of all layers and images in a tile."""
KEPT_UNITS = 2**25
"""Up to this many are kept between the passes of a step; beyond it, each pass computes them again."""
INPUT_DAMPING = 3e-4
OUTPUT_DAMPING = 3e-2
BEND_DAMPING = 3e-3
"""Times the squared error, it keeps a step within the range in which the units are about linear."""
COLOUR_POWER = 0.8
REFRESH_GROWTH = 2

Masking = Callable[[Tensor], Tensor]
"""Sets hidden pixels to zero."""


class OneCell:
    """Directions come from K-FAC (Martens and Grosse, 2015), on errors with their detail and hue raised.

    Weights are (batch, outputs, inputs + 1), times their layer's omega.
    """

    weights: list[Tensor]
    kept: list[tuple[slice, Linearised]]
    slope: Tensor
    """Of a residual field's tanh."""
    colours: Tensor
    lefts: list[Tensor]
    rights: list[Tensor | None]

    def __init__(self, field: Field, size: Size, masked: Masking = lambda images: images) -> None:
        self.masked = masked
        # At a fractional scale, a residual field is evaluated on a finer grid and then filtered.
        self.rendered, size = size, field.sampled_size(size)
        self.field, self.size, self.mlp, layers = field, size, field.mlp_at(size), field.layers()
        self.omegas = self.mlp.omegas(len(layers))
        if isinstance(field, ResidualField):
            self.base = resize(field.base, size).flatten(2)

        units = len(field) * sum(layer.shape[-2] for layer in layers)
        units += 0 if self.mlp.lattice else layers[0].shape[-1]
        pixels = max(TILE_UNITS // units, 256)
        self.tiles = tiles(range(size[0]), range(size[1]), (max(pixels // size[1], 1), pixels))
        self.keeps = units * size[0] * size[1] <= KEPT_UNITS
        self.next_refresh = 0
        self.first_inputs: dict[Tile, Inputs | LatticeInputs] = {}

    def start(self) -> list[Tensor]:
        layers = (layer.expand(len(self.field), 1, 1, -1, -1) for layer in self.field.layers())
        return [omega * layer[:, 0, 0] for layer, omega in zip(layers, self.omegas, strict=True)]

    def layers(self, weights: list[Tensor]) -> list[Tensor]:
        return [layer[:, None, None] / omega for layer, omega in zip(weights, self.omegas, strict=True)]

    def adam_scales(self, weights: list[Tensor]) -> list[Tensor]:
        return [layer[..., :-1].square().mean(dim=(1, 2), keepdim=True).sqrt() for layer in weights]

    def render(self, weights: list[Tensor]) -> Tensor:
        self.weights, self.kept = weights, []
        if self.keeps:
            self.kept = list(self._parts())
        values = torch.cat([network.output for _, network in self._parts()], dim=2)
        self.slope = values.new_ones(())
        if isinstance(self.field, ResidualField):
            squashed = Elementwise(self.field.squash, values)
            values, (self.slope,) = self.base + squashed.result, slopes_of([squashed])
        return self._as_images(values)

    def gradient(self, errors: Tensor) -> list[Tensor]:
        errors = resize(errors, self.size).flatten(2) * self.slope
        return _totals(network.gradient(errors[..., run]) for run, network in self._parts())

    def propose(self, errors: Tensor, step: int) -> tuple[list[Tensor], Tensor]:
        if step >= self.next_refresh:  # the units change quickly at first, and hardly at all later
            self.next_refresh = max(step + 1, step * REFRESH_GROWTH)
            self._refresh(errors.square().mean(dim=(1, 2, 3)))
        # The errors less their Laplacian: a network follows smooth errors far more readily than fine ones.
        sharpened = self.masked(5 * errors - neighbour_sum(errors))
        raised = (self.colours @ self.colours @ sharpened.flatten(2)).view_as(errors)
        direction = [
            left @ (gradient if right is None else gradient @ right)
            for left, gradient, right in zip(self.lefts, self.gradient(raised), self.rights, strict=True)
        ]
        change = torch.cat([network.forward(direction) for _, network in self._parts()], dim=2)
        return direction, self._as_images(change * self.slope)

    def _as_images(self, values: Tensor) -> Tensor:
        return resize(values.unflatten(2, self.size), self.rendered)

    def _parts(self) -> Iterable[tuple[slice, Linearised]]:
        return self.kept or map(self._part, self.tiles)

    def _part(self, tile: Tile) -> tuple[slice, Linearised]:
        """A tile's run of pixels, and the network there."""
        rows, columns = tile
        if (inputs := self.first_inputs.get(tile)) is None:
            coords = pixel_centres(self.size, rows, columns, self.field.device).T[None]
            inputs = self.mlp.inputs(coords, len(columns))
            if self.keeps:
                self.first_inputs[tile] = inputs
        first = rows.start * self.size[1] + columns.start
        network = Linearised(self.mlp, self.weights, inputs)
        return slice(first, first + len(rows) * len(columns)), network

    def _refresh(self, squared_error: Tensor) -> None:
        """Invert, for each layer, the covariances of its inputs and of the errors that reach its outputs."""
        last, depth, pixels = self.weights[-1][..., :-1], len(self.weights), self.size[0] * self.size[1]
        self.colours = _colour_balance(last)
        # Random signs stand in for a backward pass for each channel. All images get the same ones.
        signs = torch.randint(2, (last.shape[1], pixels), generator=torch.Generator().manual_seed(0))
        probe = self.colours @ (2 * signs - 1).to(last) * self.slope
        totals = _totals(network.grams(probe[..., run]) for run, network in self._parts())
        means = [total / pixels for total in totals]
        outputs, inputs = means[:depth], means[depth:]
        # A hidden layer's outputs are the next layer's inputs, and the last layer does not bend.
        bends = [BEND_DAMPING * squared_error / _mean_diagonal(gram) for gram in inputs[1 - depth :]]
        pairs = zip(outputs, [*bends, torch.zeros_like(squared_error)], strict=True)
        self.lefts = [_inverse(gram, OUTPUT_DAMPING, bend) for gram, bend in pairs]
        self.rights = [None] * (depth - len(inputs)) + [_inverse(gram, INPUT_DAMPING) for gram in inputs]


def _colour_balance(last: Tensor) -> Tensor:
    """(batch, channels, channels) that evens out the colours: a last layer favours brightness over hue."""
    strengths, axes = torch.linalg.eigh((last @ last.mT).nan_to_num(0, 0, 0))
    shares = strengths.clamp(min=0) / strengths[:, -1:].clamp(min=1e-20)
    return axes * (shares[:, None] + 1e-3) ** (-COLOUR_POWER / 2) @ axes.mT


def _totals(lists: Iterable[list[Tensor]]) -> list[Tensor]:
    totals: list[Tensor] = []
    for parts in lists:
        totals = [total.add_(part) for total, part in zip(totals, parts, strict=True)] if totals else parts
    return totals


def _mean_diagonal(matrices: Tensor) -> Tensor:
    return matrices.diagonal(dim1=1, dim2=2).mean(dim=1)


def _inverse(gram: Tensor, share: float, extra: Tensor | int = 0) -> Tensor:
    """Damped by a `share` of the mean diagonal; the identity where even that cannot be inverted."""
    damping = share * _mean_diagonal(gram) + extra
    identity = torch.eye(gram.shape[-1], device=gram.device)
    factor, failed = torch.linalg.cholesky_ex(gram + damping.view(-1, 1, 1) * identity)
    factor = torch.where(failed.view(-1, 1, 1) > 0, identity, factor)
    root = torch.linalg.solve_triangular(factor, identity, upper=False)  # quicker than cholesky_inverse
    return root.mT @ root
