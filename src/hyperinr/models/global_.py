"""The `global` layout: a ResNet to one latent vector, and a two-layer head for each layer of the backbone."""

from itertools import pairwise
from typing import cast

from torch import Tensor, nn
from torch.nn import functional

from hyperinr.fields.weights import HeldWeights
from hyperinr.settings.model import Architecture

FEATURE_GRID = 4
HEAD_WIDTH_FACTOR = 8
GROUPS = 4


class ResNetBlock(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int) -> None:
        super().__init__()
        self.main = nn.Sequential(
            nn.Conv2d(inputs, outputs, 3, stride, padding=1, bias=False),
            nn.GroupNorm(GROUPS, outputs),
            nn.SiLU(),
            nn.Conv2d(outputs, outputs, 3, padding=1, bias=False),
            nn.GroupNorm(GROUPS, outputs),
        )
        self.shortcut = nn.Conv2d(inputs, outputs, stride, stride, bias=False)
        self.stride = stride

    def forward(self, features: Tensor) -> Tensor:
        return functional.silu(self.main(features) + self.shortcut(self.padded(features)))

    def padded(self, features: Tensor) -> Tensor:
        return functional.pad(
            features, (0, -features.shape[3] % self.stride, 0, -features.shape[2] % self.stride)
        )


class ResNetEncoder(nn.Module):
    """Four blocks halve the image until a 4x4 grid of features is left, which is projected to the latent."""

    def __init__(self, channels: int, width: int, latent: int, size: tuple[int, int]) -> None:
        super().__init__()
        widths = [channels, width, 2 * width, 4 * width, 4 * width]
        self.blocks = nn.Sequential(
            *(
                ResNetBlock(inputs, outputs, stride=2 if min(size) >> index >= 2 * FEATURE_GRID else 1)
                for index, (inputs, outputs) in enumerate(pairwise(widths))
            )
        )
        self.projection = nn.Linear(widths[-1] * FEATURE_GRID**2, latent)

    def forward(self, images: Tensor) -> Tensor:
        return self.projection(self.grid(images).flatten(1)).float()

    def grid(self, images: Tensor) -> Tensor:
        return functional.adaptive_avg_pool2d(self.blocks(self.scaled(images)), FEATURE_GRID)

    @staticmethod
    def scaled(images: Tensor) -> Tensor:
        return 4 * images - 2


class WeightHead(nn.Module):
    """`alpha * delta(z)` for one layer's weights and biases."""

    def __init__(self, latent: int, width: int, layer: Tensor) -> None:
        super().__init__()
        self.shape = layer.shape[0], layer.shape[1], width
        self.delta = nn.Sequential(nn.Linear(latent, width), nn.SiLU(), nn.Linear(width, layer.numel()))
        self.log_alpha = nn.Parameter((0.1 * layer.std()).log())

    @property
    def linears(self) -> list[nn.Linear]:
        return [layer for layer in self.delta if isinstance(layer, nn.Linear)]

    def forward(self, latent: Tensor) -> Tensor:
        return self.log_alpha.exp() * self.delta(latent).float()


class GlobalLayout(nn.Module):
    cell = None

    def __init__(
        self, architecture: Architecture, channels: int, layers: list[Tensor], size: tuple[int, int]
    ) -> None:
        super().__init__()
        self.size, self.latent = size, architecture.latent
        self.encoder = ResNetEncoder(channels, architecture.width, self.latent, size)
        hidden, last = architecture.head_widths or [HEAD_WIDTH_FACTOR * architecture.width] * 2
        self.heads = nn.ModuleList(
            WeightHead(self.latent, last if layer is layers[-1] else hidden, layer) for layer in layers
        )

    @property
    def weight_heads(self) -> list[WeightHead]:
        return cast(list[WeightHead], list(self.heads))

    def encode(self, images: Tensor) -> Tensor:
        return self.encoder(images)

    def latent_shape(self, size: tuple[int, int]) -> tuple[int, ...]:
        return (self.latent,)

    def covered_size(self, latent: Tensor) -> tuple[int, int]:
        return self.size

    def weights(self, base: list[Tensor], latent: Tensor, size: tuple[int, int]) -> HeldWeights:
        deltas = (head(latent) for head in self.heads)
        return HeldWeights(
            [layer + delta.view(-1, 1, 1, *layer.shape) for layer, delta in zip(base, deltas, strict=True)]
        )

    def unflattened(self) -> dict[Tensor, tuple[int, int, int]]:
        """The three dimensions behind each weight matrix that flattens two of them."""
        projection = self.encoder.projection
        shapes = {head.linears[1].weight: head.shape for head in self.weight_heads}
        return shapes | {
            projection.weight: (self.latent, projection.in_features // FEATURE_GRID**2, FEATURE_GRID**2)
        }
