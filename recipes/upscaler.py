"""Train a U-Net upscaler for every scale from 2 to 4."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch
from loop import arguments, train
from photos import Atlas, coin, read_photos, recoloured

import hyperinr
from hyperinr.data.degradations import Degradation, random_degradation
from hyperinr.io.images.resizing import quantize
from hyperinr.metrics.pixels import psnr, scored_part
from hyperinr.models.architecture import Architecture
from hyperinr.models.local_upscaler import DetailBlock

ENTRY = {"task": "super_resolution", "lowest_scale": 2, "scale": 4, "dense": True}
SCALES = 2, 4, 2, 4, 3, 2, 4
SIDE = 48  # of the inputs
FLOOR = 3e-4


def shrunk(photo, scale, degradation, random):
    """The degraded input as bytes, and the photo that it stands for."""
    size = photo.shape[1] // scale, photo.shape[2] // scale
    photo = photo[:, : scale * size[0], : scale * size[1]]
    return degradation(photo[None] / 255, size, random)[0].mul(255).round().byte(), photo


def make_pairs(photos, scale, args):
    """Atlases of inputs and targets. Each copy of a photo lies differently on the input's grid."""

    def pair(number):
        random = np.random.default_rng([scale, number])
        top, left = random.integers(scale, size=2)
        degradation = random_degradation(random) if random.random() < args.spoiled else Degradation()
        return shrunk(photos[number % len(photos)][:, top:, left:], scale, degradation, random)

    with ThreadPoolExecutor() as pool:
        pairs = list(pool.map(pair, range(args.copies * len(photos))))
    return [Atlas(side, args.device) for side in zip(*pairs, strict=True)]


def error_of(result, target):
    """The mean logarithm of each crop's squared error, which counts luma most, as the eye does."""
    error = result - target
    luma = 0.299 * error[:, 0] + 0.587 * error[:, 1] + 0.114 * error[:, 2]
    return (
        (0.8 * luma.square().mean(dim=(1, 2)) + 0.2 * error.square().mean(dim=(1, 2, 3)) + FLOOR).log().mean()
    )


def validate(model, photos):
    """Luma PSNR."""

    def score(photo, scale, degradation):
        small, large = (one[None].to(model.device) / 255 for one in shrunk(photo, scale, degradation, None))
        result = quantize(model.forward(small).render(large.shape[2:]))
        return psnr(*(scored_part(one, luma=True, border=scale) for one in (result, large))).item()

    trials = {"x2": (2, Degradation()), "x4": (4, Degradation()), "x2_jpeg75": (2, Degradation(jpeg=75))}
    scores = {name: np.mean([score(photo, *trial) for photo in photos]) for name, trial in trials.items()}
    return (scores["x2"] + scores["x4"]) / 2, scores


def main():
    args = arguments(
        __doc__, minutes=8.0, batch_size=48, learning_rate=0.003, hold=0.1, start="", spoiled=0.0, copies=2,
        width=32, blocks=6, coarse_blocks=8,
    )  # fmt: skip
    photos, held_out = read_photos(args.photos, 4 * SIDE + 4)
    atlases = {scale: make_pairs(photos, scale, args) for scale in set(SCALES)}
    held_out = [photo[:, :288, :288] for photo in held_out if min(photo.shape[1:]) >= 288]
    entry = ENTRY | {key: getattr(args, key) for key in ("width", "blocks", "coarse_blocks")}
    model = hyperinr.load(args.start) if args.start else Architecture.parse(entry).build(3, (128, 128))
    model.to(args.device).requires_grad_()
    is_gpu = args.device.type == "cuda"
    if is_gpu:
        DetailBlock.forward = torch.compile(DetailBlock.forward, dynamic=False)
    measure = torch.compile(error_of, dynamic=False) if is_gpu else error_of

    def loss_of(scale):
        (small, large), turns = atlases[scale], coin((args.batch_size, 3), args.device)
        images, corners = small.draw(args.batch_size, SIDE)
        inputs, targets = recoloured(
            small.cut(images, corners, SIDE, turns), large.cut(images, scale * corners, scale * SIDE, turns)
        )
        return measure(model.forward(inputs).render(targets.shape[2:]), targets)

    train(model, loss_of, lambda model: validate(model, held_out), args, SCALES, spoiled=args.spoiled)


if __name__ == "__main__":
    main()
