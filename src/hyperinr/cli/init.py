"""Start a pipeline project: settings, DVC stages and the Kubeflow pipeline, under git and DVC.

Nothing is overwritten. Afterwards, `dvc repro` in DIR trains the models and writes reports/index.html.
"""

import shlex
from argparse import ArgumentParser, Namespace
from pathlib import Path

from hyperinr.errors import UsageError


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "folder", type=Path, nargs="?", metavar="DIR", help="where the project goes; it may exist"
    )
    parser.add_argument(
        "--preset", metavar="NAME", help="its first settings (default: folder with --data, else demo)"
    )
    parser.add_argument("--data", metavar="FOLDER", help="your images: a folder, or s3://BUCKET/PATH")
    parser.add_argument(
        "--upgrade",
        action="store_true",
        help="renew dvc.yaml, pipeline.py and components/ in DIR (default: here), keeping your edits",
    )


def run(args: Namespace) -> None:
    from hyperinr.pipeline.scaffold import create_project
    from hyperinr.pipeline.upgrade import upgrade_project

    if args.upgrade:
        if args.preset or args.data:
            raise UsageError("--upgrade leaves params.yaml as it is, so it takes no --preset or --data.")
        for line in upgrade_project(args.folder or Path()):
            print(line)
        print("The project's files are up to date.")
        return
    if args.folder is None:
        raise UsageError("Name the project's folder: hyperinr init DIR")
    create_project(args.folder, args.preset or ("demo" if args.data is None else "folder"), args.data)
    print(f"The project is ready, with its settings in {args.folder / 'params.yaml'}. To run it:")
    print(f"  cd {shlex.quote(str(args.folder))} && dvc repro")
