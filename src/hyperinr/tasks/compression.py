"""Giving back the image from as few bytes as possible."""

from torch import Tensor

from hyperinr.io.images.levels import Levels
from hyperinr.registry import register
from hyperinr.tasks.reconstruction import Reconstruction


@register("compression")
class Compression(Reconstruction):
    """The field gives back the input, from a latent that is range coded."""

    loss = "rate_distortion"
    needs_own_model = True

    def as_scored(self, result: Tensor, levels: Levels) -> Tensor:
        return levels.quantize(result)
