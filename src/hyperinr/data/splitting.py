"""Splits that follow from each image's own pixels, so that adding images moves none."""

from bisect import bisect_left
from collections.abc import Sequence

from hyperinr.data.prepared import SPLITS
from hyperinr.errors import HyperinrError

DIGESTS = 2**64


def assign_splits(
    digests: Sequence[int], given: Sequence[str], validation_share: float, test_share: float, place: str
) -> list[str | None]:
    """Keep the `given` splits, and take any that is missing out of the training images.

    Equal digests share a split: a copy of an image that a later split holds gets None. Messages name `place`.
    """
    home: dict[int, str] = {}
    for digest, split in zip(digests, given, strict=True):
        home[digest] = max(split, home.get(digest, split), key=SPLITS.index)
    final = home | _hold_out(home, validation_share, test_share, place)
    return [
        final[digest] if home[digest] == split else None for digest, split in zip(digests, given, strict=True)
    ]


def _hold_out(home: dict[int, str], validation_share: float, test_share: float, place: str) -> dict[int, str]:
    """The lowest digests test and the highest validate.

    A small folder gives up its lowest and highest even if they lie outside the shares. New images can
    push those two back into training, but take no image out of the training share.
    """
    pool = sorted(digest for digest, split in home.items() if split == "train")
    present = set(home.values())
    test = validation = 0
    if "test" not in present:
        test = max(1, bisect_left(pool, test_share * DIGESTS))
    if "validation" not in present:
        validation = max(1, len(pool) - bisect_left(pool, (1 - validation_share) * DIGESTS))
    needed = 1 + bool(test) + bool(validation)
    if len(pool) < needed:
        raise HyperinrError(
            f"Training, validation and testing each need an image of their own, so {place} needs at "
            f"least {needed} different usable images to train on and hold out; it has {len(pool)}."
        )
    validation = min(validation, len(pool) - 1 - bool(test))
    test = min(test, len(pool) - 1 - validation)
    return dict.fromkeys(pool[:test], "test") | dict.fromkeys(pool[len(pool) - validation :], "validation")
