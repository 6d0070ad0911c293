"""The convolutional weight head of the `local` layout. It lives with fields, since .inr files carry it."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from hyperinr.fields.feature_network import REACH, FeatureNetwork
from hyperinr.fields.tiling import convolve_window
from hyperinr.fields.transform import PatchTransform

INPUT_GAIN = 4.0  # brings centred pixels to a deviation of about 1
OUTPUT_GAIN = 0.1  # keeps the blocks' corrections small beside the linear path
FEATURE_GAIN = 0.04  # with OUTPUT_GAIN, features are about as large as the linear path's part of a weight
FEATURE_MEAN = 0.3


class ResidualBlock(nn.Module):
    """A 3x3 filter, a ReLU and a mix of the channels. No normalisation, so tiles are independent.

    A depthwise filter is followed by a wide 1x1 layer. A dense one does more work in the same time on a CPU.
    """

    def __init__(self, width: int, dense: bool = False) -> None:
        super().__init__()
        self.gather = nn.Conv2d(width, width, 3, padding=1, groups=1 if dense else width, bias=dense)
        self.expand = nn.Identity() if dense else nn.Conv2d(width, 2 * width, 1)
        self.mix = shrunk(nn.Conv2d(width if dense else 2 * width, width, 1), 0.1)

    def forward(self, features: Tensor) -> Tensor:
        return self.mix(self.expand(self.gather(features)).relu_()).add_(features)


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
    dense: bool = False
    features: bool = False

    @property
    def margin(self) -> int:
        """Pixels around a cell that the first layer sees. Without `dense`, those in which it has a share."""
        return max(self.cell // 2, int(self.dense))


class CellGenerator(nn.Module):
    """Latent (batch, numbers, rows, columns) to weight deltas (batch, cell rows, cell columns, outputs).

    The transform first spreads the latent over the pixels. The blocks then see the same pattern wherever it
    lies in a patch, and learn several times faster than they do from the latent itself.
    """

    def __init__(self, shape: GeneratorShape) -> None:
        super().__init__()
        self.shape = shape
        window = (shape.cell + 2 * shape.margin) ** 2
        self.transform = None
        if shape.latent is not None:
            self.transform = PatchTransform(shape.channels, shape.patch, shape.latent)
            self.projection = nn.Linear(window, shape.outputs // shape.channels, bias=False)
        self.stem = nn.Linear(shape.channels * window, shape.width)
        self.blocks = nn.Sequential(*(ResidualBlock(shape.width, shape.dense) for _ in range(shape.blocks)))
        self.head = shrunk(nn.Conv2d(shape.width, shape.outputs, 1), 0.01)
        self.features = None
        if shape.features:
            self.features = FeatureNetwork(shape.channels, shape.outputs)
            self.feature_stem = nn.Conv2d(shape.outputs, shape.width, 1, bias=False)

    def forward(self, latent: Tensor) -> Tensor:
        pixels = latent if self.transform is None else self.transform.synthesise(latent)
        windows = self._windows(pixels)
        hidden = self.stem(INPUT_GAIN * windows.flatten(3)).permute(0, 3, 1, 2)
        if self.features is None:
            correction = self.head(self.blocks(hidden))
        else:  # the blocks see the features, to draw on them and to undo the harm they do to the picture
            features = self.features(pixels) - FEATURE_MEAN
            correction = self.head(self.blocks(hidden + self.feature_stem(features))).float()
            correction = correction.add(features, alpha=FEATURE_GAIN)
        correction = correction.permute(0, 2, 3, 1).float()
        if self.transform is None:
            return OUTPUT_GAIN * correction
        with torch.autocast(latent.device.type, enabled=False):
            return (windows @ self._flat_projection().T).flatten(3).add(correction, alpha=OUTPUT_GAIN)

    def window(self, latent: Tensor, rows: slice, columns: slice) -> Tensor:
        """The deltas of these cells, from only the part of the latent that reaches them."""
        per_vector = self.shape.patch // self.shape.cell
        lapping = -(-per_vector // 4) if self.transform else 0  # a quarter of a patch
        halo = self.shape.blocks + (REACH if self.features else 1) + lapping
        deltas = convolve_window(
            lambda part: self(part).movedim(3, 1), latent, (rows, columns), halo, outputs=per_vector
        )
        return deltas.movedim(1, 3)

    def _flat_projection(self) -> Tensor:
        """The projection, made to send a window's mean to the bias alone: flat colour shows no grid."""
        weight = self.projection.weight
        to_bias = functional.pad(weight.new_ones(1, 1), (0, 0, len(weight) - 1, 0)) / weight.shape[1]
        return weight - weight.mean(dim=1, keepdim=True) + to_bias

    def _windows(self, pixels: Tensor) -> Tensor:
        """The pixels around each cell: (batch, rows, columns, channels, window)."""
        cell, margin = self.shape.cell, self.shape.margin
        side, padded = cell + 2 * margin, functional.pad(pixels, [margin] * 4, mode="replicate")
        return padded.unfold(2, side, cell).unfold(3, side, cell).permute(0, 2, 3, 1, 4, 5).flatten(4)
