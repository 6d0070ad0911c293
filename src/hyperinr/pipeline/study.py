"""Run one study on the data and the models that it asks for."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from hyperinr.errors import HyperinrError
from hyperinr.settings.lpips import LpipsSettings
from hyperinr.studies.results import Results
from hyperinr.studies.study import Context, Study

if TYPE_CHECKING:
    from hyperinr.pipeline.params import Settings


def run(settings: "Settings", output: Path, *, name: str, device: str = "auto", **inputs: Path) -> None:
    study = settings.chosen_studies().get(name)
    results = Results(skipped=True)
    if study and study.needs_models and not models_for(study, settings):
        results.note(f"Skipped: params.yaml lists no model with the task {study.task}.")
    elif study:
        found = study.run(_context(study, settings, output, device, inputs))
        try:
            results = study.results_type.model_validate(
                found if isinstance(found, Results) else {"rows": found}
            )
        except ValueError as error:
            raise HyperinrError(
                f"The study {name} must return its results_type, or {{model: {{name: number}}}}."
            ) from error
    results.write(output)


def models_for(study: Study, settings: "Settings") -> list[str]:
    entries = settings.models.items() if study.needs_models else ()
    return [name for name, model in entries if study.task in (None, model.task)]


def _context(
    study: Study, settings: "Settings", output: Path, device: str, inputs: dict[str, Path]
) -> Context:
    from hyperinr.data.prepared import PreparedData
    from hyperinr.models.devices import pick_device
    from hyperinr.models.folder import load_model

    place = pick_device(device)
    data: Any = PreparedData.open(inputs["data"]) if study.needs_models else None
    models = {name: load_model(inputs["models"] / name, place) for name in models_for(study, settings)}
    lpips = settings.lpips if study.uses_lpips else LpipsSettings(backbone="none")
    return Context(data, models, place, lpips, output, model_folders=inputs.get("models"))
