"""A convolution and what follows it, which for inference on a CPU are one pass of oneDNN's."""

import torch
from torch import Tensor
from torch.nn import functional

HAS_ONEDNN = torch.backends.mkldnn.is_available()
PRECISIONS = [torch.float32] * HAS_ONEDNN
PRECISIONS += [torch.bfloat16] * (HAS_ONEDNN and torch.ops.mkldnn._is_mkldnn_bf16_supported())


def is_plain_inference(features: Tensor, weight: Tensor) -> bool:
    """On a CPU, with nothing that records the operations: oneDNN's have no gradient or export."""
    is_recorded = torch.is_grad_enabled() and (features.requires_grad or weight.requires_grad)
    return features.is_cpu and not (is_recorded or torch.jit.is_tracing() or torch.compiler.is_compiling())


def convolve(
    features: Tensor, weight: Tensor, bias: Tensor | None, *, relu: bool = False, plus: Tensor | None = None
) -> Tensor:
    """Padded to keep the size, in the precision of `features`. Then either a ReLU, or `plus` is added.

    `plus` may be overwritten.
    """
    features = features.contiguous(memory_format=torch.channels_last)
    padding, once = [int(weight.shape[-1]) // 2] * 2, [1, 1]
    if not (features.dtype in PRECISIONS and is_plain_inference(features, weight)):
        sums = functional.conv2d(features, weight, bias, padding=padding)
        return sums.relu_() if relu else sums if plus is None else sums.add_(plus)
    layer = (
        weight.to(features.dtype),
        bias if bias is None else bias.to(features.dtype),
        padding,
        once,
        once,
        1,
    )
    if plus is not None:
        plus = plus.to(features.dtype).contiguous(memory_format=torch.channels_last)
    else:
        return torch.ops.mkldnn._convolution_pointwise.default(
            features, *layer, "relu" if relu else "none", [], ""
        )
    return torch.ops.mkldnn._convolution_pointwise_.binary(
        plus, features, *layer, "add", None, None, [], None
    )
