"""Time and peak memory of probing one model's weights: generating, pooling, fitting and scoring them.

python benchmarks/probe.py MODEL DATA [--max-features N] [-o benchmarks/results/probe-speed.json]
"""

import argparse
import json
import resource
import time
from functools import partial
from pathlib import Path

import torch

import hyperinr
from hyperinr.data.prepared import PreparedData
from hyperinr.models.vectors import features
from hyperinr.studies.probe import LinearProbe, ProbeResults
from hyperinr.studies.probe.classifier import Probing
from hyperinr.studies.probe.measure import labelled_task
from hyperinr.studies.results import write_json


def main() -> None:
    defaults, parser = LinearProbe(), argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("data", help="prepared data with labels")
    parser.add_argument("--max-features", type=int, default=defaults.max_features)
    parser.add_argument("--train-images", type=int, default=defaults.train_images)
    parser.add_argument(
        "-o", "--output", type=Path, default=Path(__file__).parent / "results/probe-speed.json"
    )
    args = parser.parse_args()

    start, results = time.perf_counter(), ProbeResults()
    model, data = hyperinr.load(args.model, "cpu"), PreparedData.open(args.data)
    if not (task := labelled_task(data, args.train_images, results)):
        parser.error(" ".join(results.notes))
    probing = Probing(task, partial(features, model, what="weights", limit=args.max_features), "weights")
    [(probe, _)] = probing.test(probing.fit(defaults.regularisation))
    seconds = time.perf_counter() - start
    record = {
        "images": sum(results.counts.values()),
        "weights": model(data.batch("train", slice(1))).weight_count,
        **probe.model_dump(include={"features", "accuracy", "validation_accuracy", "regularisation"}),
        "threads": torch.get_num_threads(),
        "seconds": round(seconds, 1),
        "extraction_seconds": round(probing.extraction_seconds, 1),
        "peak_gigabytes": round(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9, 2),
    }
    write_json(args.output, record)
    print(json.dumps(record))


if __name__ == "__main__":
    main()
