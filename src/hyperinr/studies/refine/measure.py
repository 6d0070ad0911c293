"""How far refinement takes a model's fields: against Adam, from other starts, and between the pixels."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any, get_args

import torch
from torch import Tensor

from hyperinr.data.batches import batches as read_batches
from hyperinr.data.batches import first_rows
from hyperinr.fitting.refinement import ADAM_RATE, refine
from hyperinr.inr.field import Field
from hyperinr.io.images.resizing import resize, shrink
from hyperinr.metrics.pixels import psnr, psnr_from_mse
from hyperinr.metrics.scores import MAX_PSNR
from hyperinr.models.hypernetwork import Hypernetwork
from hyperinr.models.pictures import render_like
from hyperinr.studies.refine import BetweenPixels, Curve, Progress, Refine, Refinement, RefineResults, Start
from hyperinr.studies.study import Context

FieldMaker = Callable[[Tensor], Field]
MOST_DOUBLINGS = 8
PIXELS_AT_ONCE = 16_384  # refinement keeps every layer's activations
SWEPT_IMAGES = 4


def measure(study: Refine, context: Context) -> RefineResults:
    data, steps = context.data, study.steps

    def read(split: str, count: int) -> list[Tensor]:
        parts = read_batches(data, split, first_rows(data, split, count), "refine", PIXELS_AT_ONCE)
        return [images.to(context.device) for images in parts]

    count = min(study.images, data.count("test"))
    results = RefineResults(images=count, compared_images=min(study.compared_images, count))
    images, compared = read("test", count), read("test", results.compared_images)
    swept = read("validation", min(results.compared_images, SWEPT_IMAGES))
    for name, model in context.models.items():
        make = starting_fields(model, "generated")
        whole = progress(make, images, steps)  # first, so that no compared run pays for loading kernels
        curves = compare(model, compared, swept, steps)
        results.models[name] = Refinement(
            **whole.model_dump(),
            weights=model(images[0]).weight_count,
            between=between_pixels(model, images, steps),
            curves=curves,
            timed_adam=adam_in_time(make, compared, swept, *curves[:2]),
        )
    return results


def progress(
    make: FieldMaker, batches: Sequence[Tensor], steps: int, until: float = math.inf, **options: Any
) -> Progress:
    """Refine the fields that `make` gives for the batches; `options` go to `refine`.

    The curve ends with the step that passes `until` seconds an image.
    """
    curves, clocks = zip(*(_timed(make(images), images, steps, options) for images in batches), strict=True)
    per_image = torch.cat(curves, dim=1)
    seconds = torch.stack(clocks).sum(0) / per_image.shape[1]
    if late := (seconds >= until).nonzero().flatten().tolist():
        per_image, seconds = per_image[: late[0] + 1], seconds[: late[0] + 1]
    inexact_steps = (per_image < MAX_PSNR).sum(0).tolist()  # each image's curve only rises
    return Progress(
        psnr=per_image.mean(1).tolist(),
        seconds=seconds.tolist(),
        last=per_image[-1].tolist(),
        exact_steps=[step if step < len(per_image) else None for step in inexact_steps],
    )


def compare(
    model: Hypernetwork, batches: Sequence[Tensor], validation: Sequence[Tensor], steps: int
) -> list[Curve]:
    """Both methods from each start, with Adam at the rate that is best on the `validation` batches."""
    curves = []
    for start in get_args(Start):
        make = starting_fields(model, start)
        rate = best_adam_rate(make, validation, steps)
        for options in {"method": "preconditioned"}, {"method": "adam", "rate": rate}:
            measured = progress(make, batches, steps, **options)
            curves.append(Curve.model_validate({"start": start} | options | measured.model_dump()))
    return curves


def adam_in_time(
    make: FieldMaker, batches: Sequence[Tensor], validation: Sequence[Tensor], ours: Curve, adam: Curve
) -> Curve:
    """Adam for at least as long as `ours` took, at its best rate for that many steps."""
    seconds = ours.seconds[-1]
    ratio = seconds / adam.seconds[-1] if adam.seconds[-1] else 1  # a coarse clock may not have moved
    steps = math.ceil((len(adam.seconds) - 1) * ratio)
    rate = best_adam_rate(make, validation, steps, adam.rate or ADAM_RATE)
    while True:
        steps += 1 + steps // 3  # the estimate may fall short
        measured = progress(make, batches, steps, seconds, method="adam", rate=rate)
        if measured.seconds[-1] >= seconds:
            return Curve(method="adam", start="generated", rate=rate, **measured.model_dump())


def starting_fields(model: Hypernetwork, start: Start) -> FieldMaker:
    if start == "generated":
        return partial(model, levels=model.levels)
    source = model
    if start == "scratch":
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(0)
            source = model.architecture.build(model.channels, model.image_size).to(model.device)
    return partial(_with_base_weights, model, source)


def best_adam_rate(
    make: FieldMaker, batches: Sequence[Tensor], steps: int, first: float = ADAM_RATE
) -> float:
    """Double or halve the `first` rate until both neighbours score less."""

    @cache
    def score(doublings: int) -> float:
        return progress(make, batches, steps, method="adam", rate=first * 2**doublings).psnr[-1]

    best, way = 0, 1 if score(1) > score(0) else -1
    while abs(best) < MOST_DOUBLINGS and score(best + way) > score(best):
        best += way
    return first * 2.0**best


def between_pixels(
    model: Hypernetwork, batches: Sequence[Tensor], steps: int, start: Start = "generated"
) -> BetweenPixels:
    """Score full-size renders before and after refining on half-size copies."""
    make, scores = starting_fields(model, start), []
    for truth in batches:
        size = truth.shape[2], truth.shape[3]
        half = size[0] // 2, size[1] // 2
        given = shrink(truth, half, model.levels.depth)
        enlarged = resize(given, size)
        # A global model takes one size only, but its field can be sampled at any.
        field = make(enlarged if model.input_size == size else given)
        if field.size != half:
            field = replace(field.network, size=half, levels=field.levels)
        results = *(render_like(one, truth) for one in (field, refine(field, given, steps=steps))), enlarged
        scores.append(torch.stack([psnr(result, truth) for result in results]))
    before, after, bicubic = torch.cat(scores, dim=1).mean(1).tolist()
    return BetweenPixels(before=before, after=after, bicubic=bicubic)


def _with_base_weights(model: Hypernetwork, source: Hypernetwork, images: Tensor) -> Field:
    """The model's field, with the base weights of `source` in every cell."""
    field = model(images, model.levels)
    pairs = zip(source.base, field.layers(), strict=True)
    layers = [base.detach().expand_as(layer) for base, layer in pairs]
    return field.with_layers(layers, source.mlp)


def _timed(field: Field, images: Tensor, steps: int, options: dict[str, Any]) -> tuple[Tensor, Tensor]:
    """PSNR (steps + 1, batch), and the seconds (steps + 1,) that the batch took to get there."""
    curve, clock = [], []
    # The calling thread works throughout, and its own time leaves out that of other programs on its core.
    now = time.thread_time if field.device.type == "cpu" else time.perf_counter

    def record(step: int, mse: Tensor) -> None:
        curve.append(psnr_from_mse(mse).cpu())  # waits for a GPU, so the clock is right
        clock.append(now())

    refine(field, images, steps=steps, on_step=record, **options)
    return torch.stack(curve), torch.tensor([moment - clock[0] for moment in clock])
