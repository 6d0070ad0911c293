"""Jobs through the Python API. Each function loads what its job needs, and returns the job."""

import importlib
import platform
import re
import time
from functools import partial
from pathlib import Path

import hyperinr
from hyperinr.pipeline.steps import STEPS
from timing import bench
from timing.inputs import TRAIN_STEPS, files, tensors

BATCH = 32


def machine(setup):
    """The hardware, and its best float32 matrix product in operations a second."""
    import torch

    on_cpu = setup.device == "cpu"
    matrix, rates = torch.randn((2048 if on_cpu else 8192,) * 2, device=setup.device), []
    for _ in range(1 if setup.quick else 6):
        started = time.perf_counter()
        (matrix @ matrix)[0, 0].item()
        rates.append(2 * len(matrix) ** 3 / (time.perf_counter() - started))
    processors = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text()) or [platform.machine()]
    return {
        "processor": processors[0] if on_cpu else torch.cuda.get_device_name(setup.device),
        "threads": torch.get_num_threads(),
        "torch": str(torch.__version__),
        "matrix_rate": max(rates),
    }


def step(setup, name, study):
    importlib.import_module(
        f"hyperinr.pipeline.{STEPS[name].module}" if name in STEPS else f"hyperinr.studies.{name}.measure"
    )
    return lambda: bench.run_step(setup, name, study, Path("called", study, name))


def train_changes(setup, folder):
    return [f"train.steps={setup.amount(TRAIN_STEPS[folder])}"]


def train(setup, folder):
    from hyperinr.api.single_model import train_single_model

    options = {"changes": train_changes(setup, folder), "device": setup.device, "overwrite": True}
    return lambda: train_single_model(f"{folder}-study/data", Path("trained"), **options).best_psnr


def reconstruct(setup, folder, limit, replayed=True):
    """Tensors in and out."""
    from hyperinr.inr.cuda_graphs import EAGER_CALLS

    model, images = hyperinr.load(setup.small_model, setup.device), tensors(setup, files(folder)[:limit])
    render = model.renderer() if replayed else lambda part: model(part).render()
    for _ in range(EAGER_CALLS + 1):  # a renderer is then compiled
        render(images[:BATCH])

    def work():
        for part in images.split(BATCH):
            render(part)

    work.facts = {"model": Path(setup.small_model).name}
    return work


def encode(setup, name, path):
    model = hyperinr.load(name, setup.device)
    return lambda: model(path).save(f"{path}.inr")


def render(setup, path):
    from hyperinr.io.images.writing import write_picture

    return lambda: write_picture(hyperinr.Field.load(f"{path}.inr", setup.device).picture(), "out.png")


def refine(setup, name, paths, steps):
    import torch

    from hyperinr.metrics.pixels import psnr

    model, images = hyperinr.load(name, setup.device), tensors(setup, paths)

    def work():
        fields = [hyperinr.refine(model(part), part, steps) for part in images.split(BATCH)]
        return psnr(torch.cat([field.render() for field in fields]), images).mean().item()

    return work


def fit(setup, path, steps):
    from hyperinr.metrics.pixels import psnr

    image = tensors(setup, [path])
    return lambda: psnr(hyperinr.fit(path, steps=steps, device=setup.device).render(), image).item()


def enlarge(setup, name):
    """128 to 512 px, tensors in and out."""
    model, image = hyperinr.load(name, setup.device), tensors(setup, ["128.png"])
    return partial(model.renderer((512, 512)), image)


def upscale(setup, path):
    from hyperinr.io.images.writing import write_picture
    from hyperinr.models.shipped import DEFAULT_UPSCALER

    model = hyperinr.load(DEFAULT_UPSCALER, setup.device)

    def work():
        field = model(path)
        write_picture(field.picture((2 * field.size[0], 2 * field.size[1])), "out.png")

    return work


UPSCALE_FOLDER = """
import sys
from pathlib import Path

import hyperinr
from hyperinr.io.images.writing import write_picture

model = hyperinr.load("photos-sr", sys.argv[1])
for path in Path("few").glob("*/*.png"):
    write_picture(model(path).picture((64, 64)), "by-script" / path)
"""


def embed(setup, folder):
    import numpy as np

    from hyperinr.api.embedding import embed_files

    model = hyperinr.load(setup.small_model, setup.device)
    return lambda: np.savez("out.npz", embed_files(model, files(folder), "latent", None)[0])
