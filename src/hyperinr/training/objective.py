"""The training loss."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from hyperinr.evaluation.metrics import ssim
from hyperinr.evaluation.perceptual import load_lpips
from hyperinr.models.hypernetwork import Hypernetwork
from hyperinr.models.local import LocalLayout
from hyperinr.settings.analysis import LpipsSettings
from hyperinr.settings.model import TrainSettings
from hyperinr.training.contrast import contrastive_loss

ERROR_FLOOR = 1e-5  # 50 dB; below it, an image that is already right would drown the others' gradients
RESIDUAL_FLOOR = 5e-4  # photos are scored whole, where their smooth patches count for little
LOBES = 4
GRID_WEIGHT = 40.0
RENDERED_ONE_IN = 16  # features need a far larger batch than reconstruction does


def enlarge_sharply(images: Tensor, factor: int) -> Tensor:
    """Lanczos enlargement: closer than bicubic to the band-limited signal that the pixels sample."""

    def matrix(length: int) -> Tensor:
        centres = (torch.arange(length * factor, device=images.device) + 0.5) / factor
        distance = centres[:, None] - 0.5 - torch.arange(length, device=images.device)
        weights = distance.sinc() * (distance / LOBES).sinc() * (distance.abs() < LOBES)
        return weights / weights.sum(dim=1, keepdim=True)

    return matrix(images.shape[2]) @ images.contiguous() @ matrix(images.shape[3]).T


def grid_error(error: Tensor, period: int) -> Tensor:
    """(batch,) mean square of what repeats from cell to cell. PSNR hardly notices it; the eye does."""
    rows, columns = error.shape[2] // period, error.shape[3] // period
    cells = (
        error[..., : rows * period, : columns * period].unflatten(3, (columns, -1)).unflatten(2, (rows, -1))
    )
    return cells.mean(dim=(2, 4)).var(dim=(2, 3), correction=0).mean(dim=1)


@dataclass(frozen=True)
class Terms:
    """What one step's loss holds."""

    enlargement: int = 1
    """Above 1, the field is sampled between the target's pixels, where nothing else would constrain it."""
    perceptual: bool = False


class Objective(nn.Module):
    """The mean logarithm of each image's squared error: the mean PSNR, up to sign and scale."""

    def __init__(self, model: Hypernetwork, settings: TrainSettings) -> None:
        super().__init__()
        self.model, self.settings, self.lpips = model, settings, None
        self.floor = settings.error_floor or (RESIDUAL_FLOOR if model.is_residual else ERROR_FLOOR)
        if settings.lpips_weight:
            self.lpips = load_lpips(LpipsSettings(backbone="vgg", weights=settings.vgg_weights), model.device)

    def terms(self, step: int, spent: float) -> Terms:
        """For a step that begins when this share of the budget is spent."""
        architecture = self.model.architecture
        has_gaps = architecture.layout == "local" and len(architecture.scales) == 1
        enlargement = {3: 2, 11: 3}.get(step % 16, 1) if has_gaps else 1
        is_late = self.lpips is not None and spent >= 1 - self.settings.lpips_share
        return Terms(enlargement, perceptual=is_late and enlargement == 1)

    def forward(self, inputs: Tensor, target: Tensor, terms: Terms) -> Tensor:
        if self.model.architecture.features and isinstance(self.model.layout, LocalLayout):
            few = target[::RENDERED_ONE_IN]
            return contrastive_loss(self.model.layout, inputs) + self.rendering_loss(few, few, terms)
        return self.rendering_loss(inputs, target, terms)

    def rendering_loss(self, inputs: Tensor, target: Tensor, terms: Terms) -> Tensor:
        factor = terms.enlargement
        with torch.autocast(target.device.type, enabled=False):
            target = enlarge_sharply(target, factor) if factor > 1 else target
        field = self.model.field_of(inputs)
        result = field.render((target.shape[2], target.shape[3]))
        error = result - target
        squared = error.square().mean(dim=(1, 2, 3))
        if field.cell is not None and factor > 1:
            squared = squared + GRID_WEIGHT * grid_error(
                error, field.cell * target.shape[3] // inputs.shape[3]
            )
        loss = (squared + self.floor).log()
        if self.settings.ssim_weight and factor == 1:
            loss = loss + self.settings.ssim_weight * (1 - ssim(result.contiguous(), target.contiguous()))
        if self.lpips is not None and terms.perceptual:
            loss = loss + self.settings.lpips_weight * self.lpips(result, target)
        return loss.mean()
