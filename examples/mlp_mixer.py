"""A hypernetwork of one's own: an MLP-Mixer block (Tolstikhin et al., 2021), then linear heads."""

from pydantic import Field
from torch import Tensor, nn

import hyperinr

GRID = 4  # patches each way


@hyperinr.register("mixer")
class Mixer(hyperinr.Hypernetwork):
    class Settings(hyperinr.Section):
        latent: int = Field(96, ge=1)
        """Numbers kept of an image."""
        width: int = Field(32, ge=1)
        """Channels of a patch."""

    def build(self, layers: list[Tensor]) -> None:
        width, latent = self.settings.width, self.settings.latent
        self.patches = nn.Sequential(
            nn.AdaptiveAvgPool2d(4 * GRID), nn.Conv2d(self.channels, width, 4, stride=4), nn.Flatten(2)
        )
        self.across_patches, self.across_channels = mlp(GRID**2), mlp(width)
        self.projection = nn.Linear(width * GRID**2, latent)
        self.heads = nn.ModuleList(nn.Linear(latent, layer.numel()) for layer in layers)

    def to_latent(self, images: Tensor) -> Tensor:
        tokens = self.patches(4 * images - 2)  # (batch, width, patches)
        tokens = tokens + self.across_patches(tokens)
        tokens = tokens + self.across_channels(tokens.mT).mT
        return self.projection(tokens.flatten(1))

    def to_deltas(self, latent: Tensor) -> list[Tensor]:
        # A backbone's rates say how much smaller than usual each hidden layer's weights are.
        gains = [*map(self.architecture.backbone.rate, range(len(self.heads) - 1)), 1]
        return [0.1 * gain * head(latent) for gain, head in zip(gains, self.heads, strict=True)]


def mlp(width: int) -> nn.Module:
    return nn.Sequential(nn.Linear(width, 2 * width), nn.GELU(), nn.Linear(2 * width, width))
