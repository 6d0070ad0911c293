"""A `local` hypernetwork that adds a contrastively learned feature of the image to each of its weights.

    LATENT -> pixels -> patch dictionary -> four convolutions -> features -+-> blocks -> + -> weights
                                                                           +------------^

The convolutions learn, without labels, to tell two views of an image from those of the others (SimCLR).
"""

import math
from typing import Any, ClassVar, Literal

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from hyperinr.inr.tiling import in_batches
from hyperinr.models.architecture import Architecture
from hyperinr.models.hypernetwork import TrainingImages
from hyperinr.models.local import Local, LocalSettings, PatchDecoder
from hyperinr.registry import register
from hyperinr.settings.model import TrainSettings

CELL = 8
"""The network's stride, in pixels."""
REACH = 3
"""Cells beyond its own that a feature sees."""
SIDE, ATOMS, CODE = 6, 96, 48  # a patch's side, the dictionary's size, and the numbers kept of its matches
WHITE_NUMBERS = 40
CONTRAST_FLOOR = 0.5  # of the mean length of a whitened patch; fainter patches are not amplified in full
THRESHOLD = 0.3
PATCHES, ROUNDS = 60_000, 3  # of the clustering
FEATURE_GAIN = 0.04  # with OUTPUT_GAIN, features are about as large as the linear path's part of a weight
FEATURE_MEAN = 0.3
USUAL_UNITS = 17
EMBEDDING = 128
DRAWS = 10
"""Random numbers that a view takes."""
VIEW_SHARE = 0.75  # of the image's side: a view costs about half as much as the image
SMALLEST_CROP, LARGEST_CROP = 0.5, 0.95
JITTER = 0.35
GREY_SHARE = 0.15
TEMPERATURE = 0.2


