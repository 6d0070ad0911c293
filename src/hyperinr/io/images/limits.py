"""Image sizes: the largest that is read or made, and scaled ones."""

from fractions import Fraction

from hyperinr.errors import HyperinrError

MAX_PIXELS = 1_000_000_000
MAX_SIDE = 1_000_000


def describe_limit(max_pixels: int = MAX_PIXELS) -> str:
    return f"the limit of {max_pixels / 1e6:,g} megapixels and {MAX_SIDE:,} pixels a side"


def check_size(height: int, width: int, max_pixels: int = MAX_PIXELS) -> None:
    """Refuse an empty or oversized image. Call this before allocating it."""
    if height < 1 or width < 1:
        raise HyperinrError(f"An image of {width}x{height} has no pixels.")
    if height * width > max_pixels or max(height, width) > MAX_SIDE:
        raise HyperinrError(f"An image of {width}x{height} is past {describe_limit(max_pixels)}.")


def scaled_side(side: int, scale: float | Fraction) -> int:
    """To the nearest pixel, halves up, with the scale as it was written: 5 times 0.3 is 1.5."""
    return max(1, int(side * Fraction(str(scale)) + Fraction(1, 2)))
