"""Choosing the device and the precision."""

import ctypes
import os
import platform
import re
from pathlib import Path

import torch

from hyperinr.errors import HyperinrError, UsageError


def pick_device(name: str | torch.device = "auto") -> torch.device:
    """`auto` is CUDA where there is a GPU. One that does not work is an error, never a slow CPU run."""
    name = str(name)
    if not re.fullmatch(r"auto|cpu|cuda(:\d+)?", name):
        raise UsageError(f"The device must be auto, cpu, cuda or cuda:N, not {name!r}.")
    if name == "cpu" or (name == "auto" and not _has_gpu()):
        return torch.device("cpu")
    device = torch.device("cuda" if name == "auto" else name)
    try:
        torch.ones(1, device=device).add(1).item()
    except (AssertionError, RuntimeError) as error:  # a build without CUDA raises the former
        cause = str(error).splitlines()[0]
        raise HyperinrError(f"The GPU cannot be used ({cause}). Mend it, or ask for the CPU.") from error
    return device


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


def keep_freed_memory() -> None:
    """Let glibc reuse freed tensors' memory. By default it returns it, and each step faults it in again."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3  # mallopt's names for them
        libc = ctypes.CDLL("libc.so.6")
        libc.mallopt(trim_threshold, 2**29)
        libc.mallopt(mmap_threshold, 2**25)
