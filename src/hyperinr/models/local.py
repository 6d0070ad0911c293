"""The `local` hypernetwork: a latent vector for each patch, and a last layer for each cell of a few pixels.

    image -> residual blocks -> patch components -> LATENT -> their transpose -> residual blocks -> weights
                                                                      +--------- projection ---------^

The lower path is linear, and starts as PCA. Nothing is normalised, so an image can be cut into tiles.
"""

from collections.abc import Callable, Iterator
from typing import Any, ClassVar, Self

import torch
from pydantic import Field, model_validator
from torch import Tensor, nn
from torch.nn import functional

from hyperinr.inr.blending import reach
from hyperinr.inr.field import Size
from hyperinr.inr.tiling import TILE, assemble, convolve_window, cover
from hyperinr.models.architecture import Architecture
from hyperinr.models.hypernetwork import TrainingImages
from hyperinr.models.layers import (
    INPUT_GAIN,
    OUTPUT_GAIN,
    CellDecoder,
    DecoderShape,
    GridHypernetwork,
    ResidualBlock,
    shrunk,
)
from hyperinr.models.patch_transform import PatchTransform
from hyperinr.models.pointwise import Pointwise
from hyperinr.registry import register
from hyperinr.settings.model import TrainSettings
from hyperinr.settings.section import Section

PATCHES_PER_NUMBER = 32
DETAIL_FLOOR = 0.02
RIDGE = 3e-3


class LocalSettings(Section):
    latent: int = Field(96, ge=1, le=65_536)
    """Numbers kept for each patch."""
    patch: int = Field(16, ge=4, le=128, multiple_of=2)
    """Side of a patch in pixels. A larger one scores better at one latent size, most on aligned images."""
    cell: int = Field(2, ge=1, le=32)
    """Side of a cell in pixels."""
    width: int = Field(32, ge=8, le=2048, multiple_of=8)
    """Channels of the blocks."""
    blocks: int = Field(3, ge=0, le=64)
    """Residual blocks after the latent."""
    encoder_blocks: int = Field(2, ge=0, le=64)
    """Residual blocks before it."""

    @model_validator(mode="after")
    def _cells_fill_patches(self) -> Self:
        if self.patch % self.cell:
            raise ValueError(f"patch ({self.patch}) must be a multiple of cell ({self.cell})")
        return self


class Prefilter(nn.Module):
    """Residual blocks that move what the transform would drop into what it keeps."""

    def __init__(self, channels: int, cell: int, width: int, blocks: int) -> None:
        super().__init__()
        self.correction = nn.Sequential(
            nn.PixelUnshuffle(cell),
            Pointwise(channels * cell**2, width),
            *(ResidualBlock(width) for _ in range(blocks)),
            shrunk(Pointwise(width, channels * cell**2), 0.01),
            nn.PixelShuffle(cell),
        )

    def forward(self, centred: Tensor) -> Tensor:
        scaled = (INPUT_GAIN * centred).contiguous(memory_format=torch.channels_last)
        return centred.add(self.correction(scaled), alpha=OUTPUT_GAIN)


