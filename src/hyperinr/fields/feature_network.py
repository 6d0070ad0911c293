"""The part of a weight head that describes what a cell shows, with one feature for each of its weights."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from hyperinr.fields.tiling import in_batches

CELL = 8
"""The network's stride, in pixels."""
REACH = 3
"""Cells beyond its own that a feature sees."""
SIDE, ATOMS, CODE = 6, 96, 48  # a patch's side, the dictionary's size, and the numbers kept of its matches
WHITE_NUMBERS = 40
CONTRAST_FLOOR = 0.5  # of the mean length of a whitened patch; fainter patches are not amplified in full
THRESHOLD = 0.3


class PatchDictionary(nn.Module):
    """How well each neighbourhood matches some typical patches, at half the resolution.

    It is fitted in closed form, by `training.feature_start`, so no step pays for its gradients.
    """

    def __init__(self, channels: int) -> None:
        super().__init__()
        white = min(channels * SIDE**2, WHITE_NUMBERS)
        self.whiten = nn.Conv2d(channels, white, SIDE)
        self.atoms = nn.Conv2d(white, ATOMS, 1, bias=False)
        self.reduce = nn.Conv2d(ATOMS, CODE, 1)
        nn.init.normal_(self.atoms.weight)
        self.requires_grad_(False)

    def forward(self, pixels: Tensor) -> Tensor:
        cost = 8 * pixels.shape[2] * pixels.shape[3]  # its matches soon outgrow a CPU's cache
        with torch.autocast(pixels.device.type, enabled=False):  # whitening magnifies rounding
            return in_batches(
                lambda part: self.reduce(self.matches(pixels[part])), len(pixels), cost, pixels.device
            )

    def directions(self, pixels: Tensor) -> Tensor:
        """The whitened patch around each pixel, at about length 1."""
        padded = functional.pad(pixels, (SIDE // 2 - 1, SIDE // 2) * 2, mode="replicate")
        white = self.whiten(padded.contiguous(memory_format=torch.channels_last))
        length = torch.linalg.vector_norm(white.movedim(1, 3), dim=3)[:, None]
        return white * (length.square() + CONTRAST_FLOOR**2).rsqrt()

    def matches(self, pixels: Tensor) -> Tensor:
        hits = self.atoms(self.directions(pixels)).sub_(THRESHOLD).relu_()
        return functional.avg_pool2d(hits, 4, 2, padding=1, count_include_pad=False).add_(0.01).sqrt_()


class NormalisedLayer(nn.Module):
    """A convolution, batch normalisation and a ReLU. With no learned scale, a feature cannot fade away."""

    mean: Tensor
    variance: Tensor

    def __init__(self, inputs: int, outputs: int, kernel: int, stride: int = 1) -> None:
        super().__init__()
        self.filter = nn.Conv2d(inputs, outputs, kernel, bias=False)
        self.shift = nn.Parameter(torch.zeros(outputs))
        self.register_buffer("mean", torch.zeros(outputs))
        self.register_buffer("variance", torch.ones(outputs))
        self.stride, self.padding = stride, kernel // 2

    def forward(self, features: Tensor, learning: bool) -> Tensor:
        weight, shift = (one if learning else one.detach() for one in (self.filter.weight, self.shift))
        sums = functional.conv2d(features, weight, None, self.stride, self.padding)
        scale = torch.ones_like(shift)
        return functional.batch_norm(sums, self.mean, self.variance, scale, shift, learning).relu_()


class FeatureNetwork(nn.Module):
    """Centred pixels (batch, channels, height, width), in whole cells, to (batch, outputs, rows, columns).

    The second half of the outputs is what the same layers find in the mirror image.
    """

    def __init__(self, channels: int, outputs: int) -> None:
        super().__init__()
        self.outputs, narrow = outputs, round(outputs / 16)
        self.dictionary = PatchDictionary(channels)
        self.fine = NormalisedLayer(CODE, narrow, 3, stride=2)
        self.coarse = NormalisedLayer(narrow, 2 * narrow, 3, stride=2)
        self.deep = NormalisedLayer(2 * narrow, 2 * narrow, 3)
        self.wide = NormalisedLayer(2 * narrow, outputs // 2 - 5 * narrow, 1)

    def forward(self, pixels: Tensor) -> Tensor:
        fine, *others = self.layers(torch.cat([pixels, pixels.flip(3)]), learning=False)
        plain, mirrored = torch.cat([functional.avg_pool2d(fine, 2), *others], dim=1).chunk(2)
        return functional.pad(torch.cat([plain, mirrored.flip(3)], dim=1), (0, 0, 0, 0, 0, self.outputs % 2))

    def layers(self, pixels: Tensor, *, learning: bool) -> list[Tensor]:
        """Only a `learning` pass gives the parameters gradients, or lets images affect each other."""
        results = [self.dictionary(pixels)]
        for layer in self.fine, self.coarse, self.deep, self.wide:
            results.append(layer(results[-1], learning))
        return results[1:]


def fold_twins(grid: Tensor) -> Tensor:
    """Average each number of (batch, outputs, rows, columns) with its twin in the opposite column.

    Of a `FeatureNetwork`'s outputs, this leaves what an image and its mirror image have in common.
    """
    half = grid.shape[1] // 2
    return (grid[:, :half] + grid[:, half : 2 * half].flip(3)) / 2
