"""Describe a field (.inr file) or a model."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from hyperinr.cli import options
from hyperinr.cli.results import show
from hyperinr.io.jobs.naming import FIELD_SUFFIX
from hyperinr.io.paths import refuse_url


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("target", metavar="FIELD|MODEL")
    options.add_codec(parser)
    options.add_json(parser)


def run(args: Namespace) -> None:
    from hyperinr.api.loading import Field, load

    path = Path(args.target)
    if path.is_file() or (path.suffix.lower() == FIELD_SUFFIX and not path.is_dir()):
        refuse_url(args.target)
        field = Field.load(path, model=args.model and load(args.model))
        record = {"kind": "field", **field.describe(), "bytes": path.stat().st_size}
        if field.mlp.lattice:  # `--json` keeps the value that `fit --backbone` takes
            record |= {"lattice": True} if args.json else {"backbone": field.mlp.title}
        if look := field.appearance:  # these are what `render` writes; a grey image may have an RGB field
            record["picture"] = {
                "channels": look.channels,
                "depth": look.depth,
                "alpha": look.alpha is not None,
                "profile": look.profile is not None,
            }
    else:
        record = {"kind": "model", **load(args.target, "cpu").describe()}
    show(args, "\n".join(_lines(record)), record)


def _lines(record: Mapping[str, Any], indent: str = "") -> Iterator[str]:
    for key, value in record.items():
        label = f"{indent}{key.replace('_', ' ')}:"
        if isinstance(value, Mapping):
            yield label
            yield from _lines(value, indent + "  ")
        elif isinstance(value, bool):
            yield f"{label} {'yes' if value else 'no'}"
        elif value is not None:
            yield f"{label} {value:,}" if isinstance(value, int) and value >= 10_000 else f"{label} {value}"
