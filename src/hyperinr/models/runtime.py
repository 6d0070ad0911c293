"""Repeated renders on a CPU by ONNX Runtime, which takes far less time than torch to start an operation."""

import copy
import importlib.util
import logging
import math
import threading
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from hyperinr.inr.cuda_graphs import EAGER_CALLS
from hyperinr.inr.field import Size
from hyperinr.inr.tiling import BATCH_PIXELS, in_batches
from hyperinr.models.export import open_session, traced
from hyperinr.models.local import Local
from hyperinr.models.portable import Portable

logger = logging.getLogger(__name__)

MOST_FILTER_WEIGHTS = 2**22  # a graph holds the components as dense filters, which beyond this cost more time

Render = Callable[[Tensor], Tensor]


class _Unclamped(Portable):
    """`model.forward(images).render()`"""

    def forward(self, images: Tensor) -> Tensor:
        pixels = images[:, torch.arange(self.model.channels)]  # so that the runtime knows the channels ahead
        return self._paint(self.features(pixels), images.shape[2], images.shape[3])


def on_runtime(model: Local, size: Size | None, eager: Render) -> Render:
    """The quickest stand-in for `eager`, which is `model.forward(batch).render(size)` without gradients."""
    suits = (
        type(model) is Local  # a subclass may compute anything
        and model.device.type == "cpu"
        and not (model.task.is_residual or model.task.has_holes)
        and model.settings.latent * model.channels * model.settings.patch**2 <= MOST_FILTER_WEIGHTS
        and not any(map(Tensor.is_inference, model.parameters()))  # those do not count their changes
        and all(map(importlib.util.find_spec, ("onnx", "onnxruntime")))
    )
    return _Compiled(model, size, eager) if suits else eager


class _Compiled:
    """Exports the model once calls recur, and again after its weights change."""

    def __init__(self, model: Local, size: Size | None, eager: Render) -> None:
        self._model, self._size, self._eager = model, size, eager
        self._tensors = [*model.parameters(), *model.buffers()]
        self._versions: list[int] = []
        self._calls = 0
        self._session: Any = None
        self._lock = threading.Lock()

    def __call__(self, batch: Tensor) -> Tensor:
        size = batch.shape[2], batch.shape[3]
        is_native, pixels = tuple(self._size or size) == size, math.prod(size)
        if not (is_native and pixels <= BATCH_PIXELS and (session := self._current_session())):
            return self._eager(batch)

        def run(part: slice) -> Tensor:
            return torch.from_numpy(session.run(None, {"image": batch[part].detach().numpy()})[0])

        return in_batches(run, len(batch), pixels, batch.device)

    def _current_session(self) -> Any:
        with self._lock:
            if (versions := [tensor._version for tensor in self._tensors]) != self._versions:
                self._versions, self._calls, self._session = versions, 0, None
            self._calls += 1
            if self._calls == EAGER_CALLS + 1:
                try:
                    with torch.autocast("cpu", enabled=False):  # on a copy, which tracing may alter
                        self._session = open_session(traced(_Unclamped(copy.deepcopy(self._model), 1)))
                except Exception:  # the two libraries share no base class, and torch still gives the result
                    logger.info("ONNX Runtime cannot run this model, so torch does.", exc_info=True)
            return self._session
