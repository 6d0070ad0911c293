"""Every codec writes a whole file of each image, and is scored on what that file decodes to."""

import io
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from itertools import islice
from statistics import fmean

import numpy as np
from PIL import Image
from tqdm import tqdm

from hyperinr.data.batches import first_rows
from hyperinr.fitting.compression import compress
from hyperinr.io.images.picture import Appearance, Picture
from hyperinr.io.tables import write_csv
from hyperinr.metrics.pictures import compare_pictures
from hyperinr.metrics.rates import DECIBELS, bd_rate, common_range
from hyperinr.metrics.scores import mean_of_measured
from hyperinr.models.codec.files import field_of, file_of
from hyperinr.models.hypernetwork import Hypernetwork
from hyperinr.studies.compress import CLASSIC, Compress, CompressResults, Curve
from hyperinr.studies.study import Context

# Pillow's options: optimised tables for JPEG, and otherwise its defaults.
OPTIONS = {"JPEG": {"optimize": True}, "WebP": {}, "AVIF": {}}
CLASSIC_QUALITIES = 5, 15, 30, 50, 70, 85, 93, 98

Codec = Callable[[Picture, float], tuple[int, Picture]]
"""From a picture and a quality to the file's bytes, and what it decodes to."""


def measure(study: Compress, context: Context) -> CompressResults:
    data, results = context.data, CompressResults(are_whole=bool(context.data.manifest.whole_images))
    if results.are_whole:
        look = Appearance(data.channels, data.manifest.depth)
        pictures = {name: look.picture(image) for name, image in islice(data.whole_images(), study.images)}
    else:
        names, images = data.names("test"), data.images("test")
        pictures = {
            names[row]: Picture(np.array(images[row])) for row in first_rows(data, "test", study.images)
        }
    codecs: dict[str, tuple[Codec, Sequence[float]]] = {
        name: (partial(_through_model, model), sorted(study.qualities))
        for name, model in context.models.items()
    }
    if data.manifest.depth == 8:
        codecs |= {name: (partial(through_classic, name), CLASSIC_QUALITIES) for name in CLASSIC}
    else:
        results.note("JPEG, WebP and AVIF were left out, since they do not hold 16 bits.")
    rows: list[list[object]] = []
    curves = {name: curve_of(name, *codec, pictures, rows) for name, codec in codecs.items()}
    results.images, results.models = len(pictures), {name: curves.pop(name) for name in context.models}
    results.baselines = curves
    for name, curve in (results.models | curves).items():
        for other in (other for other in curves if other != name):
            both = [(one.bits_per_pixel, one.psnr) for one in (curve, curves[other])]
            rate = bd_rate(*both)
            curve.bd_rates[other] = None if rate is None else 100 * rate
            if common_range(*both) != DECIBELS:
                results.note(
                    "Some curves do not span 30 to 40 dB. A BD-rate is over the part that both cover."
                )
    write_csv(context.folder / "images.csv", ["method", "quality", "image", "bytes", "psnr", "ssim"], rows)
    return results


def curve_of(
    method: str,
    codec: Codec,
    qualities: Iterable[float],
    pictures: Mapping[str, Picture],
    rows: list[list[object]],
) -> Curve:
    """Each file's figures are added to `rows`."""
    curve = Curve(bits_per_pixel=[], psnr=[], ssim=[])
    for quality in tqdm(qualities, method, leave=False, disable=None):
        points = []
        for name, picture in pictures.items():
            size, decoded = codec(picture, quality)
            psnr, ssim = compare_pictures(decoded, picture)
            rows.append([method, quality, name, size, psnr, ssim])
            points.append((8 * size / picture.pixels[..., 0].size, psnr, ssim))
        rates, psnrs, ssims = zip(*points, strict=True)
        curve.bits_per_pixel.append(fmean(rates))
        curve.psnr.append(fmean(psnrs))
        curve.ssim.append(mean_of_measured(ssims))
    return curve


def _through_model(model: Hypernetwork, picture: Picture, quality: float) -> tuple[int, Picture]:
    file = file_of(compress(model, picture, quality=quality))
    return len(file), field_of(file, "A test image's file", model).picture()


def through_classic(name: str, picture: Picture, quality: float) -> tuple[int, Picture]:
    image, file = (
        Image.fromarray(picture.pixels[..., 0] if picture.channels == 1 else picture.pixels),
        io.BytesIO(),
    )
    image.save(file, name, quality=int(quality), **OPTIONS[name])
    return file.tell(), Picture(np.atleast_3d(np.array(Image.open(file).convert(image.mode))))
