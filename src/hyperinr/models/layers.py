"""What the hypernetworks of grid fields share: convolutional blocks, and a decoder of the cells' weights."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional

from hyperinr.inr.field import Field, Size
from hyperinr.inr.folding import shuffle_pixels
from hyperinr.inr.grid import GridField
from hyperinr.inr.tiling import convolve_window, cover
from hyperinr.inr.weights import Factors, GeneratedWeights
from hyperinr.models.fused import convolve
from hyperinr.models.hypernetwork import Hypernetwork
from hyperinr.models.pointwise import Pointwise
from hyperinr.registry import Registry

INPUT_GAIN = 4.0  # brings centred pixels to a deviation of about 1
OUTPUT_GAIN = 0.1  # keeps the blocks' corrections small beside the linear path


class ResidualBlock(nn.Module):
    """A 3x3 filter, a ReLU and a mix of the channels. No normalisation, so tiles are independent.

    A depthwise filter is followed by a wide 1x1 layer. A dense one does more work in the same time on a CPU.
    """

    def __init__(self, width: int, dense: bool = False) -> None:
        super().__init__()
        self.gather = nn.Conv2d(width, width, 3, padding=1, groups=1 if dense else width, bias=dense)
        self.expand = nn.ReLU(inplace=True) if dense else Pointwise(width, 2 * width, relu=True)
        self.mix = shrunk(Pointwise(width if dense else 2 * width, width), 0.1)

    def forward(self, features: Tensor) -> Tensor:
        return self.mix(self.expand(self.gather(features))).add_(features)


class Upsampling(nn.Conv2d):
    """To twice the resolution, with no bias."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, 4 * outputs, 1, bias=False)

    def forward(self, features: Tensor) -> Tensor:
        return shuffle_pixels(convolve(features, self.weight, None), 2)


@torch.no_grad()
def shrunk(layer: nn.Conv2d, factor: float) -> nn.Conv2d:
    """Start a layer near zero, so that the network starts near its linear path."""
    for name, parameter in layer.named_parameters():
        parameter.mul_(factor if name == "weight" else 0)
    return layer


@dataclass(frozen=True)
class DecoderShape:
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
    dense: bool = False
    coarse_blocks: int = 0

    @property
    def window(self) -> int:
        return (self.cell + 2 * self.margin) ** 2

    @property
    def margin(self) -> int:
        """Pixels around a cell that the first layer sees. Without `dense`, those in which it has a share."""
        return max(self.cell // 2, int(self.dense))


class CellDecoder(nn.Module):
    """Latent (batch, numbers, rows, columns) to weight deltas (batch, cell rows, cell columns, outputs).

    An .inr file carries a registered decoder and the latent, which are smaller than the weights.
    """

    registry: ClassVar[Registry["CellDecoder"]] = Registry("decoder", "hyperinr.models")
    name: ClassVar[str]

    def __init__(self, shape: DecoderShape) -> None:
        super().__init__()
        self.shape, self.cell = shape, shape.cell
        self.halo = shape.blocks + 1  # the cells around its own that a cell's weights depend on
        self.period = 1  # a window of the latent must begin at a multiple of this
        self.build()

    def build(self) -> None:
        shape = self.shape
        self.stem = nn.Linear(shape.channels * shape.window, shape.width)
        self.blocks = nn.Sequential(*(ResidualBlock(shape.width, shape.dense) for _ in range(shape.blocks)))
        self.head = shrunk(Pointwise(shape.width, shape.outputs), 0.01)

    def window(self, latent: Tensor, rows: slice, columns: slice) -> Tensor:
        """The deltas of these cells, from only the part of the latent that reaches them."""
        return self.in_window(lambda part: self(part).movedim(3, 1), latent, rows, columns).movedim(1, 3)

    def in_window(self, network: Callable[[Tensor], Tensor], latent: Tensor, *window: slice) -> Tensor:
        cells = self.period * self.shape.patch // self.cell
        return convolve_window(network, latent, window, self.halo, inputs=self.period, outputs=cells)

    def factors(self, latent: Tensor, rows: slice, columns: slice, base: Tensor) -> Factors | None:
        return None

    def over_windows(self, pixels: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        """A linear layer on `windows_of(pixels)`, as a convolution: (batch, outputs, rows, columns)."""
        channels, margin = self.shape.channels, self.shape.margin
        padded = functional.pad(pixels, [margin] * 4, mode="replicate")
        kernel = weight.reshape(-1, channels, *[self.cell + 2 * margin] * 2)
        return functional.conv2d(
            padded.contiguous(memory_format=torch.channels_last), kernel, bias, self.cell
        )

    def stem_of(self, windows: Tensor) -> Tensor:
        return self.stem(INPUT_GAIN * windows.flatten(3)).permute(0, 3, 1, 2)

    def windows_of(self, pixels: Tensor) -> Tensor:
        """The pixels around each cell: (batch, rows, columns, channels, window)."""
        cell, margin = self.shape.cell, self.shape.margin
        side, padded = cell + 2 * margin, functional.pad(pixels, [margin] * 4, mode="replicate")
        return padded.unfold(2, side, cell).unfold(3, side, cell).permute(0, 2, 3, 1, 4, 5).flatten(4)


class GridHypernetwork(Hypernetwork):
    """Takes images of any size. Its `decoder` gives each cell a last layer, and the others are shared."""

    takes_any_size = True
    train_keys = frozenset({"crop"})
    decoder: CellDecoder

    def to_field(self, latent: Tensor, size: Size) -> Field:
        weights = GeneratedWeights(list(self.base), self.decoder, latent, size)
        return GridField(self.mlp, weights, size, self.decoder.cell)

    def latent_shape(self, size: Size) -> tuple[int, ...]:
        shape = self.decoder.shape
        return shape.latent or shape.channels, *cover(size, shape.patch)

    def covered_size(self, latent: Tensor) -> Size:
        return latent.shape[-2] * self.decoder.shape.patch, latent.shape[-1] * self.decoder.shape.patch