class PatchDictionary(nn.Module):
    """How well each neighbourhood matches some typical patches, at half the resolution.

    It is fitted in closed form, so no step pays for its gradients.
    """

    def __init__(self, channels: int) -> None:
        super().__init__()
        white = min(channels * SIDE**2, WHITE_NUMBERS)
        self.whiten = nn.Conv2d(channels, white, SIDE)
        self.atoms = nn.Conv2d(white, ATOMS, 1, bias=False)
        self.reduce = nn.Conv2d(ATOMS, CODE, 1)
        nn.init.normal_(self.atoms.weight)
        self.requires_grad_(False)

    def forward(self, pixels: Tensor) -> Tensor:
        cost = 8 * pixels.shape[2] * pixels.shape[3]  # its matches soon outgrow a CPU's cache
        with torch.autocast(pixels.device.type, enabled=False):  # whitening magnifies rounding
            return in_batches(
                lambda part: self.reduce(self.matches(pixels[part])), len(pixels), cost, pixels.device
            )

    def directions(self, pixels: Tensor) -> Tensor:
        """The whitened patch around each pixel, at about length 1."""
        padded = functional.pad(pixels, (SIDE // 2 - 1, SIDE // 2) * 2, mode="replicate")
        white = self.whiten(padded.contiguous(memory_format=torch.channels_last))
        length = torch.linalg.vector_norm(white.movedim(1, 3), dim=3)[:, None]
        return white * (length.square() + CONTRAST_FLOOR**2).rsqrt()

    def matches(self, pixels: Tensor) -> Tensor:
        hits = self.atoms(self.directions(pixels)).sub_(THRESHOLD).relu_()
        return functional.avg_pool2d(hits, 4, 2, padding=1, count_include_pad=False).add_(0.01).sqrt_()

    @torch.no_grad()
    def fit(self, pixels: Tensor, seed: int) -> None:
        """Whiten the patches of these centred images, cluster them, and keep the matches' main components."""
        random = torch.Generator().manual_seed(seed)

        def sample(grid: Tensor) -> Tensor:
            rows = grid.movedim(1, -1).flatten(0, -2)
            return rows[torch.randint(len(rows), (PATCHES,), generator=random).to(rows.device)]

        _whiten(self.whiten, sample(functional.unfold(pixels, SIDE)), power=0.5, floor=0.005, length=1)
        directions = sample(self.directions(pixels))
        atoms = functional.normalize(directions[:ATOMS], dim=1)
        for _ in range(ROUNDS):  # spherical k-means
            match, nearest = (directions @ atoms.T).max(dim=1)
            atoms = functional.normalize(atoms.index_add(0, nearest, directions * match[:, None]), dim=1)
        self.atoms.weight.copy_((atoms / ((directions @ atoms.T).std() + 1e-6))[..., None, None])
        length = self.reduce.out_channels**0.5
        _whiten(self.reduce, sample(self.matches(pixels)), power=0.25, floor=0.001, length=length)


def _whiten(layer: nn.Conv2d, samples: Tensor, *, power: float, floor: float, length: float) -> None:
    """Make `layer` give the samples' strongest components over their variance to `power`, at this length."""
    assert layer.bias is not None
    mean = samples.mean(dim=0)
    variances, vectors = torch.linalg.eigh(torch.cov(samples.T).double())
    variances, vectors = variances[-layer.out_channels :].clamp(min=0), vectors[:, -layer.out_channels :]
    matrix = (vectors * (variances + floor * variances.mean() + 1e-12) ** -power).float()
    matrix *= length / ((samples - mean) @ matrix).norm(dim=1).mean().clamp(min=1e-3)
    layer.weight.copy_(matrix.T.reshape(layer.weight.shape))
    layer.bias.copy_(-mean @ matrix)


class NormalisedLayer(nn.Module):
    """A convolution, batch normalisation and a ReLU. With no learned scale, a feature cannot fade away."""

    mean: Tensor
    variance: Tensor

    def __init__(self, inputs: int, outputs: int, kernel: int, stride: int = 1) -> None:
        super().__init__()
        self.filter = nn.Conv2d(inputs, outputs, kernel, bias=False)
        self.shift = nn.Parameter(torch.zeros(outputs))
        self.register_buffer("mean", torch.zeros(outputs))
        self.register_buffer("variance", torch.ones(outputs))
        self.stride, self.padding = stride, kernel // 2

    def forward(self, features: Tensor, learning: bool) -> Tensor:
        weight, shift = (one if learning else one.detach() for one in (self.filter.weight, self.shift))
        sums = functional.conv2d(features, weight, None, self.stride, self.padding)
        scale = torch.ones_like(shift)
        return functional.batch_norm(sums, self.mean, self.variance, scale, shift, learning).relu_()


class FeatureNetwork(nn.Module):
    """Centred pixels (batch, channels, height, width), in whole cells, to (batch, outputs, rows, columns).

    The second half of the outputs is what the same layers find in the mirror image.
    """

    def __init__(self, channels: int, outputs: int) -> None:
        super().__init__()
        self.outputs, narrow = outputs, round(outputs / 16)
        self.dictionary = PatchDictionary(channels)
        self.fine = NormalisedLayer(CODE, narrow, 3, stride=2)
        self.coarse = NormalisedLayer(narrow, 2 * narrow, 3, stride=2)
        self.deep = NormalisedLayer(2 * narrow, 2 * narrow, 3)
        self.wide = NormalisedLayer(2 * narrow, outputs // 2 - 5 * narrow, 1)

    def forward(self, pixels: Tensor) -> Tensor:
        fine, *others = self.layers(torch.cat([pixels, pixels.flip(3)]), learning=False)
        plain, mirrored = torch.cat([functional.avg_pool2d(fine, 2), *others], dim=1).chunk(2)
        return functional.pad(torch.cat([plain, mirrored.flip(3)], dim=1), (0, 0, 0, 0, 0, self.outputs % 2))

    def layers(self, pixels: Tensor, *, learning: bool) -> list[Tensor]:
        """Only a `learning` pass gives the parameters gradients, or lets images affect each other."""
        results = [self.dictionary(pixels)]
        for layer in self.fine, self.coarse, self.deep, self.wide:
            results.append(layer(results[-1], learning))
        return results[1:]


@register("features")
class FeatureDecoder(PatchDecoder):
    def build(self) -> None:
        super().build()
        self.features = FeatureNetwork(self.shape.channels, self.shape.outputs)
        self.feature_stem = nn.Conv2d(self.shape.outputs, self.shape.width, 1, bias=False)
        self.halo += REACH - 1

    def correction(self, hidden: Tensor, pixels: Tensor) -> Tensor:
        """The blocks see the features, to draw on them and to undo the harm they do to the picture."""
        features = self.features(pixels) - FEATURE_MEAN
        correction = super().correction(hidden + self.feature_stem(features), pixels)
        return correction.float().add(features, alpha=FEATURE_GAIN)


@register("features")
class Features(Local):
    """`local`, plus a contrastive network's activations. It wants hundreds of units, and of images."""

    class Settings(LocalSettings):
        cell: Literal[8] = 8
        """Side of a cell in pixels, which is the stride of the features."""

    Decoder = FeatureDecoder
    decoder: FeatureDecoder
    own_losses = ("contrastive",)
    rendered_one_in = 16  # features need a far larger batch than reconstruction does
    fine_tuning: ClassVar[dict[str, Any]] = {"batch_size": 128, "learning_rate": 0.0003}

    def build(self, layers: list[Tensor]) -> None:
        super().build(layers)
        width = len(self.decoder.features.wide.shift)
        self.projector = nn.Sequential(  # used by the contrastive loss alone
            nn.Linear(width, width, bias=False),
            nn.BatchNorm1d(width, track_running_stats=False),
            nn.ReLU(),
            nn.Linear(width, EMBEDDING),
        )

    @torch.no_grad()
    def kept_pixels(self, images: Tensor) -> Tensor:
        """What the features see of these images: the centred pixels that their latents stand for."""
        pixels = self.decoder.transform.synthesise(self.to_latent(images))
        return pixels[..., : images.shape[2], : images.shape[3]]

    def initialise(self, images: TrainingImages, train: TrainSettings) -> None:
        super().initialise(images, train)
        self.decoder.features.dictionary.fit(self.kept_pixels(next(images(None, 2**19))), train.seed)

    def closed_form_parameters(self) -> list[nn.Parameter]:
        return [*super().closed_form_parameters(), *self.decoder.features.dictionary.parameters()]

    def rates(self) -> dict[Tensor, float]:
        rates, decoder = super().rates(), self.decoder
        # Hundreds of units add up, so each weight must move less.
        for tensor in self.base[-1], decoder.projection.weight, *decoder.head.parameters():
            rates[tensor] = rates.get(tensor, 1.0) * USUAL_UNITS / self.base[-1].shape[1]
        return rates

    @staticmethod
    def views(images: Tensor, random: np.random.Generator, batch_size: int, own: slice) -> Tensor:
        """A first view of each image, followed by a second."""
        draws = torch.from_numpy(random.uniform(-1, 1, (2, batch_size, DRAWS))[:, own]).float()
        return random_views(images.repeat(2, 1, 1, 1), draws.flatten(0, 1))

    def losses(self, views: Tensor) -> list[Tensor]:
        last = self.decoder.features.layers(self.kept_pixels(views), learning=True)[-1]
        return [info_nce(self.projector(last.mean(dim=(2, 3))))]

    def activations(self, images: Tensor) -> Tensor:
        return self.decoder.features(self.decoder.transform.synthesise(self.encode(images, self.levels)))

    def fold_weights(self, grids: list[Tensor]) -> list[Tensor]:
        """Average each weight with its mirror twin, which leaves what an image and its mirror image share."""
        (grid,) = grids
        half = grid.shape[1] // 2
        return [(grid[:, :half] + grid[:, half : 2 * half].flip(3)) / 2]

    @classmethod
    def objection(cls, architecture: Architecture, side: int | None = None) -> str | None:
        if architecture.task.is_residual:
            return "features need a task that gives back the image itself"
        if architecture.backbone.width < 16:
            return "features need a backbone.width of 16 or more, and gain from hundreds"
        return super().objection(architecture, side)


def random_views(images: Tensor, draws: Tensor) -> Tensor:
    """A cropped, perhaps mirrored and recoloured view of each image, from (batch, DRAWS) in [-1, 1]."""
    size, aspect, mirror, x, y, hue, saturation, grey, contrast, brightness = draws.T
    share = SMALLEST_CROP + (LARGEST_CROP - SMALLEST_CROP) * (size + 1) / 2
    width, height = ((share * (sign * 0.15 * aspect).exp()).clamp(max=1) for sign in (1, -1))
    zero = torch.zeros_like(size)
    affine = torch.stack([width.copysign(mirror), zero, (1 - width) * x, zero, height, (1 - height) * y], 1)
    side = max(round(VIEW_SHARE * images.shape[3] / CELL), 1) * CELL
    grid = functional.affine_grid(affine.view(-1, 2, 3), [len(images), 1, side, side], align_corners=False)
    crops = functional.grid_sample(images, grid, padding_mode="border", align_corners=False).movedim(0, 3)

    luma = crops.mean(dim=0, keepdim=True)
    mean, chroma, angle = luma.mean(dim=(1, 2), keepdim=True), crops - luma, 1.5 * JITTER * hue
    chroma = chroma * angle.cos() + (chroma.roll(1, 0) - chroma.roll(2, 0)) * angle.sin() / math.sqrt(3)
    chroma = chroma * (1 + 1.5 * JITTER * saturation) * (grey > 2 * GREY_SHARE - 1)
    changed = ((luma + chroma - mean) * (1 + JITTER * contrast) + mean) * (1 + JITTER * brightness)
    return changed.clamp(0, 1).movedim(3, 0).contiguous()


def info_nce(embeddings: Tensor) -> Tensor:
    """The loss of SimCLR. Row i of the first half pairs with row i of the second."""
    with torch.autocast(embeddings.device.type, enabled=False):
        unit = functional.normalize(embeddings.float(), dim=1)
        rows = torch.arange(len(unit), device=unit.device)
        similarity = (unit @ unit.T / TEMPERATURE).masked_fill(rows[:, None] == rows, -torch.inf)
        return functional.cross_entropy(similarity, rows.roll(len(unit) // 2))
