"""Running jobs side by side, one for each GPU or core. DVC itself runs one stage at a time."""

import multiprocessing
import os
from collections.abc import Callable, Mapping
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path
from typing import Any

from joblib import cpu_count

from hyperinr import plugins
from hyperinr.errors import HyperinrError
from hyperinr.memory import free_memory

PROCESS_BYTES = 2e9  # the libraries take half of it
Job = Callable[[str], None]
"""Takes a device."""

_own_device = ""


def run_side_by_side(jobs: Mapping[str, Job], device: str, plugin_names: list[str]) -> None:
    """A job that fails does not stop the others."""
    import torch  # not above, since a worker must first set its threads

    from hyperinr.models.devices import pick_device

    # The same for every job, however many there are: results repeat only at one thread count.
    threads = int(os.environ.get("OMP_NUM_THREADS") or 1)
    if (place := pick_device(device)).type == "cpu":
        devices = ["cpu"] * min(cpu_count() // threads, int(free_memory() // PROCESS_BYTES))
    else:
        devices = [f"cuda:{index}" for index in range(torch.cuda.device_count()) if place.index is None]
    if len(devices := devices[: len(jobs)]) > 1:
        problems = _in_processes(jobs, devices, threads, [*plugin_names, *plugins.named_in_variable()])
    else:
        torch.set_num_threads(threads)
        problems = [_attempt(job, device) for job in jobs.values()]
    if failed := {name: problem for name, problem in zip(jobs, problems, strict=True) if problem}:
        raise HyperinrError(f"{', '.join(failed)} failed. {next(iter(failed.values()))}")


def _in_processes(
    jobs: Mapping[str, Job], devices: list[str], threads: int, plugin_names: list[str]
) -> list[str | None]:
    context = multiprocessing.get_context("spawn")
    free, others = context.SimpleQueue(), set(multiprocessing.active_children())
    for device in devices:
        free.put(device)
    with ProcessPoolExecutor(
        len(devices), context, _start_worker, (free, threads, plugin_names, plugins.FOLDERS)
    ) as pool:
        try:
            return list(pool.map(_attempt, jobs.values()))
        except BrokenProcessPool as error:
            raise HyperinrError(
                "A training process was killed, as when memory runs out. A higher OMP_NUM_THREADS runs fewer."
            ) from error
        except BaseException:  # the pool would first finish the jobs that have begun
            for worker in set(multiprocessing.active_children()) - others:
                worker.terminate()
            raise


def _start_worker(free: Any, threads: int, plugin_names: list[str], folders: list[Path]) -> None:
    global _own_device
    _own_device = free.get()
    multiprocessing.set_start_method(None, force=True)  # a data loader's workers start as they usually do
    os.environ["OMP_NUM_THREADS"] = str(threads)
    plugins.import_plugins(plugin_names, folders)


def _attempt(job: Job, device: str | None = None) -> str | None:
    try:
        job(device or _own_device)
    except HyperinrError as error:
        return str(error)
    return None
