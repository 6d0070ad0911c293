"""The `local` hypernetwork for inpainting: the upscaler's, which also sees the mask.

filled image + mask -> residual blocks -> each hidden pixel's last layer

A known pixel's last layer is zero, so the field gives that pixel back exactly.
"""

from dataclasses import replace

import torch
from torch import Tensor

from hyperinr.io.images.masks import filled
from hyperinr.models.architecture import Architecture
from hyperinr.models.layers import INPUT_GAIN
from hyperinr.models.local_upscaler import LocalUpscaler, PixelDecoder
from hyperinr.registry import register


@register("holes")
class HoleDecoder(PixelDecoder):
    def hidden(self, pixels: Tensor) -> Tensor:
        return super().hidden(pixels) * (pixels[:, -1:] > 0)


@register("local/inpainting")
class LocalInpainter(LocalUpscaler):
    """For inpainting: convolutions on the image and its mask give a cell for each hidden pixel."""

    sees_holes = True

    def build(self, layers: list[Tensor]) -> None:
        self.decoder = HoleDecoder(replace(self.decoder_shape(layers), channels=self.channels + 1))

    def to_latent(self, images: Tensor) -> Tensor:
        return torch.cat([filled(images) - 0.5, (2 * images[:, :1].isnan() - 1) / INPUT_GAIN], dim=1)

    @classmethod
    def objection(cls, architecture: Architecture, side: int | None = None) -> str | None:
        return "coarse_blocks is not a setting of inpainting" if architecture.settings.coarse_blocks else None

    def rates(self) -> dict[Tensor, float]:
        """What every cell would get stays at zero."""
        assert self.decoder.head.bias is not None
        return super().rates() | {self.base[-1]: 0.0, self.decoder.head.bias: 0.0}
