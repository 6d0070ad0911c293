"""Train one of the models of params.yaml."""

from contextlib import nullcontext
from pathlib import Path

from hyperinr.data.prepared import PreparedData
from hyperinr.errors import UsageError
from hyperinr.models.folder import save_model
from hyperinr.pipeline.hashing import training_hash
from hyperinr.pipeline.params import Settings
from hyperinr.pipeline.tracking.runs import live_log
from hyperinr.training.loop import train
from hyperinr.training.setup import Setup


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
    entry, prepared = settings.models[model], PreparedData.open(data)
    with live_log(settings) if output else nullcontext() as on_progress:
        trained, _ = train(
            model,
            entry,
            prepared,
            code_hash=training_hash(Setup.of(entry, prepared.size).parts),
            checkpoints=checkpoints,
            device=device,
            on_progress=on_progress,
        )
    if output:
        save_model(trained, output)
