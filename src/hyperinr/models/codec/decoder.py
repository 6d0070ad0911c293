"""From a codec's latent to the weights of its cells, one for each pixel."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from hyperinr.inr.blending import reach
from hyperinr.inr.mlp import Mlp
from hyperinr.inr.tiling import convolve_window
from hyperinr.models.codec.networks import Synthesis
from hyperinr.models.codec.transform import PATCH
from hyperinr.models.devices import inference_precision

LOBES = 3
RIDGE = 1e-6


class CodecDecoder(nn.Module):
    """The synthesis gives each cell's colour at its centre. A fixed linear head gives it the rest.

    The latent is (batch, coefficients + 1, rows, columns), and its last channel is the fineness.
    """

    cell = 1
    head: Tensor
    """(units + 1, 1, side, side): from the colours around a cell to its last layer, channel by channel."""

    def __init__(self, synthesis: Synthesis, mlp: Mlp, hidden: list[Tensor]) -> None:
        super().__init__()
        self.synthesis = synthesis
        self.register_buffer("head", _lanczos_head(mlp, hidden))

    def colours(self, latent: Tensor, rows: slice | range, columns: slice | range) -> Tensor:
        """Centred, (batch, channels, rows, columns)."""
        return convolve_window(self._colours, latent, (rows, columns), self._halo, outputs=PATCH)

    def window(self, latent: Tensor, rows: slice, columns: slice) -> Tensor:
        def deltas(part: Tensor) -> Tensor:
            padded = functional.pad(self._colours(part), [LOBES] * 4, mode="replicate")
            with torch.autocast(part.device.type, enabled=False):
                return (
                    functional.conv2d(padded.flatten(0, 1)[:, None], self.head)
                    .unflatten(0, padded.shape[:2])
                    .flatten(1, 2)
                )

        return convolve_window(deltas, latent, (rows, columns), self._halo + LOBES, outputs=PATCH).movedim(
            1, 3
        )

    def factors(self, latent: Tensor, rows: slice, columns: slice, base: Tensor) -> None:
        return None

    @property
    def _halo(self) -> int:
        return PATCH * self.synthesis.halo

    def _colours(self, latent: Tensor) -> Tensor:
        with inference_precision(self.synthesis.to_coefficients.weight):
            return self.synthesis(latent[:, :-1], latent[:, -1:, :1, :1])


def _lanczos_head(mlp: Mlp, hidden: list[Tensor]) -> Tensor:
    """By least squares, each cell draws the Lanczos interpolation around it, and its own colour exactly."""
    coords, shares = (both.flatten() for both in reach(torch.arange(12) / 12))
    points = torch.stack(torch.meshgrid(coords, coords, indexing="xy")).flatten(1)
    units = mlp.last_units(hidden, functional.pad(points, (1, 0)))[:-1].double()
    at_centre, units = units[:, 0], units[:, 1:] - units[:, :1]
    distance = coords.double()[:, None] / 2 - torch.arange(-LOBES, LOBES + 1)
    taps = distance.sinc() * (distance / LOBES).sinc() * (distance.abs() < LOBES)
    taps = torch.kron(*[taps / taps.sum(dim=1, keepdim=True)] * 2)  # (points, colours around)
    own = torch.eye(taps.shape[1], dtype=torch.float64)[taps.shape[1] // 2]
    weighted = units * torch.outer(shares, shares).flatten()
    gram = weighted @ units.T
    gram.diagonal().add_(RIDGE * gram.diagonal().mean() + 1e-12)
    weights = torch.linalg.solve(gram, weighted @ (taps - own))
    return torch.cat([weights, (own - at_centre @ weights)[None]]).float().view(-1, 1, *[2 * LOBES + 1] * 2)
