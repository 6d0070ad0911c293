"""The `local` layout: a grid of short latent vectors, and a convolutional head for each cell's last layer."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from hyperinr.fields.generator import INPUT_GAIN, CellGenerator, GeneratorShape, ResidualBlock, shrunk
from hyperinr.fields.tiling import TILE, assemble, convolve_window, cover
from hyperinr.fields.weights import GeneratedWeights
from hyperinr.settings.model import Architecture

CORRECTION_GAIN = 0.03


class PatchEncoder(nn.Module):
    """A lapped linear map from pixels to one vector a patch, with residual blocks beside it."""

    def __init__(self, architecture: Architecture, channels: int) -> None:
        super().__init__()
        self.patch, self.halo = architecture.patch, architecture.encoder_blocks + 1
        self.analysis = nn.Conv2d(channels * self.patch**2, architecture.latent, 3, padding=1, bias=False)
        self.correction = None
        if architecture.encoder_blocks:
            stride = self.patch // 2 if self.patch % 2 == 0 else self.patch
            width, rest = 2 * architecture.width, self.patch // stride
            self.correction = nn.Sequential(
                nn.Conv2d(channels, width, stride, stride),
                *(ResidualBlock(width) for _ in range(architecture.encoder_blocks)),
                shrunk(nn.Conv2d(width, architecture.latent, rest, rest), 0.01),
            )

    def forward(self, images: Tensor) -> Tensor:
        """(batch, channels, height, width) of any size to (batch, latent, rows, columns)."""
        rows, columns = cover((images.shape[2], images.shape[3]), self.patch)

        def encode_tile(*tile: range) -> Tensor:
            return convolve_window(self._encode, images, tile, self.halo, inputs=self.patch)

        return assemble(encode_tile, range(rows), range(columns), TILE // self.patch)

    def _encode(self, images: Tensor) -> Tensor:
        overhang = (0, -images.shape[3] % self.patch, 0, -images.shape[2] % self.patch)
        centred = (functional.pad(images, overhang, mode="replicate") if any(overhang) else images) - 0.5
        centred = centred.contiguous(memory_format=torch.channels_last)
        with torch.autocast(images.device.type, enabled=False):
            latent = self.analysis(functional.pixel_unshuffle(centred, self.patch))
        if self.correction is None:
            return latent
        return latent.add(self.correction(INPUT_GAIN * centred), alpha=CORRECTION_GAIN)


class WholeImage(nn.Module):
    """Super-resolution needs no bottleneck: its latent is the low-resolution image."""

    def forward(self, images: Tensor) -> Tensor:
        return images - 0.5


class LocalLayout(nn.Module):
    def __init__(self, architecture: Architecture, channels: int, layers: list[Tensor]) -> None:
        super().__init__()
        reconstructs = architecture.task == "reconstruction"
        self.encoder = PatchEncoder(architecture, channels) if reconstructs else WholeImage()
        self.generator = CellGenerator(
            GeneratorShape(
                channels,
                cell=architecture.cell if reconstructs else 1,
                patch=architecture.patch if reconstructs else 1,
                latent=architecture.latent if reconstructs else None,
                width=architecture.width,
                blocks=architecture.blocks,
                outputs=layers[-1].numel(),
            )
        )
        self.cell: int | None = self.generator.shape.cell

    def latent_shape(self, size: tuple[int, int]) -> tuple[int, ...]:
        shape = self.generator.shape
        return shape.latent or shape.channels, *cover(size, shape.patch)

    def covered_size(self, latent: Tensor) -> tuple[int, int]:
        return latent.shape[-2] * self.generator.shape.patch, latent.shape[-1] * self.generator.shape.patch

    def weights(self, base: list[Tensor], latent: Tensor, size: tuple[int, int]) -> GeneratedWeights:
        return GeneratedWeights(base, self.generator, latent, size)