@register("patches")
class PatchDecoder(CellDecoder):
    """The transform first spreads the latent over the pixels.

    The blocks then see the same pattern wherever it lies in a patch, and learn several times faster than they
    do from the latent itself.
    """

    def build(self) -> None:
        shape = self.shape
        assert shape.latent is not None
        self.transform = PatchTransform(shape.channels, shape.patch, shape.latent)
        self.projection = nn.Linear(shape.window, shape.outputs // shape.channels, bias=False)
        self.halo += -(-shape.patch // shape.cell // 4)  # patches overlap by a quarter
        super().build()

    def forward(self, latent: Tensor) -> Tensor:
        pixels = self.transform.synthesise(latent)
        windows = self.windows_of(pixels)
        correction = self.correction(self.stem_of(windows), pixels).permute(0, 2, 3, 1).float()
        with torch.autocast(latent.device.type, enabled=False):
            return (windows @ self._flat_projection().T).flatten(3).add(correction, alpha=OUTPUT_GAIN)

    def correction(self, hidden: Tensor, pixels: Tensor) -> Tensor:
        return self.head(self.blocks(hidden))

    def _flat_projection(self) -> Tensor:
        """The projection, made to send a window's mean to the bias alone: flat colour shows no grid."""
        weight = self.projection.weight
        to_bias = functional.pad(weight.new_ones(1, 1), (0, 0, len(weight) - 1, 0)) / weight.shape[1]
        return weight - weight.mean(dim=1, keepdim=True) + to_bias


@register("local")
class Local(GridHypernetwork):
    """A latent vector for each patch gives the last layer of each cell in it."""

    Settings = LocalSettings
    Decoder: ClassVar[type[PatchDecoder]] = PatchDecoder
    decoder: PatchDecoder

    def build(self, layers: list[Tensor]) -> None:
        own, channels = self.settings, self.channels
        shape = DecoderShape(
            channels, own.cell, own.patch, own.latent, own.width, own.blocks, layers[-1].numel()
        )
        self.decoder = self.Decoder(shape)
        blocks = own.encoder_blocks
        self.prefilter = Prefilter(channels, own.cell, own.width, blocks) if blocks else nn.Identity()
        self.halo = -(-(blocks * own.cell + own.patch // 4) // own.patch)  # in patches
        layers[-1].zero_()  # the cells' weights then come from the linear path alone

    def to_latent(self, images: Tensor) -> Tensor:
        """(batch, channels, height, width) of any size to (batch, latent, rows, columns)."""
        patch = self.settings.patch

        def encode_part(part: Tensor) -> Tensor:
            overhang = (0, -part.shape[3] % patch, 0, -part.shape[2] % patch)
            whole = functional.pad(part, overhang, mode="replicate") if any(overhang) else part
            return self.decoder.transform.analyse(self.prefilter(whole - 0.5))

        def encode_tile(*tile: range) -> Tensor:
            return convolve_window(encode_part, images, tile, self.halo, inputs=patch)

        rows, columns = cover((images.shape[2], images.shape[3]), patch)
        return assemble(encode_tile, range(rows), range(columns), TILE // patch)

    @torch.no_grad()
    def initialise(self, images: TrainingImages, train: TrainSettings) -> None:
        """Fit the transform, and make the field give back what the transform keeps."""
        self.fit_transform(images)
        # The matrix that fits a cell's last layer to the pixels in its reach, channel by channel.
        units, shares = self.units_in_reach()
        weighted = units * shares
        gram = weighted @ units.T
        damping = torch.full_like(gram[0], RIDGE) * gram.diagonal().mean()
        damping[-1] *= 1e-3  # the bias is all but free, so that it alone takes the mean
        self.decoder.projection.weight.copy_(torch.linalg.solve(gram + damping.diag(), weighted))

    @torch.no_grad()
    def fit_transform(self, images: TrainingImages) -> None:
        transform, size = self.decoder.transform, self.image_size[0]
        numbers = PATCHES_PER_NUMBER * transform.components.shape[1]
        wanted = max(numbers // max(size // transform.patch, 1) ** 2, 1000)

        def batches() -> Iterator[Tensor]:
            for batch in images(wanted, 2**19):
                whole = functional.pad(batch, (0, -size % transform.patch) * 2, mode="replicate")
                # The loss counts every image alike, so busy ones must not decide the components.
                detail = whole.diff(dim=3).square().mean(dim=(1, 2, 3), keepdim=True).sqrt()
                yield (whole - 0.5) / (detail + DETAIL_FLOOR)

        transform.fit(batches)

    def units_in_reach(self) -> tuple[Tensor, Tensor]:
        """A cell's last units at the pixels that it reaches (units + 1, pixels), and its share of each."""
        cell = self.settings.cell
        fractions = (torch.arange(cell, device=self.device) + (cell + 1) % 2 / 2) / cell
        coords, shares = (both.flatten()[cell % 2 :] for both in reach(fractions))
        points = torch.stack(torch.meshgrid(coords, coords, indexing="xy")).flatten(1)
        return self.mlp.last_units(list(self.base)[:-1], points), torch.outer(shares, shares).flatten()

    def closed_form_parameters(self) -> list[nn.Parameter]:
        return [self.decoder.transform.components]

    def rates(self) -> dict[Tensor, float]:
        return super().rates() | {self.decoder.projection.weight: 0.2}  # it carries the whole signal

    def replayed(self, size: Size | None) -> Callable[[Tensor], Tensor]:
        from hyperinr.models.runtime import on_runtime  # which imports this module

        return on_runtime(self, size, super().replayed(size))

    @classmethod
    def objection(cls, architecture: Architecture, side: int | None = None) -> str | None:
        own = architecture.settings
        if side and own.cell > side:
            return f"cell is larger than the {side} px images that it trains on"
        if side and own.latent > 3 * own.patch**2:
            return f"latent is more than the {3 * own.patch**2} numbers in a patch"
        return None

    def describe(self) -> dict[str, Any]:
        own = self.settings
        return super().describe() | {
            "latent": f"{own.latent} numbers for each {own.patch}x{own.patch} pixels"
        }
