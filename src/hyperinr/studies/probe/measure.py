"""Classify images linearly from their generated weights, beside the controls."""

import time
from collections import Counter
from functools import partial
from itertools import accumulate, pairwise

import numpy as np
import torch
from sklearn.decomposition import PCA
from sklearn.manifold import TSNE
from torch import Tensor

from hyperinr.data.batches import first_rows
from hyperinr.data.prepared import SPLITS, UNLABELLED, PreparedData
from hyperinr.models.hypernetwork import Hypernetwork
from hyperinr.models.vectors import features, pooled, pooled_apart, pooled_cells, weight_grids
from hyperinr.studies.probe import Layer, LinearProbe, ModelProbes, Probe, ProbeResults
from hyperinr.studies.probe.ablation import ablate
from hyperinr.studies.probe.classifier import Probing, Task, in_mixed_precision
from hyperinr.studies.probe.controls import Controls
from hyperinr.studies.study import Context
from hyperinr.training.record import TrainingRecord
from hyperinr.training.setup import Setup

MAP_IMAGES = 1000
MAP_COMPONENTS = 50
ONE_CELL_GRID = (4, 4)  # the control's cells beside a model that has only one, since one would cripple it


@torch.no_grad()
def measure(study: LinearProbe, context: Context) -> ProbeResults:
    results, data = ProbeResults(), context.data
    if task := labelled_task(data, study.train_images, results):
        largest = max(model.latent_size((data.size, data.size)) for model in context.models.values())
        controls = Controls(task, study, largest, context.device)
        results.pixels = controls.pixels
        results.ablation_images = len(first_rows(data, "test", study.ablation_images))
        for name, model in context.models.items():
            assert context.model_folders is not None
            setup = Setup(
                model.architecture, TrainingRecord.read(context.model_folders / name).settings.train, {}
            )
            results.models[name] = _probe_model(name, model, setup, task, controls, study)
            if model.own_losses:
                results.note(
                    f"{name} was also trained with a {' and a '.join(model.own_losses)} loss, so its "
                    "accuracy says nothing about what reconstruction puts into weights."
                )
    return results


def labelled_task(data: PreparedData, train_images: int | None, results: ProbeResults) -> Task | None:
    """`results` gets what the task is, or why there is none."""

    def skip(reason: str) -> Task | None:
        results.note(f"Skipped: {reason}")
        results.skipped = True
        return None

    rows, labels = {}, {}
    for split in SPLITS:
        if (known := data.labels(split)) is None:
            return skip("the images have no labels. Class folders or a table give them some.")
        usable = (known.reshape(len(known), -1) != UNLABELLED).all(1)
        rows[split] = np.flatnonzero(usable)[: train_images if split == "train" else None]
        labels[split] = known[rows[split]] if known.ndim == 1 else known[rows[split]].astype(bool)
        if not len(rows[split]):
            return skip(f"the {split} split has no labelled image.")
    if (labels["train"] == labels["train"][0]).all():
        return skip("the training images are all of one class.")
    if labels["train"].ndim == 1:
        classes = np.unique(labels["train"])
        for split in ("validation", "test"):
            if not np.isin(labels[split], classes).any():  # such as test/unknown/
                return skip(f"no {split} image is of a class that the training split has.")
        if unseen := np.count_nonzero(~np.isin(labels["test"], classes)):
            results.note(
                f"Test images of classes that the classifier never saw count as errors: there are {unseen:,}."
            )
        results.classes = len(classes)
    task = Task(data, rows, labels)
    results.counts = {split: len(rows[split]) for split in SPLITS}
    results.majorities = task.majority().tolist()
    results.map_labels = np.column_stack([labels["test"][:MAP_IMAGES]]).astype(int).tolist()
    return task


def _probe_model(
    name: str,
    model: Hypernetwork,
    setup: Setup,
    task: Task,
    controls: Controls,
    settings: LinearProbe,
) -> ModelProbes:
    limit, penalties = settings.max_features, settings.regularisation
    field = model(task.data.batch("train", slice(1)))
    grids, sizes = weight_grids(model, field, limit), [layer.numel() for layer in field.own_weights()]
    ends = accumulate((part.shape[1] for part in pooled_apart(grids, limit)), initial=0)
    shares = [slice(*run) for run in pairwise(ends)]

    start = time.perf_counter()
    extract = partial(features, model, what="weights", limit=limit, levels=model.levels)
    probing = Probing(task, in_mixed_precision(extract, model.device), f"the weights of {name}")
    whole = probing.fit(penalties)
    classifier_seconds = time.perf_counter() - start - probing.extraction_seconds
    by_layer = {
        index: whole if len(shares) == 1 else probing.fit(penalties, share)
        for index, share in enumerate(shares)
        if share.stop > share.start
    }
    (weights, answers), *tested = probing.test(whole, *by_layer.values())
    alone = {index: probe for index, (probe, _) in zip(by_layer, tested, strict=True)}
    extraction_seconds, points = probing.extraction_seconds, _map(probing.standardised_sample(MAP_IMAGES))
    del probing  # its Gram matrix, before the controls make theirs

    pairs = Counter(zip(task.labels["test"], answers, strict=True)) if answers.ndim == 1 else {}
    intact, ablated = ablate(model, task.data, settings.ablation_images)
    latent = controls.probe(
        partial(features, model, what="latent", limit=limit, levels=model.levels), f"the latents of {name}"
    )
    cells = pooled_cells(grids, limit)
    return ModelProbes(
        weights=weights,
        latent=latent,
        untrained=controls.untrained(setup),
        activations=_probe_activations(model, task, controls, limit),
        convolved=controls.convolved(weights.features, ONE_CELL_GRID if cells == (1, 1) else cells),
        random=controls.random(weights.features),
        pca=controls.pca(min(model.latent_size(field.size), limit)),
        latent_size=model.latent_size(field.size),
        weight_count=field.weight_count,
        layers=[
            Layer(number=place + 1, weight_count=sizes[i], probe=alone.get(i), ablated_psnr=decibels)
            for i, (place, decibels) in enumerate(ablated.items())
        ],
        intact_psnr=intact,
        confusion=sorted((int(true), int(named), count) for (true, named), count in pairs.items()),
        map=points,
        extraction_seconds=extraction_seconds,
        classifier_seconds=classifier_seconds,
    )


def _probe_activations(model: Hypernetwork, task: Task, controls: Controls, limit: int) -> Probe | None:
    def extract(images: Tensor) -> Tensor:
        grid = model.activations(images)
        assert grid is not None
        return pooled(model.fold_weights([grid]) if grid[0].numel() > limit else [grid], limit)

    has_any = model.activations(task.data.batch("train", slice(1))) is not None
    return controls.probe(extract, "activations") if has_any else None


def _map(table: np.ndarray) -> list[tuple[float, float]]:
    """t-SNE of the leading principal components; empty where there is too little to lay out."""
    if len(table) < 10 or table.shape[1] < 2 or (table == table[0]).all():
        return []
    reduced = PCA(min(MAP_COMPONENTS, *table.shape), svd_solver="randomized", random_state=0).fit_transform(
        table
    )
    layout = TSNE(perplexity=min(30, len(table) / 4), max_iter=500, random_state=0)
    return layout.fit_transform(reduced).astype(float).round(2).tolist()
