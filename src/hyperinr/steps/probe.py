"""Classify images linearly from their pixels, their latents and their generated weights."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from torch import Tensor

from hyperinr.data.prepared import SPLITS, UNLABELLED, PreparedData
from hyperinr.evaluation.batches import batches
from hyperinr.evaluation.features import features, pooled
from hyperinr.evaluation.probe import Labelled, linear_probe
from hyperinr.evaluation.results import ModelProbes, Probe, ProbeResults
from hyperinr.models.devices import pick_device
from hyperinr.models.hypernetwork import Hypernetwork
from hyperinr.settings import Settings
from hyperinr.settings.analysis import ProbeSettings
from hyperinr.steps.analysis import load_models


def run(settings: Settings, output: Path, *, data: Path, models: Path, device: str) -> None:
    results, prepared = ProbeResults(), PreparedData.open(data)
    if loaded := load_models(settings, models, "reconstruction", pick_device(device), results):
        _probe_all(settings.probe, prepared, loaded, results)
    results.write(output)


def _probe_all(
    settings: ProbeSettings, data: PreparedData, models: dict[str, Hypernetwork], results: ProbeResults
) -> None:
    rows, labels = {}, {}
    for split in SPLITS:
        known = data.labels(split)
        if known is None:
            return results.note(
                "Skipped: the images have no labels. Class folders or a table give them some."
            )
        rows[split] = np.flatnonzero(known != UNLABELLED)[
            : settings.train_images if split == "train" else None
        ]
        labels[split] = known[rows[split]]
        if not len(rows[split]):
            return results.note(f"Skipped: the {split} split has no labelled image.")
    classes, frequencies = np.unique(labels["train"], return_counts=True)
    if len(classes) < 2:
        return results.note("Skipped: the training images are all of one class.")
    for split in ("validation", "test"):
        if not np.isin(labels[split], classes).any():  # such as test/unknown/
            return results.note(f"Skipped: no {split} image is of a class that the training split has.")
    if unseen := np.count_nonzero(~np.isin(labels["test"], classes)):
        results.note(
            f"Test images of classes that the classifier never saw count as errors: there are {unseen:,}."
        )

    def probe(title: str, extract: Callable[[Tensor], Tensor]) -> Probe:
        train, validation, test = (
            Labelled(
                np.concatenate([extract(x).cpu().numpy() for x in batches(data, s, rows[s], title)]),
                labels[s],
            )
            for s in SPLITS
        )
        return linear_probe(train, validation, test, settings.regularisation)

    limit = settings.max_features
    results.counts = {split: len(rows[split]) for split in SPLITS}
    results.classes = len(classes)
    results.majority = float(np.mean(labels["test"] == classes[frequencies.argmax()]))
    results.pixels = probe("pixels", lambda images: pooled([images], limit))
    for name, model in models.items():
        field = model(data.batch("train", slice(1)).to(model.device))
        results.models[name] = ModelProbes(
            latent=probe(f"{name} latent", partial(features, model, what="latent", limit=limit)),
            weights=probe(f"{name} weights", partial(features, model, what="weights", limit=limit)),
            latent_size=model.latent_size(field.size),
            weight_count=field.weight_count,
        )
