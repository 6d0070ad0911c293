"""The `local` hypernetwork for compression: its latent is rounded and range coded.

    image -> lapped cosines + analysis -> rounding <-> entropy model -> BYTES
    BYTES -> entropy model -> inverse cosines + synthesis -> each cell's last layer

The cosines keep all of an image, so one model serves every step size, and any content.
"""

from collections.abc import Callable
from typing import Annotated, Any

import pydantic
import torch
from torch import Tensor
from torch.nn import functional

from hyperinr.inr.field import Field, Size
from hyperinr.inr.mlp import Mlp
from hyperinr.inr.tiling import assemble, convolve_window, cover
from hyperinr.models.codec.decoder import CodecDecoder
from hyperinr.models.codec.entropy_model import EntropyModel
from hyperinr.models.codec.field import CodedField, CodedWeights
from hyperinr.models.codec.networks import Analysis, Synthesis
from hyperinr.models.codec.quality import DEFAULT_QUALITY, FINEST, GROWTH, fineness_of, level_of, step_size
from hyperinr.models.codec.streams import TILE_PATCHES, Code, LazyLatent, encode_tile, latent_of
from hyperinr.models.codec.symbols import Guess, quantise
from hyperinr.models.codec.transform import PATCH, to_coefficients, to_pixels, wavelet
from hyperinr.models.devices import inference_precision
from hyperinr.models.hypernetwork import Hypernetwork
from hyperinr.registry import register
from hyperinr.settings.section import Section

IDENTITY_DIGITS = 12
VALIDATED_RATE = 1.0  # bits a pixel
SECANTS = 4

Count = Annotated[int, pydantic.Field(ge=0, le=32)]
Improve = Callable[[Tensor, Tensor, Tensor], Tensor]
"""From a tile's values, its pixels and the fineness to better values."""


