"""Deepen an upscaler, and train it on crops of whole PNG photos. Run it again to resume.

python recipes/photos-deep/train.py PHOTOS... --minutes 145 -o my-upscaler
"""

import argparse
import hashlib
import json
import time
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch.nn import functional

import hyperinr
from hyperinr.inr.interpolation import bicubic_window
from hyperinr.io.images.resizing import quantize, shrink
from hyperinr.metrics.pixels import psnr
from hyperinr.models.architecture import Architecture
from hyperinr.models.devices import has_bfloat16, keep_freed_memory
from hyperinr.models.folder import save_model
from hyperinr.models.layers import INPUT_GAIN, OUTPUT_GAIN
from hyperinr.settings.model import TrainSettings
from hyperinr.training.stepping import make_optimizer

SIDE, BATCH = 40, 16  # of the inputs
SCALES = {2: 0.3, 3: 0.15, 4: 0.55}
LUMA = torch.tensor([0.299, 0.587, 0.114]).view(3, 1, 1)
PHOTO_FLOOR, FLAT_FLOOR = 5e-4, 2e-5
HELD_OUT_ONE_IN = 40


def read_photos(folders):
    """Training and validation photos as bytes. Large ones are also used shrunk, where they are sharper."""
    train, validation = [], []
    for path in sorted(path for folder in folders for path in folder.rglob("*.png")):
        photo = Image.open(path).convert("RGB")
        is_held_out = hashlib.sha256(path.name.encode()).digest()[0] % HELD_OUT_ONE_IN == 0
        for factor in (1, 0.6, 0.4, 0.25) if min(photo.size) > 800 else (1, 0.7):
            copy = photo.resize([round(side * factor) for side in photo.size], Image.Resampling.LANCZOS)
            pixels = torch.from_numpy(np.array(copy)).permute(2, 0, 1)
            pixels = pixels[:, : copy.height // 12 * 12, : copy.width // 12 * 12]
            if min(pixels.shape[1:]) >= 4 * SIDE and not (is_held_out and factor < 1):
                validation.append(pixels[:, :384, :384]) if is_held_out else train.append(pixels)
    return train, validation


def shrunk(photo, scale):
    return shrink(photo[None] / 255, (photo.shape[1] // scale, photo.shape[2] // scale))


class Crops:
    def __init__(self, photos):
        self.photos = photos
        self.inputs = {
            scale: [shrunk(photo, scale)[0].mul(255).round().byte() for photo in photos] for scale in SCALES
        }
        weights = np.array([photo[0].numel() ** 0.85 for photo in photos])
        self.chances = np.cumsum(weights / weights.sum())

    def batch(self, random, scale):
        """Inputs and targets. The first is a flat colour, which photos never hold up to a border."""
        colour = torch.from_numpy(random.integers(-80, 336, (3, 1, 1)).clip(0, 255)).byte()
        pairs = [(colour.expand(3, SIDE, SIDE), colour.expand(3, SIDE * scale, SIDE * scale))]
        for _ in range(BATCH - 1):
            pair = max(self._crop(random, scale), self._crop(random, scale), key=_detail)
            flips = [axis for axis in (1, 2) if random.random() < 0.5]
            order = random.permutation(3) if random.random() < 0.1 else slice(None)
            is_turned = random.random() < 0.5
            pairs.append([(one.mT if is_turned else one).flip(flips)[order] for one in pair])
        return [torch.stack(side) / 255 for side in zip(*pairs, strict=True)]

    def _crop(self, random, scale):
        index = min(np.searchsorted(self.chances, random.random()), len(self.photos) - 1)
        small, large = self.inputs[scale][index], self.photos[index]
        y, x = (random.integers(side - SIDE + 1) for side in small.shape[1:])
        return (
            small[:, y : y + SIDE, x : x + SIDE],
            large[:, y * scale : (y + SIDE) * scale, x * scale : (x + SIDE) * scale],
        )


def _detail(pair):
    return np.abs(np.diff(pair[0][1].numpy().astype(np.int16))).mean()


def deepened(start, blocks):
    """New blocks add nothing at first, and lie evenly among the old."""
    model = Architecture.parse(start.architecture.dump() | {"blocks": blocks}).build(3, start.image_size)
    model.load_state_dict({k: v for k, v in start.state_dict().items() if ".blocks." not in k}, strict=False)
    old, new = start.decoder.blocks, model.decoder.blocks
    for block in new:
        block.mix.weight.data.zero_()
    for place, block in zip(np.linspace(0, blocks - 1, len(old)).round().astype(int), old, strict=True):
        new[place].load_state_dict(block.state_dict())
    return model


def folded_render(model, inputs, scale):
    """`model(inputs).render` at a whole scale, as one convolution and a pixel shuffle: quicker to train."""
    decoder, (*hidden, last) = model.decoder, model.base
    offsets = ((torch.arange(scale)[:, None] + 0.5) / scale - 0.5 - torch.arange(-1, 2)).flatten()
    near = (1 - offsets.abs()).clamp(min=0)
    shares = near * near * (3 - 2 * near)
    shares = torch.outer(shares, shares)
    coords = torch.stack(torch.meshgrid(2 * offsets, 2 * offsets, indexing="xy")).flatten(1)
    units = model.mlp.at_scale(scale)([*hidden, torch.eye(last.shape[1])], coords, shares.view(1, -1))
    units = units.view(-1, scale, 3, scale, 3)
    head = OUTPUT_GAIN * decoder.head.weight.reshape(*last.shape, -1)
    bias = last + OUTPUT_GAIN * decoder.head.bias.view(last.shape)
    kernel = torch.einsum("cuk,uyaxb->cyxkab", head, units).flatten(0, 2)
    constant = torch.einsum("cu,uyaxb->cyxab", bias, units).flatten(0, 2)[:, None]
    ones = torch.ones(1, 1, *inputs.shape[2:])
    coverage = shares.view(scale, 3, scale, 3).transpose(1, 2).reshape(-1, 1, 3, 3).repeat(3, 1, 1, 1)
    padded = functional.pad(INPUT_GAIN * (inputs - 0.5), [1] * 4, mode="replicate")
    with torch.autocast("cpu", enabled=torch.is_grad_enabled() and has_bfloat16(inputs.device)):
        stem = decoder.stem.weight.view(-1, 3, 3, 3)
        features = functional.conv2d(
            padded.contiguous(memory_format=torch.channels_last), stem, decoder.stem.bias
        )
        values = functional.conv2d(decoder.blocks(features), kernel, padding=1)
    values = values + functional.conv2d(ones, constant, padding=1)
    values = (values / functional.conv2d(ones, coverage, padding=1)).tanh()
    size = inputs.shape[2] * scale, inputs.shape[3] * scale
    base = bicubic_window(lambda *_: inputs, inputs.shape[2:], size, inputs.device, *map(range, size))
    return base + functional.pixel_shuffle(values.contiguous(), scale)


def loss_of(error):
    """The mean logarithm of each crop's squared error, which counts luma most, as the eye does."""
    luma = (error * LUMA).sum(dim=1)
    squared = 0.7 * luma.square().mean(dim=(1, 2)) + 0.3 * error.square().mean(dim=(1, 2, 3))
    return (squared + torch.tensor([FLAT_FLOOR] + [PHOTO_FLOOR] * (BATCH - 1))).log().mean()


@torch.no_grad()
def validate(model, photos):
    def score(photo, scale):
        return psnr(quantize(model(shrunk(photo, scale)).render(photo.shape[1:])), photo[None] / 255).item()

    return {scale: float(np.mean([score(photo, scale) for photo in photos])) for scale in SCALES}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path, nargs="+")
    parser.add_argument("--start", default="photos-clean")
    parser.add_argument("--blocks", type=int, default=16)
    parser.add_argument("--minutes", type=float, required=True)
    parser.add_argument("--rate", type=float, default=0.0015)
    parser.add_argument("-o", "--output", type=Path, required=True)
    args = parser.parse_args()
    torch.set_num_threads(1)
    torch.manual_seed(0)
    keep_freed_memory()
    train, validation = read_photos(args.photos)
    crops, model = Crops(train), deepened(hyperinr.load(args.start, "cpu"), args.blocks)
    with torch.no_grad():
        inputs = crops.batch(np.random.default_rng(0), 3)[0]
        torch.testing.assert_close(folded_render(model, inputs, 3), model(inputs).render((3 * SIDE,) * 2))
    optimizer, checkpoint = (
        make_optimizer(model, TrainSettings(minutes=args.minutes)),
        args.output / "checkpoint.pt",
    )
    if checkpoint.exists():
        weights, state, history = torch.load(checkpoint)
        model.load_state_dict(weights)
        optimizer.load_state_dict(state)
    else:
        history = [{"step": 0, "seconds": 0.0, "validation": validate(model, validation)}]
    print(len(train), "training and", len(validation), "validation pictures", history[-1], flush=True)
    step, began, budget = history[-1]["step"], time.monotonic() - history[-1]["seconds"], 60 * args.minutes
    while history[-1]["seconds"] < budget:
        losses, due = [], min(history[-1]["seconds"] + (400 if step else 40), budget)
        while (seconds := time.monotonic() - began) < due:
            step += 1
            random = np.random.default_rng(step)
            scale = int(random.choice(list(SCALES), p=list(SCALES.values())))
            inputs, targets = crops.batch(random, scale)
            loss = loss_of(folded_render(model, inputs, scale) - targets)
            loss.backward()
            torch.nn.utils.clip_grad_norm_(model.parameters(), 10.0, error_if_nonfinite=True)
            rate = args.rate * min(step / 200, 1) * (1 - seconds / budget)
            optimizer.step(step, rate)
            losses.append(loss.item())
        point = {"step": step, "seconds": seconds, "cpu_seconds": time.process_time(), "learning_rate": rate}
        history.append(point | {"loss": float(np.mean(losses)), "validation": validate(model, validation)})
        print(json.dumps(history[-1]), flush=True)
        save_model(model, args.output)
        torch.save((model.state_dict(), optimizer.state_dict(), history), checkpoint.with_suffix(".new"))
        checkpoint.with_suffix(".new").replace(checkpoint)


if __name__ == "__main__":
    main()
