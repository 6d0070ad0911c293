"""Fitting one image with each method, and scoring it on the fitted pixels and between them."""

import logging
import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional

from hyperinr.fitting.choices import DEFAULT_STEPS
from hyperinr.fitting.defaults import seeded
from hyperinr.fitting.descent import Fit, Recipe, descend
from hyperinr.fitting.networks import DenseNetwork, parameter_count
from hyperinr.fitting.single_image import fit_image
from hyperinr.inr.backbones.backbone import Backbone
from hyperinr.inr.backbones.fourier import Fourier
from hyperinr.inr.field import Field
from hyperinr.inr.interpolation import bicubic_at
from hyperinr.inr.mlp import Mlp
from hyperinr.io.images.resizing import resize
from hyperinr.metrics.pixels import clamped, psnr, psnr_from_mse
from hyperinr.metrics.scores import TRUE_IMAGE
from hyperinr.studies.fit import (
    ADAM_METHODS,
    EDGES,
    LATTICE_METHODS,
    PICTURES,
    Curve,
    FitResults,
    FitRow,
    FitScores,
    SingleImage,
    UnseenScores,
)
from hyperinr.studies.results import write_samples
from hyperinr.studies.study import Context

logger = logging.getLogger(__name__)

Method = Callable[[Tensor], Fit]
"""Fits an image, (1, 1, height, width), on its device."""

# The corners of the face with the camera, and of the tripod on the grass, as shares of the cameraman's side.
CROPS = ((0.36, 0.2), (0.46, 0.62))
SOBEL = ((-1, 0, 1), (-2, 0, 2), (-1, 0, 1))


class Subject(NamedTuple):
    """Both (1, 1, side, side)."""

    image: Tensor
    doubled: Tensor
    """The true image at twice the size."""


