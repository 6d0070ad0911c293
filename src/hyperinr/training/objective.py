"""The training loss, and the inputs that a model is given."""

import torch
from torch import Tensor, nn

from hyperinr.images.resizing import shrink
from hyperinr.models.hypernetwork import Hypernetwork
from hyperinr.settings.model import Architecture

ERROR_FLOOR = 1e-5  # 50 dB; below it, an image that is already right would drown the others' gradients
LOBES = 4


def input_and_target(architecture: Architecture, images: Tensor) -> tuple[Tensor, Tensor]:
    """What the model sees of prepared images, and what its field should give back."""
    if architecture.task == "reconstruction":
        return images, images
    height, width = (side // architecture.scale for side in images.shape[-2:])
    target = images[..., : height * architecture.scale, : width * architecture.scale]
    return shrink(target, (height, width)), target


def enlarge_sharply(images: Tensor, factor: int) -> Tensor:
    """Lanczos enlargement: closer than bicubic to the band-limited signal that the pixels sample."""

    def matrix(length: int) -> Tensor:
        centres = (torch.arange(length * factor, device=images.device) + 0.5) / factor
        distance = centres[:, None] - 0.5 - torch.arange(length, device=images.device)
        weights = distance.sinc() * (distance / LOBES).sinc() * (distance.abs() < LOBES)
        return weights / weights.sum(dim=1, keepdim=True)

    return matrix(images.shape[2]) @ images.contiguous() @ matrix(images.shape[3]).T


def enlargement_at(step: int) -> int:
    """Some steps sample between the pixels, where nothing else would constrain the field."""
    return {3: 2, 11: 3}.get(step % 16, 1)


class Objective(nn.Module):
    """The mean logarithm of each image's squared error: the mean PSNR, up to sign and scale."""

    def __init__(self, model: Hypernetwork) -> None:
        super().__init__()
        self.model = model

    def forward(self, images: Tensor, step: int) -> Tensor:
        with torch.autocast(images.device.type, enabled=False):
            inputs, target = input_and_target(self.model.architecture, images)
            if self.model.architecture.layout == "local" and (factor := enlargement_at(step)) > 1:
                target = enlarge_sharply(target, factor)
        result = self.model.field_of(inputs).render((target.shape[2], target.shape[3]))
        return ((result - target).square().mean(dim=(1, 2, 3)) + ERROR_FLOOR).log().mean()
