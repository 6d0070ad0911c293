"""A one-cell network around given weights: its derivatives on a tile of pixels, without autograd."""

import torch
from torch import Tensor
from torch.nn import functional

from hyperinr.fields.backbone import Backbone
from hyperinr.fields.lattice import Lattice, waves


class Inputs:
    """What a layer reads: (..., inputs + 1, points), with a last row of ones."""

    def __init__(self, units: Tensor) -> None:
        self.units = units

    def through(self, layer: Tensor) -> Tensor:
        return layer @ self.units

    def gradient(self, errors: Tensor) -> Tensor:
        """The transpose of `through`."""
        return errors @ self.units.mT


class LatticeInputs:
    """The same for a fit's thousands of Fourier features, which are nearly orthogonal as they are."""

    def __init__(self, lattice: Lattice, y: Tensor, x: Tensor) -> None:
        self.lattice, self.down, self.across = lattice, waves(y, lattice.down), waves(x, lattice.across)

    def through(self, layer: Tensor) -> Tensor:
        return (self.down @ self.lattice.separated(layer[..., :-1]) @ self.across.T).flatten(2) + layer[
            ..., -1:
        ]

    def gradient(self, errors: Tensor) -> Tensor:
        separated = self.down.T @ errors.unflatten(2, (len(self.down), -1)) @ self.across
        return torch.cat([2 * self.lattice.joined(separated), errors.sum(2, keepdim=True)], dim=2)


def _first_inputs(backbone: Backbone, coords: Tensor, columns: int) -> Inputs | LatticeInputs:
    if backbone.lattice:
        return LatticeInputs(Lattice.of(backbone), coords[1, ::columns], coords[0, :columns])
    return Inputs(functional.pad(backbone.features(coords), (0, 0, 0, 1), value=1.0)[None])


class Linearised:
    """Layers are (batch, outputs, inputs + 1), with the omega of a sine already multiplied in."""

    def __init__(self, backbone: Backbone, layers: list[Tensor], coords: Tensor, columns: int) -> None:
        """`coords` (2, points) are a grid of so many `columns`, row by row."""
        first, sines = _first_inputs(backbone, coords, columns), backbone.omega(0) is not None
        self.layers, self.inputs, self.slopes = layers, [first], list[Tensor]()
        for layer in layers[:-1]:
            sums = self.inputs[-1].through(layer)
            units = sums.new_empty(len(sums), sums.shape[1] + 1, sums.shape[2])
            units[:, -1] = 1
            if sines:
                torch.sin(sums, out=units[:, :-1])
            else:
                torch.clamp(sums, min=0, out=units[:, :-1])
            self.inputs.append(Inputs(units))
            self.slopes.append(sums.cos_() if sines else sums.gt_(0))
        self.output = self.inputs[-1].through(layers[-1])

    def backward(self, errors: Tensor) -> list[Tensor]:
        """Errors at the output, (batch, channels, points), carried back to each layer's sums."""
        carried = [errors]
        for layer, slope in zip(self.layers[:0:-1], self.slopes[::-1], strict=True):
            carried.insert(0, (layer[..., :-1].mT @ carried[0]).mul_(slope))
        return carried

    def gradient(self, errors: Tensor) -> list[Tensor]:
        return [
            inputs.gradient(part) for inputs, part in zip(self.inputs, self.backward(errors), strict=True)
        ]

    def grams(self, errors: Tensor) -> list[Tensor]:
        """Sums of outer products of each layer's errors, then of each layer's inputs but a lattice's."""
        units = [inputs.units for inputs in self.inputs if isinstance(inputs, Inputs)]
        return [part @ part.mT for part in self.backward(errors) + units]

    def forward(self, direction: list[Tensor]) -> Tensor:
        """How the output changes along a direction of the weights."""
        change = self.inputs[0].through(direction[0])
        for layer, move, inputs, slope in zip(
            self.layers[1:], direction[1:], self.inputs[1:], self.slopes, strict=True
        ):
            change = inputs.through(move).baddbmm_(layer[..., :-1], change.mul_(slope))
        return change
