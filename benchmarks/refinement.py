"""What refinement gains: over the generated weights, over Adam at its best rate, and between the pixels.

python benchmarks/refinement.py MODEL DATA [--large DATA_AT_TWICE_THE_SIZE] [--device cuda] [-o FILE.json]

Each part has its own number of images, and 0 skips it.
"""

import argparse
import json
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

import hyperinr
from hyperinr.data.batches import batches, first_rows
from hyperinr.data.prepared import PreparedData
from hyperinr.studies.refine.measure import best_adam_rate, between_pixels, progress, starting_fields

STEPS, FEW_STEPS = 50, 10


def measure(args: argparse.Namespace) -> dict[str, Any]:
    model = hyperinr.load(args.model, args.device)

    def read(count: int, split: str = args.split, folder: Path = args.data) -> list[Tensor]:
        data = PreparedData.open(folder)
        rows, pixels = first_rows(data, split, count), args.batch * data.manifest.size**2
        return [images.to(model.device) for images in batches(data, split, rows, split, pixels)]

    for method in "adam", "preconditioned":  # first calls load kernels
        progress(model, read(1), 1, method=method)
    images = read(args.images)
    ours = progress(model, images, STEPS)
    figures: dict[str, Any] = {
        "device": torch.cuda.get_device_name() if model.device.type == "cuda" else "cpu",
        "threads": torch.get_num_threads(),
        "images": sum(map(len, images)),
        "weights": model(images[0]).weight_count,
        "psnr_by_step": {step: ours.psnr[step] for step in (0, 1, 2, 5, FEW_STEPS, 20, STEPS)},
        "seconds": ours.seconds[-1],
    }
    if args.adam:
        rate = args.rate or best_adam_rate(model, read(args.adam, "validation"), STEPS)
        adam = progress(model, images, STEPS, method="adam", rate=rate)
        seconds = ours.seconds_to(adam.psnr[-1])
        figures["adam"] = {
            "rate": rate,
            "psnr": adam.psnr[-1],
            "seconds": adam.seconds[-1],
            "passed_at_step": None if seconds is None else ours.seconds.index(seconds),
            "times_sooner": adam.seconds[-1] / seconds if seconds else None,
        }
    if few := read(args.starts):
        figures["starts_10_steps"] = {"images": sum(map(len, few))} | {
            start: progress(starting_fields(model, start), few, FEW_STEPS).psnr[-1]
            for start in ("generated", "base", "scratch")
        }
    if args.large and (large := read(args.between, folder=args.large)):
        figures["between"] = {
            "images": sum(map(len, large)),
            **between_pixels(model, large, STEPS).model_dump(),
            "generated_10_steps": between_pixels(model, large, FEW_STEPS).after,
            "scratch_10_steps": between_pixels(model, large, FEW_STEPS, "scratch").after,
        }
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("data", type=Path)
    parser.add_argument("--images", type=int, default=200, help="images for 50 steps of each method")
    parser.add_argument("--adam", type=int, default=4, help="validation images that choose Adam's rate")
    parser.add_argument("--rate", type=float, help="Adam's rate, from an earlier sweep")
    parser.add_argument("--starts", type=int, default=16, help="images for 10 steps from each start")
    parser.add_argument("--large", type=Path, help="true images, to score fields refined at half their size")
    parser.add_argument("--between", type=int, default=16, help="how many of those")
    parser.add_argument("--split", default="test")
    parser.add_argument("--batch", type=int, default=4)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("-o", "--output", type=Path)
    args = parser.parse_args()
    text = json.dumps(measure(args), indent=2)
    print(text)
    if args.output:
        args.output.write_text(text + "\n")


if __name__ == "__main__":
    main()
