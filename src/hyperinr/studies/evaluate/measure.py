"""Score one-pass reconstruction beside PCA and a thumbnail of the same size."""

from functools import partial

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from hyperinr.data.batches import batches, first_rows
from hyperinr.data.prepared import PreparedData
from hyperinr.io.images.levels import Levels
from hyperinr.io.tables import write_csv
from hyperinr.metrics.pixels import psnr
from hyperinr.metrics.scores import mean_or_none
from hyperinr.metrics.scoring import METRICS, Method, compare
from hyperinr.models.hypernetwork import Hypernetwork
from hyperinr.models.pictures import render_like
from hyperinr.studies.evaluate import PCA_MAX_COMPONENTS, Evaluate, EvaluateResults, Reconstruction
from hyperinr.studies.evaluate.baselines import Pca, fit_pca, through_thumbnail, thumbnail_size
from hyperinr.studies.fine_tuning.rivals import Rivals
from hyperinr.studies.results import write_samples
from hyperinr.studies.study import Context

PCA_IMAGES_A_COMPONENT = 10  # a rule of thumb: with fewer, the components fit the sample's noise


@torch.no_grad()
def measure(study: Evaluate, context: Context) -> EvaluateResults:
    results = EvaluateResults()
    rivals, has_whole = Rivals(context, results), bool(context.data.manifest.whole_images)
    whole = {name: model for name, model in context.models.items() if has_whole and not model.input_size}
    _score_test_split(study, context, results, rivals, context.models.keys() - whole)
    if has_whole and len(whole) < len(context.models):
        results.note("Whole images are not scored with models that take one size only.")
    if whole:
        _score_whole_images(context, whole, results, rivals)
    return results


def _score_test_split(
    study: Evaluate, context: Context, results: EvaluateResults, rivals: Rivals, judged: set[str]
) -> None:
    """The `judged` models meet their rivals here, for want of whole images."""
    data, models, device, output = context.data, context.models, context.device, context.folder
    size, channels = (data.manifest.size,) * 2, data.manifest.channels
    rows = first_rows(data, "test", study.images)
    lpips = results.load_lpips(context, len(rows[: study.lpips_images]))
    results.note_if_too_small(data.manifest.size, lpips)
    latents = {name: model.latent_size(size) for name, model in models.items()}
    pca = _fit_pca(data, set(latents.values()), device, results)

    # Models of one latent size share their baselines, by sharing their names.
    methods: dict[str, Method] = {
        name: partial(_reconstruct, model, data.levels)
        for name, model in (models | rivals.of(judged)).items()
    }
    thumbnails, components = {}, {}
    for latent in sorted(set(latents.values())):
        if pca and latent <= PCA_MAX_COMPONENTS:
            count = min(latent, pca.components.shape[1])
            components[latent] = f"PCA {count}", count
            methods[f"PCA {count}"] = partial(pca.reconstruct, count=count)
        height, width = thumbnail_size(latent, channels, size)
        thumbnails[latent] = f"thumbnail {width}x{height}", channels * height * width
        methods[f"thumbnail {width}x{height}"] = partial(through_thumbnail, size=(height, width))

    on_device = (images.to(device) for images in batches(data, "test", rows, "evaluate"))
    comparison = compare(((images, images) for images in on_device), methods, lpips, results.lpips_images)
    for name, latent in latents.items():
        rounded = (_float16_psnr(models[name], images) for images in batches(data, "test", rows, "float16"))
        results.models[name] = Reconstruction(
            scores=comparison.scores(name, latent),
            float16_psnr=mean_or_none(torch.cat(list(rounded)).tolist()),
            thumbnail=comparison.scores(*thumbnails[latent]),
            pca=comparison.scores(*components[latent]) if latent in components else None,
        )
    results.note_if_exact(comparison)
    results.duels += rivals.duels(judged, comparison, data.names("test"))
    write_csv(output / "images.csv", ["method", "image", *METRICS], comparison.per_image(data.names("test")))
    ranked = _telling_rows(np.mean([comparison.values[name]["psnr"] for name in models], axis=0))
    images = data.batch("test", list(ranked)).to(device)
    shown = compare(((image, image) for image in images.split(1)), methods)
    results.sample_ranks = list(ranked.values())
    results.sample_psnr = {
        method: [mean_or_none([value]) for value in values["psnr"]] for method, values in shown.values.items()
    }
    write_samples(output, "reconstruction", shown.samples)


