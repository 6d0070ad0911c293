"""Options that several commands share."""

import math
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from hyperinr.errors import UsageError
from hyperinr.io.paths import refuse_url, user_path

if TYPE_CHECKING:
    from hyperinr.models.hypernetwork import Hypernetwork


def add_device(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--device", default="auto", help="cpu, cuda or cuda:N (default: a GPU if there is one)"
    )


def add_json(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print the result as JSON")


def add_output(parser: ArgumentParser, description: str) -> None:
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="OUT", help=description)
    parser.add_argument("--overwrite", action="store_true", help="make outputs anew, even if they exist")


def local_path(text: str) -> Path:
    """An argument type. The shell leaves the ~ of --output=~/out as it is."""
    try:
        refuse_url(text)
    except UsageError as error:
        raise ArgumentTypeError(str(error).removesuffix(".")) from None
    return user_path(text)


def positive_number(text: str) -> float:
    """An argument type."""
    try:
        if 0 < float(text) < math.inf:
            return float(text)
    except ValueError:
        pass
    raise ArgumentTypeError(f"must be a number above 0, not {text!r}")


def whole_number(text: str) -> int:
    """An argument type: 0, 1, 2 and so on."""
    if not text.strip().isdecimal():
        raise ArgumentTypeError(f"must be a whole number, 0 or more, not {text!r}")
    return int(text)


def pixel_count(text: str) -> int:
    """An argument type: 1, 2, 3 and so on."""
    if not text.strip().isdecimal() or int(text) < 1:
        raise ArgumentTypeError(f"must be a whole number above 0, not {text!r}")
    return int(text)


def add_model(parser: ArgumentParser, default: str | None) -> None:
    parser.add_argument(
        "--model",
        default=default,
        required=default is None,
        metavar="M",
        help="a model folder, a shipped model's name, s3://... or models:/name@alias"
        + (f" (default: {default})" if default else ""),
    )


def chosen_model(args: Namespace) -> "Hypernetwork":
    """The model of --model on the device of --device, in a process that is set up to run it."""
    from hyperinr.api.loading import load
    from hyperinr.models.devices import keep_freed_memory

    keep_freed_memory()
    return load(args.model, args.device)


def model_identity(model: "Hypernetwork") -> str:
    """The same for every copy of a model, whatever its name. Not all that it computes lies in its weights."""
    return f"{model.weights_hash()} {model.architecture.dump()}"
