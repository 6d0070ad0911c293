"""Enlarge images by any factor from 1 to 16.

In a folder, a.png gives a.png, and a.jpg gives a.jpg.png.
"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from hyperinr.cli import options, sizes
from hyperinr.cli.results import announce, conclude_plan
from hyperinr.errors import HyperinrError, UsageError
from hyperinr.io.images.folders import IMAGE_SUFFIXES
from hyperinr.io.jobs.naming import png_name
from hyperinr.io.jobs.outputs import carry_out
from hyperinr.io.places import Place
from hyperinr.models.shipped import DEFAULT_UPSCALER

MAX_SCALE = 16


def add_arguments(parser: ArgumentParser) -> None:
    options.add_job(parser, "IMAGE|FOLDER", "an image file, or a folder")
    sizes.add_size(parser)
    options.add_model(parser, DEFAULT_UPSCALER)


def run(args: Namespace) -> int:
    from hyperinr.io.images.picture import Picture
    from hyperinr.io.images.reading import read_picture
    from hyperinr.io.images.writing import check_writable, format_of, write_picture

    sizes.check_size_options(args)
    if not (args.scale or args.width or args.height):
        raise UsageError("Say how large: give --scale, --width or --height.")
    for factor in args.scale or ():
        if not 1 <= factor <= MAX_SCALE:
            raise UsageError(f"--scale must be from 1 to {MAX_SCALE}, not {factor:g}.")
    plan = options.chosen_plan(args, IMAGE_SUFFIXES, png_name)
    for target in plan.targets.values():
        format_of(target)

    from hyperinr.inr.field import Size
    from hyperinr.models.pictures import batch_share, render_pictures

    model = options.chosen_model(args)
    if model.task.name != "super_resolution":
        raise UsageError(
            f"{args.model} is a {model.task.name} model, and upscale needs a super-resolution model. "
            "Use it with `hyperinr encode`, then `hyperinr render --scale`."
        )
    announce(model.device)

    def read(file: Path, source: Place) -> tuple[Picture, Size]:
        picture = read_picture(file, source)
        size = sizes.requested_size(args, picture.size)
        if not all(old <= new <= MAX_SCALE * old for old, new in zip(picture.size, size, strict=True)):
            change = "{1}x{0} to {3}x{2}".format(*picture.size, *size)
            raise HyperinrError(f"{change} is not an enlargement by 1 to {MAX_SCALE}.")
        check_writable(picture.appearance, size, plan.targets[source])
        return picture, size

    def enlarge(jobs: list[tuple[Picture, Size]]) -> list[Picture]:
        enlarged = iter(render_pictures(model, [job for job in jobs if job[0].size != job[1]]))
        return [picture if picture.size == size else next(enlarged) for picture, size in jobs]

    recipe = {"command": "upscale", "model": options.model_identity(model), **sizes.recipe(args)}
    failures = carry_out(
        plan, recipe, read, enlarge, write_picture, lambda job: batch_share(job[0].size, job[1])
    )
    return conclude_plan(args, plan, failures, model.device)
