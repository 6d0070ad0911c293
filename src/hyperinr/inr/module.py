"""One image's field as a module whose state dict is all that docs/formats.md needs to evaluate it."""

from typing import Any

import torch
from torch import Tensor, nn

from hyperinr.inr.blending import cells_around
from hyperinr.inr.field import Field
from hyperinr.inr.grid import GridField
from hyperinr.inr.interpolation import bicubic_at
from hyperinr.inr.residual import ResidualField
from hyperinr.inr.weights import is_shared


class CellLinear(nn.Module):
    """A linear layer for each cell of a grid, from (rows, columns, outputs, inputs + 1)."""

    def __init__(self, layer: Tensor) -> None:
        super().__init__()
        self.weight, self.bias = _parameters(layer)

    def forward(self, units: Tensor, row: Tensor, column: Tensor) -> Tensor:
        return (self.weight[row, column] @ units[..., None])[..., 0] + self.bias[row, column]


class FieldModule(nn.Module):
    """Coords (points, 2), as x, y in [-1, 1], to colours (points, channels). Levels are in the weights."""

    omega: Tensor
    fourier: Tensor | None
    extent: Tensor | None
    """A grid's width and height, in cells."""
    base: Tensor | None
    bound: Tensor | None

    def __init__(self, field: Field) -> None:
        super().__init__()
        self.backbone, network = field.mlp.backbone, field.network
        is_grid = isinstance(network, GridField)
        layers = [one if is_shared(one) else one[0] if is_grid else one[0, 0, 0] for one in field.layers()]
        low, span = (0, 1) if field.levels is None else field.levels[0].tolist()
        state: dict[str, Any] = {
            name: value for name, value in self.backbone.model_dump().items() if isinstance(value, float)
        }
        state |= {"omega": field.mlp.omegas(len(layers)), "fourier": field.mlp.matrix}
        state |= dict.fromkeys(["extent", "base", "bound"])
        if isinstance(network, GridField):
            state["extent"] = torch.tensor(field.size[::-1], dtype=torch.float64) / network.cell
        if isinstance(field, ResidualField):
            state["base"], low = low + span * field.base[0], 0
            if field.bound is not None:
                state["bound"], span = span * field.bound, 1
        layers[-1] = span * layers[-1]
        layers[-1][..., -1] += low
        self.layers = nn.ModuleList(_linear(one) if is_shared(one) else CellLinear(one) for one in layers)
        for name, value in state.items():
            self.register_buffer(
                name, None if value is None else torch.as_tensor(value, device=field.device).clone()
            )

    def forward(self, coords: Tensor) -> Tensor:
        coords = coords.clamp(-1, 1)
        if self.extent is None:
            values = self._mlp(coords)
        else:
            positions = (coords.double() + 1) / 2 * self.extent
            row, column, inside, shares = cells_around(
                positions, self.layers[-1].get_parameter("bias").shape[:2]
            )
            values = (self._mlp(inside, row, column) * shares.to(self.omega)[..., None]).sum(dim=0)
        if self.base is None:
            return values
        pixels = (coords.double() + 1) / 2 * coords.new_tensor(self.base.shape[:0:-1])
        return bicubic_at(self.base[None], *pixels.T)[0].T + (
            values if self.bound is None else self.bound * values.tanh()
        )

    def _mlp(self, coords: Tensor, *cells: Tensor) -> Tensor:
        units = self.backbone.encode(coords.to(self.omega).mT, self.fourier).mT
        for index, layer in enumerate(self.layers):
            units = layer(units, *cells) if isinstance(layer, CellLinear) else layer(units)
            if index < len(self.layers) - 1:
                units = self.backbone.activate(self.omega[index] * units.mT, index).mT
        return units


def _parameters(layer: Tensor) -> tuple[nn.Parameter, nn.Parameter]:
    weight, bias = (
        part.clone(memory_format=torch.contiguous_format) for part in (layer[..., :-1], layer[..., -1])
    )
    return nn.Parameter(weight), nn.Parameter(bias)


def _linear(layer: Tensor) -> nn.Linear:
    linear = nn.Linear(layer.shape[1] - 1, len(layer), device="meta")  # which draws no random numbers
    linear.weight, linear.bias = _parameters(layer)
    return linear
