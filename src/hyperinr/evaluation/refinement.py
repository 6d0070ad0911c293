"""How far refinement takes a model's fields: on the fitted pixels, and between them."""

import time
from collections.abc import Iterable
from dataclasses import replace

import torch
from torch import Tensor

from hyperinr.evaluation.metrics import psnr, psnr_from_mse
from hyperinr.evaluation.refinement_results import BetweenPixels, Refinement
from hyperinr.fields.field import Field
from hyperinr.fitting.refinement import refine
from hyperinr.images.resizing import resize, shrink
from hyperinr.models.hypernetwork import Hypernetwork


def study_refinement(model: Hypernetwork, batches: Iterable[Tensor], steps: int) -> Refinement:
    curves, clocks, between = [], [], []
    for images in batches:
        images = images.to(model.device)
        field = model(images)
        curve, clock = _timed_curve(field, images, steps)
        curves.append(curve)
        clocks.append(clock)
        between.append(_between_pixels(model, images, steps))
    per_image = torch.cat(curves, dim=1)
    before, after, bicubic = torch.cat(between, dim=1).mean(1).tolist()
    return Refinement(
        weights=field.weight_count,
        psnr=per_image.mean(1).tolist(),
        seconds=(torch.stack(clocks).sum(0) / per_image.shape[1]).tolist(),
        between=BetweenPixels(before=before, after=after, bicubic=bicubic),
    )


def _timed_curve(field: Field, images: Tensor, steps: int) -> tuple[Tensor, Tensor]:
    """PSNR (steps + 1, batch), and the seconds (steps + 1,) that the batch took to get there."""
    curve, clock = [], []

    def record(step: int, mse: Tensor) -> None:
        curve.append(psnr_from_mse(mse).cpu())  # waits for a GPU, so the clock is right
        clock.append(time.perf_counter())

    refine(field, images, steps=steps, on_step=record)
    return torch.stack(curve), torch.tensor([moment - clock[0] for moment in clock])


def _between_pixels(model: Hypernetwork, truth: Tensor, steps: int) -> Tensor:
    """PSNR (3, batch) at full size before and after refining on a half-size copy, and bicubic's."""
    size = truth.shape[2], truth.shape[3]
    half = size[0] // 2, size[1] // 2
    given = shrink(truth, half)
    enlarged = resize(given, size)
    # A global model takes one size only, but its field can be sampled at any.
    field = model(given) if model.input_size is None else replace(model(enlarged), size=half)
    results = field.render(size), refine(field, given, steps=steps).render(size), enlarged
    return torch.stack([psnr(result, truth) for result in results]).cpu()
