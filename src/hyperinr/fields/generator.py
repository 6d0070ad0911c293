"""The convolutional weight head of the `local` layout. It lives with fields, since .inr files carry it."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from hyperinr.fields.tiling import convolve_window

INPUT_GAIN = 4.0  # brings centred pixels to a deviation of about 1
OUTPUT_GAIN = 0.1  # keeps the blocks' corrections small beside the linear path


class ResidualBlock(nn.Module):
    """No normalisation, so a tile's result does not depend on the rest of the image."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.gather = nn.Conv2d(width, width, 3, padding=1)
        self.mix = shrunk(nn.Conv2d(width, width, 1), 0.1)

    def forward(self, features: Tensor) -> Tensor:
        return features + self.mix(self.gather(features).relu_())


@torch.no_grad()
def shrunk(layer: nn.Conv2d, factor: float) -> nn.Conv2d:
    """Start a layer near zero, so that the network starts near its linear path."""
    for name, parameter in layer.named_parameters():
        parameter.mul_(factor if name == "weight" else 0)
    return layer


@dataclass(frozen=True)
class GeneratorShape:
    channels: int
    cell: int
    """Side of a cell in pixels."""
    patch: int
    """Side in pixels of what one latent vector stands for; a multiple of `cell`."""
    latent: int | None
    """Numbers in a latent vector, or None when the latent is the centred image, one cell a pixel."""
    width: int
    blocks: int
    outputs: int
    """Weights of one cell."""


class CellGenerator(nn.Module):
    """Latent (batch, numbers, rows, columns) to weight deltas (batch, outputs, cell rows, cell columns).

    A lapped linear map first spreads the latent over the pixels. The blocks then see the same pattern
    wherever it lies in a patch, and learn several times faster than they do from the latent itself.
    """

    def __init__(self, shape: GeneratorShape) -> None:
        super().__init__()
        self.shape = shape
        window = shape.cell + 2 * (shape.cell // 2)  # the pixels in which a cell has a share
        if shape.latent is not None:
            self.synthesis = nn.Conv2d(
                shape.latent, shape.channels * shape.patch**2, 3, padding=1, bias=False
            )
            self.projection = nn.Conv2d(shape.channels, shape.outputs, window, shape.cell, bias=False)
        self.stem = nn.Conv2d(shape.channels, shape.width, window, shape.cell)
        self.blocks = nn.Sequential(*(ResidualBlock(shape.width) for _ in range(shape.blocks)))
        self.head = shrunk(nn.Conv2d(shape.width, shape.outputs, 1), 0.01)

    def forward(self, latent: Tensor) -> Tensor:
        shape, exact = self.shape, torch.autocast(latent.device.type, enabled=False)
        with exact:  # the linear path carries the signal, for which bfloat16 is too coarse
            pixels = (
                latent
                if shape.latent is None
                else functional.pixel_shuffle(self.synthesis(latent), shape.patch)
            )
            pixels = functional.pad(pixels, [shape.cell // 2] * 4, mode="replicate")
            pixels = pixels.contiguous(memory_format=torch.channels_last)
            linear = None if shape.latent is None else self.projection(pixels)
        correction = self.head(self.blocks(self.stem(INPUT_GAIN * pixels))).float()
        return OUTPUT_GAIN * correction if linear is None else linear.add(correction, alpha=OUTPUT_GAIN)

    def window(self, latent: Tensor, rows: slice, columns: slice) -> Tensor:
        """The deltas of these cells, from only the part of the latent that reaches them."""
        per_vector = self.shape.patch // self.shape.cell
        halo = self.shape.blocks + 1 + per_vector
        return convolve_window(self, latent, (rows, columns), halo, outputs=per_vector)
