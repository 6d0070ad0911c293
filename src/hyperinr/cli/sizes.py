"""The size of a result: --scale, or --width and --height."""

from argparse import ArgumentParser, Namespace
from fractions import Fraction

from hyperinr.cli.options import pixel_count, positive_number
from hyperinr.errors import HyperinrError, UsageError
from hyperinr.images.limits import MAX_SIDE, describe_limit, scaled_side


def add_size(parser: ArgumentParser) -> None:
    parser.add_argument("--scale", type=positive_number, metavar="S", help="multiply both sides by S")
    parser.add_argument("--width", type=pixel_count, metavar="W", help="alone, it keeps the aspect ratio")
    parser.add_argument("--height", type=pixel_count, metavar="H", help="alone, it keeps the aspect ratio")


def check_size_options(args: Namespace) -> None:
    if args.scale and (args.width or args.height):
        raise UsageError("Give --scale, or --width and --height, but not both.")


def requested_size(args: Namespace, native: tuple[int, int]) -> tuple[int, int]:
    """(height, width), to the nearest pixel."""
    height, width = native
    if args.width or args.height:
        scale = Fraction(args.width, width) if args.width else Fraction(args.height, height)
    else:
        scale = Fraction(str(args.scale or 1))
    size = args.height or scaled_side(height, scale), args.width or scaled_side(width, scale)
    if max(size) > MAX_SIDE:
        raise HyperinrError(f"The size asked for is past {describe_limit()}.")
    return size
