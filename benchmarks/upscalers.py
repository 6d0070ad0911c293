"""Quality against time at 4x, for the shipped upscalers and any peers, in one run on one core.

python benchmarks/upscalers.py SET5 SET14 [--models M...] [--peer NAME=FILE.py ...]

A peer's file defines `load()`, which returns a function that enlarges (1, 3, height, width) in [0, 1].
"""

import argparse
import runpy
import time
from contextlib import nullcontext
from pathlib import Path
from statistics import fmean, median

import torch
from matplotlib.figure import Figure
from results import DOCS, keep
from skimage import data

import hyperinr
from hyperinr.io.images.reading import read_picture
from hyperinr.io.images.resizing import quantize, resize, shrink
from hyperinr.metrics.pixels import psnr, scored_part
from hyperinr.models.devices import has_bfloat16, in_float32, keep_freed_memory

SCALE, ROUNDS = 4, 3


def enlarged_size(images):
    return SCALE * images.shape[2], SCALE * images.shape[3]


def ours(name, precision):
    model = hyperinr.load(name)

    def enlarge(images):
        with precision():
            return model(images).render(enlarged_size(images))

    return enlarge


def score(enlarge, folder):
    def one(path):
        truth = read_picture(path).colour(3)[None]
        height, width = truth.shape[2] // SCALE, truth.shape[3] // SCALE
        truth = truth[..., : SCALE * height, : SCALE * width]
        result = quantize(enlarge(shrink(truth, (height, width))))
        return psnr(*(scored_part(images, luma=True, border=SCALE) for images in (result, truth))).item()

    return fmean(map(one, sorted(folder.glob("*.png"))))


def seconds(methods):
    """For an input megapixel. Methods take turns, and each gets the memory layout that is quicker for it."""
    image = torch.from_numpy(data.astronaut()[:256]).permute(2, 0, 1)[None] / 255
    layouts = image.contiguous(), image.contiguous(memory_format=torch.channels_last)
    times = {name: ([], []) for name in methods}
    for _ in range(ROUNDS):
        for name, enlarge in methods.items():
            for own, inputs in zip(times[name], layouts, strict=True):
                started = time.perf_counter()
                enlarge(inputs)
                own.append(time.perf_counter() - started)
    return {name: min(map(median, both)) * 1e6 / image[0, 0].numel() for name, both in times.items()}


def draw(rows):
    figure = Figure(figsize=(6, 3.6), layout="constrained")
    axes = figure.add_subplot(
        xscale="log", xlabel="seconds for an input megapixel", ylabel="Set14 at 4x, luma PSNR (dB)"
    )
    for name, row in rows.items():
        if name != "bicubic":
            point, is_ours = (row["seconds"], row["Set14"]), name.startswith("photos")
            axes.plot(*point, "o" if is_ours else "s", color="#0072B2" if is_ours else "#D55E00")
            axes.annotate(name, point, (6, -3), textcoords="offset points", fontsize=8)
    axes.set_xticks([0.5, 1, 2, 5, 10, 20], ["0.5", "1", "2", "5", "10", "20"])
    axes.margins(y=0.12)
    axes.grid(alpha=0.3)
    figure.savefig(DOCS / "pictures" / "upscalers.png", dpi=110)


@torch.no_grad()
def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", type=Path, nargs=2, help="the folders of Set5's and Set14's true images")
    parser.add_argument("--models", nargs="+", default=["photos-clean", "photos-sr"])
    parser.add_argument("--peer", action="append", default=[], metavar="NAME=FILE.py")
    args = parser.parse_args()
    torch.set_num_threads(1)
    keep_freed_memory()
    methods = {"bicubic": lambda images: resize(images, enlarged_size(images))}
    for model in args.models:
        methods[Path(model).name] = ours(model, in_float32)
        if has_bfloat16(torch.device("cpu")) and hyperinr.load(model).settings.coarse_blocks:
            methods[f"{Path(model).name}, bfloat16"] = ours(model, nullcontext)
    methods |= {
        name: runpy.run_path(file)["load"]() for name, file in (peer.split("=") for peer in args.peer)
    }
    rows = {
        name: {
            "seconds": time,
            "Set5": score(methods[name], args.sets[0]),
            "Set14": score(methods[name], args.sets[1]),
        }
        for name, time in seconds(methods).items()
    }
    keep("upscalers", rows)
    draw(rows)
    print(*rows.items(), sep="\n")


if __name__ == "__main__":
    main()
