"""Write the latents or generated weights of a folder's images to one .npz file.

Its arrays are features (one row for each image), paths (relative to FOLDER) and labels (class folders).
A row's length depends on the image's size, so all images must have one size, or be given one with --size.
With --max-features equal to probe.max_features, the rows are the features that the linear probe reads.
"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from hyperinr.cli import options
from hyperinr.cli.results import announce, conclude, count
from hyperinr.errors import UsageError
from hyperinr.images.limits import check_size
from hyperinr.images.plans import find_inputs


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("source", type=Path, metavar="FOLDER")
    options.add_output(parser, "an .npz file")
    options.add_model(parser, None)
    parser.add_argument("--what", choices=["latent", "weights"], default="latent", help="default: latent")
    parser.add_argument(
        "--size",
        type=options.pixel_count,
        metavar="N",
        help="use each image's central square, resized to NxN",
    )
    parser.add_argument(
        "--max-features",
        type=options.pixel_count,
        metavar="N",
        help="pool longer rows to at most N numbers (default: keep them whole)",
    )
    options.add_device(parser)
    options.add_json(parser)


def run(args: Namespace) -> int:
    if args.output.suffix.lower() != ".npz" or args.output.is_dir():
        raise UsageError(f"Cannot write {args.output}: the output must be a file whose name ends in .npz.")
    if args.size:
        check_size(args.size, args.size)
    paths = {path: path.relative_to(args.source).as_posix() for path in find_inputs(args.source)}

    from hyperinr.evaluation.embedding import embed_files
    from hyperinr.evaluation.feature_files import FeatureFile, recipe

    model = options.chosen_model(args)
    announce(model.device)
    table = FeatureFile.open(
        args.output, recipe(model, args.what, args.size, args.max_features), afresh=args.overwrite
    )
    done = set(table.paths)
    missing = [path for path, name in paths.items() if name not in done]
    features, embedded, failures = embed_files(model, missing, args.what, args.size, args.max_features)
    if embedded:
        table.add(features, [paths[path] for path in embedded])
    size = f"{count(len(table.paths), 'image')}, {count(table.features.shape[1], 'feature')} each"
    text = f"{'Wrote' if embedded else 'Kept'} {args.output}: {size}"
    text = text if table.paths else "No image could be embedded."
    written = [str(args.output)] if embedded else []
    record = {
        "device": str(model.device),
        "written": written,
        "images": len(table.paths),
        "features": table.features.shape[1],
    }
    return conclude(args, text, record, failures)
