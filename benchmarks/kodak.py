"""A codec on the Kodak photos, through the command line, beside other codecs.

python benchmarks/kodak.py KODAK [--refine STEPS] [--model M]
"""

import argparse
import contextlib
import io
import json
import tempfile
import time
from pathlib import Path
from statistics import fmean, median

from results import keep
from score_tables import read

from hyperinr import Field, compress, load
from hyperinr.cli.main import main as hyperinr
from hyperinr.io.images.reading import read_picture
from hyperinr.studies.compress import CLASSIC
from hyperinr.studies.compress.measure import CLASSIC_QUALITIES, curve_of, through_classic


def command(*arguments):
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        assert not hyperinr([*map(str, arguments), "--json"])
    return json.loads(printed.getvalue())


def point(args, quality):
    """Bits a pixel on disk, the PSNR of what `render` wrote, and a photo's seconds to encode."""
    with tempfile.TemporaryDirectory() as scratch:
        files, images, model = Path(scratch, "files"), Path(scratch, "images"), ["--model", args.model]
        started = time.monotonic()
        encoded = command(
            "encode", args.photos, "-o", files, "--quality", quality, "--refine", args.refine, *model
        )
        seconds = (time.monotonic() - started) / len(encoded["files"])
        command("render", files, "-o", images, *model)
        psnr = command("score", images, args.photos)["psnr"]
        return fmean(8 * file.stat().st_size / (768 * 512) for file in files.glob("*.inr")), psnr, seconds


def call_seconds(name, paths):
    """The median photo's, from Python at the default quality, with the model loaded."""
    model, encoding, decoding = load(name), [], []
    with tempfile.TemporaryDirectory() as scratch:
        for picture in map(read_picture, paths):
            started = time.monotonic()
            compress(picture, model=model).save(file := Path(scratch, "a.inr"))
            encoding.append((encoded := time.monotonic()) - started)
            Field.load(file, model=model).picture()
            decoding.append(time.monotonic() - encoded)
    return {"encode_seconds": median(encoding), "decode_seconds": median(decoding)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path)
    parser.add_argument("--model", default="recipes/photos-codec")
    parser.add_argument("--refine", type=int, default=0)
    parser.add_argument("--qualities", type=float, nargs="+", default=[5, 25, 45, 70])
    args, curves = parser.parse_args(), read("kodak")
    points = zip(*(point(args, quality) for quality in args.qualities), strict=True)
    name = f"`--refine {args.refine}`" if args.refine else "one pass"
    curves[name] = dict(zip(["bits_per_pixel", "psnr", "seconds"], points, strict=True)) | {
        "quality": args.qualities
    }
    if not args.refine:
        curves[name] |= call_seconds(args.model, sorted(args.photos.glob("*.png")))
    pictures = {path.name: read_picture(path) for path in sorted(args.photos.glob("*.png"))}
    for name in (name for name in CLASSIC if name not in curves):
        curve = curve_of(
            name, lambda *both, name=name: through_classic(name, *both), CLASSIC_QUALITIES, pictures, []
        )
        curves[name] = curve.model_dump(include={"bits_per_pixel", "psnr"})
    keep("kodak", curves)


if __name__ == "__main__":
    main()
