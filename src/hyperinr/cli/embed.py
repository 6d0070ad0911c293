"""Write the latents or generated weights of a folder's images to one .npz file.

Its arrays are features (one row for each image), paths (relative to FOLDER) and labels (from the
folder's labels.csv, or else its class folders).
A row's length depends on the image's size, so all images must have one size, or be given one with --size.
With --what weights, it also holds each layer's shape and frequency, and all else that rebuilds an INR.
With --max-features equal to probe.max_features, the rows are the features that the linear probe reads.
With --shard 2/8, all.npz becomes all-00002-of-00008.npz.
"""

import shlex
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from hyperinr.cli import options
from hyperinr.cli.results import announce, conclude, count
from hyperinr.data.layout import LayoutDoubt, read_layout
from hyperinr.errors import HyperinrError, UsageError
from hyperinr.io.images.limits import check_size
from hyperinr.io.jobs.plans import WHOLE, inputs_among, list_files
from hyperinr.io.places import Place, local_file, place

if TYPE_CHECKING:
    from hyperinr.data.labels import Labels

ROLES = ("train", "validation", "test", "skip", "ordinary")
OPTIONS = {"data.label_column": "--label-column", "data.labels": "--labels", "data.splits": "--split"}


def add_arguments(parser: ArgumentParser) -> None:
    options.add_job(parser, "FOLDER", "an .npz file")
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
    parser.add_argument(
        "--labels", type=options.any_place, metavar="TABLE", help="default: the folder's labels.csv"
    )
    parser.add_argument("--label-column", metavar="HEADING", help="the table's column to use")
    parser.add_argument(
        "--split",
        type=_role,
        action="append",
        default=[],
        metavar="FOLDER=ROLE",
        help=f"what a subfolder is, where its name leaves a doubt: {', '.join(ROLES)}",
    )


def _role(text: str) -> tuple[str, str]:
    folder, _, role = text.rpartition("=")
    if not folder or role not in ROLES:
        raise ArgumentTypeError(f"must be FOLDER=ROLE, with one of {', '.join(ROLES)}, not {text!r}")
    return folder, role


def _labels(args: Namespace, files: dict[Place, Path], names: list[str]) -> "Labels":
    """Mistakes in them are explained by this command's options, not by the settings of training data."""
    from hyperinr.data.label_table import default_table, read_label_table
    from hyperinr.data.labels import NO_TABLE

    try:
        places = {name.as_posix(): path for path, name in files.items()}
        if table := args.labels or places.get(default_table(places) or ""):
            with local_file(table) as file:
                if (labels := read_label_table(file, names, args.label_column).labels) is not None:
                    return labels
        if args.label_column:
            raise HyperinrError(NO_TABLE)
        return {name: spot.label for name, spot in read_layout(names, dict(args.split)).items()}
    except LayoutDoubt as error:
        ways = (
            f"{shlex.join(f'--split={folder}={role}' for folder, role in roles.items())} {effect}"
            for effect, roles in error.choices.items()
        )
        raise HyperinrError(f"{error.doubt} Give {', or '.join(ways)}.") from error
    except HyperinrError as error:
        message = str(error)
        for setting, option in OPTIONS.items():
            message = message.replace(setting, option)
        raise HyperinrError(message) from error


def run(args: Namespace) -> int:
    if args.output.suffix.lower() != ".npz" or args.output.is_dir():
        raise UsageError(f"Cannot write {args.output}: the output must be a file whose name ends in .npz.")
    if args.size:
        check_size(args.size, args.size)
    files = list_files(args.source)
    inputs = inputs_among(files, args.source)
    names = [name.as_posix() for name in inputs.values()]
    labels = _labels(args, files, names)  # first, so that a mistake in them costs no time
    paths = [path for path, name in inputs.items() if args.shard.holds(name)]
    output = args.output
    if args.shard != WHOLE:
        output = place(f"{str(output)[:-4]}-{args.shard.number:05}-of-{args.shard.total:05}{output.suffix}")

    import numpy as np

    from hyperinr.api.embedding import embed_files
    from hyperinr.api.feature_files import FeatureFile, recipe
    from hyperinr.api.weight_layout import weight_layout
    from hyperinr.data.labels import label_arrays

    model = options.chosen_model(args)
    announce(model.device)
    file = FeatureFile(output, recipe(model, args.what, args.size, args.max_features), afresh=args.overwrite)
    embedded = embed_files(model, paths, args.what, args.size, args.max_features, file.earlier)
    # Labels are settled over the whole folder, so that all shards spell a class alike.
    row_of = {path: row for row, path in enumerate(inputs)}
    rows = [row_of[path] for path in embedded.paths]
    columns = {"paths": np.array(names), **label_arrays(labels, names)}
    columns = {key: array if key == "attribute_names" else array[rows] for key, array in columns.items()}
    length = embedded.features.shape[1]
    if rows and args.what == "weights":
        columns |= weight_layout(model, embedded.size, length)
    is_written = bool(rows) and file.update(embedded, columns)
    size = f"{count(len(rows), 'image')}, {count(length, 'feature')} each"
    text = f"{'Wrote' if is_written else 'Kept'} {output}: {size}"
    if not rows:
        text = "No image could be embedded." if paths else "This shard has no images."
    written = [str(output)] if is_written else []
    record = {"device": str(model.device), "written": written, "images": len(rows), "features": length}
    return conclude(args, text, record, embedded.failures)
