"""Write a model as an ONNX file, to run it outside Python.

Floats in [0, 1] go in and come out, as (batch, channels, height, width) of any size. The file is kept
only if ONNX Runtime agrees with hyperinr to one 8-bit level.
"""

from argparse import ArgumentParser, Namespace

from hyperinr.cli import options
from hyperinr.cli.results import show
from hyperinr.errors import HyperinrError, UsageError


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "model",
        metavar="MODEL",
        help="a model folder, a shipped model's name, s3://... or models:/name@alias",
    )
    options.add_output(parser, "an .onnx file")
    parser.add_argument(
        "--scale",
        type=options.pixel_count,
        metavar="S",
        help="an upscaler's whole enlargement (default: the highest that it was trained for)",
    )
    options.add_json(parser)


def run(args: Namespace) -> None:
    target = args.output
    if target.suffix.lower() != ".onnx" or target.is_dir():
        raise UsageError(f"Cannot write {target}: the output must be a file whose name ends in .onnx.")
    if target.exists() and not args.overwrite:
        raise HyperinrError(f"{target} exists. Add --overwrite to replace it.")

    from hyperinr.api.loading import load
    from hyperinr.models.export import export_onnx

    model = load(args.model)
    error = export_onnx(model, target, args.scale)
    scale = args.scale or model.task.scales[-1]
    record = {"written": [str(target)], "scale": scale, "channels": model.channels, "largest_error": error}
    show(args, f"Wrote {target}: scale {scale}, within {error:.1g} of an 8-bit level in ONNX Runtime", record)
