"""What refinement gains: over the generated weights, over Adam at its best rate, and between the pixels.

python benchmarks/refinement.py MODEL DATA [--large DATA_AT_TWICE_THE_SIZE] [--device cuda] [-o FILE.json]
"""

import argparse
import json
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

import hyperinr
from hyperinr.data.prepared import PreparedData
from hyperinr.evaluation.batches import batches, first_rows
from hyperinr.evaluation.refinement import best_adam_rate, between_pixels, progress, starting_fields

STEPS, FEW_STEPS = 50, 10


def measure(args: argparse.Namespace) -> dict[str, Any]:
    model = hyperinr.load(args.model, args.device)

    def read(folder: Path, split: str, count: int) -> list[Tensor]:
        data = PreparedData.open(folder)
        found = batches(
            data, split, first_rows(data, split, count), split, args.batch * data.manifest.size**2
        )
        return [images.to(model.device) for images in found]

    images = read(args.data, args.split, args.images)
    rate = args.rate or best_adam_rate(model, read(args.data, "validation", args.swept), STEPS)
    for method in "adam", "preconditioned":  # first calls load kernels
        progress(model, images[:1], 1, method=method)
    ours, adam = progress(model, images, STEPS), progress(model, images, STEPS, method="adam", rate=rate)
    seconds = ours.seconds_to(adam.psnr[-1])
    figures = {
        "device": torch.cuda.get_device_name() if model.device.type == "cuda" else "cpu",
        "threads": torch.get_num_threads(),
        "images": sum(map(len, images)),
        "weights": model(images[0]).weight_count,
        "start_psnr": ours.psnr[0],
        "psnr": ours.psnr[-1],
        "seconds": ours.seconds[-1],
        "adam_rate": rate,
        "adam_psnr": adam.psnr[-1],
        "adam_seconds": adam.seconds[-1],
        "steps_to_adam": None if seconds is None else ours.seconds.index(seconds),
        "speed_over_adam": adam.seconds[-1] / seconds if seconds else None,
        "psnr_10_steps": {"generated": ours.psnr[FEW_STEPS]}
        | {
            start: progress(starting_fields(model, start), images, FEW_STEPS).psnr[-1]
            for start in ("base", "scratch")
        },
    }
    if args.large:
        large = read(args.large, args.split, args.images)
        figures["between"] = between_pixels(model, large, STEPS).model_dump()
        figures["between_10_steps"] = {
            start: between_pixels(model, large, FEW_STEPS, start).after for start in ("generated", "scratch")
        }
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("data", type=Path)
    parser.add_argument(
        "--large", type=Path, help="also refine on half-size copies of these, and score on them"
    )
    parser.add_argument("--split", default="test")
    parser.add_argument("--images", type=int, default=200)
    parser.add_argument("--batch", type=int, default=4)
    parser.add_argument("--swept", type=int, default=16, help="validation images that choose Adam's rate")
    parser.add_argument("--rate", type=float, help="Adam's rate, from an earlier sweep")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("-o", "--output", type=Path)
    args = parser.parse_args()
    text = json.dumps(measure(args), indent=2)
    print(text)
    if args.output:
        args.output.write_text(text + "\n")


if __name__ == "__main__":
    main()