@register("local/compression")
class LocalCodec(Hypernetwork):
    """For compression: a latent that is range coded gives a cell for each pixel."""

    takes_any_size = True
    train_keys = frozenset({"crop"})

    class Settings(Section):
        width: int = pydantic.Field(16, ge=8, le=256, multiple_of=8)
        """Channels at half the resolution. A quarter has twice as many, and an eighth four times."""
        synthesis_blocks: tuple[Count, Count, Count] = (1, 1, 1)
        """Gated blocks after the latent, at those three resolutions."""
        analysis_blocks: tuple[Count, Count, Count] = (0, 1, 1)
        """And before it."""
        context_width: int = pydantic.Field(32, ge=8, le=512, multiple_of=8)
        """Channels of the entropy model."""

    def build(self, layers: list[Tensor]) -> None:
        own, channels = self.settings, self.channels
        self.analysis = Analysis(channels, own.width, own.analysis_blocks)
        self.entropy = EntropyModel(channels, own.context_width)
        synthesis = Synthesis(channels, own.width, own.synthesis_blocks)
        mlp = Mlp(self.architecture.backbone, self.fourier)
        self.decoder = CodecDecoder(synthesis, mlp, layers[:-1])
        layers[-1].zero_()

    def forward(self, images: Tensor) -> Field:
        if not self.training:
            return self.coded(images, level_of(DEFAULT_QUALITY))
        fineness = 1.02 * FINEST * (2 * torch.rand(len(images), 1, 1, 1, device=images.device) - 1)
        return self.estimated(images, fineness)[0]

    def validated(self, images: Tensor) -> Field:
        """At `VALIDATED_RATE`, which secants find for each image: at one quality, all codecs score alike."""
        fineness = images.new_zeros(len(images), 1, 1, 1)
        earlier, slope = None, torch.full_like(fineness, GROWTH)
        for _ in range(SECANTS):
            field, bits = self.estimated(images, fineness)
            excess = (bits.view_as(fineness) / (VALIDATED_RATE * images[0, 0].numel()) + 1e-6).log()
            if earlier:
                is_far = (fineness - earlier[0]).abs() > 0.05  # else the rounding's noise decides
                slope = ((excess - earlier[1]) / (fineness - earlier[0])).clamp(min=0.1).where(is_far, slope)
            earlier, fineness = (fineness, excess), (fineness - excess / slope).clamp(-FINEST, FINEST)
        return field

    def estimated(self, images: Tensor, fineness: Tensor) -> tuple[Field, Tensor]:
        """The field and each image's bits, with gradients and no bytes. `fineness` is (batch, 1, 1, 1)."""
        latent, bits = self.estimate(
            self._in_steps(self.analysis(_centred(images), fineness), fineness), fineness
        )
        return self._field(latent, (images.shape[2], images.shape[3]), bits=bits), bits

    def estimate(self, values: Tensor, fineness: Tensor) -> tuple[Tensor, Tensor]:
        """A tile's latent, and each image's bits."""
        parts, bits = self.entropy.split(values), []

        def code(guess: Guess, half: int, band: int) -> Tensor:
            symbols, own = quantise(parts[half][band], *guess)
            bits.append(own.flatten(1))
            return symbols

        decoded = self.entropy(fineness.flatten(), values.shape[2], values.shape[3], code)
        return latent_of(decoded, fineness), torch.cat(bits, dim=1).sum(dim=1)

    def coded(self, images: Tensor, level: int, improve: Improve | None = None) -> Field:
        """The field of stretched images, with the bytes that decode to it."""
        exact, streams, size = self.entropy.exact(), [], (images.shape[2], images.shape[3])
        fineness = images.new_full((len(images), 1, 1, 1), fineness_of(level))

        def code_tile(*tile: range) -> Tensor:
            def analyse(part: Tensor) -> Tensor:
                return self.analysis(_centred(part), fineness)

            with torch.no_grad(), inference_precision(self.analysis.head.weight):
                coefficients = convolve_window(analyse, images, tile, self.analysis.halo, inputs=PATCH)
            values = self._in_steps(coefficients, fineness)
            if improve:  # on the tile alone, whose edges are then not lapped
                linear = convolve_window(
                    lambda part: to_coefficients(_centred(part)), images, tile, 1, inputs=PATCH
                )
                values = improve(values, to_pixels(linear), fineness)
            own, latent = encode_tile(exact, values, level)
            streams.append(own)
            return latent

        rows, columns = cover(size, PATCH)
        latent = assemble(code_tile, range(rows), range(columns), TILE_PATCHES)
        identity = self.identity
        return self._field(
            latent, size, codes=[Code(identity, level, own) for own in zip(*streams, strict=True)]
        )

    def decoded(self, code: Code, size: Size, source: str) -> Field:
        """`source` is what a message calls a damaged code."""
        return self._field(
            LazyLatent(self.entropy.exact(), code, size, self.device, source), size, codes=[code]
        )

    @property
    def identity(self) -> str:
        """By which a file names its model."""
        return self.weights_hash()[:IDENTITY_DIGITS]

    def to_latent(self, images: Tensor) -> Tensor:
        weights = self.coded(images, level_of(DEFAULT_QUALITY)).weights
        assert isinstance(weights, CodedWeights)
        return weights.latent

    def to_field(self, latent: Tensor, size: Size) -> Field:
        return self._field(latent, size)

    def latent_shape(self, size: Size) -> tuple[int, ...]:
        return self.channels * PATCH**2 + 1, *cover(size, PATCH)

    def covered_size(self, latent: Tensor) -> Size:
        return latent.shape[-2] * PATCH, latent.shape[-1] * PATCH

    def rates(self) -> dict[Tensor, float]:
        return dict.fromkeys(self.base, 0.0)  # the decoder's head was fitted to them

    def describe(self) -> dict[str, Any]:
        return super().describe() | {"identity": self.identity}

    def _in_steps(self, coefficients: Tensor, fineness: Tensor) -> Tensor:
        return wavelet(coefficients) / step_size(fineness)

    def _field(self, latent: Any, size: Size, **rate: Any) -> Field:
        return CodedField(
            self.mlp, CodedWeights(list(self.base), self.decoder, latent, size, **rate), size, cell=1
        )


def _centred(images: Tensor) -> Tensor:
    """In whole patches."""
    return functional.pad(
        images - 0.5, (0, -images.shape[3] % PATCH, 0, -images.shape[2] % PATCH), mode="replicate"
    )
