"""How far the features in a model's weights are part of its picture.

python benchmarks/feature_term.py MODEL DATA [--max-features N] [-o benchmarks/results/feature-term.json]
"""

import argparse
from dataclasses import replace
from pathlib import Path

import torch

import hyperinr
from hyperinr.data.prepared import PreparedData
from hyperinr.inr.weights import HeldWeights
from hyperinr.metrics.pixels import psnr
from hyperinr.models.features import FEATURE_GAIN
from hyperinr.models.layers import OUTPUT_GAIN
from hyperinr.models.vectors import pooled
from hyperinr.studies.probe import LinearProbe, ProbeResults
from hyperinr.studies.probe.classifier import Probing
from hyperinr.studies.probe.measure import labelled_task
from hyperinr.studies.results import write_json

IMAGES = 1000


def ablation(model, data):
    """Test PSNR as it is, and with only the term that the features add replaced by its training mean."""

    def term(images):
        found = model.decoder.features(model.kept_pixels(images))
        return FEATURE_GAIN * OUTPUT_GAIN * found.movedim(1, 3).unflatten(3, model.base[-1].shape)

    images = data.batch("test", slice(IMAGES))
    field, change = model(images), term(data.batch("train", slice(IMAGES))).mean(0) - term(images)
    *shared, last = field.layers()
    ablated = replace(field, weights=HeldWeights([*shared, last + change]))
    return [psnr(one.render(), images).mean().item() for one in (field, ablated)]


@torch.no_grad()
def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("data")
    parser.add_argument("--max-features", type=int, default=9216)
    parser.add_argument(
        "-o", "--output", type=Path, default=Path(__file__).parent / "results/feature-term.json"
    )
    args = parser.parse_args()
    model, data = hyperinr.load(args.model, "cpu"), PreparedData.open(args.data)
    visible = torch.linalg.qr(model.units_in_reach()[0].double()).Q.float()  # (weights of a channel, pixels)

    def visible_weights(images):
        last = model(images).layers()[-1] @ visible @ visible.T
        return pooled(model.fold_weights([last.flatten(3).movedim(3, 1)]), args.max_features)

    probing = Probing(labelled_task(data, None, ProbeResults()), visible_weights, "visible weights")
    [(probe, _)] = probing.test(probing.fit(LinearProbe().regularisation))
    record = dict(zip(("intact_psnr", "ablated_psnr"), ablation(model, data), strict=True))
    record |= probe.figures("visible") | {"visible_share": visible.shape[1] / len(visible)}
    write_json(args.output, record)
    print(record)


if __name__ == "__main__":
    main()
