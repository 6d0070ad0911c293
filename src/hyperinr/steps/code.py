"""The files that tell DVC and Kubeflow when a step's code or images have changed."""

from pathlib import Path

from hyperinr.errors import UsageError
from hyperinr.io.atomic import whole_file
from hyperinr.io.paths import user_path
from hyperinr.io.s3 import is_s3
from hyperinr.settings import Settings
from hyperinr.steps.catalogue import STEPS
from hyperinr.steps.hashing import code_hash
from hyperinr.steps.source import fingerprint_in_use


def run(settings: Settings, output: Path, images: str | None = None) -> None:
    """Write STEP.txt for each step. That of `prepare` also holds the fingerprint of its `images`."""
    weights = settings.lpips.weights if settings.lpips.backbone != "none" else None
    is_local = weights and not (is_s3(weights) or settings.cluster.is_mounted(weights))
    if weights and is_local and not user_path(weights).is_file():
        raise UsageError(f"lpips.weights: there is no file at {weights}.")
    for step in STEPS:
        lines = [
            code_hash(step),
            *([images or fingerprint_in_use(settings.data)] if step == "prepare" else []),
        ]
        with whole_file(output / f"{step}.txt", durable=False) as draft:
            draft.write_bytes("".join(f"{line}\n" for line in lines).encode())
