"""How right a field is between its pixels: encode small test images, and render them at a larger true size.

python benchmarks/between_pixels.py MODEL SMALL LARGE     # the same images, prepared at two sizes
"""

import argparse
import json

import torch

import hyperinr
from hyperinr.data.prepared import PreparedData
from hyperinr.io.images.resizing import resize
from hyperinr.metrics.pixels import clamped, psnr

BATCH = 16


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("model", "small", "large"):
        parser.add_argument(name)
    args = parser.parse_args()
    model, small, large = (
        hyperinr.load(args.model),
        PreparedData.open(args.small),
        PreparedData.open(args.large),
    )
    if small.names("test") != large.names("test"):
        parser.error("the two data sets must hold the same test images")
    size, scores = (large.manifest.size,) * 2, []
    for start in range(0, small.count("test"), BATCH):
        rows = slice(start, start + BATCH)
        field, truth = model(small.batch("test", rows)), large.batch("test", rows)
        results = field.render(size), resize(clamped(field.render()), size)
        scores.append(torch.stack([psnr(result, truth) for result in results], dim=1))
    means = torch.cat(scores).mean(dim=0).tolist()
    print(json.dumps({"images": small.count("test"), "field_psnr": means[0], "bicubic_psnr": means[1]}))


if __name__ == "__main__":
    main()
