"""The network, the learning rates and the batches that suit an image's size."""

import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor

from hyperinr.fitting.descent import strides_for
from hyperinr.fitting.networks import DenseNetwork, LatticeNetwork, Network
from hyperinr.inr.backbones.backbone import Backbone
from hyperinr.inr.backbones.fourier import Fourier
from hyperinr.inr.backbones.siren import HIDDEN_OMEGA, Siren
from hyperinr.inr.field import Size
from hyperinr.inr.lattice import Lattice
from hyperinr.inr.mlp import Mlp

RATE = 0.016  # each layer has a factor on this, which follows its number of inputs

LATTICE_UNITS = 64
DENSITY = {1: 0.12, 3: 0.17}  # frequencies for each pixel along an axis, by channels: 4 or 8 weights a pixel
MOST_FEATURES = 32_768
MOST_FREQUENCIES = 512  # along one axis
HIGHEST_FREQUENCY = 0.55  # of Nyquist's. Hidden layers make the rest; a higher one rings between pixels.
SAMPLES = 1.8  # a batch's rows for each wave down, and its columns for each wave across

DENSE_DEPTH = 5
MOST_DENSE_UNITS = 256
DENSE_BATCH = 4096


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seed the CPU's random numbers, and give the caller's back afterwards."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        yield


def peak_rate(kind: object, optimizer: str, steps: int) -> float:
    """A short default fit takes longer strides, or its last layer would have no time to grow from zero."""
    return RATE * (min(max(400 / steps, 1), 16) if (kind, optimizer) == ("ffsiren", "soap") else 1)


def default_network(
    choice: str | Mapping[str, Any], image: Tensor, known: float = 1.0
) -> tuple[Network, Size]:
    """A random network for `image`, (channels, height, width), and the strides of its batches.

    `choice` is a backbone's name, or its `kind` and settings. `known` is the share of its pixels that count.
    """
    band = known**1.5  # the frequencies that suit all pixels would ring where some are hidden
    keys = {"kind": choice} if isinstance(choice, str) else dict(choice)
    kind = Backbone.registry.find(keys.pop("kind", "siren"), "backbone")
    if kind.encode is Fourier.encode and not keys:  # the lattice chooses its own size and frequencies
        return _lattice_network(kind(), image, band)
    sized = {"width": min(max(math.isqrt(image.numel()), 32), MOST_DENSE_UNITS), "depth": DENSE_DEPTH}
    is_plain_siren = issubclass(kind, Siren) and kind.encode is Backbone.encode and "frequency" not in keys
    backbone = kind.parse(sized | ({"frequency": HIDDEN_OMEGA} if is_plain_siren else {}) | keys, "backbone.")
    return _dense_network(backbone, image, band if is_plain_siren else None)


def _lattice_network(backbone: Backbone, image: Tensor, band: float) -> tuple[Network, Size]:
    channels, *size = image.shape
    density = min(DENSITY[channels], math.sqrt(MOST_FEATURES / 4 / math.prod(size)))
    counts = [min(max(math.ceil(side * density), 3), MOST_FREQUENCIES) for side in size]
    down, across = map(_frequencies, size, counts, (band, band))
    # Amplitudes fall with the frequency, as those of photographs do. A unit's sum has a deviation of 1.5.
    falling = 1 / torch.hypot(down.repeat(2)[:, None], across.repeat(2)).clamp(min=1)
    first = torch.randn(LATTICE_UNITS, *falling.shape) * falling * (3 / falling.norm())
    # A gentle second layer is smoother between pixels; a steep one gets more out of few weights.
    gain = min(max(1.85 * image.numel() / first.numel(), 0.5), 1)
    hidden = torch.randn(LATTICE_UNITS, LATTICE_UNITS + 1) * gain * math.sqrt(2 / LATTICE_UNITS)
    omega = backbone.omega(1)
    network = LatticeNetwork(
        backbone,
        Lattice(down.to(image.device), across.to(image.device)),
        first / omega,
        [hidden / omega, _output_layer(image, LATTICE_UNITS)],
        rates=[10 / math.sqrt(falling.numel()) / omega, 1 / omega, 0.45 * gain / omega, 0.15],
    )
    rows, columns = (
        max(round(side / (SAMPLES * 2 * count)), 1) for side, count in zip(size, counts, strict=True)
    )
    return network, (rows, columns)


def _frequencies(side: int, count: int, band: float) -> Tensor:
    """A Fourier series whose last few terms spread out, to at most twice its own top frequency.

    The series' period is a little longer than the image, so that opposite edges need not meet.
    """
    order, spacing = torch.arange(count) + 0.5, math.pi * count / (count + 0.75)
    top = min(2 * spacing * count, band * HIGHEST_FREQUENCY * math.pi * (side - 1) / 2)
    spacing = min(spacing, top / count)
    return spacing * order + (top - spacing * count) * (order / count) ** 10


def _dense_network(backbone: Backbone, image: Tensor, band: float | None) -> tuple[Network, Size]:
    """With a `band`, the first layer's frequencies follow the image's size."""
    (_, height, width), units = image.shape, backbone.width
    mlp = Mlp(backbone, backbone.encoding_matrix())
    first, *hidden, _ = backbone.initial_layers(len(image), mlp.matrix)
    omega = backbone.omega(1)
    if band:
        # Frequencies reach a fifth of each axis's Nyquist frequency, or less in a large image.
        reach = 0.65 * band * min(MOST_DENSE_UNITS / math.sqrt(height * width), 1) / omega
        first *= reach * torch.tensor([width - 1, height - 1, max(width, height)])
    rates = [3 / omega, *[6 / math.sqrt(units) / omega] * len(hidden), 10 / units]
    network = DenseNetwork(mlp, [first, *hidden, _output_layer(image, units)], rates, image.device)
    return network, strides_for((height, width), DENSE_BATCH)


def _output_layer(image: Tensor, units: int) -> Tensor:
    """It starts at about the image's mean colour."""
    weights = torch.randn(len(image), units) * 0.01 / math.sqrt(units)
    return torch.cat([weights, image.mean(dim=(1, 2))[:, None].cpu()], dim=1)
