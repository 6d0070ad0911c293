"""A start for the `global` layout at about the quality of PCA, which thousands of steps would not reach.

The base weights learn units that span the images. The encoder and the last head then become the linear map
from an image to its best last layer. They can, since `silu(x) - silu(-x) = x`: half of each layer's
channels are the negatives of the others (the "looks linear" start of Balduzzi et al., 2017).
"""

import itertools
from collections.abc import Callable, Iterator

import torch
from torch import Tensor
from torch.nn import functional

from hyperinr.data.prepared import PreparedData
from hyperinr.fields.sampling import pixel_centres
from hyperinr.fitting.soap import Soap
from hyperinr.models.global_ import FEATURE_GRID, GlobalLayout, ResNetBlock, ResNetEncoder
from hyperinr.models.hypernetwork import Hypernetwork
from hyperinr.training.batches import stretched_batches

BASIS_RATE = 0.004
RIDGE = 1e-3
IMAGES_PER_FEATURE = 8
SAMPLED_PIXELS = 2**17

Images = Callable[[], Iterator[Tensor]]


def start_global(model: Hypernetwork, data: PreparedData, steps: int) -> None:
    """`steps` are spent on the base weights."""
    layout = model.layout
    assert isinstance(layout, GlobalLayout)
    wanted = IMAGES_PER_FEATURE * layout.encoder.projection.in_features // 2

    def images() -> Iterator[Tensor]:
        return (batch.to(model.device) for batch in stretched_batches(data, wanted, SAMPLED_PIXELS))

    _learn_units(model, images, steps)
    with torch.no_grad():
        _start_encoder(layout.encoder, images)
        _start_heads(model, layout, images)


def _units(model: Hypernetwork) -> Tensor:
    """(units + 1, pixels): what the last layer sees."""
    (height, width), (*hidden, last) = model.image_size, model.base
    coords = pixel_centres(model.image_size, range(height), range(width), model.device).T
    return model.backbone([*hidden, torch.eye(last.shape[1], device=model.device)], coords)


def _regress(inputs: Tensor, targets: Tensor) -> Tensor:
    """The matrix that best maps inputs (numbers, samples) to targets (..., samples)."""
    gram = (inputs @ inputs.T).double()
    gram.diagonal().add_(RIDGE * gram.diagonal().mean() + 1e-12)
    return (targets @ inputs.T).double().matmul(gram.inverse()).float()


def _learn_units(model: Hypernetwork, images: Images, steps: int) -> None:
    hidden = list(model.base)[:-1]
    rates = dict(model.parameters_and_rates())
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


def _start_heads(model: Hypernetwork, layout: GlobalLayout, images: Images) -> None:
    for head in layout.weight_heads:
        for parameter in head.linears[1].parameters():
            parameter.zero_()
    last, units = layout.weight_heads[-1], _units(model)
    first, second = last.linears
    pairs = min(first.out_features // 2, layout.latent)
    first.weight[: 2 * pairs] = _paired(torch.eye(pairs, layout.latent), 0)
    first.bias[: 2 * pairs] = 0

    latents, layers = zip(
        *((layout.encode(batch)[:, :pairs], _regress(units, batch.flatten(2) - 0.5)) for batch in images()),
        strict=True,
    )
    best = torch.cat(layers)
    weight = _regress(torch.cat(latents).T, (best - best.mean(dim=0)).flatten(1).T)
    model.base[-1].copy_(best.mean(dim=0))[:, -1] += 0.5
    alpha = weight.std() * first.out_features**0.5 + 1e-6  # so that the layer's weights have the usual size
    last.log_alpha.copy_(alpha.log())
    second.weight[:, : 2 * pairs] = _paired(weight / alpha, 1)
