"""A one-cell network around given weights: its derivatives on a tile of pixels, layer by layer.

The output and the units are those of the one forward pass, and autograd gives each activation's slope.
"""

from collections.abc import Callable
from functools import cached_property

import torch
from torch import Tensor

from hyperinr.inr.lattice import LatticeInputs
from hyperinr.inr.mlp import Inputs, Mlp


class Elementwise:
    """An elementwise function at some values: its result, and its derivative once that is asked for."""

    def __init__(self, function: Callable[[Tensor], Tensor], values: Tensor) -> None:
        self.values = values.detach().requires_grad_()
        with torch.enable_grad():
            self.traced = function(self.values)
        self.result = self.traced.detach()


def slopes_of(steps: list[Elementwise]) -> list[Tensor]:
    ones = [step.values.new_ones(()).expand_as(step.result) for step in steps]
    return list(torch.autograd.grad([step.traced for step in steps], [step.values for step in steps], ones))


class Linearised:
    """Layers are (batch, outputs, inputs + 1), already `scaled`."""

    def __init__(self, mlp: Mlp, layers: list[Tensor], first: Inputs | LatticeInputs) -> None:
        self.layers, self.inputs, self._activations = layers, [first], list[Elementwise]()

        def activate(sums: Tensor, index: int) -> Inputs:
            self._activations.append(Elementwise(lambda values: mlp.backbone.activate(values, index), sums))
            self.inputs.append(inputs := Inputs.of(self._activations[-1].result))
            return inputs

        self.output = mlp.from_first_sums(first.through(layers[0]), layers[1:], activate=activate)

    @cached_property
    def slopes(self) -> list[Tensor]:
        """Not needed after a step that is rejected or the last."""
        activations, self._activations = self._activations, []
        return slopes_of(activations)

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
