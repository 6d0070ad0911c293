"""The `code` stage, which looks before each run at what DVC cannot see."""

import shutil
from pathlib import Path

from hyperinr.data.fingerprint import source_fingerprint
from hyperinr.errors import HyperinrError
from hyperinr.settings import Settings
from hyperinr.steps import code, source
from hyperinr.steps.catalogue import MARKER, STEPS
from hyperinr.steps.lock import hash_of

MEASURES_LPIPS = [name for name in STEPS if name != "register" and "lpips" in STEPS[name].sections]


def run(settings: Settings, output: Path, settled: Path | None = None) -> None:
    """`settled` is the source stage's output."""
    if settled:
        code.run(settings, output, (settled / source.FINGERPRINT).read_text())
    else:
        code.run(settings, output, source_fingerprint(source.located(settings.data)))
        source.check_prepared(settings.data, hash_of((output / "prepare.txt").read_text()))
    if _lacks_lpips(settings):  # so these steps run again once it can be measured
        for step in MEASURES_LPIPS:
            with (output / f"{step}.txt").open("ab") as file:
                file.write(b"without LPIPS\n")
    _remove_unlisted(settings, output.parent / "models")


def _lacks_lpips(settings: Settings) -> bool:
    if settings.lpips.backbone == "none" or settings.lpips.weights:  # a named file that fails stops the step
        return False
    from hyperinr.metrics.lpips import load_lpips  # imports torch

    try:
        load_lpips(settings.lpips)
    except HyperinrError:
        return True
    return False


def _remove_unlisted(settings: Settings, models: Path) -> None:
    """DVC leaves the output of a stage that is gone. Its cache and .checkpoints still hold the model."""
    for marker in list(models.glob(f"[!.]*/{MARKER}")):
        if marker.parent.name not in settings.models and marker.read_text() == "train":
            shutil.rmtree(marker.parent)
