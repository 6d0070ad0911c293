"""Train `photos-codec`."""

import numpy as np
import torch
from loop import arguments, train
from photos import Atlas, coin, read_photos, recoloured

from hyperinr.metrics.pixels import psnr
from hyperinr.models import local_codec
from hyperinr.models.architecture import Architecture
from hyperinr.models.codec import entropy_model, networks, symbols
from hyperinr.models.codec.transform import PATCH, WAVELET_LEVELS
from hyperinr.training.losses.loss import Prediction
from hyperinr.training.losses.rate_distortion import RateDistortion

ENTRY = {"task": "compression", "context_width": 64}
DECIBELS = 30, 34, 38, 42


def compile_parts(device):
    """Fusing elementwise work saves time. The parts repeat, so they compile sooner than the whole."""
    flat = torch.compile(symbols.quantise, dynamic=True)
    local_codec.quantise = lambda *parts: [
        one.view(parts[0].shape) for one in flat(*(part.flatten() for part in parts))
    ]
    torch._dynamo.config.recompile_limit = 64
    for block in (networks.GatedBlock, entropy_model.ContextBlock) if device.type == "cuda" else ():
        block.forward = torch.compile(block.forward, dynamic=False)


def validate(model, photos):
    """The PSNR at a bit a pixel, and the estimated bits a pixel at some PSNRs."""
    rates, scores = [], []
    for level in -1.9, -1.2, -0.6, 0, 0.6, 1.2:
        fineness = photos.new_full((len(photos), 1, 1, 1), level)
        field, bits = model.estimated(photos, fineness)
        rates.append(bits.mean().item() / photos[0, 0].numel())
        scores.append(psnr(field.render(), photos).mean().item())
    found = np.exp(np.interp(DECIBELS, scores, np.log(rates)))
    return np.interp(0, np.log(rates), scores), {
        f"bits_at_{decibels}_db": rate for decibels, rate in zip(DECIBELS, found, strict=True)
    }


def main():
    args = arguments(
        __doc__, minutes=10.0, batch_size=16, crop=256, learning_rate=0.003, hold=0.3, width=32,
        synthesis_blocks="2,3,4", analysis_blocks="1,1,3",
    )  # fmt: skip
    largest = max(args.crop, PATCH * 2**WAVELET_LEVELS)  # smaller crops lack the coarsest wavelets
    photos, held_out = read_photos(args.photos, largest)
    atlas = Atlas(photos, args.device)
    held_out = (
        torch.stack([one[:, :288, :288] for one in held_out if min(one.shape[1:]) >= 288]).to(args.device)
        / 255
    )
    blocks = {key: getattr(args, key).split(",") for key in ("synthesis_blocks", "analysis_blocks")}
    entry = ENTRY | {"width": args.width} | {key: [*map(int, counts)] for key, counts in blocks.items()}
    model = Architecture.parse(entry).build(3, (args.crop, args.crop)).to(args.device)
    compile_parts(args.device)

    def loss_of(side):
        count = max(args.batch_size * args.crop**2 // side**2, 1)
        (images,) = recoloured(atlas.cut(*atlas.draw(count, side), side, coin((count, 3), args.device)))
        field = model.forward(images)
        return RateDistortion()(Prediction(field, field.render(), images)).mean()

    sides = (args.crop,) * 3 + (largest,)
    train(
        model,
        loss_of,
        lambda model: validate(model, held_out),
        args,
        sides,
        crop=args.crop,
        loss="rate_distortion",
    )


if __name__ == "__main__":
    main()
