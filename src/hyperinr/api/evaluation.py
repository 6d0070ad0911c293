"""Scoring models on the whole images of a folder, each through the path that a user's file takes."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np
import torch

from hyperinr.data.degradations import DEGRADATIONS, resample
from hyperinr.data.listing import Listing
from hyperinr.data.pair_names import Pair
from hyperinr.data.pairs import Pairs, cropped, read_pair
from hyperinr.errors import HyperinrError, UsageError
from hyperinr.io.images.levels import Levels
from hyperinr.io.images.picture import Picture
from hyperinr.io.images.reading import read_picture
from hyperinr.io.images.resizing import resize
from hyperinr.io.jobs.running import process
from hyperinr.metrics.intervals import mean_and_margin
from hyperinr.metrics.lpips import Lpips
from hyperinr.metrics.pictures import score_pictures
from hyperinr.metrics.scores import BICUBIC, LANCZOS, mean_of_measured
from hyperinr.models.hypernetwork import Hypernetwork
from hyperinr.studies.evaluate.baselines import through_thumbnail, thumbnail_size
from hyperinr.studies.inpaint import BIHARMONIC
from hyperinr.studies.inpaint.measure import biharmonic

REAL, CLEAN = "real", "clean"
Scales = tuple[Fraction, Fraction]
"""Down and across."""


@dataclass(frozen=True)
class Trial:
    """Models of one task, given the same inputs."""

    models: dict[str, Hypernetwork]
    scales: Scales | None = None
    """For upscalers."""
    input: str = CLEAN
    """`REAL`, or the degradation that makes it."""

    @property
    def scale(self) -> str | None:
        """As `--scale` takes it."""
        return self.scales and "x".join(dict.fromkeys(f"{float(one):g}" for one in self.scales[::-1]))


def plan_trials(
    models: Mapping[str, Hypernetwork],
    pairs: Pairs | None,
    scales: Sequence[tuple[float, float]],
    degradations: Sequence[str],
) -> list[Trial]:
    """By default, upscalers take the pairs' real inputs, or else bicubic ones at their trained scales."""
    upscalers = {name: model for name, model in models.items() if model.task.takes_pairs}
    if unknown := set(degradations) - DEGRADATIONS.keys():
        raise UsageError(f"There is no degradation {min(unknown)!r}; choose from {', '.join(DEGRADATIONS)}.")
    if codecs := [name for name, model in models.items() if model.task.name == "compression"]:
        raise UsageError(
            f"{codecs[0]} is a codec, whose PSNR means nothing without its size. `hyperinr encode FOLDER` "
            "gives both, and the study `compress` compares codecs."
        )
    if (scales or degradations) and not upscalers:
        raise UsageError("--scale and --degrade are for super-resolution models, and none was given.")
    real = [(one, one) for one in pairs.by_scale] if pairs else []
    trained = sorted({(one, one) for model in upscalers.values() for one in model.task.scales})
    trials = [
        Trial(
            upscalers, (Fraction(down).limit_denominator(100), Fraction(across).limit_denominator(100)), kind
        )
        for down, across in (scales or real or trained)
        for kind in degradations or [REAL if (down, across) in real else CLEAN]
        if upscalers
    ]
    others = [model.task for name, model in models.items() if name not in upscalers]
    tasks = [task for number, task in enumerate(others) if task not in others[:number]]
    return trials + [Trial({name: one for name, one in models.items() if one.task == task}) for task in tasks]


@torch.no_grad()
def run_trial(
    trial: Trial, listing: Listing, pairs: Pairs | None, *, luma: bool, lpips: Lpips | None
) -> tuple[dict[str, Any], dict[Path, str]]:
    """Its record, and the files that failed. They count for no method, so all means cover one set."""
    root, model = listing.root, next(iter(trial.models.values()))
    border = math.ceil(max(trial.scales)) if luma and trial.scales else 0
    failures: dict[Path, str] = {}
    files: dict[Path, str | Pair]
    if pairs and trial.scales and trial.input == REAL:
        real, strays = pairs.at(int(trial.scales[0]))
        files = {root / pair.input: pair for pair in real}
        failures = {root / name: f"{root / name} is {reason}. {detail}" for name, reason, detail in strays}
    else:
        files = {root / name: name for name in (pairs.targets if pairs else listing.images)}
    images: list[dict[str, Any]] = []

    def read(path: Path) -> tuple[Picture, Picture]:
        if isinstance(file := files[path], Pair):
            return read_pair(root, file, int(str(trial.scale)))
        picture = read_picture(path)
        return _shrunk(picture, trial.scales, trial.input) if trial.scales else (picture, picture)

    def score(path: Path, pair: tuple[Picture, Picture]) -> None:
        (given, truth), file = pair, files[path]
        results = (
            _enlarged(trial.models, given, truth.size) if trial.scales else _redrawn(trial.models, truth)
        )
        scores = {
            method: score_pictures(result, truth, luma=luma, border=border, lpips=lpips, device=model.device)
            for method, result in results
        }
        names = {"image": file.target, "input": file.input} if isinstance(file, Pair) else {"image": file}
        images.append(names | {"scores": scores})

    failures |= process(files, read, score)
    rules = {
        "task": model.task.name,
        "scale": trial.scale,
        "input": trial.input,
        "luma": luma,
        "border": border,
    }
    return rules | {"count": len(images), "methods": _means(images, trial), "images": images}, failures


