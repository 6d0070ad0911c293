"""Choosing the device and the precision."""

import ctypes
import os
import platform
import re
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

import torch

from hyperinr.errors import HyperinrError, UsageError

FLOAT32_VARIABLE = "HYPERINR_FLOAT32"
_float32 = ContextVar("float32", default=False)


def pick_device(name: str | torch.device = "auto") -> torch.device:
    """`auto` is CUDA where there is a GPU. One that does not work is an error, never a slow CPU run."""
    name = str(name)
    if not re.fullmatch(r"auto|cpu|cuda(:\d+)?", name):
        raise UsageError(f"The device must be auto, cpu, cuda or cuda:N, not {name!r}.")
    if name == "cpu" or (name == "auto" and not _has_gpu()):
        return torch.device("cpu")
    device = _own_gpu() if name in ("auto", "cuda") else torch.device(name)
    try:
        torch.ones(1, device=device).add(1).item()
    except (AssertionError, RuntimeError) as error:  # a build without CUDA raises the former
        cause = str(error).splitlines()[0]
        raise HyperinrError(
            f"The GPU cannot be used ({cause}). {gpu_needs()} To use the CPU, pass --device cpu "
            "or set CUDA_VISIBLE_DEVICES=-1."
        ) from error
    return device


def gpu_needs() -> str:
    """What the installed torch asks of a GPU, as a sentence."""
    if not torch.version.cuda:
        return "This build of torch has no CUDA."
    if torch.version.cuda.startswith("13."):
        return "This torch is built for CUDA 13, which needs driver 580 and a Turing card or later."
    return f"This torch needs a driver for CUDA {torch.version.cuda}."


def _own_gpu() -> torch.device:
    """Under torchrun, this process's GPU: touching the first would leave a context there for each process."""
    if rank := os.environ.get("LOCAL_RANK"):
        return torch.device("cuda", int(rank) % max(torch.cuda.device_count(), 1))
    return torch.device("cuda")


def _has_gpu() -> bool:
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return False
    # The driver's device files also show a GPU that this build of torch cannot see.
    return torch.cuda.is_available() or any(Path("/dev").glob("nvidia[0-9]*"))


def has_bfloat16(device: torch.device) -> bool:
    """Whether the hardware computes in bfloat16; emulating it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return bool(torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported())


@contextmanager
def in_float32() -> Iterator[None]:
    token = _float32.set(True)
    try:
        yield
    finally:
        _float32.reset(token)


@contextmanager
def inference_precision(weight: torch.Tensor) -> Iterator[torch.dtype]:
    """For layers that bear bfloat16. They use it in training, and when frozen on a CPU that has it."""
    kind = weight.device.type
    is_wanted = not (_float32.get() or os.environ.get(FLOAT32_VARIABLE) or weight.requires_grad)
    is_low = torch.is_autocast_enabled(kind) or (is_wanted and kind == "cpu" and has_bfloat16(weight.device))
    with torch.autocast(kind, torch.bfloat16, enabled=is_low):
        yield torch.bfloat16 if is_low else torch.float32


def keep_freed_memory() -> None:
    """Let glibc reuse freed tensors' memory. By default it returns it, and each step faults it in again."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3  # mallopt's names for them
        libc = ctypes.CDLL("libc.so.6")
        libc.mallopt(trim_threshold, 2**29)
        libc.mallopt(mmap_threshold, 2**25)
