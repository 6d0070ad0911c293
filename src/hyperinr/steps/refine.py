"""Measure what refining the generated weights gains, against steps and seconds."""

from pathlib import Path

from torch import Tensor

from hyperinr.data.prepared import PreparedData
from hyperinr.evaluation.batches import batches, first_rows
from hyperinr.evaluation.refinement import between_pixels, compare, progress, starting_fields
from hyperinr.evaluation.refinement_results import Refinement, RefineResults
from hyperinr.models.devices import pick_device
from hyperinr.settings import Settings
from hyperinr.steps.analysis import load_models

PIXELS_AT_ONCE = 16_384  # refinement keeps every layer's activations
SWEPT_IMAGES = 16


def run(settings: Settings, output: Path, *, data: Path, models: Path, device: str) -> None:
    prepared, place, steps = PreparedData.open(data), pick_device(device), settings.refine.steps

    def read(split: str, count: int) -> list[Tensor]:
        rows = first_rows(prepared, split, count)
        return [images.to(place) for images in batches(prepared, split, rows, "refine", PIXELS_AT_ONCE)]

    count = min(settings.refine.images, prepared.count("test"))
    results = RefineResults(images=count, compared_images=min(settings.refine.compared_images, count))
    images, compared = read("test", count), read("test", results.compared_images)
    swept = read("validation", min(results.compared_images, SWEPT_IMAGES))
    for name, model in load_models(settings, models, "reconstruction", place, results).items():
        results.models[name] = Refinement(
            **progress(starting_fields(model, "generated"), images, steps).model_dump(),
            weights=model(images[0]).weight_count,
            between=between_pixels(model, images, steps),
            curves=compare(model, compared, swept, steps),
        )
    results.write(output)
