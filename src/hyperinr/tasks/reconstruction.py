"""Giving back the image itself, from a latent."""

from torch import Tensor

from hyperinr.io.images.levels import Levels
from hyperinr.registry import register
from hyperinr.tasks.task import Task


@register("reconstruction")
class Reconstruction(Task):
    """The field gives back the input."""

    def pair(self, images: Tensor, scale: int, levels: Levels) -> tuple[Tensor, Tensor]:
        return images, images
