"""Score super-resolution against bicubic, at the trained scale and beyond it."""

from collections import defaultdict
from functools import partial
from pathlib import Path

from torch import Tensor

from hyperinr.data.prepared import PreparedData
from hyperinr.evaluation.batches import batches, first_rows
from hyperinr.evaluation.results import Enlargement, SuperresResults, write_samples
from hyperinr.evaluation.scoring import (
    METRICS,
    Method,
    centre,
    compare,
    lpips_or_reason,
    note_if_too_small,
)
from hyperinr.evaluation.tables import write_csv
from hyperinr.images.resizing import quantize, resize, shrink
from hyperinr.models.devices import pick_device
from hyperinr.models.hypernetwork import Hypernetwork
from hyperinr.settings import Settings
from hyperinr.steps.analysis import load_models


def run(settings: Settings, output: Path, *, data: Path, models: Path, device: str) -> None:
    results, prepared, chosen = SuperresResults(), PreparedData.open(data), pick_device(device)
    loaded = load_models(settings, models, "super_resolution", chosen, results)
    tests = _plan(loaded, settings.superres.scales, prepared.manifest.size, results)
    rows = first_rows(prepared, "test", settings.superres.images)
    lpips_images = len(rows[: settings.superres.lpips_images])
    lpips = lpips_or_reason(settings.lpips, lpips_images, chosen, results) if tests else None
    names, per_image = prepared.names("test"), []
    for (scale, side), tested in sorted(tests.items()):
        note_if_too_small(side, lpips, results)
        bicubic = f"bicubic x{scale}"
        methods: dict[str, Method] = {name: partial(_enlarge, loaded[name], side) for name in tested}
        methods[bicubic] = partial(_enlarge, None, side)
        truths = (centre(images, side).to(chosen) for images in batches(prepared, "test", rows, f"x{scale}"))
        pairs = ((shrink(truth, (side // scale, side // scale)), truth) for truth in truths)
        comparison = compare(pairs, methods, lpips, lpips_images)
        given = prepared.manifest.channels * (side // scale) ** 2
        enlargement = Enlargement(
            scale=scale,
            side=side,
            bicubic=comparison.scores(bicubic, given),
            models={name: comparison.scores(name, given) for name in tested},
        )
        results.enlargements.append(enlargement)
        write_samples(output, enlargement.label, comparison.samples)
        per_image += [[scale, side, *row] for row in comparison.per_image(names)]
    if per_image:
        write_csv(output / "images.csv", ["scale", "side", "method", "image", *METRICS], per_image)
    results.write(output)


def _plan(
    models: dict[str, Hypernetwork], scales: list[int] | None, size: int, results: SuperresResults
) -> dict[tuple[int, int], list[str]]:
    """The models to test, by scale and side of the true image, which is a central crop of a test image."""
    tests = defaultdict(list)
    for name, model in models.items():
        trained = model.architecture.scale
        for scale in sorted(set(scales or (trained, 2 * trained))):
            side = scale * (max(size // scale, 1) if model.input_size is None else model.input_size[0])
            if side <= size:
                tests[scale, side].append(name)
                continue
            cause = "its smallest input is" if model.input_size is None else "a global model's only input is"
            results.note(
                f"{name} was not scored at x{scale}: {cause} {side // scale} px, "
                f"and the {size} px test images hold no true image of {side} px."
            )
    return tests


def _enlarge(model: Hypernetwork | None, side: int, low: Tensor) -> Tensor:
    """What an 8-bit file of the result would hold; without a model, of bicubic's."""
    return quantize(resize(low, (side, side)) if model is None else model(low).render((side, side)))
