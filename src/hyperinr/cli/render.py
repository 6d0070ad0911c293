"""Turn fields (.inr files) into images, at any size.

In a folder, a.png.inr gives a.png, and a.jpg.inr gives a.jpg.png.
"""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from pathlib import Path

from hyperinr.cli import options, sizes
from hyperinr.cli.results import announce, conclude_plan
from hyperinr.errors import HyperinrError
from hyperinr.io.jobs.naming import FIELD_SUFFIX, rendered_name
from hyperinr.io.jobs.outputs import carry_out
from hyperinr.io.places import Place


def add_arguments(parser: ArgumentParser) -> None:
    options.add_job(parser, "FIELD|FOLDER", "an image file, or a folder")
    sizes.add_size(parser)
    options.add_codec(parser)
    parser.add_argument(
        "--crop", type=_crop, metavar="X,Y,W,H", help="render only this window, in output pixels"
    )


def _crop(text: str) -> tuple[int, int, int, int]:
    try:
        x, y, width, height = map(options.whole_number, text.split(","))
        if width and height:
            return x, y, width, height
    except (ArgumentTypeError, ValueError):
        pass
    raise ArgumentTypeError(f"must be X,Y,W,H in whole pixels, with W and H above 0, not {text!r}")


def run(args: Namespace) -> int:
    from hyperinr.io.images.picture import Appearance, Picture
    from hyperinr.io.images.writing import check_writable, format_of, write_picture

    sizes.check_size_options(args)
    plan = options.chosen_plan(args, [FIELD_SUFFIX], rendered_name)
    for target in plan.targets.values():
        format_of(target)

    from hyperinr.inr.field import Field, Size
    from hyperinr.models.devices import keep_freed_memory, pick_device

    keep_freed_memory()
    device = pick_device(args.device)
    model = options.chosen_model(args) if args.model else None
    announce(device)

    def read(file: Path, source: Place) -> tuple[Field, Size]:
        field = Field.load(file, device, model=model)
        if len(field) > 1:
            raise HyperinrError(f"{source} holds {len(field)} images. Save each alone: field[i].save(path).")
        size = sizes.requested_size(args, field.size)
        window = (args.crop[3], args.crop[2]) if args.crop else size
        check_writable(field.appearance or Appearance(field.channels), window, plan.targets[source])
        return field, size

    def render(jobs: list[tuple[Field, Size]]) -> list[Picture]:
        return [field.picture(size, args.crop) for field, size in jobs]

    recipe = {"command": "render", **sizes.recipe(args), "crop": args.crop}
    failures = carry_out(plan, recipe, read, render, write_picture)
    return conclude_plan(args, plan, failures, device)
