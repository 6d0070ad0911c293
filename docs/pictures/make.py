"""Draw the README's pictures with the shipped models: python docs/pictures/make.py

Both photos come with scikit-image under CC0: the cat is by Stefan van der Walt, the cup by Rachel Michetti.
"""

from pathlib import Path

from PIL import Image, ImageDraw
from skimage import data
from torch import Tensor
from torch.nn.functional import interpolate

import hyperinr
from hyperinr.io.images.picture import Appearance, Picture
from hyperinr.io.images.resizing import resize, shrink
from hyperinr.metrics.pixels import psnr

SIDE, GAP, CAPTION = 256, 6, 26


def draw(name: str, panels: dict[str, Tensor]) -> None:
    sheet = Image.new("RGB", (len(panels) * (SIDE + GAP) - GAP, SIDE + CAPTION), "white")
    for index, (caption, image) in enumerate(panels.items()):
        left = index * (SIDE + GAP)
        sheet.paste(Image.fromarray(Appearance(3).picture(image[0]).pixels), (left, 0))
        ImageDraw.Draw(sheet).text((left + 2, SIDE + 4), caption, "black", font_size=15)
    sheet.save(Path(__file__).with_name(name), quality=92, subsampling=0)


def main() -> None:
    cat = Picture(data.chelsea()[30:, 110:][:SIDE, :SIDE]).colour(3)[None]
    field = hyperinr.load("photos")(cat)
    draw(
        "encode.jpg",
        {
            "input": cat,
            f"its field, in one pass: {psnr(field.render(), cat).item():.1f} dB": field.render(),
            "the same field, sampled at 3x": field.render((3 * SIDE,) * 2, crop=(60, 120, SIDE, SIDE)),
        },
    )
    cup = Picture(data.coffee()[100:, 190:][:SIDE, :SIDE]).colour(3)[None]
    small, size = shrink(cup, (SIDE // 4,) * 2), (SIDE, SIDE)
    enlarged = {"bicubic": resize(small, size), "hyperinr": hyperinr.load("photos-sr")(small).render(size)}
    scored = {f"{name} at 4x: {psnr(image, cup).item():.1f} dB": image for name, image in enlarged.items()}
    draw("upscale.jpg", {"input, 64 px": interpolate(small, size), **scored})


if __name__ == "__main__":
    main()
