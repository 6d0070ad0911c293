"""What does generating weights add to `local`? Train it beside the same convolutions with a head of pixels.

python benchmarks/pixel_shuffle.py PREPARED_DATA [STEPS]

Between the pixels, each is given images shrunk by half and scored against the whole ones. The head of pixels
is enlarged with bicubic.
"""

import sys

import torch
from results import keep
from torch.nn import functional

import hyperinr
from hyperinr.data.prepared import PreparedData
from hyperinr.inr.one_cell import OneCellField
from hyperinr.inr.residual import on_top_of
from hyperinr.inr.weights import HeldWeights
from hyperinr.io.images.resizing import shrink
from hyperinr.metrics.pixels import psnr
from hyperinr.models.layers import OUTPUT_GAIN
from hyperinr.models.local import Local
from hyperinr.training.losses.log_mse import LogMse
from hyperinr.training.validation import score


@hyperinr.register("pixel_shuffle")
class PixelShuffle(Local):
    def build(self, layers):
        super().build([torch.empty(self.channels, self.settings.cell**2)])  # the head gives a cell's pixels

    def initialise(self, images, train):
        self.fit_transform(images)

    def to_field(self, latent, size):
        pixels = self.decoder.transform.synthesise(latent)
        correction = self.decoder.correction(self.decoder.stem_of(self.decoder.windows_of(pixels)), pixels)
        pixels = 0.5 + pixels + OUTPUT_GAIN * functional.pixel_shuffle(correction.float(), self.settings.cell)
        nothing = [torch.zeros(len(latent), 1, 1, *layer.shape) for layer in self.base]
        return on_top_of(
            OneCellField(self.mlp, HeldWeights(nothing), size), pixels[..., : size[0], : size[1]]
        )


@hyperinr.register("on_pixels")
class OnPixels(LogMse):
    applies_between_pixels = False  # a head of pixels has nothing to learn there


def main(folder, steps="2000"):
    data, rows = PreparedData.open(folder), {}
    images = data.batch("test", slice(1000))
    halved = shrink(images, (data.size // 2, data.size // 2))
    for layout, loss in ("local", "log_mse"), ("pixel_shuffle", "on_pixels"):
        settings = {"layout": layout, "width": 48, "train": {"steps": int(steps), "loss": loss}}
        model = hyperinr.train(settings, data)
        between = psnr(model(halved).render((data.size, data.size)), images).mean().item()
        rows[layout] = {"psnr": score(model, data, "test"), "between_psnr": between, "steps": int(steps)}
    keep("pixel-shuffle", rows)
    print(rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
