"""A plain ReLU network on the raw coordinates."""

from torch import Tensor

from hyperinr.inr.backbones.backbone import Backbone
from hyperinr.registry import register


@register("relu")
class Relu(Backbone):
    """ReLUs on the raw coordinates."""

    def activate(self, sums: Tensor, index: int) -> Tensor:
        return sums.relu()
