"""Run one step of the pipeline, as DVC and Kubeflow do."""

import argparse
import os
import shutil
from pathlib import Path

from hyperinr.cli.options import add_device
from hyperinr.errors import require_extra
from hyperinr.pipeline.steps import STEPS, find_step, run_step

INPUTS = list(dict.fromkeys(role for step in STEPS.values() for role in step.inputs + step.optional))


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "name",
        help=f"{', '.join(STEPS)} or a study; `source` copies the images for DVC to version, "
        "and `code` checks the settings and hashes the code",
    )
    parser.add_argument("--params", type=Path, default=Path("params.yaml"), help="the settings (params.yaml)")
    parser.add_argument("-o", "--output", type=Path, required=True, help="the folder to write")
    parser.add_argument("--model", help="the model or sweep to train, by its name in the settings")
    parser.add_argument("--checkpoints", help="a folder or s3:// URI where training saves and resumes")
    parser.add_argument(
        "--in-place", action="store_true", help="for `source`: check the images, but copy none"
    )
    for role in INPUTS:
        parser.add_argument(f"--{role}", type=Path, metavar="FOLDER", help=f"the {role} input")
    add_device(parser)


def run(args: argparse.Namespace) -> None:
    from hyperinr.pipeline.params import load_settings

    settings = load_settings(args.params, check_models=args.name == "train")
    require_extra("pipeline", "jinja2", "lpips", "matplotlib", "mlflow", "skimage", "sklearn")
    if args.name == "source":
        from hyperinr.pipeline import source

        source.run(settings.data, args.output, in_place=args.in_place)
        return
    if args.name == "code":
        from hyperinr.pipeline import code

        code.run(settings, args.output, args.source)
        return
    is_sweep = args.model in settings.entries and args.model not in settings.models
    if is_sweep and "DVC_STAGE" in os.environ and not args.output.exists():
        from hyperinr.pipeline.lock import check_out

        if not check_out(args.output):  # DVC has just emptied it, and only new models need training
            shutil.rmtree(args.output, ignore_errors=True)
    if find_step(settings, args.name).computes:
        from hyperinr.models.devices import keep_freed_memory

        keep_freed_memory()
    inputs = {role: folder for role in INPUTS if (folder := getattr(args, role))}
    run_step(
        args.name,
        settings,
        args.output,
        inputs,
        model=args.model,
        checkpoints=args.checkpoints,
        device=args.device,
    )
