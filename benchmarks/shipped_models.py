"""The shipped encoder's mean PSNR on a folder of photos that it has not seen, such as Set14.

python benchmarks/shipped_models.py FOLDER
"""

import argparse
import json
from pathlib import Path
from statistics import mean

import hyperinr
from hyperinr.io.images.reading import read_picture
from hyperinr.io.jobs.plans import find_inputs
from hyperinr.metrics.pixels import psnr


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    images = (read_picture(path).colour(3)[None] for path in find_inputs(parser.parse_args().folder))
    encoder = hyperinr.load("photos")
    decibels = mean(psnr(encoder(image).render(), image).item() for image in images)
    print(json.dumps({"encode": round(decibels, 3)}, indent=1))


if __name__ == "__main__":
    main()
