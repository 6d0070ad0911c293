"""Write the latents or generated weights of a folder's images to one .npz file.

Its arrays are features (one row for each image), paths (relative to FOLDER) and labels (from the
folder's labels.csv, or else its class folders).
A row's length depends on the image's size, so all images must have one size, or be given one with --size.
With --max-features equal to probe.max_features, the rows are the features that the linear probe reads.
"""

import shlex
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from hyperinr.cli import options
from hyperinr.cli.results import announce, conclude, count
from hyperinr.data.layout import LayoutDoubt
from hyperinr.errors import HyperinrError, UsageError
from hyperinr.io.images.limits import check_size
from hyperinr.io.jobs.plans import find_inputs

if TYPE_CHECKING:
    from hyperinr.data.labels import Labels

ROLES = ("train", "validation", "test", "skip", "ordinary")
OPTIONS = {"data.label_column": "--label-column", "data.labels": "--labels", "data.splits": "--split"}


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
    parser.add_argument("--labels", type=Path, metavar="TABLE", help="default: the folder's labels.csv")
    parser.add_argument("--label-column", metavar="HEADING", help="the table's column to use")
    parser.add_argument(
        "--split",
        type=_role,
        action="append",
        default=[],
        metavar="FOLDER=ROLE",
        help=f"what a subfolder is, where its name leaves a doubt: {', '.join(ROLES)}",
    )
    options.add_device(parser)
    options.add_json(parser)


def _role(text: str) -> tuple[str, str]:
    folder, _, role = text.rpartition("=")
    if not folder or role not in ROLES:
        raise ArgumentTypeError(f"must be FOLDER=ROLE, with one of {', '.join(ROLES)}, not {text!r}")
    return folder, role


def _labels(args: Namespace, names: list[str]) -> "Labels":
    """Mistakes in them are explained by this command's options, not by the settings of training data."""
    from hyperinr.data.labels import folder_labels

    try:
        return folder_labels(args.source, names, args.labels, args.label_column, dict(args.split))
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
    paths = {path: path.relative_to(args.source).as_posix() for path in find_inputs(args.source)}
    labels = _labels(args, list(paths.values()))  # first, so that a mistake in them costs no time

    from hyperinr.api.embedding import embed_files
    from hyperinr.api.feature_files import FeatureFile, recipe
    from hyperinr.data.labels import label_arrays

    model = options.chosen_model(args)
    announce(model.device)
    file = FeatureFile(
        args.output, recipe(model, args.what, args.size, args.max_features), afresh=args.overwrite
    )
    embedded = embed_files(model, list(paths), args.what, args.size, args.max_features, file.earlier)
    names = [paths[path] for path in embedded.paths]
    is_written = bool(names) and file.update(embedded, names, label_arrays(labels, names))
    length = embedded.features.shape[1]
    size = f"{count(len(names), 'image')}, {count(length, 'feature')} each"
    text = f"{'Wrote' if is_written else 'Kept'} {args.output}: {size}"
    written = [str(args.output)] if is_written else []
    record = {"device": str(model.device), "written": written, "images": len(names), "features": length}
    return conclude(args, text if names else "No image could be embedded.", record, embedded.failures)
