"""Fit one image with each backbone and no hypernetwork."""

import logging
from pathlib import Path

import numpy as np
from torch import Tensor

from hyperinr.evaluation.fitting import bicubic_scores, cameraman, methods, shown, sobel, study_method
from hyperinr.evaluation.fitting_results import EDGES, PICTURES, FitResults
from hyperinr.evaluation.results import TRUE_IMAGE, write_samples
from hyperinr.models.devices import pick_device
from hyperinr.settings import Settings

logger = logging.getLogger(__name__)

# The corners of the face with the camera, and of the tripod on the grass, as shares of the cameraman's side.
CROPS = ((0.36, 0.2), (0.46, 0.62))


def run(settings: Settings, output: Path, *, device: str) -> None:
    study, place = settings.fit, pick_device(device)
    subject = cameraman(study.size, place)
    results = FitResults(
        size=study.size,
        steps=study.steps,
        learning_rate=study.learning_rate,
        device=str(place),
        crops=[
            (int(x * study.size), int(y * study.size), study.size // 4, study.size // 4) for x, y in CROPS
        ],
        bicubic=bicubic_scores(subject),
    )
    pictures = {TRUE_IMAGE: subject.image}
    for name, method in methods(study).items():
        results.methods[name], fit = study_method(method, subject)
        pictures[name] = shown(fit.last)
        logger.info("%s: %.2f dB on the fitted pixels", name, results.methods[name].last.psnr)
        if fit.diverged:
            results.note(f"{name} had diverged at its last step; its best was step {fit.best.step}.")
    edges = {name: sobel(picture).norm(dim=1, keepdim=True) for name, picture in pictures.items()}
    write_samples(output, PICTURES, _samples(pictures))
    write_samples(
        output, EDGES, _samples({name: edge / edges[TRUE_IMAGE].max() for name, edge in edges.items()})
    )
    results.write(output)


def _samples(images: dict[str, Tensor]) -> dict[str, np.ndarray]:
    return {name: image.clamp(0, 1).permute(0, 2, 3, 1).cpu().numpy() for name, image in images.items()}
