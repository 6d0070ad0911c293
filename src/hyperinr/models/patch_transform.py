"""The linear path of the `local` layout: principal components of overlapping patches.

Two fixed, orthogonal steps come before the components. Lapping mixes the pixels on both sides of each border
between patches, so that components fade out instead of ending in an edge. A cosine transform then splits a
patch into four parts, even or odd under mirroring along each axis. Each component lies within the strongest
cosines of one part, which keeps it small to store and quick to estimate however large the patch is.
"""

import math
from collections.abc import Callable, Iterable

import torch
from torch import Tensor, nn
from torch.nn import functional

from hyperinr.inr.cuda_graphs import constant
from hyperinr.models.cosines import cosines, lapping

PARTS = 4
COSINES_PER_COMPONENT = 4.5


@constant
def _axis_matrix(length: int, patch: int, device: torch.device) -> Tensor:
    """Lapping, then each patch's cosine transform, along one axis."""
    matrix, half = torch.eye(length, dtype=torch.float64), patch // 4
    for border in range(patch, length, patch):
        matrix[border - half : border + half, border - half : border + half] = lapping(half)
    return (cosines(patch) @ matrix.view(-1, patch, length)).flatten(0, 1).to(device, torch.float32)


class PatchTransform(nn.Module):
    """Always in float32: it carries the whole signal, for which bfloat16 is too coarse."""

    bins: Tensor
    """(4, numbers): each part's strongest cosines, as indices into a patch's flat spectrum."""
    components: nn.Parameter
    """(latent, numbers)"""
    parts: Tensor
    """(4, latent): 1 for the part that each component lies in."""

    def __init__(self, channels: int, patch: int, latent: int) -> None:
        super().__init__()
        self.channels, self.patch = channels, patch
        numbers = min(channels * patch**2, max(math.ceil(COSINES_PER_COMPONENT * latent), 1024)) // PARTS
        self.register_buffer("bins", self._bins_by_part()[:, :numbers].contiguous())
        self.components = nn.Parameter(torch.randn(latent, numbers) / math.sqrt(numbers), requires_grad=False)
        self.register_buffer("parts", torch.eye(PARTS).repeat(1, latent)[:, :latent].contiguous())

    def analyse(self, pixels: Tensor) -> Tensor:
        """(batch, channels, height, width) in whole patches to (batch, latent, rows, columns)."""
        with torch.autocast(pixels.device.type, enabled=False):
            parts = self._by_part(self._spectra(pixels))
            return (parts @ self.components.T * self.parts).sum(dim=-2).permute(0, 3, 1, 2)

    def synthesise(self, latent: Tensor) -> Tensor:
        """The transpose of `analyse`."""
        shape = self.channels, self.patch, self.patch
        with torch.autocast(latent.device.type, enabled=False):
            parts = (latent.permute(0, 2, 3, 1).contiguous().unsqueeze(-2) * self.parts) @ self.components
            spectra = parts.new_zeros(*parts.shape[:3], math.prod(shape))
            spectra = spectra.scatter(3, self.bins.flatten().expand(*parts.shape[:3], -1), parts.flatten(3))
            grid = spectra.unflatten(3, shape).permute(0, 3, 1, 4, 2, 5).flatten(4).flatten(2, 3)
            colours, down, across = self._matrices(grid)
            return (colours.T @ (down.T @ (grid @ across)).flatten(2)).view(grid.shape)

    @property
    def lapping(self) -> Tensor:
        """(patch, patch): the lapping of the pixels from one patch's middle to the next."""
        untouched = torch.eye(self.patch // 2 - self.patch // 4)
        return torch.block_diag(untouched, lapping(self.patch // 4).float(), untouched)

    def fit(self, batches: Callable[[], Iterable[Tensor]]) -> None:
        """Choose the cosines, then the components, in two passes over batches of centred images."""
        bins = self._bins_by_part().to(self.bins.device)
        energy = torch.stack([self._spectra(batch).square().sum(dim=(0, 1, 2)) for batch in batches()]).sum(0)
        self.bins.copy_(bins.gather(1, _strongest(energy[bins], self.bins.shape[1])).sort().values)

        moments = self.components.new_zeros(*self.bins.shape, self.bins.shape[1])
        for batch in batches():
            parts = self._by_part(self._spectra(batch)).flatten(0, 2).transpose(0, 1)
            moments.baddbmm_(parts.mT, parts)
        variances, vectors = torch.linalg.eigh(moments.double())
        kept = _strongest(variances.flatten(), len(self.components))  # fewer if the latent exceeds a patch
        # Rounded to float16, so that .inr files hold them exactly in half the space.
        self.components.zero_()[: len(kept)] = vectors.mT.flatten(0, 1)[kept].half()
        self.parts.zero_()[:, : len(kept)] = functional.one_hot(kept // variances.shape[1], PARTS).T

    def _spectra(self, pixels: Tensor) -> Tensor:
        """(batch, rows, columns, channels * patch * patch)"""
        colours, down, across = self._matrices(pixels)
        grid = down @ ((colours @ pixels.contiguous().flatten(2)).view(pixels.shape) @ across.T)
        patches = grid.unflatten(3, (-1, self.patch)).unflatten(2, (-1, self.patch))
        return patches.permute(0, 2, 4, 1, 3, 5).flatten(3)

    def _by_part(self, spectra: Tensor) -> Tensor:
        return spectra.gather(3, self.bins.flatten().expand(*spectra.shape[:3], -1)).unflatten(
            3, self.bins.shape
        )

    def _matrices(self, images: Tensor) -> list[Tensor]:
        """Over three channels, the cosines are brightness and two colour differences."""
        patches = self.channels, self.patch, self.patch
        return [_axis_matrix(*axis, images.device) for axis in zip(images.shape[1:], patches, strict=True)]

    def _bins_by_part(self) -> Tensor:
        bins = torch.arange(self.channels * self.patch**2).view(-1, 2, self.patch // 2, 2)
        return bins.permute(1, 3, 0, 2).reshape(PARTS, -1)


def _strongest(values: Tensor, count: int) -> Tensor:
    return values.argsort(descending=True, stable=True)[..., :count]
