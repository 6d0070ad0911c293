"""Write the latents or generated weights of a folder's images to one .npz file.

Its arrays are features (one row for each image), paths (relative to FOLDER) and labels (class folders).
A row's length depends on the image's size, so all images must have one size, or be given one with --size.
"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from hyperinr.cli import options
from hyperinr.cli.results import announce, conclude, count
from hyperinr.data.layout import read_layout
from hyperinr.errors import UsageError
from hyperinr.images.limits import check_size
from hyperinr.images.plans import check_free, find_inputs
from hyperinr.storage.atomic import whole_file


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
    options.add_device(parser)
    options.add_json(parser)


def run(args: Namespace) -> int:
    if args.output.suffix.lower() != ".npz" or args.output.is_dir():
        raise UsageError(f"Cannot write {args.output}: the output must be a file whose name ends in .npz.")
    if args.size:
        check_size(args.size, args.size)
    check_free(args.output, overwrite=args.overwrite)
    paths = find_inputs(args.source)

    import numpy as np

    from hyperinr.api import load
    from hyperinr.evaluation.embedding import embed_files

    model = load(args.model, args.device)
    announce(model.device)
    features, embedded, failures = embed_files(model, paths, args.what, args.size)
    places = read_layout([path.relative_to(args.source).as_posix() for path in paths])
    names = [path.relative_to(args.source).as_posix() for path in embedded]
    text = "No image could be embedded."
    if names:
        with whole_file(args.output) as draft, draft.open("wb") as file:
            np.savez(
                file, features=features, paths=names, labels=[places[name].label or "" for name in names]
            )
        text = (
            f"Wrote {args.output}: {count(len(names), 'image')}, {count(features.shape[1], 'feature')} each"
        )
    written = [str(args.output)] if names else []
    record = {
        "device": str(model.device),
        "written": written,
        "images": len(names),
        "features": features.shape[1],
    }
    return conclude(args, text, record, failures)
