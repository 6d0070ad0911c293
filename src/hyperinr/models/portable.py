"""A model and its render as one network of convolutions, whose trace holds for any size of image."""

from collections.abc import Callable
from functools import singledispatch

import torch
from torch import Tensor, nn
from torch.nn import functional

from hyperinr.errors import UsageError
from hyperinr.inr.blending import plan_axis
from hyperinr.inr.folding import fold, paint_gaps
from hyperinr.io.images.resizing import resize
from hyperinr.models.hypernetwork import Hypernetwork, bounded
from hyperinr.models.layers import INPUT_GAIN, OUTPUT_GAIN, GridHypernetwork
from hyperinr.models.local import Local
from hyperinr.models.local_upscaler import LocalUpscaler
from hyperinr.tasks.task import RESIDUAL_BOUND

MOST_WEIGHTS = 2**27  # a file holds 2 GB

Features = tuple[Callable[[Tensor], Tensor], Tensor]
"""From images to (batch, features, rows, columns) for their cells, and the head that `fold` takes."""


class Portable(nn.Module):
    """`model(images, model.levels)`, rendered at a whole `scale` and clamped. The model is frozen.

    As with files, a colour model takes grey images too, and gives the mean of its channels for them.
    """

    def __init__(self, model: GridHypernetwork, scale: int) -> None:
        super().__init__()
        self.model, self.scale, cell = model, scale, model.decoder.cell
        self.features, head = features_of(model)
        self.plan = plan_axis(range(cell * scale), cell * scale, cell, cell, model.device)
        only_bias = torch.eye(head.shape[1])[None, :, -1:]
        self.kernel, self.shares = (
            fold(model.mlp.at_scale(scale), list(model.base)[:-1], one, self.plan)
            for one in (head, only_bias)
        )
        # What the middle one of nine pixels takes of the five around it: (scale, 5).
        taps = resize(torch.eye(9)[None, None, 2:7], (5, 9 * scale))[0, 0, :, 4 * scale : 5 * scale].T
        self.cubic = torch.einsum("ya,xb->yxab", taps, taps).reshape(-1, 1, 5, 5)

    def forward(self, images: Tensor) -> Tensor:
        levels, given = self.model.levels, images.shape[1]
        # Picked and not broadcast, so that a runtime knows the first convolution's channels ahead.
        stretched = levels.stretch(images[:, torch.arange(self.model.channels) % given])
        seen = bounded(stretched) if levels.is_narrow else stretched
        values = self._paint(self.features(seen), images.shape[2], images.shape[3])
        if self.model.task.is_residual:
            values = self._bicubic(stretched) + RESIDUAL_BOUND * values.tanh()
        elif levels.is_narrow:  # hot pixels pass by the network
            values = values + (stretched - seen)
        values = values.reshape(values.shape[0], given, -1, values.shape[2], values.shape[3]).mean(2)
        return levels.restore(values).clamp(0, 1)

    def _paint(self, features: Tensor, height: int, width: int) -> Tensor:
        slots, ones = self.plan.slots, torch.ones_like(features[:1, :1])
        gaps = paint_gaps(features, self.kernel, slots) / paint_gaps(ones, self.shares, slots)
        assert isinstance(self.plan.pixels, slice)
        first = self.plan.pixels.start
        return gaps[:, :, first : first + height * self.scale, first : first + width * self.scale]

    def _bicubic(self, images: Tensor) -> Tensor:
        """At a border, the taps that are left add up to 1."""
        channels = self.model.channels
        sums = functional.conv2d(images, self.cubic.repeat(channels, 1, 1, 1), padding=2, groups=channels)
        totals = functional.conv2d(torch.ones_like(images[:1, :1]), self.cubic, padding=2)
        return functional.pixel_shuffle(sums, self.scale) / functional.pixel_shuffle(totals, self.scale)


@singledispatch
def features_of(model: Hypernetwork) -> Features:
    raise UsageError(f"A {model.name} model cannot be exported: use a local one.")


@features_of.register
def _of_upscaler(model: LocalUpscaler) -> Features:
    decoder = model.decoder
    return lambda images: decoder.features(model.to_latent(images)), decoder.head_on(model.base[-1])


@features_of.register
def _of_local(model: Local) -> Features:
    """A cell's features are its last layer itself."""
    decoder, last, cell, patch = model.decoder, model.base[-1], model.decoder.cell, model.settings.patch
    if model.settings.latent * model.channels * patch**2 > MOST_WEIGHTS:
        raise UsageError(
            "This model cannot be exported: its patch and latent are too large for an ONNX file."
        )
    # A patch by itself has no border to lap, so these are the components as plain filters.
    filters = decoder.transform.synthesise(torch.eye(model.settings.latent)[..., None, None])
    lapping, projection = (
        decoder.transform.lapping,
        torch.block_diag(*[decoder._flat_projection()] * len(last)),
    )

    def lapped(pixels: Tensor, matrix: Tensor) -> Tensor:
        for _ in "xy":  # runs of pixels from one patch's middle to the next; the image's edges are not lapped
            padded = functional.pad(pixels, (patch // 2, patch // 2))
            mixed = (padded.reshape(-1, patch) @ matrix).reshape(padded.shape)
            parts = pixels[..., : patch // 2], mixed[..., patch:-patch], pixels[..., -patch // 2 :]
            pixels = torch.cat(parts, dim=3).transpose(2, 3)
        return pixels

    def features(images: Tensor) -> Tensor:
        height, width = images.shape[2:]
        overhang = [
            pad for side in (width, height) for pad in (0, (side + patch - 1) // patch * patch - side)
        ]
        centred = model.prefilter(functional.pad(images, overhang, mode="replicate") - 0.5)
        latent = functional.conv2d(lapped(centred, lapping.T), filters, stride=patch)
        pixels = lapped(functional.conv_transpose2d(latent, filters, stride=patch), lapping)
        hidden = decoder.over_windows(INPUT_GAIN * pixels, decoder.stem.weight, decoder.stem.bias)
        layers = decoder.over_windows(pixels, projection, last.flatten())
        layers = layers + OUTPUT_GAIN * decoder.correction(hidden, pixels)
        return layers[:, :, : (height + cell - 1) // cell, : (width + cell - 1) // cell]

    return features, torch.eye(last.numel()).unflatten(0, last.shape)
