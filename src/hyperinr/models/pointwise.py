"""A 1x1 convolution, which for inference on a CPU is oneDNN's matrix product with the bias and ReLU fused in.

For a single image, torch would spread the bias with a slow copy and then call MKL, which is slow on AMD.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from hyperinr.models.fused import HAS_ONEDNN, is_plain_inference

FEWEST_PRODUCTS = 2**20  # below this, oneDNN takes longer to start than MKL takes to finish


class Pointwise(nn.Conv2d):
    def __init__(self, inputs: int, outputs: int, *, relu: bool = False) -> None:
        super().__init__(inputs, outputs, 1)
        self.relu = relu

    def forward(self, features: Tensor) -> Tensor:
        weight, bias = self.weight, self.bias
        is_float32 = features.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")
        if not (is_float32 and is_plain_inference(features, weight)):
            sums = functional.conv2d(features, weight, bias)
            return sums.relu_() if self.relu else sums
        rows, weight = features.permute(0, 2, 3, 1), weight.flatten(1)
        if HAS_ONEDNN and rows.numel() * self.out_channels >= FEWEST_PRODUCTS:
            fused = torch.ops.mkldnn._linear_pointwise.default
            return fused(rows, weight, bias, "relu" if self.relu else "none", [], "").permute(0, 3, 1, 2)
        sums = functional.linear(rows, weight, bias).permute(0, 3, 1, 2)
        return sums.relu_() if self.relu else sums
