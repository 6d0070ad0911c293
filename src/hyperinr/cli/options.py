"""Options that several commands share."""

import math
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable, Collection
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from hyperinr.errors import UsageError
from hyperinr.io.jobs.naming import Naming
from hyperinr.io.jobs.plans import WHOLE, Plan, Shard, plan_outputs
from hyperinr.io.paths import refuse_url, user_path
from hyperinr.io.places import place

if TYPE_CHECKING:
    from hyperinr.models.hypernetwork import Hypernetwork


def add_device(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--device", default="auto", help="cpu, cuda or cuda:N (default: a GPU if there is one)"
    )


def add_json(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print the result as JSON")


def add_output(parser: ArgumentParser, description: str, kind: Callable[[str], object] = Path) -> None:
    parser.add_argument("-o", "--output", type=kind, required=True, metavar="OUT", help=description)
    parser.add_argument("--overwrite", action="store_true", help="make outputs anew, even if they exist")


def add_job(parser: ArgumentParser, source: str, output: str) -> None:
    """What all commands take that go through a folder."""
    parser.add_argument("source", type=any_place, metavar=source, help="local, or s3://...")
    add_output(parser, f"{output}; local, or s3://...", any_place)
    parser.add_argument(
        "--shard", type=_shard, default=WHOLE, metavar="I/N", help="do part I of N, counted from 0"
    )
    add_device(parser)
    add_json(parser)


def chosen_plan(args: Namespace, suffixes: Collection[str], naming: Naming) -> Plan:
    return plan_outputs(
        args.source, args.output, suffixes, naming, overwrite=args.overwrite, shard=args.shard
    )


def _shard(text: str) -> Shard:
    number, _, total = text.partition("/")
    if not (number.isdecimal() and total.isdecimal() and int(number) < int(total)):
        raise ArgumentTypeError(f"must be I/N with I from 0 to N - 1, such as 0/4, not {text!r}")
    return Shard(int(number), int(total))


def _argument(parse: Callable[[str], object]) -> Callable[[str], object]:
    """An argument type that gives the reason of a UsageError. argparse would repeat the text instead."""

    def parsed(text: str) -> object:
        try:
            return parse(text)
        except UsageError as error:
            raise ArgumentTypeError(str(error).removesuffix(".")) from None

    return parsed


any_place = _argument(place)


@_argument
def local_path(text: str) -> Path:
    """The shell leaves the ~ of --output=~/out as it is."""
    refuse_url(text)
    return user_path(text)


def positive_number(text: str) -> float:
    """An argument type."""
    try:
        if 0 < float(text) < math.inf:
            return float(text)
    except ValueError:
        pass
    raise ArgumentTypeError(f"must be a number above 0, not {text!r}")


def whole_number(text: str, least: int = 0) -> int:
    """An argument type."""
    if not text.strip().isdecimal() or int(text) < least:
        raise ArgumentTypeError(
            f"must be a whole number{' above 0' if least else ', 0 or more'}, not {text!r}"
        )
    return int(text)


pixel_count = partial(whole_number, least=1)


def add_model(parser: ArgumentParser, default: str | None) -> None:
    parser.add_argument(
        "--model",
        default=default,
        required=default is None,
        metavar="M",
        help="a model folder, a shipped model's name, s3://... or models:/name@alias"
        + (f" (default: {default})" if default else ""),
    )


def add_codec(parser: ArgumentParser) -> None:
    parser.add_argument("--model", metavar="M", help="the codec that wrote a compressed file")


def chosen_model(args: Namespace) -> "Hypernetwork":
    """The model of --model on the device of --device, in a process that is set up to run it."""
    from hyperinr.api.loading import load
    from hyperinr.models.devices import keep_freed_memory

    keep_freed_memory()
    return load(args.model, args.device)


def model_identity(model: "Hypernetwork") -> str:
    """The same for every copy of a model, whatever its name. Not all that it computes lies in its weights."""
    return f"{model.weights_hash()} {model.architecture.dump()}"