def _shrunk(picture: Picture, scales: Scales, degradation: str) -> tuple[Picture, Picture]:
    """The input as a file holds it, and the truth less the rows and columns that the scale leaves over."""
    height, width = (side - side % scale.numerator for side, scale in zip(picture.size, scales, strict=True))
    if not height or not width:
        raise HyperinrError("It is too small for this scale.")
    truth, size = cropped(picture, height, width), (int(height / scales[0]), int(width / scales[1]))
    colour = truth.colour(truth.channels)[None]
    small = DEGRADATIONS[degradation](colour, size, np.random.default_rng(0), _levels(truth))
    return truth.appearance.picture(small[0]), truth


def _enlarged(
    models: Mapping[str, Hypernetwork], given: Picture, size: tuple[int, int]
) -> Iterator[tuple[str, Picture]]:
    for name, model in models.items():
        yield name, model(given).picture(size)
    colour = given.colour(given.channels)[None]
    yield BICUBIC, given.appearance.picture(resize(colour, size)[0])
    yield LANCZOS, given.appearance.picture(resample(colour, size, "lanczos", given.depth)[0])


def _redrawn(models: Mapping[str, Hypernetwork], truth: Picture) -> Iterator[tuple[str, Picture]]:
    colour, levels, appearance = truth.colour(truth.channels)[None], _levels(truth), truth.appearance
    task = next(iter(models.values())).task
    with torch.random.fork_rng(devices=[]):  # a task's noise is the same in each run
        torch.default_generator.manual_seed(0)
        inputs, _ = task.pair(colour, 1, levels)
    for name, model in models.items():
        field = model(truth) if inputs is colour else model(inputs, levels)
        result = field.render(truth.size).cpu()
        result = result.where(inputs.isnan(), inputs) if task.has_holes else result  # known pixels stay
        yield name, appearance.picture(result[0])
    if task.has_holes:
        yield BIHARMONIC, appearance.picture(biharmonic(inputs)[0])
    for name, model in models.items() if inputs is colour else ():
        small = thumbnail_size(model.latent_size(truth.size), truth.channels, truth.size)
        yield f"thumbnail for {name}", appearance.picture(through_thumbnail(colour, small)[0])


def _levels(picture: Picture) -> Levels:
    if picture.depth == 8:
        return Levels()
    return replace(Levels.of(picture.colour(picture.channels)[None]), depth=16)


def _means(images: list[dict[str, Any]], trial: Trial) -> dict[str, dict[str, Any]]:
    """Each model also has its gain in PSNR over the first baseline and the first model, image by image."""
    scores = [image["scores"] for image in images]
    means: dict[str, dict[str, Any]] = {
        method: {metric: mean_of_measured(one[method][metric] for one in scores) for metric in figures}
        for method, figures in (scores[0] if scores else {}).items()
    }
    baselines = [method for method in means if method not in trial.models]
    for name in means.keys() & trial.models.keys():
        own = f"thumbnail for {name}"
        others = [*([own] if own in means else baselines[:1]), *{next(iter(trial.models))} - {name}]
        means[name]["gains"] = {
            other: _gain(np.array([one[name]["psnr"] - one[other]["psnr"] for one in scores]))
            for other in others
        }
    return means


def _gain(decibels: np.ndarray) -> dict[str, float | None]:
    """With half the width of its 95% interval, which one image does not have."""
    return {
        "psnr": float(decibels.mean()),
        "margin": mean_and_margin(decibels)[1] if len(decibels) > 1 else None,
    }
