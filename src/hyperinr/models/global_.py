"""The `global` hypernetwork: a ResNet to one latent vector, and a two-layer head for each layer of the INR.

image -> four ResNet blocks -> 4x4 features -> LATENT -> a head for each layer -> W = W_base + alpha * delta
"""

import itertools
from collections.abc import Callable, Iterator
from functools import partial
from typing import Annotated, cast

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional

from hyperinr.inr.one_cell import pixel_centres
from hyperinr.models.hypernetwork import Hypernetwork, TrainingImages
from hyperinr.optimisers.soap import Soap
from hyperinr.registry import register
from hyperinr.settings.model import TrainSettings
from hyperinr.settings.section import Section

FEATURE_GRID = 4
HEAD_WIDTH_FACTOR = 8
GROUPS = 4
BASIS_RATE = 0.004
RIDGE = 1e-3
IMAGES_PER_FEATURE = 8
SAMPLED_PIXELS = 2**17

Images = Callable[[], Iterator[Tensor]]
HeadWidth = Annotated[int, Field(ge=2, le=8192)]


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
                for index, (inputs, outputs) in enumerate(itertools.pairwise(widths))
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

    def __init__(self, latent: int, width: int, layer: Tensor, draws: bool) -> None:
        super().__init__()
        self.shape = layer.shape[0], layer.shape[1], width
        self.delta = nn.Sequential(nn.Linear(latent, width), nn.SiLU(), nn.Linear(width, layer.numel()))
        # A SIREN's last layer starts too small to draw a picture, so it is no measure for its deltas.
        alpha = torch.tensor(0.3 / layer.shape[1] ** 0.5) if draws else 0.1 * layer.std()
        self.log_alpha = nn.Parameter(alpha.log())

    @property
    def linears(self) -> list[nn.Linear]:
        return [layer for layer in self.delta if isinstance(layer, nn.Linear)]

    def forward(self, latent: Tensor) -> Tensor:
        return self.log_alpha.exp() * self.delta(latent).float()


@register("global")
class Global(Hypernetwork):
    """A ResNet gives one latent vector, and a head for each layer gives that layer's weights."""

    class Settings(Section):
        latent: int = Field(96, ge=1, le=65_536)
        """Numbers kept of an image."""
        width: int = Field(32, ge=8, le=2048, multiple_of=8)
        """Channels of the encoder's first block."""
        head_widths: tuple[HeadWidth, HeadWidth] | None = None
        """Units in the head of each hidden layer, and of the last. Null is 8 times `width`."""

    train_keys = frozenset({"start_steps", "points"})

    def build(self, layers: list[Tensor]) -> None:
        own = self.settings
        assert self.input_size is not None
        self.encoder = ResNetEncoder(self.channels, own.width, own.latent, self.input_size)
        hidden, last = own.head_widths or [HEAD_WIDTH_FACTOR * own.width] * 2
        draws = not self.task.is_residual  # a residual starts near zero
        self.heads = nn.ModuleList(
            WeightHead(own.latent, hidden, layer, False) for layer in layers[:-1]
        ).append(WeightHead(own.latent, last, layers[-1], draws))

    @property
    def weight_heads(self) -> list[WeightHead]:
        return cast(list[WeightHead], list(self.heads))

    def to_latent(self, images: Tensor) -> Tensor:
        return self.encoder(images)

    def to_deltas(self, latent: Tensor) -> list[Tensor | None]:
        return [head(latent) for head in self.heads]

    def unflattened(self) -> dict[Tensor, tuple[int, int, int]]:
        projection = self.encoder.projection
        shapes = {head.linears[1].weight: head.shape for head in self.weight_heads}
        # Whitening the latent matters most, so it is named even where it is too wide for one rotation.
        for first, _ in (head.linears for head in self.weight_heads):
            shapes[first.weight] = first.out_features, 1, first.in_features
        grid = self.settings.latent, projection.in_features // FEATURE_GRID**2, FEATURE_GRID**2
        return shapes | {projection.weight: grid}

    def initialise(self, images: TrainingImages, train: TrainSettings) -> None:
        """The base weights learn units that span the images, in `start_steps`.

        The encoder and the last head then become the linear map from an image to its best last layer. They
        can, since `silu(x) - silu(-x) = x`: half of each layer's channels are the negatives of the others
        (the "looks linear" initialisation of Balduzzi et al., 2017).
        """
        sample = partial(
            images, IMAGES_PER_FEATURE * self.encoder.projection.in_features // 2, SAMPLED_PIXELS
        )
        _learn_units(self, sample, train.start_steps)
        with torch.no_grad():
            _start_encoder(self.encoder, sample)
            _start_heads(self, sample)


