"""Turn images into fields (.inr files) in one pass.

In a folder, a.jpg gives a.jpg.inr.
"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from hyperinr.cli import options
from hyperinr.cli.results import announce, conclude_plan
from hyperinr.errors import UsageError
from hyperinr.io.images.folders import IMAGE_SUFFIXES
from hyperinr.io.jobs.naming import FIELD_SUFFIX, field_name
from hyperinr.io.jobs.outputs import Outputs
from hyperinr.io.jobs.plans import plan_outputs
from hyperinr.io.jobs.running import process, progress_bar
from hyperinr.models.shipped import DEFAULT_ENCODER


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("source", type=Path, metavar="IMAGE|FOLDER")
    options.add_output(parser, "an .inr file, or a folder")
    options.add_model(parser, DEFAULT_ENCODER)
    parser.add_argument(
        "--refine",
        type=options.whole_number,
        default=0,
        metavar="STEPS",
        help="then fit the weights to the image",
    )
    options.add_device(parser)
    options.add_json(parser)


def run(args: Namespace) -> int:
    plan = plan_outputs(args.source, args.output, IMAGE_SUFFIXES, field_name, overwrite=args.overwrite)
    if any(target.suffix.lower() != FIELD_SUFFIX for target in plan.targets.values()):
        raise UsageError(f"Cannot write {args.output}: the name of a field must end in {FIELD_SUFFIX}.")

    from hyperinr.fitting.refinement import refine
    from hyperinr.inr.field import Field
    from hyperinr.io.images.picture import Picture
    from hyperinr.io.images.reading import read_picture

    model = options.chosen_model(args)
    if model.task.name == "super_resolution":
        raise UsageError(f"{args.model} is a super-resolution model: use it with `hyperinr upscale`.")
    announce(model.device)

    def encode(path: Path, picture: Picture) -> Field:
        field = model(picture)
        if not args.refine:
            return field
        with progress_bar(args.refine, "step") as bar:
            return refine(field, picture, steps=args.refine, on_step=lambda step, _: bar.update(step - bar.n))

    outputs = Outputs(
        plan, {"command": "encode", "model": options.model_identity(model), "refine": args.refine}
    )
    failures = process(plan.targets, outputs.reading(read_picture), encode, outputs.writing(Field.save))
    return conclude_plan(args, plan, failures, model.device)
