"""Timing a call, a command or a pipeline step, each in a process of its own.

This process never imports torch: a child's peak memory starts from its parent's.
"""

import math
import multiprocessing
import os
import resource
import subprocess
import sysconfig
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, chdir
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from hyperinr.pipeline import steps
from hyperinr.studies import STANDARD

PRELOADED = ["hyperinr.api.loading", "torch._dynamo", "torch.utils.flop_counter"]
MODELS = {"few-study": ["encoder", "upscaler"], "many-study": ["encoder"]}
MEASURED_SECONDS = 0.5  # a shorter call is repeated for this long


@dataclass(frozen=True)
class Setup:
    folder: Path
    """Holds the inputs; everything runs in it."""
    device: str
    small_model: str
    quick: bool

    def amount(self, full: int) -> int:
        """Of images, pixels, steps or seconds."""
        return max(2, full // 25) if self.quick else full


class Bench:
    def __init__(self, setup: Setup, servers: ExitStack) -> None:
        self.setup, self.servers = setup, servers
        os.environ["PATH"] = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
        os.environ["MLFLOW_TRACKING_URI"] = f"sqlite:///{setup.folder}/mlflow.db"  # never the user's store
        os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
        self.processes = multiprocessing.get_context("forkserver")
        self.processes.set_forkserver_preload(PRELOADED)

    def apart(self, function, *arguments):
        """`function(setup, *arguments)` in a new process."""
        with ProcessPoolExecutor(1, self.processes) as process:
            return process.submit(_in_folder, self.setup, function, *arguments).result()

    def call(self, prepare, *arguments, count=True):
        """Time the function that `prepare(setup, *arguments)` returns."""
        return self.apart(_time_call, prepare, arguments, count)

    def command(self, *words, repeats=1):
        """Time a whole process, from its start to its exit."""
        runs = [self._run([str(word) for word in words]) for _ in range(1 if self.setup.quick else repeats)]
        return {key: median(run[key] for run in runs) for key in runs[0]}

    def cli(self, line, *words, repeats=1):
        options = ["--overwrite", "--device", self.setup.device]
        return self.command("hyperinr", *line.split(), *words, *options, repeats=repeats)

    def step(self, name, study):
        self.need(study, *inputs_of(name))
        folders = [f"--{role}={study}/{role}" for role in inputs_of(name)]
        model = ["--model", MODELS[study][0]] * (name == "train")
        options = [
            "--params",
            f"{study}/params.yaml",
            "-o",
            f"timed/{study}/{name}",
            "--device",
            self.setup.device,
        ]
        return self.command("hyperinr", "step", name, *folders, *model, *options)

    def need(self, study, *roles):
        """Have these outputs of a study in its folder, reusing those of steps that were timed."""
        for role in roles:
            name = {"data": "prepare", "models": "train"}.get(role, role)
            self.need(study, *inputs_of(name))
            timed = self.setup.folder / "timed" / study / name
            for model in MODELS[study] if name == "train" else [None]:
                output = self.setup.folder.joinpath(study, role, model or "")
                if not output.exists() and timed.exists():
                    output.parent.mkdir(exist_ok=True)
                    timed.rename(output)
                elif not output.exists():
                    self.apart(run_step, name, study, output, model)

    def _run(self, words):
        log, started = self.setup.folder / "log", time.perf_counter()
        with log.open("w") as file:
            process = subprocess.Popen(words, cwd=self.setup.folder, stdout=file, stderr=file)
            _, status, usage = os.wait4(process.pid, 0)
        seconds, process.returncode = time.perf_counter() - started, os.waitstatus_to_exitcode(status)
        if process.returncode:
            raise RuntimeError(f"{' '.join(words)}: {log.read_text()[-1500:]}")
        return {
            "seconds": seconds,
            "cpu_seconds": usage.ru_utime + usage.ru_stime,
            "peak_mb": _megabytes(usage),
        }


def inputs_of(name):
    own = {"prepare": (), "train": ("data",), "fit": (), "report": ("data", "models", *STANDARD)}
    return own.get(name, ("data", "models"))


def run_step(setup, name, study, output, model=None):
    from hyperinr.pipeline.params import load_settings

    folders = {role: Path(study, role) for role in inputs_of(name)}
    settings = load_settings(Path(study, "params.yaml"))
    steps.run_step(name, settings, output, folders, model=model, device=setup.device)


def _in_folder(setup, function, *arguments):
    with chdir(setup.folder), Path("log").open("w") as log:
        os.dup2(log.fileno(), 2)  # progress bars; an error comes back as an exception
        return function(setup, *arguments)


def _megabytes(usage):
    return usage.ru_maxrss * 1024 / 1e6


def _time_call(setup, prepare, arguments, count):
    """The median time of a call. The function may return a PSNR, and have `facts` to record."""
    import torch

    before = _megabytes(resource.getrusage(resource.RUSAGE_SELF))
    work = prepare(setup, *arguments)
    figures, seconds, cpu_started = dict(getattr(work, "facts", {})), [], time.process_time()
    if count:  # this also warms up
        figures["flops"], cpu_started = _count_flops(work), time.process_time()
    while sum(seconds) < MEASURED_SECONDS:
        started = time.perf_counter()
        result = work()
        if setup.device != "cpu":
            torch.cuda.synchronize(setup.device)
        seconds.append(time.perf_counter() - started)
        figures |= {"psnr": result} if isinstance(result, float) else {}
        del result
    return figures | {
        "seconds": median(seconds),
        "cpu_seconds": (time.process_time() - cpu_started) / len(seconds),
        "added_mb": _megabytes(resource.getrusage(resource.RUSAGE_SELF)) - before,
    }


def _count_flops(work):
    import torch
    from torch.utils.flop_counter import FlopCounterMode

    def convolution_backward(gradient, images, weight, *options, **_):
        """Torch's own formula overlooks groups. Each gradient costs as much as the forward pass."""
        is_transposed, wanted = options[4], options[-1]
        return 2 * math.prod(images if is_transposed else gradient) * math.prod(weight[1:]) * sum(wanted[:2])

    formulas = {torch.ops.aten.convolution_backward: convolution_backward}
    if torch.backends.mkldnn.is_available():
        formulas[torch.ops.mkldnn._linear_pointwise] = lambda rows, weight, *_, **__: (
            2 * math.prod(rows) * weight[0]
        )
    with FlopCounterMode(display=False, custom_mapping=formulas) as counter:
        work()
    return counter.get_total_flops()
