"""A backbone of one's own: the Gaussian activation of Ramasinghe and Lucey (2022)."""

from pydantic import Field
from torch import Tensor

import hyperinr


@hyperinr.register("gaussian")
class Gaussian(hyperinr.Backbone):
    sigma: float = Field(1.0, gt=0)
    """The width of the bell."""

    def activate(self, sums: Tensor, index: int) -> Tensor:
        return (-0.5 * (sums / self.sigma).square()).exp()
