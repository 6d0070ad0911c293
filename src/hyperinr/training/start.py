"""Where a training run begins: its identity, its model, and a closed-form start for the linear path."""

import hashlib

import torch
from torch import Tensor
from torch.nn import functional

from hyperinr.data.prepared import PreparedData
from hyperinr.errors import UsageError
from hyperinr.fields.blending import reach
from hyperinr.models.hypernetwork import Hypernetwork
from hyperinr.models.local import LocalLayout, PatchEncoder
from hyperinr.settings.model import ModelSettings

START_PIXELS = 2**21
LAPPING_ROUNDS = 3


def fingerprint(
    name: str, settings: ModelSettings, data: PreparedData, code_hash: str, initial: Hypernetwork | None
) -> str:
    digest = hashlib.sha256(
        f"{name} {data.manifest.content_hash} {code_hash} {settings.model_dump_json()}".encode()
    )
    for tensor in initial.state_dict().values() if initial else ():
        digest.update(tensor.cpu().numpy().tobytes())
    return digest.hexdigest()[:32]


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
        model = Hypernetwork(settings.architecture, channels, size)
    if initial:
        model.load_state_dict(initial.state_dict())
    return model


@torch.no_grad()
def start_linear(model: Hypernetwork, data: PreparedData) -> None:
    """Set a `local` model's linear path to about the best that a linear map can do."""
    layout = model.layout
    if not (isinstance(layout, LocalLayout) and isinstance(layout.encoder, PatchEncoder)):
        return
    patch = layout.encoder.patch
    images = data.batch("train", slice(max(START_PIXELS // data.manifest.size**2, 1))).to(model.device)
    images = functional.pad(images, (0, -images.shape[-1] % patch) * 2, mode="replicate")
    analysis, synthesis = _lapped_pca(
        functional.pixel_unshuffle(images - 0.5, patch), model.architecture.latent
    )
    layout.encoder.analysis.weight.copy_(analysis)
    layout.generator.synthesis.weight.copy_(synthesis)
    layout.generator.projection.weight.copy_(_projection(model))


def _least_squares(gram: Tensor, moments: Tensor, ridge: float) -> Tensor:
    damping = ridge * gram.diagonal().mean() + 1e-12
    return torch.linalg.solve(
        gram.double() + damping * torch.eye(len(gram)).to(gram), moments.double()
    ).float()


def _lapped_pca(patches: Tensor, latent: int) -> tuple[Tensor, Tensor]:
    """3x3 kernels from patches (images, numbers, rows, columns) to a latent and back.

    Subspace iteration from PCA: solve for the synthesis, then analyse with its transpose.
    """
    vectors = patches.movedim(1, -1).flatten(0, 2)
    components = torch.linalg.eigh((vectors.T @ vectors).double()).eigenvectors.flip(1)[:, :latent].float()
    components = functional.pad(components, (0, latent - components.shape[1]))
    synthesis = functional.pad(components[:, :, None, None], (1, 1, 1, 1))
    for _ in range(LAPPING_ROUNDS):
        analysis = synthesis.transpose(0, 1).flip(2, 3)
        around = functional.unfold(functional.conv2d(patches, analysis, padding=1), 3, padding=1).mT.flatten(
            0, 1
        )
        synthesis = _least_squares(around.T @ around, around.T @ vectors, 1e-5).T.unflatten(1, (latent, 3, 3))
    return analysis, synthesis


def _projection(model: Hypernetwork) -> Tensor:
    """The kernel that fits a cell's last layer to the pixels in which it has a share, channel by channel."""
    cell = model.architecture.cell
    fractions = (torch.arange(cell, device=model.device) + (cell + 1) % 2 / 2) / cell
    coords, shares = (both.flatten()[cell % 2 :] for both in reach(fractions))
    points = torch.stack(torch.meshgrid(coords, coords, indexing="xy")).flatten(1)
    *hidden, last = model.base
    units = model.backbone([*hidden, torch.eye(last.shape[1]).to(last)], points)  # (units + 1, points)
    weighted = units * torch.outer(shares, shares).flatten()
    fit = _least_squares(weighted @ units.T, weighted, 3e-3)
    return torch.block_diag(*[fit] * model.channels).unflatten(1, (model.channels, len(coords), len(coords)))
