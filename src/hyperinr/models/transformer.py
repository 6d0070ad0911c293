"""A transformer hypernetwork, in the manner of Trans-INR (Chen and Wang, 2022).

    image patches + weight tokens -> transformer -> weight tokens -> LATENT -> each token's rows of one layer

Trans-INR has no bottleneck. Here each token is projected to a few numbers, so that latent sizes compare.
"""

from typing import Self

import torch
from pydantic import Field, model_validator
from torch import Tensor, nn
from torch.nn import functional

from hyperinr.inr.field import Size
from hyperinr.inr.tiling import cover
from hyperinr.models.hypernetwork import Hypernetwork
from hyperinr.registry import register
from hyperinr.settings.section import Section

TOKEN_DEVIATION = 0.1  # of the learned tokens at first; larger ones drown what the image adds to them


class TransformerSettings(Section):
    latent: int = Field(384, ge=1, le=1_048_576)
    """Numbers kept of an image, rounded down to as many for each weight token."""
    patch: int = Field(8, ge=1, le=128)
    """Side in pixels of what an image token stands for."""
    tokens: int = Field(8, ge=1, le=4096)
    """Weight tokens for each layer of the backbone, or one for each of its rows if those are fewer."""
    width: int = Field(64, ge=8, le=2048, multiple_of=8)
    """Numbers in a token."""
    blocks: int = Field(3, ge=1, le=64)
    """Transformer blocks."""
    heads: int = Field(4, ge=1, le=64)
    """Attention heads."""

    @model_validator(mode="after")
    def _heads_share_the_width(self) -> Self:
        if self.width % self.heads:
            raise ValueError(f"width ({self.width}) must be a multiple of heads ({self.heads})")
        return self


class Block(nn.Module):
    """Self-attention, then an MLP, each after a LayerNorm."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.queries_keys_values = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width))
        self.mix = nn.Linear(width, width)
        self.mlp = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width)
        )

    def forward(self, tokens: Tensor) -> Tensor:
        parts = self.queries_keys_values(tokens).unflatten(2, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        attended = functional.scaled_dot_product_attention(*parts).transpose(1, 2).flatten(2)
        tokens = tokens + self.mix(attended)
        return tokens + self.mlp(tokens)


class RowHead(nn.Module):
    """A layer's tokens (batch, tokens, numbers) to its deltas. Each token gives a run of rows."""

    gain: Tensor

    def __init__(self, tokens: int, numbers: int, width: int, layer: Tensor, is_last: bool) -> None:
        super().__init__()
        self.numel = layer.numel()
        rows = -(-len(layer) // tokens)
        self.rows = nn.Sequential(
            nn.Linear(numbers, width), nn.GELU(), nn.Linear(width, rows * layer.shape[1])
        )
        # A SIREN's last layer starts too small to draw a picture, so it is no measure for its deltas.
        self.register_buffer("gain", torch.tensor(layer.shape[1] ** -0.5) if is_last else layer.std())

    def forward(self, tokens: Tensor) -> Tensor:
        return self.gain * self.rows(tokens).flatten(1)[:, : self.numel].float()


@register("transformer")
class Transformer(Hypernetwork):
    """Learned weight tokens attend to the image's patches, and each gives some rows of one layer."""

    Settings = TransformerSettings
    train_keys = frozenset({"points"})

    def build(self, layers: list[Tensor]) -> None:
        own = self.settings
        assert self.input_size is not None
        self.counts = [min(own.tokens, len(layer)) for layer in layers]
        self.numbers = max(own.latent // sum(self.counts), 1)
        rows, columns = cover(self.input_size, own.patch)
        self.embedding = nn.Conv2d(self.channels, own.width, own.patch, own.patch)
        self.positions = nn.Parameter(TOKEN_DEVIATION * torch.randn(rows * columns, own.width))
        self.weight_tokens = nn.Parameter(TOKEN_DEVIATION * torch.randn(sum(self.counts), own.width))
        self.blocks = nn.Sequential(*(Block(own.width, own.heads) for _ in range(own.blocks)))
        self.bottleneck = nn.Sequential(nn.LayerNorm(own.width), nn.Linear(own.width, self.numbers))
        self.heads = nn.ModuleList(
            RowHead(count, self.numbers, own.width, layer, layer is layers[-1])
            for count, layer in zip(self.counts, layers, strict=True)
        )

    def to_latent(self, images: Tensor) -> Tensor:
        patch = self.settings.patch
        whole = functional.pad(4 * images - 2, (0, -images.shape[3] % patch, 0, -images.shape[2] % patch))
        patches = self.embedding(whole).flatten(2).mT + self.positions
        tokens = self.blocks(torch.cat([self.weight_tokens.expand(len(images), -1, -1), patches], dim=1))
        return self.bottleneck(tokens[:, : len(self.weight_tokens)]).flatten(1)

    def to_deltas(self, latent: Tensor) -> list[Tensor | None]:
        tokens = latent.unflatten(1, (-1, self.numbers)).split(self.counts, dim=1)
        return [head(own) for head, own in zip(self.heads, tokens, strict=True)]

    def latent_shape(self, size: Size) -> tuple[int, ...]:
        return (sum(self.counts) * self.numbers,)
