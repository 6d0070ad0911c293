"""Fine-tuned models beside their rivals: the model that each began from, and the champion."""

import hashlib
from collections.abc import Collection, Iterator, Sequence
from statistics import fmean

from hyperinr.data.prepared import source_file
from hyperinr.metrics.intervals import estimate
from hyperinr.metrics.scores import MAX_PSNR
from hyperinr.metrics.scoring import Comparison
from hyperinr.models.files import MODEL_FILE
from hyperinr.models.folder import load_model
from hyperinr.models.hypernetwork import Hypernetwork
from hyperinr.studies.results import Duel, Results
from hyperinr.studies.study import Context

ROLES = ("start", "champion")
"""Subfolders of a fine-tuned model's folder."""


class Rivals:
    """Each is a method named as in "start of NAME". One that several models share is scored once."""

    def __init__(self, context: Context, results: Results) -> None:
        self.models: dict[str, Hypernetwork] = {}
        self.roles: list[tuple[str, str, str]] = []
        """The model, the rival's role, and its name."""
        by_weights: dict[bytes, str] = {}
        for name, model in context.models.items():
            for role in ROLES:
                if not context.model_folders or not (folder := context.model_folders / name / role).is_dir():
                    continue
                digest = hashlib.sha256((folder / MODEL_FILE).read_bytes()).digest()
                if (label := by_weights.setdefault(digest, f"{role} of {name}")) not in self.models:
                    self.models[label] = load_model(folder, context.device)
                if not _can_stand_in(self.models[label], model, context.data.channels):
                    results.note(f"The {role} of {name} was not scored: it has another task or input.")
                elif role == "champion" and _are_same(self.models[label], model):
                    results.note(f"{name} is the champion already.")
                else:
                    self.roles.append((name, role, label))

    def of(self, names: Collection[str]) -> dict[str, Hypernetwork]:
        return {label: self.models[label] for name, _, label in self.roles if name in names}

    def duels(
        self, names: Collection[str], comparison: Comparison, images: Sequence[str], scale: int = 1
    ) -> Iterator[Duel]:
        """Image by image. Patches of one file are alike, so they count as one."""
        for name, role, label in self.roles:
            if name not in names:
                continue
            ours, theirs = (comparison.values[method]["psnr"] for method in (name, label))
            by_file: dict[str, list[float]] = {}
            for image, one, other in zip(images, ours, theirs, strict=False):
                if one < MAX_PSNR > other:  # neither is exact, nor has failed
                    by_file.setdefault(source_file(image), []).append(one - other)
            gains = [fmean(patches) for patches in by_file.values()]
            gain = estimate(gains) if gains else None
            yield Duel(
                role=role,
                scale=scale,
                model=comparison.scores(name),
                rival=comparison.scores(label),
                gain=gain,
                margin=getattr(gain, "margin", 0) if len(gains) > 1 else None,
                files=len(gains),
                wins=sum(one > 0 for one in gains),
                are_patches=source_file(images[0]) != images[0],
            )


def _are_same(rival: Hypernetwork, model: Hypernetwork) -> bool:
    theirs = rival.state_dict()
    return all(key in theirs and weights.equal(theirs[key]) for key, weights in model.state_dict().items())


def _can_stand_in(rival: Hypernetwork, model: Hypernetwork, channels: int) -> bool:
    takes_input = rival.channels >= channels and rival.input_size in (None, model.input_size)
    return takes_input and rival.task.name == model.task.name