def measure(study: SingleImage, context: Context) -> FitResults:
    place, output = context.device, context.folder
    subject = subject_of(study.image, study.size, place)
    results = FitResults(
        image=study.image,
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
    for name in study.methods:
        results.methods[name], fit = study_method(method_of(study, name), subject)
        if name in ADAM_METHODS and ADAM_METHODS[name][1]:
            before, after = _initial(study, ADAM_METHODS[name][0])[0].matrix, fit.last.mlp.matrix
            assert before is not None and after is not None
            results.methods[name].matrix_change = float((after.cpu() - before).norm() / before.norm())
        pictures[name] = shown(fit.last)
        logger.info("%s: %.2f dB on the fitted pixels", name, results.methods[name].last.psnr)
        if fit.diverged:
            results.note(f"{name} had diverged at its last step; its best was step {fit.best.step}.")
    edges = {name: sobel(picture).norm(dim=1, keepdim=True) for name, picture in pictures.items()}
    write_samples(output, PICTURES, _samples(pictures))
    write_samples(
        output, EDGES, _samples({name: edge / edges[TRUE_IMAGE].max() for name, edge in edges.items()})
    )
    return results


def _samples(images: dict[str, Tensor]) -> dict[str, np.ndarray]:
    return {name: image.clamp(0, 1).permute(0, 2, 3, 1).cpu().numpy() for name, image in images.items()}


def subject_of(name: str, size: int, device: torch.device) -> Subject:
    from skimage import data

    original = Image.fromarray(getattr(data, name)()).convert("L")
    shrunk = (np.array(original.resize((side, side), Image.Resampling.BILINEAR)) for side in (size, 2 * size))
    return Subject(*(torch.from_numpy(pixels)[None, None].to(device) / 255 for pixels in shrunk))


def method_of(study: SingleImage, name: str) -> Method:
    if name in ADAM_METHODS:
        return partial(fit_with_adam, study, *ADAM_METHODS[name])
    steps, optimizer = study.default_fit_steps or DEFAULT_STEPS, LATTICE_METHODS[name]
    return lambda image: fit_image(
        image, image.device, steps=steps, optimizer=optimizer, seed=study.seed, progress=True
    )


def fit_with_adam(study: SingleImage, kind: str, trains_matrix: bool, image: Tensor) -> Fit:
    mlp, layers = _initial(study, kind)
    # Targets in [-1, 1], as SIREN's authors fit them. Halving the last layer and its rate is the same to
    # Adam, and leaves a field in [0, 1].
    layers[-1] /= 2
    layers[-1][:, -1] += 0.5
    rates = [*[1.0] * (len(layers) - 1), 0.5]
    matrix_rate = trains_matrix * math.pi * study.matrix_rate / study.learning_rate
    network = DenseNetwork(mlp, layers, rates, image.device, matrix_rate)
    recipe = Recipe("adam", study.steps, study.learning_rate, annealed=False)
    return descend(network, image[0], recipe, progress=True)


def _initial(study: SingleImage, kind: str) -> tuple[Mlp, list[Tensor]]:
    """As `nn.Linear` initialises it, but for the weights of sine layers, which follow SIREN."""
    chosen = Backbone.registry.find(kind, "backbone")
    # The phases are pi * B x for x in [-1, 1], so that B is in cycles across the image.
    # A layer over the Fourier features has the weights of two hidden layers.
    depth, frequency = (3, 2 * math.pi * study.cycles) if issubclass(chosen, Fourier) else (5, study.omega)
    backbone = chosen(**chosen.own_keys({"width": study.width, "depth": depth, "frequency": frequency}))
    with seeded(study.seed):
        mlp = Mlp(backbone, backbone.encoding_matrix())
        layers = backbone.initial_layers(1, mlp.matrix)
        for layer in layers:
            bound = (layer.shape[1] - 1) ** -0.5
            (layer if backbone.omega(1) == 1 else layer[:, -1]).uniform_(-bound, bound)
    return mlp, layers


def study_method(method: Method, subject: Subject) -> tuple[FitRow, Fit]:
    # The smaller fit goes first, so that the timed one does not pay for warming up the device.
    sparse = method(subject.image[..., ::2, ::2]).field
    fit = method(subject.image)
    errors = torch.tensor([check.error for check in fit.checks]).clamp(max=1)
    row = FitRow(
        parameters=parameter_count(fit.field),
        last=_scores(fit.last, fit.checks[-1].step, subject.image),
        best=_scores(fit.field, fit.best.step, subject.image),
        unseen=_unseen(sparse, fit.field.render, subject),
        curve=Curve(
            steps=[check.step for check in fit.checks],
            seconds=[check.seconds for check in fit.checks],
            psnr=psnr_from_mse(errors).tolist(),
        ),
    )
    return row, fit


def bicubic_scores(subject: Subject) -> UnseenScores:
    sparse = subject.image[..., ::2, ::2]

    def interpolated(coords: Tensor) -> Tensor:
        return bicubic_at(sparse, *((coords + 1) / 2 * sparse.shape[-1]).T).mT

    return _unseen(interpolated, partial(resize, subject.image), subject)


def shown(field: Field) -> Tensor:
    """The field's render as it is scored; black where a diverged fit has no number."""
    return clamped(field.render().nan_to_num(0))


def sobel(images: Tensor) -> Tensor:
    """(batch, 2, height, width): the slopes across and down of grey images, in levels a pixel."""
    kernel = torch.tensor(SOBEL, dtype=torch.float64, device=images.device) / 8
    padded = functional.pad(images.double(), (1, 1, 1, 1), mode="replicate")  # a GPU would round float32
    return functional.conv2d(padded, torch.stack([kernel, kernel.T])[:, None]).float()


def _scores(field: Field, step: int, image: Tensor) -> FitScores:
    result = shown(field)
    return FitScores(
        step=step,
        psnr=float(psnr(result, image)),
        mse=float((result - image).square().mean()),
        sobel_mse=float(sobel(result - image).square().mean()),
    )


def _unseen(
    sparse: Callable[[Tensor], Tensor], render: Callable[[tuple[int, int]], Tensor], subject: Subject
) -> UnseenScores:
    """`sparse` gives the colours at coordinates of an image of the even rows and columns alone."""
    side = subject.image.shape[-1]
    odd = torch.arange(side, device=subject.image.device) % 2 == 1
    rows, columns = (odd[:, None] | odd).nonzero().T
    # Pixel i lies i / 2 + 1 / 2 of that image's side / 2 pixels from its edge.
    guessed = sparse((torch.stack([columns, rows], dim=1) + 1) * 2 / side - 1)[..., 0]
    return UnseenScores(
        held_out=float(psnr(guessed, subject.image[:, 0, rows, columns])),
        enlarged=float(psnr(render((2 * side, 2 * side)), subject.doubled)),
    )
