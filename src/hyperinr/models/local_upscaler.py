"""The `local` hypernetwork for residual tasks: a cell for each input pixel, and no bottleneck.

low-resolution image -> residual blocks -> each cell's last layer
"""

from typing import Self

import torch
from pydantic import Field, model_validator
from torch import Tensor, nn
from torch.nn import functional

from hyperinr.inr.weights import Factors, with_ones
from hyperinr.models.devices import inference_precision
from hyperinr.models.fused import convolve
from hyperinr.models.layers import (
    INPUT_GAIN,
    OUTPUT_GAIN,
    CellDecoder,
    DecoderShape,
    GridHypernetwork,
    Upsampling,
    shrunk,
)
from hyperinr.registry import register
from hyperinr.settings.section import Section


@register("pixels")
class PixelDecoder(CellDecoder):
    def forward(self, pixels: Tensor) -> Tensor:
        return OUTPUT_GAIN * self.head(self.hidden(pixels).float()).permute(0, 2, 3, 1).float()

    def hidden(self, pixels: Tensor) -> Tensor:
        return self.blocks(self.over_windows(INPUT_GAIN * pixels, self.stem.weight, self.stem.bias))

    def features(self, pixels: Tensor) -> Tensor:
        return with_ones(self.hidden(pixels))

    def head_on(self, base: Tensor) -> Tensor:
        """(*base.shape, features): from `features` to `base` plus the deltas."""
        weight, bias = (OUTPUT_GAIN * part.reshape(*base.shape, -1) for part in self.head.parameters())
        return torch.cat([weight, bias + base[..., None]], dim=2)

    def factors(self, latent: Tensor, rows: slice, columns: slice, base: Tensor) -> Factors:
        return self.in_window(self.features, latent, rows, columns), self.head_on(base)


class DetailBlock(nn.Module):
    """A dense residual block that turns zeros into zeros."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.gather = nn.Conv2d(width, width, 3, padding=1)
        self.mix = shrunk(nn.Conv2d(width, width, 1, bias=False), 0.1)

    def forward(self, features: Tensor) -> Tensor:
        assert self.gather.bias is not None
        at_rest = (self.mix.weight.flatten(1) * self.gather.bias.relu()).sum(dim=1)
        gathered = convolve(features, self.gather.weight, self.gather.bias, relu=True)
        return convolve(gathered, self.mix.weight, -at_rest, plus=features)


@register("details")
class DetailDecoder(PixelDecoder):
    """A U-Net of two levels that sees only differences between pixels.

    Flat colour gives no features, so it stays flat. Rounding errors grow with the detail, which hides them,
    so it can run in bfloat16.
    """

    def build(self) -> None:
        shape, width = self.shape, self.shape.width
        self.stem = nn.Linear(shape.channels * shape.window, width, bias=False)
        self.blocks = nn.Sequential(*(DetailBlock(width) for _ in range(shape.blocks)))
        self.coarse = nn.Sequential(
            nn.Conv2d(width, 2 * width, 2, stride=2, bias=False),
            *(DetailBlock(2 * width) for _ in range(shape.coarse_blocks)),
            shrunk(Upsampling(2 * width, width), 0.3),
        )
        self.head = shrunk(nn.Conv2d(width, shape.outputs, 1, bias=False), 0.01)
        self.halo += 2 * shape.coarse_blocks + 1
        self.period = 2

    def hidden(self, pixels: Tensor) -> Tensor:
        height, width = pixels.shape[2:]
        even = functional.pad(pixels, (0, width % 2, 0, height % 2), mode="replicate")
        taps = self.stem.weight.unflatten(1, (self.shape.channels, -1))
        with torch.autocast(pixels.device.type, enabled=False):
            features = self.over_windows(even, 2 * INPUT_GAIN * (taps - taps.mean(dim=2, keepdim=True)), None)
        with inference_precision(self.stem.weight) as precision:
            return self.levels(features.to(precision))[:, :, :height, :width]

    def levels(self, features: Tensor) -> Tensor:
        before = len(self.blocks) // 2
        features = self.blocks[:before](features)
        return self.blocks[before:](self.coarse(features).add_(features))

    def features(self, pixels: Tensor) -> Tensor:
        return self.hidden(pixels)

    def head_on(self, base: Tensor) -> Tensor:
        """The base stays zero."""
        return OUTPUT_GAIN * self.head.weight.reshape(*base.shape, -1)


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
        coarse_blocks: int = Field(0, ge=0, le=64)
        """Further dense blocks at half the resolution and twice the width. Such a U-Net sees only detail."""

        @model_validator(mode="after")
        def _a_u_net_is_dense(self) -> Self:
            if self.coarse_blocks and not self.dense:
                raise ValueError("coarse_blocks needs dense: true")
            return self

    def build(self, layers: list[Tensor]) -> None:
        self.decoder = (DetailDecoder if self.settings.coarse_blocks else PixelDecoder)(
            self.decoder_shape(layers)
        )

    def decoder_shape(self, layers: list[Tensor]) -> DecoderShape:
        own = self.settings.model_dump()
        return DecoderShape(self.channels, cell=1, patch=1, latent=None, outputs=layers[-1].numel(), **own)

    def to_latent(self, images: Tensor) -> Tensor:
        return images - 0.5

    def rates(self) -> dict[Tensor, float]:
        return super().rates() | ({self.base[-1]: 0.0} if self.settings.coarse_blocks else {})
