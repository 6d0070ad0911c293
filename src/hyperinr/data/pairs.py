"""Real pairs: low-resolution inputs as they were recorded, each with its target."""

import glob
import logging
from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from hyperinr.data.label_table import read_pair_table
from hyperinr.data.listing import Listing
from hyperinr.data.packing import Skip
from hyperinr.data.pair_names import INPUT, Pair, match_names, scale_marks
from hyperinr.data.prepared import PAIR_SCALES
from hyperinr.errors import HyperinrError
from hyperinr.io.images.picture import Picture
from hyperinr.io.images.reading import read_picture

logger = logging.getLogger(__name__)

Size = tuple[int, int]
Sample = dict[Pair, list[Size]]
MEASURED_PAIRS = 5
NO_PARTNER, WRONG_SIZE = "without a partner", "of the wrong size"
REMEDY = (
    "data.pair_folders names the folders of inputs and targets, and data.pairs=false takes single images."
)


class WrongSize(HyperinrError):
    pass


@dataclass(frozen=True)
class Pairs:
    by_scale: dict[int, list[Pair]]
    strays: list[Skip]
    """The files that are in no pair."""
    splits: dict[str, str]
    """By file, from a table."""

    def at(self, scale: int) -> tuple[list[Pair], list[Skip]]:
        """The pairs of one scale, and the files that are left without a partner."""
        if scale not in self.by_scale:
            raise HyperinrError(f"There are no pairs at {scale}x, only at {self.scales}.")
        alone = sorted({*self.targets} - {pair.target for pair in self.by_scale[scale]})
        lonely = [Skip(name, NO_PARTNER, f"It has no input at {scale}x.") for name in alone]
        return self.by_scale[scale], self.strays + lonely

    @property
    def targets(self) -> list[str]:
        return sorted({pair.target for pairs in self.by_scale.values() for pair in pairs})

    @property
    def scales(self) -> str:
        return ", ".join(f"{scale}x" for scale in self.by_scale)


def find_pairs(listing: Listing, folders: Sequence[str] | None = None, remedy: str = REMEDY) -> Pairs | None:
    """None for a folder of single images. One that plainly means pairs, and has none, is an error."""
    names, splits, strays = listing.images, dict[str, str](), list[Skip]()
    if listing.pair_table and not folders:
        rows, splits, absent = read_pair_table(listing.pair_table, names)
        pairs, is_meant = _inputs_first(listing.root, [Pair(*row) for row in rows]), True
        strays = [Skip(name, "missing", f"Row {row} of the table names it.") for name, row in absent.items()]
    else:
        pairs, roles = match_names(names, folders)
        inputs = [name for name, role in roles.items() if role == INPUT]
        is_most = 4 * len(inputs) >= len(names) or 2 * len(roles) >= len(names)  # few targets may have inputs
        is_meant = bool(folders) or (is_most and 0 < len(inputs) < len(names))
        if not is_meant and 2 * len({name for pair in pairs for name in pair}) < len(names):
            _warn_of_unusual_folders(listing)
            return None
        if not pairs or 2 * len(pairs) < len(inputs):
            alone = min(set(inputs or names) - {pair.input for pair in pairs})
            raise HyperinrError(
                f"Most inputs in {listing.place} have no target of the same name, as {alone} has none. "
                f"A table pairs.csv in the folder can match them. {remedy}"
            )
    used = {name for pair in pairs for name in pair}
    strays += [Skip(name, NO_PARTNER, "It is in no pair.") for name in names if name not in used]

    groups, measured = defaultdict(list), Sample()
    by_scale: dict[int | None, list[Pair]] = defaultdict(list)
    for pair in pairs:
        groups[scale_marks(pair.input)].append(pair)
    for group in groups.values():
        measured |= (sample := _sample(listing.root, group))
        by_scale[_usual_scale(sample)] += group
    odd = by_scale.pop(None, [])
    if not by_scale:
        wrong = (_sizes(pair, *sizes) for pair, sizes in measured.items() if not _scale(*sizes))
        problem = (
            f"The inputs in {listing.place} must be smaller than their targets by one whole factor, from 2 "
            f"to {PAIR_SCALES[-1]}, but {next(wrong, ' or '.join(odd[0]) + ' cannot be read')}."
        )
        if is_meant:
            raise HyperinrError(f"{problem} {remedy}")
        logger.warning(f"Reading single images, though the names suggest pairs. {problem}")
        return None
    _warn_of_rounding(measured)
    if len(by_scale) == 1:  # reading them says what is wrong
        next(iter(by_scale.values())).extend(odd)
    else:
        strays += [Skip(pair.input, WRONG_SIZE, f"It is no whole part of {pair.target}.") for pair in odd]
    for group in () if listing.pair_table and not folders else by_scale.values():
        _check_one_input_each(group)
    return Pairs({scale: sorted(by_scale[scale]) for scale in sorted(filter(None, by_scale))}, strays, splits)


