"""Start a pipeline project: settings, DVC stages and the Kubeflow pipeline, under git and DVC.

Nothing is overwritten. Afterwards, `dvc repro` in DIR trains the models and writes reports/index.html.
"""

import shlex
from argparse import ArgumentParser, Namespace
from pathlib import Path


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="DIR", help="where the project goes; it may exist")
    parser.add_argument(
        "--preset", metavar="NAME", help="its first settings (default: folder with --data, else demo)"
    )
    parser.add_argument("--data", metavar="FOLDER", help="your images: a folder, or s3://BUCKET/PATH")


def run(args: Namespace) -> None:
    from hyperinr.pipeline.scaffold import create_project

    create_project(args.folder, args.preset or ("demo" if args.data is None else "folder"), args.data)
    print(f"The project is ready, with its settings in {args.folder / 'params.yaml'}. To run it:")
    print(f"  cd {shlex.quote(str(args.folder))} && dvc repro")
