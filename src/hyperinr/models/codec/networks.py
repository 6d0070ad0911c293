"""The codec's two convolutional networks, which correct its linear path before and after the rounding.

They see only detail, and only their gates have biases. So they add nothing to flat colour.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from hyperinr.models.codec.quality import step_size
from hyperinr.models.codec.transform import PATCH, means_of, to_coefficients, to_pixels, with_means
from hyperinr.models.fused import convolve
from hyperinr.models.layers import Upsampling, shrunk

CORRECTION = 0.25  # in steps, for an output of 1
LARGEST_CORRECTION = 1.0  # in steps, so that the quality still holds on images unlike any in training


def _convolution(inputs: int, outputs: int, side: int, stride: int = 1) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, side, stride, (side - stride) // 2, bias=False)


class GatedBlock(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.gather, self.gate = _convolution(width, width, 3), nn.Conv2d(width, width, 1)
        self.mix = shrunk(_convolution(width, width, 1), 0.5)
        self.fineness = nn.Parameter(torch.zeros(width))

    def forward(self, features: Tensor, fineness: Tensor) -> Tensor:
        gathered = self.gather(features)
        shift = (fineness * self.fineness[:, None, None]).to(gathered.dtype)
        gate = convolve(gathered, self.gate.weight, self.gate.bias).add_(shift).sigmoid_()
        return convolve(gathered * gate, self.mix.weight, None, plus=features)


class Blocks(nn.ModuleList):
    def __init__(self, width: int, count: int) -> None:
        super().__init__(GatedBlock(width) for _ in range(count))

    def forward(self, features: Tensor, fineness: Tensor) -> Tensor:
        features = features.contiguous(memory_format=torch.channels_last)
        for block in self:
            features = block(features, fineness)
        return features


class Analysis(nn.Module):
    """Centred pixels to coefficients. Its blocks work at 1/2, 1/4 and 1/8 of the resolution."""

    def __init__(self, channels: int, width: int, blocks: Sequence[int]) -> None:
        super().__init__()
        widths, numbers = (width, 2 * width, 4 * width), channels * PATCH**2
        self.stems = nn.ModuleList(map(_convolution, (channels, *widths), widths, (4, 2, 2), (2, 2, 2)))
        self.from_coefficients = _convolution(2 * numbers, widths[-1], 1)
        self.blocks = nn.ModuleList(map(Blocks, widths, blocks))
        self.head = shrunk(_convolution(widths[-1], numbers, 1), 0.01)
        self.halo = 3 + _reach(blocks)  # in patches

    def forward(self, pixels: Tensor, fineness: Tensor) -> Tensor:
        """`fineness` is (batch, 1, 1, 1)."""
        coefficients, step = to_coefficients(pixels), step_size(fineness)
        features = _detail(pixels, step)
        for stem, blocks in zip(self.stems, self.blocks, strict=True):
            features = stem(features)
            if blocks is self.blocks[-1]:
                features = features + self.from_coefficients(_waves(coefficients, step))
            features = blocks(features, fineness)
        return coefficients + _correction(self.head(features), step)


class Synthesis(nn.Module):
    """Coefficients to centred pixels. It corrects the coefficients, and then the picture that they give."""

    def __init__(self, channels: int, width: int, blocks: Sequence[int]) -> None:
        super().__init__()
        widths, numbers = (width, 2 * width, 4 * width), channels * PATCH**2
        self.from_coefficients = _convolution(2 * numbers, widths[-1], 1)
        self.blocks = nn.ModuleList(map(Blocks, widths, blocks))
        self.to_coefficients = shrunk(_convolution(widths[-1], numbers, 1), 0.01)
        self.stems = nn.ModuleList(map(_convolution, (channels, channels), widths, (4, 6), (2, 4)))
        self.upsamplings = nn.ModuleList(map(Upsampling, widths[1:], widths))
        self.head = shrunk(Upsampling(width, channels), 0.01)
        self.halo = 5 + _reach(blocks)

    def forward(self, coefficients: Tensor, fineness: Tensor) -> Tensor:
        step = step_size(fineness)
        features = self.blocks[-1](self.from_coefficients(_waves(coefficients, step)), fineness)
        pixels = to_pixels(coefficients + _correction(self.to_coefficients(features), step))
        detail = _detail(pixels, step)
        for level in 1, 0:
            features = self.stems[level](detail) + self.upsamplings[level](features)
            features = self.blocks[level](features, fineness)
        return pixels + _correction(self.head(features), step)


def _reach(blocks: Sequence[int]) -> int:
    return -(-(blocks[0] + 2 * blocks[1]) // 4) + blocks[2]


def _correction(outputs: Tensor, step: Tensor) -> Tensor:
    return step * (CORRECTION * outputs).clamp(-LARGEST_CORRECTION, LARGEST_CORRECTION)


def _gain(step: Tensor) -> Tensor:
    """Halfway between counting in steps, as the errors do, and in pixel values, as the picture does."""
    return (0.1 * step).rsqrt()


def _detail(pixels: Tensor, step: Tensor) -> Tensor:
    smooth = functional.interpolate(functional.avg_pool2d(pixels, PATCH), scale_factor=PATCH, mode="bilinear")
    return ((pixels - smooth) * _gain(step)).contiguous(memory_format=torch.channels_last)


def _waves(coefficients: Tensor, step: Tensor) -> Tensor:
    """The coefficients, each mean less those around it, and how near each is to a whole step."""
    means = means_of(coefficients)
    around = functional.avg_pool2d(functional.pad(means, [1] * 4, mode="replicate"), 3, stride=1)
    waves = with_means(coefficients, means - around)
    return torch.cat([waves * (_gain(step) / 2), (waves.abs() / step).clamp(max=1)], dim=1)