def read_pair(root: Path, pair: Pair, scale: int) -> tuple[Picture, Picture]:
    """The input and the target, less the last rows and columns that the scale leaves over."""
    small, large = (read_picture(root / name) for name in pair)
    if _scale(small.size, large.size) != scale:
        raise WrongSize(f"{_sizes(pair, small.size, large.size)}, but the scale is {scale}.")
    height, width = (min(low, high // scale) for low, high in zip(small.size, large.size, strict=True))
    return cropped(small, height, width), cropped(large, scale * height, scale * width)


def cropped(picture: Picture, height: int, width: int) -> Picture:
    """Its top left corner."""
    alpha = None if picture.alpha is None else picture.alpha[:height, :width]
    return Picture(picture.pixels[:height, :width], alpha)


def in_one_format(pixels: Sequence[np.ndarray]) -> list[np.ndarray]:
    """With the most channels and bits that any of them has."""
    if len(pixels) == 1:
        return list(pixels)
    dtype, channels = np.result_type(*pixels), max(one.shape[2] for one in pixels)
    widened = (one if one.dtype == dtype else one.astype(dtype) * 257 for one in pixels)
    return [np.broadcast_to(one, (*one.shape[:2], channels)) for one in widened]


def look_alike(small: np.ndarray, large: np.ndarray) -> bool:
    """Whether the means of 8x8 blocks agree roughly, as they do through any blur and noise."""
    height, width = (max(side // 8, 1) for side in small.shape[:2])
    rows, columns, scale = len(small) // height, small.shape[1] // width, len(large) // len(small)
    low, high = (
        one[: rows * height * factor, : columns * width * factor]
        .reshape(rows, height * factor, columns, -1)
        .mean(axis=(1, 3))
        / np.iinfo(one.dtype).max
        for one, factor in ((small, 1), (large, scale))
    )
    return bool(np.abs(low - high).mean() <= high.std() / 2 + high.mean() / 10 + 1e-4)


def _scale(small: Size, large: Size) -> int | None:
    """Tools round a size either way where the scale does not divide it."""
    scale = round(max(large) / max(small))
    fits = all(abs(high - scale * low) < scale for low, high in zip(small, large, strict=True))
    return scale if fits and scale in PAIR_SCALES else None


def _sample(root: Path, pairs: list[Pair]) -> Sample:
    sizes = {}
    for pair in pairs[:: max(len(pairs) // MEASURED_PAIRS, 1)][:MEASURED_PAIRS]:
        with suppress(HyperinrError):  # it is named when all are read
            sizes[pair] = [read_picture(root / name).size for name in pair]
    return sizes


def _usual_scale(sample: Sample) -> int | None:
    found = [_scale(*sizes) for sizes in sample.values()]
    scale, count = next(iter(Counter(filter(None, found)).most_common(1)), (None, 0))
    return scale if 2 * count >= len(found) else None


def _inputs_first(root: Path, pairs: list[Pair]) -> list[Pair]:
    """The sizes tell a table's columns apart, whatever their headings."""
    votes = sum(np.sign(first[0] - second[0]) for first, second in _sample(root, pairs).values())
    return [Pair(*pair[::-1]) for pair in pairs] if votes > 0 else pairs


def _warn_of_rounding(sample: Sample) -> None:
    for pair, (small, large) in sample.items():
        if (scale := _scale(small, large)) and large != (scale * small[0], scale * small[1]):
            logger.warning(
                f"{_sizes(pair, small, large)}, which is no exact multiple. Such pairs are cut at the right "
                "and bottom. They misalign if the whole target was resized: crop it before shrinking."
            )
            return


def _warn_of_unusual_folders(listing: Listing) -> None:
    """Two folders such as widefield/ and confocal/ would pass for classes."""
    folders = {name.split("/")[-2] for name in listing.images if "/" in name}
    if len(folders) != 2:
        return
    pairs = _inputs_first(listing.root, match_names(listing.images, sorted(map(glob.escape, folders)))[0])
    if 4 * len(pairs) >= len(listing.images) and (scale := _usual_scale(_sample(listing.root, pairs))):
        logger.warning(
            f"Reading single images, though {' and '.join(pairs[0])} look like a pair at {scale}x. "
            "For pairs, set data.pair_folders to the folders of inputs and targets, or add a table pairs.csv."
        )


def _check_one_input_each(pairs: list[Pair]) -> None:
    inputs: dict[str, str] = {}
    for name, target in pairs:
        if inputs.setdefault(target, name) != name:
            raise HyperinrError(
                f"{target} has two inputs at one scale, {inputs[target]} and {name}. Keep one kind, or list "
                "the pairs in a table pairs.csv. For training, data.pair_folders can choose a folder."
            )


def _sizes(pair: Pair, small: Size, large: Size) -> str:
    return "{0} is {3}x{2} and {1} is {5}x{4}".format(*pair, *small, *large)
