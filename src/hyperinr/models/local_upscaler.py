"""The `local` hypernetwork for residual tasks: a cell for each input pixel, and no bottleneck.

low-resolution image -> residual blocks -> each cell's last layer
"""

from pydantic import Field
from torch import Tensor

from hyperinr.models.layers import OUTPUT_GAIN, CellDecoder, DecoderShape, GridHypernetwork
from hyperinr.registry import register
from hyperinr.settings.section import Section


@register("pixels")
class PixelDecoder(CellDecoder):
    def forward(self, pixels: Tensor) -> Tensor:
        hidden = self.blocks(self.stem_of(self.windows_of(pixels)))
        return OUTPUT_GAIN * self.head(hidden).permute(0, 2, 3, 1).float()


@register("local/residual")
class LocalUpscaler(GridHypernetwork):
    """For super-resolution: convolutions give the weights of a cell for each input pixel."""

    class Settings(Section):
        width: int = Field(32, ge=8, le=2048, multiple_of=8)
        """Channels of the blocks."""
        blocks: int = Field(3, ge=0, le=64)
        """Residual blocks."""
        dense: bool = False
        """Dense 3x3 filters, which beat depthwise ones at equal time."""

    def build(self, layers: list[Tensor]) -> None:
        own = self.settings.model_dump()
        shape = DecoderShape(self.channels, cell=1, patch=1, latent=None, outputs=layers[-1].numel(), **own)
        self.decoder = PixelDecoder(shape)

    def to_latent(self, images: Tensor) -> Tensor:
        return images - 0.5
