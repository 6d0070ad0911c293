"""The largest image that is read or made."""

from hyperinr.errors import HyperinrError

MAX_PIXELS = 1_000_000_000
MAX_SIDE = 1_000_000


def check_size(height: int, width: int) -> None:
    """Refuse an empty or oversized image. Call this before allocating it."""
    if height < 1 or width < 1:
        raise HyperinrError(f"An image of {width}x{height} has no pixels.")
    if height * width > MAX_PIXELS or max(height, width) > MAX_SIDE:
        raise HyperinrError(
            f"An image of {width}x{height} is past the limit of {MAX_PIXELS // 10**6:,} megapixels "
            f"and {MAX_SIDE:,} pixels a side."
        )
