"""Whether a candidate is the better model: it does the champion's jobs, and gains beyond noise."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from hyperinr.data.batches import row_batches
from hyperinr.data.prepared import PreparedData, source_file
from hyperinr.errors import HyperinrError
from hyperinr.metrics.intervals import mean_and_margin
from hyperinr.metrics.lpips import load_lpips
from hyperinr.metrics.pixels import psnr, ssim
from hyperinr.models.hypernetwork import Hypernetwork
from hyperinr.settings.lpips import LpipsSettings
from hyperinr.settings.model import TrainSettings
from hyperinr.training.validation import predict, scales_on

FEW_FILES, PLAIN_GAINS = 8, 10


@dataclass(frozen=True)
class Entrant:
    model: Hypernetwork
    training: TrainSettings
    on_pairs: bool = False


@dataclass(frozen=True)
class Metric:
    name: str
    measure: Callable[[Tensor, Tensor], Tensor]
    least_gain: float
    """Many files can prove a gain that is too small to be worth a change of model."""
    sign: int = 1
    """-1 where lower is better."""
    most_pixels: int = 2**26


def missing_job(candidate: Entrant, champion: Entrant) -> str | None:
    """What the champion's callers would lose."""
    new, old = candidate.model, champion.model
    if _job(new) != _job(old):
        return f"the champion does {_job(old)}, and the candidate {_job(new)}"
    if new.input_size not in (None, old.input_size):
        return f"the candidate takes only {new.describe()['input_size']} images"
    if old.task.scales[0] < new.task.scales[0]:
        return f"the candidate was not trained for {old.task.scales[0]}x"
    if (keys := _other_keys(old)) != _other_keys(new):  # they would be scored on different inputs
        return f"the champion's task has {keys}, and the candidate's {_other_keys(new)}"
    if champion.on_pairs and not candidate.on_pairs:  # it would win on shrunk targets, which nobody sends
        return "the candidate was not trained on real pairs"
    if champion.training.spoiled and not (candidate.training.spoiled or candidate.on_pairs):
        return "the candidate was not trained on spoiled inputs"
    if old.own_losses:
        return f"the champion was trained for a {old.own_losses[0]} loss, which no score of pixels ranks"
    return None


def choose_metric(candidate: Entrant, champion: Entrant, lpips: LpipsSettings) -> Metric:
    """A model that gave up PSNR for another measure is judged by that, whichever of the two it is."""
    terms = champion.training.terms | candidate.training.terms
    if "lpips" in terms:
        weights = candidate.training.terms.get("lpips", {}).get("weights")
        if lpips.backbone == "none" or (lpips.weights is None and weights):
            lpips = LpipsSettings(backbone="vgg", weights=weights)
        return Metric("LPIPS", load_lpips(lpips, candidate.model.device), 0.001, -1, 2**21)
    if "ssim" in terms:
        return Metric("SSIM", ssim, 0.0005)
    return Metric("PSNR", psnr, 0.05)


def compare(
    candidate: Hypernetwork,
    rival: Hypernetwork,
    data: PreparedData,
    rows: Sequence[int],
    metric: Metric,
    whose: str = "the champion's",
) -> tuple[bool, str]:
    """Score both on these validation rows, at the rival's or the pairs' scales. Returns who wins, and why."""
    data = data.in_colour() if candidate.channels > data.channels else data  # as it was trained
    rows, names = rows[: max(metric.most_pixels // data.size**2, 64)], data.names("validation")
    files = [source_file(names[row]) for row in rows]
    if len(files) < 2:
        raise HyperinrError(
            f"It takes two validation images that neither trained on, and there are {len(files)}: "
            "add images, or raise data.validation_share."
        )
    scales = scales_on(rival, data)
    new, old = (np.array(_scores(model, data, rows, scales, metric)) for model in (candidate, rival))
    if not np.isfinite(np.stack([new, old])).all():
        raise HyperinrError(f"Their {metric.name} on these images is not a number.")
    by_patch = metric.sign * (new - old)
    by_file = _by_file(by_patch, files)
    gain, margin = mean_and_margin(by_file if len(by_file) > 1 else by_patch)
    wins = len(by_file) > 1 and gain > margin and gain >= metric.least_gain
    remark = ", too little" if gain > 0 and not wins else ""
    # The interval of few files is too wide to pass, so a plain gain on each will do.
    is_plain = len(by_file) < FEW_FILES and (by_file >= PLAIN_GAINS * metric.least_gain).all()
    if not wins and is_plain and by_patch.mean() > mean_and_margin(by_patch)[1]:
        wins, remark = True, f", and at least {by_file.min():.4f} on each"
    own, other = (_by_file(scores, files).mean() for scores in (new, old))
    return wins, (
        f"{metric.name} {own:.4f} against {whose} {other:.4f} on {len(by_file):,} validation files: "
        f"a gain of {gain:.4f} ± {margin:.4f}{remark}"
    )


@torch.no_grad()
def _scores(
    model: Hypernetwork, data: PreparedData, rows: Sequence[int], scales: Sequence[int], metric: Metric
) -> list[float]:
    scores = []
    for part in row_batches(data, np.array(rows)):
        by_scale = [metric.measure(*predict(model, data, "validation", part, scale)) for scale in scales]
        scores += torch.stack(by_scale).mean(0).tolist()
    return scores


def _by_file(scores: np.ndarray, files: Sequence[str]) -> np.ndarray:
    """Patches of one file are alike, so they count as one sample."""
    _, groups = np.unique(files, return_inverse=True)
    return np.bincount(groups, scores) / np.bincount(groups)


def _other_keys(model: Hypernetwork) -> dict[str, object]:
    return model.task.model_dump(exclude={"scale", "lowest_scale"})


def _job(model: Hypernetwork) -> str:
    """The highest scale is part of it, since a served model takes that by default."""
    scale = model.task.scales[-1]
    task = f"{scale}x " * (scale > 1) + model.task.name.replace("_", "-")
    return f"{task} of {'grey' if model.channels == 1 else 'colour'} images"
