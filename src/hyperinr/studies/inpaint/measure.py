"""Every method gets the same pixels, and is scored on the whole image with those pixels put back."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import partial

import numpy as np
import torch
from skimage.restoration import inpaint_biharmonic
from torch import Tensor

from hyperinr.data.batches import batches, first_rows
from hyperinr.data.prepared import PreparedData
from hyperinr.fitting.single_image import fit_image
from hyperinr.inr.tiling import assemble, convolve_window
from hyperinr.io.images.levels import Levels
from hyperinr.io.images.masks import filled
from hyperinr.io.tables import write_csv
from hyperinr.metrics.intervals import mean_and_margin
from hyperinr.metrics.scores import mean_or_none
from hyperinr.metrics.scoring import METRICS, Comparison, Method, compare
from hyperinr.models.hypernetwork import Hypernetwork
from hyperinr.studies.inpaint import BIHARMONIC, FITTED, GIVEN, SMOOTH, Inpaint, InpaintResults, Row, Trial
from hyperinr.studies.results import write_samples
from hyperinr.studies.study import Context
from hyperinr.tasks.inpainting import Inpainting

TILE, OVERLAP = 256, 32


def measure(study: Inpaint, context: Context) -> InpaintResults:
    data, results, per_image = context.data, InpaintResults(), []
    by_task: dict[Inpainting, dict[str, Method]] = defaultdict(dict)
    for name, model in context.models.items():
        assert isinstance(model.task, Inpainting)
        by_task[model.task][name] = partial(_inpainted, model, data.levels)
    rows = first_rows(data, "test", study.images)
    for task, models in by_task.items():
        label, run = f"hidden-{task.hidden:g}-hole-{task.hole}", partial(_compare, task, data, context.device)
        comparison = run(rows, models | {BIHARMONIC: biharmonic, SMOOTH: filled})
        if study.fitted_images:
            fits = run(rows[: study.fitted_images], {FITTED: _fitted})
            comparison.values[FITTED], comparison.samples[FITTED] = fits.values[FITTED], fits.samples[FITTED]
        scores = {method: _row(comparison, method) for method in comparison.values}
        own = {name: scores.pop(name) for name in models}
        results.trials.append(Trial(title=task.masks, label=label, models=own, baselines=scores))
        write_samples(context.folder, label, comparison.samples)
        per_image += [[task.hidden, task.hole, *row] for row in comparison.per_image(data.names("test"))]
    write_csv(context.folder / "images.csv", ["hidden", "hole", "method", "image", *METRICS], per_image)
    return results


def biharmonic(given: Tensor) -> Tensor:
    """scikit-image's interpolation of the pixels that are NaN in (batch, channels, height, width).

    Its memory grows faster than the image, so a photo goes in overlapping tiles.
    """

    def solved(parts: Tensor) -> Tensor:
        # A tile in which nothing is known keeps the smooth fill.
        images = [
            image if hidden.all() else inpaint_biharmonic(np.where(hidden, 0, image), hidden, channel_axis=0)
            for image, hidden in ((part[:-1], part[-1] > 0) for part in parts.cpu().numpy())
        ]
        return torch.from_numpy(np.stack(images)).to(given)

    grid, (height, width) = torch.cat([filled(given), given[:, :1].isnan()], dim=1), given.shape[2:]
    return assemble(
        lambda *tile: convolve_window(solved, grid, tile, OVERLAP), range(height), range(width), TILE
    )


def _inpainted(model: Hypernetwork, levels: Levels, given: Tensor) -> Tensor:
    return model(given, levels, mask=~given[:, :1].isnan()).render()


def _fitted(given: Tensor) -> Tensor:
    fits = (fit_image(image, given.device, mask=~image[:, :1].isnan()) for image in given.split(1))
    return torch.cat([fit.field.render() for fit in fits])


def _compare(
    task: Inpainting,
    data: PreparedData,
    device: torch.device,
    rows: np.ndarray,
    methods: Mapping[str, Method],
) -> Comparison:
    shown = Comparison({})

    def pairs() -> Iterator[tuple[Tensor, Tensor]]:
        generator = torch.Generator().manual_seed(0)  # an image's mask depends on its row alone
        for images in batches(data, "test", rows, "inpaint"):
            given = images.where(task.draw_mask(images, generator), torch.nan).to(device)
            shown.keep_samples(GIVEN, given.nan_to_num())
            yield given, images.to(device)

    def pasted(method: Method, given: Tensor) -> Tensor:
        return method(given).where(given.isnan(), given)

    comparison = compare(pairs(), {name: partial(pasted, method) for name, method in methods.items()})
    comparison.samples |= shown.samples
    return comparison


def _row(comparison: Comparison, method: str) -> Row:
    ours = comparison.values[method]["psnr"]
    gains = np.subtract(ours, comparison.values[BIHARMONIC]["psnr"][: len(ours)])
    row = Row(**comparison.scores(method).model_dump(), gain=mean_or_none(gains.tolist()))
    if row.gain is not None and len(gains) > 1:
        row.margin = mean_and_margin(gains)[1]
    return row
