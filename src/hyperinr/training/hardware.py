"""Devices, precision and processes, through Accelerate."""

import os

import torch
from accelerate import Accelerator, DistributedDataParallelKwargs
from accelerate.state import AcceleratorState

from hyperinr.errors import HyperinrError, UsageError
from hyperinr.models.devices import has_bfloat16, keep_freed_memory, pick_device


def start_accelerator(device_name: str, batch_size: int) -> Accelerator:
    device = pick_device(device_name)
    if device.index is not None:
        torch.cuda.set_device(device)
    keep_freed_memory()
    AcceleratorState._reset_state(reset_partial_state=True)  # else a process is stuck with its first device
    accelerator = Accelerator(
        cpu=device.type == "cpu",
        mixed_precision="bf16" if has_bfloat16(device) else "no",
        kwargs_handlers=[DistributedDataParallelKwargs(find_unused_parameters=True)],
    )
    launched = int(os.environ.get("WORLD_SIZE", "1"))
    if accelerator.num_processes != launched:
        raise HyperinrError(f"{launched} processes were launched, but they did not join one training run.")
    if batch_size < launched:
        raise UsageError(f"A batch_size of {batch_size} cannot be shared among {launched} processes.")
    return accelerator
