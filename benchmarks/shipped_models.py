"""The shipped models on a folder of photos that they have not seen, such as Set14.

python benchmarks/shipped_models.py FOLDER
"""

import argparse
import io
import json
from collections import defaultdict
from pathlib import Path
from statistics import mean

from PIL import Image

import hyperinr
from hyperinr.evaluation.metrics import psnr, scored_part
from hyperinr.images.plans import find_inputs
from hyperinr.images.reading import decode_picture, read_picture
from hyperinr.images.resizing import quantize, resize, shrink


def as_jpeg(image, quality):
    file = io.BytesIO()
    Image.fromarray((255 * image[0]).round().byte().permute(1, 2, 0).numpy()).save(
        file, "JPEG", quality=quality
    )
    return decode_picture(file.getvalue()).colour(3)[None]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    encoder, upscaler, scores = hyperinr.load("photos"), hyperinr.load("photos-sr"), defaultdict(list)
    for path in find_inputs(parser.parse_args().folder):
        image = read_picture(path).colour(3)[None]
        scores["encode"].append(psnr(encoder(image).render(), image).item())
        for case, scale, quality in [("2x", 2, None), ("2x_jpeg75", 2, 75), ("4x", 4, None)]:
            height, width = (side // scale for side in image.shape[2:])
            size = height * scale, width * scale
            truth = image[..., : size[0], : size[1]]
            small = shrink(truth, (height, width))
            small = as_jpeg(small, quality) if quality else small
            for method, result in [("model", upscaler(small).render(size)), ("bicubic", resize(small, size))]:
                pair = (scored_part(one, luma=True, border=scale) for one in (quantize(result), truth))
                scores[f"{case}_{method}"].append(psnr(*pair).item())
    print(json.dumps({name: round(mean(values), 3) for name, values in scores.items()}, indent=1))


if __name__ == "__main__":
    main()
