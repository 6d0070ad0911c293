"""Train one of the models of params.yaml."""

from contextlib import nullcontext
from pathlib import Path

from hyperinr.data.prepared import PreparedData
from hyperinr.errors import UsageError
from hyperinr.models.folder import save_model
from hyperinr.pipeline.tracking.runs import live_log
from hyperinr.settings import Settings
from hyperinr.steps.hashing import code_hash
from hyperinr.training.loop import train


def run(
    settings: Settings,
    output: Path | None,
    *,
    data: Path,
    model: str | None,
    checkpoints: str | None,
    device: str,
) -> None:
    """`output` is None in the processes of a data-parallel run that write nothing."""
    if model not in settings.models:
        raise UsageError(f"--model must be one of {', '.join(settings.models)}.")
    with live_log(settings) if output else nullcontext() as on_progress:
        trained, _ = train(
            model,
            settings.models[model],
            PreparedData.open(data),
            code_hash=code_hash("train"),
            checkpoints=checkpoints,
            device=device,
            on_progress=on_progress,
        )
    if output:
        save_model(trained, output)