def _units(model: Global) -> Tensor:
    """(units + 1, pixels): what the last layer sees."""
    height, width = model.image_size
    coords = pixel_centres(model.image_size, range(height), range(width), model.device).T
    return model.mlp.last_units(list(model.base)[:-1], coords)


def _regress(inputs: Tensor, targets: Tensor) -> Tensor:
    """The matrix that best maps inputs (numbers, samples) to targets (..., samples)."""
    gram = (inputs @ inputs.T).double()
    gram.diagonal().add_(RIDGE * gram.diagonal().mean() + 1e-12)
    return (targets @ inputs.T).double().matmul(gram.inverse()).float()


def _learn_units(model: Global, images: Images, steps: int) -> None:
    hidden = list(model.base)[:-1]
    rates = model.rates()
    optimizer = Soap((layer, rates[layer]) for layer in hidden)
    batches = itertools.chain.from_iterable(images() for _ in itertools.count())
    for step, batch in zip(range(steps), batches, strict=False):
        units, pixels = _units(model), batch.flatten(2) - 0.5
        error = _regress(units.detach(), pixels) @ units - pixels
        (error.square().mean(dim=(1, 2)) + 1e-5).log().mean().backward()
        optimizer.step(step + 1, BASIS_RATE * min((step + 1) / 10, 1) * (1 - step / steps))


def _components(samples: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """The strongest directions (count, numbers) of samples, and their deviations, padded with zeros."""
    variances, vectors = torch.linalg.eigh((samples.T @ samples).double() / len(samples))
    missing = count - len(variances)  # negative padding crops
    directions = functional.pad(vectors.T.flip(0), (0, 0, 0, missing))
    return directions.float(), functional.pad(variances.flip(0).clamp(min=0).sqrt(), (0, missing)).float()


def _paired(weight: Tensor, dim: int) -> Tensor:
    return torch.cat([weight, -weight], dim)


def _start_encoder(encoder: ResNetEncoder, images: Images) -> None:
    signal = torch.cat([encoder.scaled(batch) for batch in itertools.islice(images(), 4)])
    for index, block in enumerate(encoder.blocks):
        assert isinstance(block, ResNetBlock)
        side, signal = block.stride, block.padded(signal)
        patches = functional.unfold(signal, side, stride=side).mT.flatten(0, 1)
        kernel = _components(patches, block.shortcut.out_channels // 2)[0].unflatten(1, (-1, side, side))
        kernel = kernel / side  # keeps the signal about as large as the main path's
        signal = functional.conv2d(signal, kernel, stride=side)
        block.shortcut.weight.copy_(_paired(_paired(kernel, 1) if index else kernel, 0))
        block.main.get_parameter("4.weight").zero_()  # the last GroupNorm's gain

    grids = torch.cat([torch.sub(*encoder.grid(batch).chunk(2, dim=1)) for batch in images()]).flatten(1)
    directions, deviations = _components(grids - grids.mean(dim=0), encoder.projection.out_features)
    # Half-way to equal deviations: weak components can then be learnt, and strong ones are not too touchy.
    weight = directions / (deviations[:, None] * deviations[0] + 1e-4).sqrt() * 4
    encoder.projection.weight.copy_(_paired(weight.unflatten(1, (-1, FEATURE_GRID**2)), 1).flatten(1))
    encoder.projection.bias.copy_(-weight @ grids.mean(dim=0))


def _start_heads(model: Global, images: Images) -> None:
    for head in model.weight_heads:
        for parameter in head.linears[1].parameters():
            parameter.zero_()
    last, units = model.weight_heads[-1], _units(model)
    first, second = last.linears
    pairs = min(first.out_features // 2, model.settings.latent)
    first.weight[: 2 * pairs] = _paired(torch.eye(pairs, model.settings.latent), 0)
    first.bias[: 2 * pairs] = 0

    latents, layers = zip(
        *((model.to_latent(batch)[:, :pairs], _regress(units, batch.flatten(2) - 0.5)) for batch in images()),
        strict=True,
    )
    best = torch.cat(layers)
    weight = _regress(torch.cat(latents).T, (best - best.mean(dim=0)).flatten(1).T)
    model.base[-1].copy_(best.mean(dim=0))[:, -1] += 0.5
    alpha = weight.std() * first.out_features**0.5 + 1e-6  # so that the layer's weights have the usual size
    last.log_alpha.copy_(alpha.log())
    second.weight[:, : 2 * pairs] = _paired(weight / alpha, 1)
