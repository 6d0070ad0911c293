"""The `local` hypernetwork for residual tasks: a cell for each input pixel, and no bottleneck.

low-resolution image -> residual blocks -> each cell's last layer
"""

import torch
from pydantic import Field
from torch import Tensor

from hyperinr.inr.tiling import convolve_window
from hyperinr.inr.weights import Factors, with_ones
from hyperinr.models.layers import INPUT_GAIN, OUTPUT_GAIN, CellDecoder, DecoderShape, GridHypernetwork
from hyperinr.registry import register
from hyperinr.settings.section import Section


@register("pixels")
class PixelDecoder(CellDecoder):
    def forward(self, pixels: Tensor) -> Tensor:
        return OUTPUT_GAIN * self.head(self.hidden(pixels)).permute(0, 2, 3, 1).float()

    def hidden(self, pixels: Tensor) -> Tensor:
        return self.blocks(self.over_windows(INPUT_GAIN * pixels, self.stem.weight, self.stem.bias))

    def head_on(self, base: Tensor) -> Tensor:
        """(*base.shape, width + 1): from `hidden` and a 1 to `base` plus the deltas."""
        weight, bias = (OUTPUT_GAIN * part.reshape(*base.shape, -1) for part in self.head.parameters())
        return torch.cat([weight, bias + base[..., None]], dim=2)

    def factors(self, latent: Tensor, rows: slice, columns: slice, base: Tensor) -> Factors:
        return with_ones(convolve_window(self.hidden, latent, (rows, columns), self.halo)), self.head_on(base)


@register("local/residual")
class LocalUpscaler(GridHypernetwork):
    """For super-resolution: convolutions give the weights of a cell for each input pixel."""

    decoder: PixelDecoder

    class Settings(Section):
        width: int = Field(32, ge=8, le=2048, multiple_of=8)
        """Channels of the blocks."""
        blocks: int = Field(3, ge=0, le=64)
        """Residual blocks."""
        dense: bool = False
        """Dense 3x3 filters, which beat depthwise ones at equal time."""

    def build(self, layers: list[Tensor]) -> None:
        self.decoder = PixelDecoder(self.decoder_shape(layers))

    def decoder_shape(self, layers: list[Tensor]) -> DecoderShape:
        own = self.settings.model_dump()
        return DecoderShape(self.channels, cell=1, patch=1, latent=None, outputs=layers[-1].numel(), **own)

    def to_latent(self, images: Tensor) -> Tensor:
        return images - 0.5