def _telling_rows(decibels: np.ndarray) -> dict[int, str]:
    """The images to show, from good to worst, each with a word for its rank."""
    order = np.nan_to_num(decibels, nan=-1).argsort(kind="stable").tolist()
    last = len(order) - 1
    places = {last - last // 4: "top 25%", last // 2: "median", last // 4: "low 25%"}
    places |= dict(enumerate(["worst", "2nd worst", "3rd worst"][: len(order)]))
    return {order[place]: places[place] for place in sorted(places, reverse=True)}


def _fit_pca(
    data: PreparedData, latents: set[int], device: torch.device, results: EvaluateResults
) -> Pca | None:
    feasible = {latent for latent in latents if latent <= PCA_MAX_COMPONENTS}
    if feasible != latents:
        results.note(f"PCA was not measured for latents of more than {PCA_MAX_COMPONENTS:,} numbers.")
    if not feasible:
        return None
    if data.count("train") <= max(feasible):
        results.note(
            f"PCA has at most {data.count('train') - 1:,} components, one less than its training images."
        )
    elif data.count("train") < PCA_IMAGES_A_COMPONENT * max(feasible):
        results.note(
            f"PCA learns up to {max(feasible):,} components from only {data.count('train'):,} images, "
            "so it is a weak baseline: a linear code of their patches may do much better."
        )
    return fit_pca(data, max(feasible), device)


def _score_whole_images(
    context: Context, models: dict[str, Hypernetwork], results: EvaluateResults, rivals: Rivals
) -> None:
    data, device, names = context.data, context.device, context.data.manifest.whole_images
    sizes = [(image.shape[1], image.shape[2]) for _, image in data.whole_images()]
    methods: dict[str, Method] = {
        name: partial(_reconstruct, model, None) for name, model in (models | rivals.of(models)).items()
    }
    # For each model: its thumbnails' name, and the mean numbers in them and in its latents.
    kept: dict[str, tuple[str, int, int]] = {}
    for name, model in models.items():
        small = {
            size: thumbnail_size(model.latent_size(size), data.manifest.channels, size) for size in sizes
        }
        numbers = (
            data.manifest.channels * sum(small[size][0] * small[size][1] for size in sizes) // len(sizes)
        )
        kept[name] = f"thumbnail of {numbers:,}", numbers, sum(map(model.latent_size, sizes)) // len(sizes)
        methods[kept[name][0]] = partial(_through_own_thumbnail, small)

    progress = tqdm(data.whole_images(), "whole images", total=len(names), leave=False, disable=None)
    comparison = compare(((image[None].to(device),) * 2 for _, image in progress), methods)
    for name, (thumbnail, numbers, latent) in kept.items():
        results.models[name].whole = comparison.scores(name, latent)
        results.models[name].whole_thumbnail = comparison.scores(thumbnail, numbers)
    results.duels += rivals.duels(models, comparison, names)
    write_csv(context.folder / "whole-images.csv", ["method", "image", *METRICS], comparison.per_image(names))


def _reconstruct(model: Hypernetwork, levels: Levels | None, images: Tensor) -> Tensor:
    return render_like(model(images, levels), images)


def _through_own_thumbnail(small: dict[tuple[int, int], tuple[int, int]], images: Tensor) -> Tensor:
    return through_thumbnail(images, small[images.shape[2], images.shape[3]])


def _float16_psnr(model: Hypernetwork, images: Tensor) -> Tensor:
    images = images.to(model.device)
    field = model.generate(
        model.encode(images, model.levels).half().float(), (images.shape[2], images.shape[3])
    )
    return psnr(render_like(field, images), images)
