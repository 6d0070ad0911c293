"""Where a training run begins: its identity, its model, and a closed-form start for the linear path."""

import hashlib
from collections.abc import Iterator

import torch
from torch import Tensor
from torch.nn import functional

from hyperinr.data.prepared import PreparedData
from hyperinr.errors import UsageError
from hyperinr.fields.blending import reach
from hyperinr.models.hypernetwork import Hypernetwork
from hyperinr.models.local import LocalLayout
from hyperinr.settings.model import ModelSettings, TrainSettings
from hyperinr.training.batches import stretched_batches
from hyperinr.training.feature_start import fit_dictionary
from hyperinr.training.global_start import start_global

PATCHES_PER_NUMBER = 32
DETAIL_FLOOR = 0.02
RIDGE = 3e-3


def fingerprint(
    name: str, settings: ModelSettings, data: PreparedData, code_hash: str, initial: Hypernetwork | None
) -> str:
    start = initial.weights_hash() if initial else ""
    identity = f"{name} {data.manifest.content_hash} {code_hash} {settings.model_dump_json()} {start}"
    return hashlib.sha256(identity.encode()).hexdigest()[:32]


def build_model(settings: ModelSettings, data: PreparedData, initial: Hypernetwork | None) -> Hypernetwork:
    size, channels = (data.manifest.size,) * 2, data.manifest.channels
    if initial and (initial.architecture != settings.architecture or initial.channels != channels):
        raise UsageError("To be fine-tuned, a model needs the same architecture and channels as the run.")
    if initial and initial.input_size and initial.image_size != size:
        raise UsageError(
            f"This global model can be fine-tuned only at a data.size of {initial.image_size[0]}."
        )
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(settings.train.seed)
        model = Hypernetwork(settings.architecture, channels, size, data.levels)
    if initial:
        model.load_state_dict(initial.state_dict())
    return model


def start_linear(model: Hypernetwork, data: PreparedData, settings: TrainSettings) -> None:
    """Make a reconstruction model about as good as PCA. A residual one starts as bicubic."""
    if model.is_residual:
        return
    if isinstance(model.layout, LocalLayout):
        _start_local(model, model.layout, data)
        if (features := model.layout.generator.features) is not None:
            images = next(stretched_batches(data, pixels=2**19)).to(model.device)
            fit_dictionary(features.dictionary, model.layout.kept_pixels(images), settings.seed)
    else:
        start_global(model, data, settings.start_steps)


@torch.no_grad()
def _start_local(model: Hypernetwork, layout: LocalLayout, data: PreparedData) -> None:
    """Fit the transform, and make the field give back what the transform keeps."""
    transform = layout.generator.transform
    assert transform is not None
    size, numbers = data.manifest.size, transform.components.shape[1]
    wanted = max(PATCHES_PER_NUMBER * numbers // max(size // transform.patch, 1) ** 2, 1000)

    def batches() -> Iterator[Tensor]:
        for images in stretched_batches(data, wanted, pixels=2**19):
            whole = functional.pad(
                images.to(model.device), (0, -size % transform.patch) * 2, mode="replicate"
            )
            # The loss counts every image alike, so busy ones must not decide the components.
            detail = whole.diff(dim=3).square().mean(dim=(1, 2, 3), keepdim=True).sqrt()
            yield (whole - 0.5) / (detail + DETAIL_FLOOR)

    transform.fit(batches)
    layout.generator.projection.weight.copy_(_projection(model))


def units_in_reach(model: Hypernetwork) -> tuple[Tensor, Tensor]:
    """A cell's last units at the pixels that it reaches (units + 1, pixels), and its share of each pixel."""
    cell = model.architecture.cell
    fractions = (torch.arange(cell, device=model.device) + (cell + 1) % 2 / 2) / cell
    coords, shares = (both.flatten()[cell % 2 :] for both in reach(fractions))
    points = torch.stack(torch.meshgrid(coords, coords, indexing="xy")).flatten(1)
    *hidden, last = model.base
    units = model.backbone([*hidden, torch.eye(last.shape[1]).to(last)], points)
    return units, torch.outer(shares, shares).flatten()


def _projection(model: Hypernetwork) -> Tensor:
    """The matrix that fits a cell's last layer to the pixels in its reach, channel by channel."""
    units, shares = units_in_reach(model)
    weighted = units * shares
    gram = weighted @ units.T
    damping = torch.full_like(gram[0], RIDGE) * gram.diagonal().mean()
    damping[-1] *= 1e-3  # the bias is all but free, so that it alone takes the mean
    return torch.linalg.solve(gram + damping.diag(), weighted)
