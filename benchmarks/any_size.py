"""Time and working memory of encoding and rendering one image, from small to 24 megapixels.

python benchmarks/any_size.py [--model M]
"""

import argparse
import multiprocessing
import resource
import time
from concurrent.futures import ProcessPoolExecutor

SIZES = [(750, 1000), (2000, 3000), (4000, 6000)]


def peak_megabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def measure(name: str, size: tuple[int, int]) -> str:
    import torch

    import hyperinr

    model = hyperinr.load(name)
    model(torch.rand(1, 3, 32, 32)).render()
    before = peak_megabytes()
    image = torch.rand(1, 3, *size)
    started = time.perf_counter()
    field = model(image)
    encoded = time.perf_counter()
    result = field.render()
    rendered = time.perf_counter()
    working = peak_megabytes() - before - (image.nbytes + result.nbytes) / 2**20
    per_megapixel = (rendered - started) / (size[0] * size[1] / 1e6)
    return (
        f"| {size[1]}x{size[0]} | {encoded - started:.1f} | {rendered - encoded:.1f} "
        f"| {per_megapixel:.2f} | {working:.0f} |"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="photos")
    name = parser.parse_args().model
    print("| image | encode, s | render, s | s per megapixel | MB beyond input and result |")
    print("|---|---|---|---|---|")
    for size in SIZES:  # each in a new process, since a peak never falls
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            print(process.submit(measure, name, size).result(), flush=True)


if __name__ == "__main__":
    main()
