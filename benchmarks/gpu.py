"""Train the `gpu` preset's models on one GPU, score them on the test split, and time one image.

python benchmarks/gpu.py DATA [-o FILE] [--models NAME...] [--set KEY=VALUE]...   # DATA is prepared CIFAR-10
"""

import argparse
import json
import statistics
import time
from pathlib import Path

import torch

from hyperinr.data.prepared import PreparedData
from hyperinr.pipeline.params import load_settings, preset_path
from hyperinr.training.loop import train
from hyperinr.training.validation import score


def milliseconds(call, images, repeats=200):
    """The median time from a call to its finished result, on images that are already on the GPU."""
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        call(images)
        torch.cuda.synchronize()
        times.append(time.perf_counter() - started)
    return 1000 * statistics.median(times)


def measure(name, settings, data):
    model, record = train(name, settings, data, code_hash="", checkpoints=None, device="cuda")
    images = data.batch("test", slice(1024)).cuda()
    return {
        "device": record.device,
        "torch": torch.__version__,
        "parameters": record.parameters,
        "steps": record.steps,
        "batch_size": settings.train.batch_size,
        "seconds": record.seconds,
        "validation": [
            [round(point.seconds, 1), round(point.validation_psnr, 2)] for point in record.history
        ],
        "psnr": score(model, data, "test"),
        "one_image_ms": milliseconds(model.renderer(), images[:1]),
        "one_image_eager_ms": milliseconds(lambda image: model(image).render(), images[:1]),
        "images_per_second": 1000 * len(images) / milliseconds(model.renderer(), images, repeats=20),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("-o", "--output", type=Path, default=Path(__file__).parent / "results" / "gpu.json")
    parser.add_argument("--models", nargs="+")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    args = parser.parse_args()
    models, data = load_settings(preset_path("gpu"), args.set).models, PreparedData.open(args.data)
    # The shortest run goes first, so that it is the one that pays for starting the GPU's libraries.
    rows = {name: measure(name, models[name], data) for name in args.models or reversed(models)}
    args.output.write_text(json.dumps(rows, indent=1) + "\n")
    print(json.dumps(rows))


if __name__ == "__main__":
    main()
