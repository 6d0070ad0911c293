"""The `local` layout: a grid of short latent vectors, and a convolutional head for each cell's last layer."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from hyperinr.fields.generator import (
    INPUT_GAIN,
    OUTPUT_GAIN,
    CellGenerator,
    GeneratorShape,
    ResidualBlock,
    shrunk,
)
from hyperinr.fields.tiling import TILE, assemble, convolve_window, cover
from hyperinr.fields.weights import GeneratedWeights
from hyperinr.settings.model import Architecture

EMBEDDING = 128


class Prefilter(nn.Module):
    """Residual blocks that move what the transform would drop into what it keeps."""

    def __init__(self, channels: int, cell: int, width: int, blocks: int) -> None:
        super().__init__()
        self.correction = nn.Sequential(
            nn.PixelUnshuffle(cell),
            nn.Conv2d(channels * cell**2, width, 1),
            *(ResidualBlock(width) for _ in range(blocks)),
            shrunk(nn.Conv2d(width, channels * cell**2, 1), 0.01),
            nn.PixelShuffle(cell),
        )

    def forward(self, centred: Tensor) -> Tensor:
        scaled = (INPUT_GAIN * centred).contiguous(memory_format=torch.channels_last)
        return centred.add(self.correction(scaled), alpha=OUTPUT_GAIN)


class LocalLayout(nn.Module):
    def __init__(self, architecture: Architecture, channels: int, layers: list[Tensor]) -> None:
        super().__init__()
        reconstructs = architecture.task == "reconstruction"
        self.generator = CellGenerator(
            GeneratorShape(
                channels,
                cell=architecture.cell if reconstructs else 1,
                patch=architecture.patch if reconstructs else 1,
                latent=architecture.latent if reconstructs else None,
                width=architecture.width,
                blocks=architecture.blocks,
                outputs=layers[-1].numel(),
                dense=architecture.dense,
                features=architecture.features,
            )
        )
        self.cell: int | None = self.generator.shape.cell
        blocks = architecture.encoder_blocks if reconstructs else 0
        self.prefilter = (
            Prefilter(channels, architecture.cell, architecture.width, blocks) if blocks else nn.Identity()
        )
        self.halo = -(
            -(blocks * architecture.cell + architecture.patch // 4) // architecture.patch
        )  # in patches
        self.projector = None  # used by the contrastive loss alone
        if (features := self.generator.features) is not None:
            width = len(features.wide.shift)
            self.projector = nn.Sequential(
                nn.Linear(width, width, bias=False),
                nn.BatchNorm1d(width, track_running_stats=False),
                nn.ReLU(),
                nn.Linear(width, EMBEDDING),
            )

    def encode(self, images: Tensor) -> Tensor:
        """(batch, channels, height, width) of any size to (batch, latent, rows, columns)."""
        transform = self.generator.transform
        if transform is None:  # super-resolution needs no bottleneck
            return images - 0.5

        def encode_part(part: Tensor) -> Tensor:
            overhang = (0, -part.shape[3] % transform.patch, 0, -part.shape[2] % transform.patch)
            whole = functional.pad(part, overhang, mode="replicate") if any(overhang) else part
            return transform.analyse(self.prefilter(whole - 0.5))

        def encode_tile(*tile: range) -> Tensor:
            return convolve_window(encode_part, images, tile, self.halo, inputs=transform.patch)

        rows, columns = cover((images.shape[2], images.shape[3]), transform.patch)
        return assemble(encode_tile, range(rows), range(columns), TILE // transform.patch)

    @torch.no_grad()
    def kept_pixels(self, images: Tensor) -> Tensor:
        """What the weight head sees of these images: the centred pixels that their latents stand for."""
        assert self.generator.transform is not None
        pixels = self.generator.transform.synthesise(self.encode(images))
        return pixels[..., : images.shape[2], : images.shape[3]]

    def latent_shape(self, size: tuple[int, int]) -> tuple[int, ...]:
        shape = self.generator.shape
        return shape.latent or shape.channels, *cover(size, shape.patch)

    def covered_size(self, latent: Tensor) -> tuple[int, int]:
        return latent.shape[-2] * self.generator.shape.patch, latent.shape[-1] * self.generator.shape.patch

    def weights(self, base: list[Tensor], latent: Tensor, size: tuple[int, int]) -> GeneratedWeights:
        return GeneratedWeights(base, self.generator, latent, size)

    def unflattened(self) -> dict[Tensor, tuple[int, int, int]]:
        return {}
