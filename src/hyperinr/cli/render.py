"""Turn fields (.inr files) into images, at any size.

In a folder, a.png.inr gives a.png, and a.jpg.inr gives a.jpg.png.
"""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from pathlib import Path

from hyperinr.cli import options, sizes
from hyperinr.cli.results import announce, conclude_plan
from hyperinr.errors import HyperinrError
from hyperinr.io.jobs.naming import FIELD_SUFFIX, rendered_name
from hyperinr.io.jobs.outputs import Outputs
from hyperinr.io.jobs.plans import plan_outputs
from hyperinr.io.jobs.running import process


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("source", type=Path, metavar="FIELD|FOLDER")
    options.add_output(parser, "an image file, or a folder")
    sizes.add_size(parser)
    parser.add_argument(
        "--crop", type=_crop, metavar="X,Y,W,H", help="render only this window, in output pixels"
    )
    options.add_device(parser)
    options.add_json(parser)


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
    plan = plan_outputs(args.source, args.output, [FIELD_SUFFIX], rendered_name, overwrite=args.overwrite)
    for target in plan.targets.values():
        format_of(target)

    from hyperinr.inr.field import Field
    from hyperinr.models.devices import keep_freed_memory, pick_device

    keep_freed_memory()
    device = pick_device(args.device)
    announce(device)

    def render(path: Path, field: Field) -> Picture:
        if len(field) > 1:
            raise HyperinrError(f"{path} holds {len(field)} images. Save each alone: field[i].save(path).")
        size = sizes.requested_size(args, field.size)
        window = (args.crop[3], args.crop[2]) if args.crop else size
        check_writable(field.appearance or Appearance(field.channels), window, plan.targets[path])
        return field.picture(size, args.crop)

    outputs = Outputs(plan, {"command": "render", **sizes.recipe(args), "crop": args.crop})
    read = outputs.reading(lambda path: Field.load(path, device))
    failures = process(plan.targets, read, render, outputs.writing(write_picture))
    return conclude_plan(args, plan, failures, device)
