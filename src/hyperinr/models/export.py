"""Writing a model as an ONNX file, which is checked against the model before it is kept."""

import copy
import io
import warnings
from numbers import Real
from os import PathLike
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from hyperinr.errors import UsageError, require_extra
from hyperinr.io.atomic import whole_file
from hyperinr.io.images.resizing import resize
from hyperinr.models.devices import in_float32
from hyperinr.models.hypernetwork import Hypernetwork
from hyperinr.models.layers import GridHypernetwork
from hyperinr.models.pictures import render_like
from hyperinr.models.portable import Portable

OPSET = 17
MAX_SCALE = 16
TRACED = 2, 24, 40  # batch, height and width
CHECKED = (1, 3, 1, 1), (3, 3, 37, 19), (1, 3, 64, 131), (2, 1, 9, 22)  # a grey model gets one channel


def export_onnx(model: Hypernetwork, path: str | PathLike[str], scale: float | None = None) -> float:
    """Write a graph from `image` to `result`: floats in [0, 1], (batch, channels, height, width) of any size.

    An upscaler's `scale` is by default its highest. Returns the largest error found, in 8-bit levels.
    """
    if model.task.name == "compression":
        raise UsageError("A codec needs a range coder, which ONNX lacks, so it cannot be exported.")
    if not isinstance(model, GridHypernetwork):
        raise UsageError(
            f"A {model.name} model takes one size of image, and cannot be exported: use a local one."
        )
    if model.task.has_holes:
        raise UsageError(
            f"A model for {model.task.name} needs a mask beside the image, and cannot be exported."
        )
    whole = _whole_scale(model, scale)
    require_extra("onnx", "onnx", "onnxruntime")
    frozen = copy.deepcopy(model).cpu().requires_grad_(False).eval()
    with torch.no_grad(), torch.autocast("cpu", enabled=False), in_float32():
        network = Portable(frozen, whole)
        try:
            graph = traced(network)
            error = _largest_error(graph, frozen, whole)
        except Exception as failure:  # a plugin may use anything, and the two libraries share no base class
            cause = str(failure).partition("\n")[0][:200]
            raise UsageError(f"This model cannot be exported ({cause}).") from failure
    if not error <= 1:
        raise UsageError(
            f"This model cannot be exported: its ONNX graph is off by {error:.3g} levels of 255."
        )
    with whole_file(Path(path)) as draft:
        draft.write_bytes(graph)
    return error


def _whole_scale(model: Hypernetwork, scale: float | None) -> int:
    scales = model.task.scales
    if scale is None:
        return scales[-1]
    if scales[-1] == 1 and scale != 1:
        raise UsageError(f"A {model.task.name} model does not enlarge, so it takes no scale.")
    if not isinstance(scale, Real) or scale not in range(scales[0], MAX_SCALE + 1):
        raise UsageError(f"The scale must be a whole number from {scales[0]} to {MAX_SCALE}, not {scale}.")
    return int(scale)


def traced(network: Portable) -> bytes:
    file, (batch, *size) = io.BytesIO(), TRACED
    free = {0: "batch", 1: "channels"} if network.model.channels > 1 else {0: "batch"}
    with warnings.catch_warnings(action="ignore"):  # of what a trace may get wrong, which the check finds
        torch.onnx.export(
            network.eval(),
            (torch.zeros(batch, network.model.channels, *size),),
            file,  # type: ignore[arg-type]
            input_names=["image"],
            output_names=["result"],
            dynamic_axes={
                "image": free | {2: "height", 3: "width"},
                "result": free | {2: "result_height", 3: "result_width"},
            },
            opset_version=OPSET,
            dynamo=False,  # tracing takes a fraction of a second, and torch.export many seconds
        )
    return file.getvalue()


def open_session(graph: bytes) -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    options.add_session_config_entry("session.force_spinning_stop", "1")  # torch needs the cores between runs
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])


def _largest_error(graph: bytes, model: Hypernetwork, scale: int) -> float:
    """In 255ths of the span of the model's levels, so that narrow 16-bit data are held as closely."""
    session, errors = open_session(graph), []
    for batch, channels, height, width in CHECKED:
        images = _test_images(model, batch, min(channels, model.channels), (height, width))
        size = height * scale, width * scale
        expected = render_like(model(images, model.levels), images, size).clamp(0, 1)
        (found,) = session.run(None, {"image": images.numpy()})
        errors.append((torch.from_numpy(found) - expected).abs().max())
    return 255 * float(torch.stack(errors).max()) / model.levels.span


def _test_images(model: Hypernetwork, batch: int, channels: int, size: tuple[int, int]) -> Tensor:
    """Blobs and noise in the model's levels, with one hot pixel."""
    blobs, noise = torch.rand(2, batch, channels, *size, generator=torch.Generator().manual_seed(0))
    images = model.levels.restore(0.8 * resize(blobs[..., :7, :7], size).clamp(0, 1) + 0.2 * noise)
    images[..., size[0] // 2, size[1] // 3] = 1
    return images.clamp(0, 1).contiguous()
