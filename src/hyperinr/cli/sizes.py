"""The size of a result: --scale, or --width and --height."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from fractions import Fraction

from hyperinr.cli.options import pixel_count, positive_number
from hyperinr.errors import HyperinrError, UsageError
from hyperinr.io.images.limits import MAX_SIDE, describe_limit, scaled_side


def add_size(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--scale",
        type=factors,
        metavar="S",
        help="multiply both sides by S; 2x3 doubles the width and triples the height",
    )
    parser.add_argument("--width", type=pixel_count, metavar="W", help="alone, it keeps the aspect ratio")
    parser.add_argument("--height", type=pixel_count, metavar="H", help="alone, it keeps the aspect ratio")


def factors(text: str) -> tuple[float, float]:
    """Down and across, from one number or from ACROSSxDOWN. No comma, since 2,5 may mean 2.5."""
    across, separator, down = text.lower().partition("x")
    try:
        return positive_number(down if separator else across), positive_number(across)
    except ArgumentTypeError:
        raise ArgumentTypeError(
            f"must be a number above 0, such as 2.5, or one for each axis, such as 2x3, not {text!r}"
        ) from None


def check_size_options(args: Namespace) -> None:
    if args.scale and (args.width or args.height):
        raise UsageError("Give --scale, or --width and --height, but not both.")


def recipe(args: Namespace) -> dict[str, object]:
    """The options that `requested_size` follows, for a job's record."""
    return {"scale": args.scale or (1.0, 1.0), "width": args.width, "height": args.height}


def requested_size(args: Namespace, native: tuple[int, int]) -> tuple[int, int]:
    """(height, width), to the nearest pixel."""
    height, width = native
    down, across = args.scale or (1, 1)
    if args.width or args.height:
        down = across = Fraction(args.width, width) if args.width else Fraction(args.height, height)
    size = args.height or scaled_side(height, down), args.width or scaled_side(width, across)
    if max(size) > MAX_SIDE:
        raise HyperinrError(f"The size asked for is past {describe_limit()}.")
    return size
