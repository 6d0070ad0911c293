"""Turn images into fields (.inr files) in one pass.

In a folder, a.jpg gives a.jpg.inr.
"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from hyperinr.cli import options
from hyperinr.cli.results import announce, conclude_plan
from hyperinr.errors import UsageError
from hyperinr.io.file_states import content_hash
from hyperinr.io.images.folders import IMAGE_SUFFIXES
from hyperinr.io.jobs.naming import FIELD_SUFFIX, field_name
from hyperinr.io.jobs.outputs import carry_out
from hyperinr.io.jobs.running import progress_bar
from hyperinr.models.shipped import DEFAULT_ENCODER


def add_arguments(parser: ArgumentParser) -> None:
    options.add_job(parser, "IMAGE|FOLDER", "an .inr file, or a folder")
    options.add_model(parser, DEFAULT_ENCODER)
    parser.add_argument(
        "--refine",
        type=options.whole_number,
        default=0,
        metavar="STEPS",
        help="then fit the weights to the image",
    )
    parser.add_argument(
        "--mask",
        type=Path,
        metavar="FILE",
        help="an image that is white where pixels are known, for all inputs",
    )


def run(args: Namespace) -> int:
    plan = options.chosen_plan(args, IMAGE_SUFFIXES, field_name)
    if any(target.suffix.lower() != FIELD_SUFFIX for target in plan.targets.values()):
        raise UsageError(f"Cannot write {args.output}: the name of a field must end in {FIELD_SUFFIX}.")

    from hyperinr.fitting.refinement import refine
    from hyperinr.inr.field import Field
    from hyperinr.io.images.picture import Picture
    from hyperinr.io.images.reading import read_picture

    model = options.chosen_model(args)
    if model.task.name == "super_resolution":
        raise UsageError(f"{args.model} is a super-resolution model: use it with `hyperinr upscale`.")
    if model.task.has_holes and not args.mask:
        raise UsageError(f"{args.model} fills in hidden pixels: give --mask to say which.")
    mask = args.mask and read_picture(args.mask)
    announce(model.device)

    def encode(picture: Picture) -> Field:
        field = model(picture, mask=mask)
        if not args.refine:
            return field
        with progress_bar(args.refine, "step") as bar:
            return refine(
                field, picture, steps=args.refine, mask=mask, on_step=lambda step, _: bar.update(step - bar.n)
            )

    recipe = {"command": "encode", "model": options.model_identity(model), "refine": args.refine}
    if mask:
        recipe["mask"] = content_hash(args.mask)
    failures = carry_out(plan, recipe, read_picture, lambda group: [*map(encode, group)], Field.save)
    return conclude_plan(args, plan, failures, model.device)
