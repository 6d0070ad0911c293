"""Measure what refining the generated weights gains, against steps and seconds."""

from pathlib import Path

from hyperinr.data.prepared import PreparedData
from hyperinr.evaluation.batches import batches, first_rows
from hyperinr.evaluation.refinement import study_refinement
from hyperinr.evaluation.refinement_results import RefineResults
from hyperinr.models.devices import pick_device
from hyperinr.settings import Settings
from hyperinr.steps.analysis import load_models

PIXELS_AT_ONCE = 16_384  # refinement keeps every layer's activations


def run(settings: Settings, output: Path, *, data: Path, models: Path, device: str) -> None:
    prepared = PreparedData.open(data)
    rows = first_rows(prepared, "test", settings.refine.images)
    results = RefineResults(images=len(rows))
    for name, model in load_models(settings, models, "reconstruction", pick_device(device), results).items():
        images = batches(prepared, "test", rows, f"refine {name}", PIXELS_AT_ONCE)
        results.models[name] = study_refinement(model, images, settings.refine.steps)
    results.write(output)
