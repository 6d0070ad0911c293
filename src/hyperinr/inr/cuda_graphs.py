"""CUDA graphs: a small network's kernels take less time to run than Python takes to launch them."""

import threading
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import lru_cache, wraps
from typing import Any

import torch
from torch import Tensor

EAGER_CALLS = 2  # before a capture, so that libraries have chosen their kernels and constants are cached
MOST_GRAPHS = 32

_recording = threading.local()


def constant[**Arguments, Result](function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Cache a function that makes tensors which are only ever read, in training or in a graph."""
    cached = lru_cache(maxsize=48)(torch.inference_mode(False)(function))

    @wraps(function)
    def lookup(*arguments: Any, **options: Any) -> Result:
        value = cached(*arguments, **options)
        if (used := getattr(_recording, "constants", None)) is not None:
            used.append(value)  # a graph holds only addresses, and outlives the cache
        return value

    return lookup


@dataclass
class _Graph:
    graph: torch.cuda.CUDAGraph
    inputs: list[Tensor]
    output: Tensor
    constants: list[Any]


class Replayed:
    """`function(*tensors, **options)`, replayed as a graph once the same shapes and options recur on a GPU.

    The function must not wait for the GPU or copy from the host, and what else it reads or writes must stay
    in place. On a CPU it is simply called.
    """

    def __init__(self, function: Callable[..., Tensor]) -> None:
        self._function = function
        self._calls: dict[Hashable, int] = {}
        self._graphs: dict[Hashable, _Graph] = {}
        self._stream: torch.cuda.Stream | None = None
        self._lock = threading.Lock()

    def __call__(self, *tensors: Tensor, **options: Hashable) -> Tensor:
        if not tensors[0].is_cuda:
            return self._function(*tensors, **options)
        key = (*(tensor.shape for tensor in tensors), *options.items())
        with self._lock, torch.cuda.device(tensors[0].device):
            if key not in self._graphs:
                self._calls[key] = self._calls.get(key, 0) + 1
                if self._calls[key] <= EAGER_CALLS or len(self._graphs) == MOST_GRAPHS:
                    return self._function(*tensors, **options)
                self._graphs[key] = self._capture([tensor.clone() for tensor in tensors], options)
            captured = self._graphs[key]
            for place, tensor in zip(captured.inputs, tensors, strict=True):
                place.copy_(tensor)
            captured.graph.replay()
            return captured.output.clone()

    def _capture(self, inputs: list[Tensor], options: dict[str, Hashable]) -> _Graph:
        graph, constants = torch.cuda.CUDAGraph(), []  # type: ignore[var-annotated]
        self._stream = self._stream or torch.cuda.Stream()
        # Only one graph runs at a time and its result is copied out, so all can share their memory.
        pool = next((earlier.graph.pool() for earlier in self._graphs.values()), None)
        _recording.constants = constants
        try:
            with torch.cuda.graph(graph, pool, self._stream, capture_error_mode="thread_local"):
                output = self._function(*inputs, **options)
        finally:
            _recording.constants = None
        return _Graph(graph, inputs, output, constants)
