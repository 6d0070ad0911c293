"""CPU time and peak memory of preparing folders of small images (Linux).

python benchmarks/prepare_scaling.py [COUNT ...]
"""

import multiprocessing
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from joblib.externals.loky import get_reusable_executor
from PIL import Image

from hyperinr.data.prepare import prepare
from hyperinr.settings.data import DataSettings

SIDE, CLASSES = 64, 10


def write_images(folder, count):
    random = np.random.default_rng(0)
    for number in range(count):
        path = folder / f"class {number % CLASSES}" / f"{number}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(random.integers(0, 256, (SIDE, SIDE, 3), np.uint8)).save(path)


def measure(images, output):
    """Runs in a new process, so that the peaks are this job's own."""
    start, imports = time.perf_counter(), time.process_time()
    data = prepare(DataSettings(source="folder", path=str(images), size=32, patches=4), output)
    seconds = time.perf_counter() - start
    get_reusable_executor(reuse=True).shutdown()  # the system counts a worker once it has ended
    main, workers = (resource.getrusage(who) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    cpu = sum(usage.ru_utime + usage.ru_stime for usage in (main, workers)) - imports
    pixels = sum(data.images(split).nbytes for split in data.manifest.counts)
    return (
        f"{pixels / 1e6:,.0f} MB packed, {seconds:.1f} s, {cpu:.1f} CPU s, peak memory "
        f"{main.ru_maxrss * 1024 / 1e6:.0f} MB (largest worker {workers.ru_maxrss * 1024 / 1e6:.0f} MB)"
    )


if __name__ == "__main__":
    for count in map(int, sys.argv[1:] or (10_000, 100_000)):
        with (
            tempfile.TemporaryDirectory() as folder,
            ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process,
        ):
            write_images(Path(folder, "images"), count)
            print(
                f"{count:,} files:",
                process.submit(measure, Path(folder, "images"), Path(folder, "out")).result(),
            )
