"""One image's network while it is being trained."""

from abc import ABC, abstractmethod
from dataclasses import replace

import torch
from torch import Tensor, nn

from hyperinr.inr.backbones.backbone import Backbone
from hyperinr.inr.field import Field, Size
from hyperinr.inr.lattice import Lattice
from hyperinr.inr.mlp import Mlp
from hyperinr.inr.one_cell import OneCellField
from hyperinr.inr.weights import HeldWeights


class Network(ABC):
    parameters: list[tuple[nn.Parameter, float]]
    """Each with its factor on the learning rate."""
    points_at_once = 2**19

    @abstractmethod
    def __call__(self, y: Tensor, x: Tensor) -> Tensor:
        """(channels, len(y), len(x)) on the grid of these coordinates."""

    @abstractmethod
    def _parts(self) -> tuple[Mlp, list[Tensor]]: ...

    @torch.no_grad()
    def field(self, size: Size) -> Field:
        """A copy of the network as it is now."""
        mlp, layers = self._parts()
        if mlp.matrix is not None:
            mlp = replace(mlp, matrix=mlp.matrix.clone())
        return OneCellField(mlp, HeldWeights([layer[None, None, None].clone() for layer in layers]), size)


class DenseNetwork(Network):
    """Any backbone, evaluated point by point."""

    def __init__(
        self,
        mlp: Mlp,
        layers: list[Tensor],
        rates: list[float],
        device: torch.device,
        matrix_rate: float = 0.0,
    ) -> None:
        """With a `matrix_rate`, the Fourier matrix is trained too."""
        self.parameters = _trainable(layers, rates, device)
        self._layers: list[Tensor] = [layer for layer, _ in self.parameters]
        matrix = None if mlp.matrix is None else mlp.matrix.to(device, copy=True)
        if matrix is not None and matrix_rate:
            matrix = nn.Parameter(matrix)
            self.parameters.append((matrix, matrix_rate))
        self._mlp = replace(mlp, matrix=matrix)
        if device.type == "cpu":  # activations that stay in the cache
            self.points_at_once = 2**20 // len(layers[0])

    def __call__(self, y: Tensor, x: Tensor) -> Tensor:
        coords = torch.stack(torch.meshgrid(x, y, indexing="xy")).flatten(1)
        return self._mlp(self._layers, coords).unflatten(-1, (len(y), len(x)))

    def _parts(self) -> tuple[Mlp, list[Tensor]]:
        return self._mlp, self._layers


class LatticeNetwork(Network):
    """A Fourier backbone on a lattice, with the first layer trained in its separated form."""

    def __init__(
        self, backbone: Backbone, lattice: Lattice, first: Tensor, later: list[Tensor], rates: list[float]
    ) -> None:
        """`first` is (units, 2 * down, 2 * across). `rates` are its, its bias's and the later layers'."""
        self._lattice, self._mlp = lattice, Mlp(backbone, lattice.matrix, len(lattice.across))
        # As a kernel, which SOAP rotates along the units and along each axis's waves.
        parts = [first[..., None], first.new_zeros(len(first), 1), *later]
        self.parameters = _trainable(parts, rates, lattice.down.device)

    def __call__(self, y: Tensor, x: Tensor) -> Tensor:
        first, bias, *later = (parameter for parameter, _ in self.parameters)
        sums = self._lattice.inputs(y, x).through_separated(
            first.squeeze(-1), bias, self._mlp.backbone.omega(0)
        )
        return self._mlp.from_first_sums(sums, self._mlp.scaled([bias, *later])[1:]).unflatten(
            -1, (len(y), len(x))
        )

    def _parts(self) -> tuple[Mlp, list[Tensor]]:
        first, bias, *later = (parameter for parameter, _ in self.parameters)
        return self._mlp, [torch.cat([self._lattice.joined(first.squeeze(-1)), bias], dim=1), *later]


def parameter_count(field: Field) -> int:
    """The weights of a one-cell field, with its Fourier matrix."""
    return field.weight_count + (0 if field.mlp.matrix is None else field.mlp.matrix.numel())


def _trainable(
    tensors: list[Tensor], rates: list[float], device: torch.device
) -> list[tuple[nn.Parameter, float]]:
    return [
        (nn.Parameter(tensor.to(device, copy=True)), rate)
        for tensor, rate in zip(tensors, rates, strict=True)
    ]
