"""Turn images into .inr files in one pass. With a codec as the model, they are compressed.

In a folder, a.jpg gives a.jpg.inr.
"""

import re
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from hyperinr.cli import options
from hyperinr.cli.results import announce, conclude_plan
from hyperinr.errors import UsageError
from hyperinr.io.file_states import content_hash
from hyperinr.io.images.folders import IMAGE_SUFFIXES
from hyperinr.io.jobs.naming import FIELD_SUFFIX, field_name
from hyperinr.io.jobs.outputs import carry_out
from hyperinr.io.jobs.running import progress_bar
from hyperinr.io.places import Place
from hyperinr.models.codec.quality import DEFAULT_QUALITY
from hyperinr.models.shipped import DEFAULT_ENCODER

if TYPE_CHECKING:
    from hyperinr.inr.field import Field
    from hyperinr.io.images.picture import Picture
    from hyperinr.models.hypernetwork import Hypernetwork

UNITS = {"": 1, "k": 10**3, "m": 10**6}


class Encoded(NamedTuple):
    source: Place
    field: "Field"
    psnr: float | None


def add_arguments(parser: ArgumentParser) -> None:
    options.add_job(parser, "IMAGE|FOLDER", "an .inr file, or a folder")
    options.add_model(parser, DEFAULT_ENCODER)
    aim = parser.add_mutually_exclusive_group()
    aim.add_argument(
        "--quality",
        type=_quality,
        metavar="1..100",
        help=f"for a codec: about 28 to 48 dB (default: {DEFAULT_QUALITY})",
    )
    aim.add_argument(
        "--size", type=_bytes, metavar="BYTES", help="the most that a file may take, as 50000 or 50kB"
    )
    parser.add_argument(
        "--refine",
        type=options.whole_number,
        default=0,
        metavar="STEPS",
        help="then fit a codec's latent, or another model's weights, to the image",
    )
    parser.add_argument(
        "--mask",
        type=Path,
        metavar="FILE",
        help="an image that is white where pixels are known, for all inputs; not for a codec",
    )


def _quality(text: str) -> float:
    if not 1 <= (quality := options.positive_number(text)) <= 100:
        raise ArgumentTypeError(f"must be from 1 to 100, not {text!r}")
    return quality


def _bytes(text: str) -> int:
    found = re.fullmatch(r"(\d+(?:\.\d+)?) ?([km]?)b?", text.strip().lower())
    if not (found and (size := round(float(found[1]) * UNITS[found[2]]))):
        raise ArgumentTypeError(f"must be a number of bytes, such as 50000, 50kB or 1.5MB, not {text!r}")
    return size


def run(args: Namespace) -> int:
    plan = options.chosen_plan(args, IMAGE_SUFFIXES, field_name)
    if any(target.suffix.lower() != FIELD_SUFFIX for target in plan.targets.values()):
        raise UsageError(f"Cannot write {args.output}: the name of a field must end in {FIELD_SUFFIX}.")

    from hyperinr.io.images.reading import read_picture
    from hyperinr.metrics.pictures import compare_pictures

    model = options.chosen_model(args)
    is_codec, mask = _check(model, args), args.mask and read_picture(args.mask)
    announce(model.device)
    figures: dict[Place, dict[str, float]] = {}

    def encode(source: Place, picture: "Picture") -> Encoded:
        if not is_codec:
            return Encoded(source, _generated(model, picture, mask, args.refine), None)
        field = _compressed(model, picture, args)
        return Encoded(source, field, compare_pictures(field.picture(), picture, with_ssim=False)[0])

    def save(encoded: Encoded, path: Path) -> None:
        encoded.field.save(path)
        if encoded.psnr is not None:
            size, (height, width) = path.stat().st_size, encoded.field.size
            figures[encoded.source] = {
                "bytes": size,
                "bits_per_pixel": 8 * size / (height * width),
                "psnr": encoded.psnr,
            }

    recipe = {"command": "encode", "model": options.model_identity(model), "refine": args.refine}
    if is_codec:
        recipe["aim"] = (args.size and f"{args.size} bytes") or float(args.quality or DEFAULT_QUALITY)
    if mask:
        recipe["mask"] = content_hash(args.mask)
    failures = carry_out(
        plan,
        recipe,
        lambda file, source: (source, read_picture(file, source)),
        lambda group: [encode(*job) for job in group],
        save,
    )
    files = [{"path": str(plan.targets[one]), **own} for one, own in figures.items() if one not in failures]
    return conclude_plan(
        args, plan, failures, model.device, _summary(files), {"files": files} if is_codec else {}
    )


def _check(model: "Hypernetwork", args: Namespace) -> bool:
    """Whether the model is a codec."""
    is_codec = model.task.name == "compression"
    if model.task.name == "super_resolution":
        raise UsageError(f"{args.model} is a super-resolution model: use it with `hyperinr upscale`.")
    if model.task.has_holes and not args.mask:
        raise UsageError(f"{args.model} fills in hidden pixels: give --mask to say which.")
    if is_codec and args.mask:
        raise UsageError(
            f"A codec takes no --mask: use --model {DEFAULT_ENCODER}, or name an inpainting model."
        )
    if not is_codec and (args.quality or args.size):
        raise UsageError(f"{args.model} is no codec, so it takes neither --quality nor --size.")
    return is_codec


def _compressed(model: "Hypernetwork", picture: "Picture", args: Namespace) -> "Field":
    from hyperinr.fitting.compression import compress
    from hyperinr.models.codec.streams import tiles_of

    if not args.refine:
        return compress(model, picture, quality=args.quality, size=args.size)
    with progress_bar(args.refine * len(tiles_of(picture.size)), "step") as bar:
        return compress(
            model, picture, quality=args.quality, size=args.size, refine=args.refine, on_step=bar.update
        )


def _generated(model: "Hypernetwork", picture: "Picture", mask: "Picture | None", steps: int) -> "Field":
    from hyperinr.fitting.refinement import refine

    field = model(picture, mask=mask)
    if not steps:
        return field
    with progress_bar(steps, "step") as bar:
        return refine(
            field, picture, steps=steps, mask=mask, on_step=lambda step, _: bar.update(step - bar.n)
        )


def _summary(files: list[dict]) -> str:
    if not files:
        return ""
    size, rate, psnr = (sum(file[key] for file in files) for key in ("bytes", "bits_per_pixel", "psnr"))
    mean = "mean " * (len(files) > 1)
    return (
        f": {size:,} bytes, {mean}{rate / len(files):.3f} bits a pixel, {mean}PSNR {psnr / len(files):.2f} dB"
    )
