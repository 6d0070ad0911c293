"""Reading image files on all cores, and cutting or resizing them to the prepared size."""

import logging
import math
import os
import shutil
import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from joblib import Parallel, cpu_count, delayed
from tqdm import tqdm

from hyperinr.data.identity import Identity, identify
from hyperinr.data.listing import Listing, describe_bytes
from hyperinr.data.packing import Collection, Entry, Skip
from hyperinr.data.pair_names import Pair
from hyperinr.data.pairs import WRONG_SIZE, WrongSize, in_one_format, look_alike, read_pair
from hyperinr.data.prepared import INPUTS
from hyperinr.errors import HyperinrError
from hyperinr.io.images.picture import Appearance, Picture
from hyperinr.io.images.reading import read_picture

logger = logging.getLogger(__name__)

BATCH_FILES = 256  # most files in one task
PROCESSES_FROM = 2000  # files; fewer go to threads, which start at once and decode in parallel too

Identify = Callable[[np.ndarray], Identity]


@dataclass(frozen=True)
class Cutting:
    size: int
    patches: int | None = None
    """From each image. None resizes its central square instead."""
    whole_images: int = 0
    """Kept uncut beside the patches."""
    pair_scale: int | None = None
    """Set if the files are pairs. It divides `size`."""


@dataclass(slots=True)
class Cut:
    """What is known of one file once its pixels are in a scratch file."""

    name: str
    identity: Identity
    corners: np.ndarray | None
    channels: int
    depth: int
    is_grey: bool
    is_enlarged: bool
    pair: Pair | None = None
    is_unlike: bool = False
    """Whether its input seems to show something else."""


@dataclass
class CutFiles:
    size: int
    pair_scale: int | None
    cuts: list[Cut] = field(default_factory=list)
    skipped: list[Skip] = field(default_factory=list)
    batches: list[tuple[Path, int]] = field(default_factory=list)
    """Each scratch file, and how many of the cuts it holds."""

    def collection(self, splits: Sequence[str | None], notes: list[str]) -> Collection:
        """One entry for each cut, without labels. A split of None leaves the cut out."""
        pairs = list(zip(self.cuts, splits, strict=True))
        used = [cut for cut, split in pairs if split]
        if enlarged := sum(cut.is_enlarged for cut in used):
            notes = [*notes, f"{enlarged:,} images were smaller than {self.size} px, and were enlarged."]
        return Collection(
            [Entry(printable(cut.name), split, corners=cut.corners) for cut, split in pairs],
            self._pixels(".pixels", self.size),
            notes,
            channels=1 if all(cut.is_grey for cut in used) else 3,
            depth=16 if any(cut.depth == 16 for cut in used) else 8,
            skipped=[Skip(*map(printable, skip)) for skip in self.skipped],
            pair_scale=self.pair_scale,
            inputs=self._pixels(INPUTS, self.size // (self.pair_scale or 1)),
        )

    def _pixels(self, suffix: str, size: int) -> Iterator[np.ndarray]:
        start = 0
        for stem, count in self.batches:
            with (path := stem.with_suffix(suffix)).open("rb") as file:
                for cut in self.cuts[start : start + count]:
                    shape = (1 if cut.corners is None else len(cut.corners), size, size, cut.channels)
                    data = file.read(math.prod(shape) * cut.depth // 8)
                    yield np.frombuffer(data, f"uint{cut.depth}").reshape(shape)
            path.unlink()  # so that the disk never holds the pixels twice
            start += count


def cut_files(
    listing: Listing,
    names: Sequence[str | Pair],
    cutting: Cutting,
    scratch: Path,
    identify: Identify = identify,
) -> CutFiles:
    """Workers write pixels to `scratch` and return a few numbers, so memory does not grow with the pixels."""
    _check_disk(len(names), cutting, scratch)
    cores = cpu_count()  # respects a container's limit
    step = min(BATCH_FILES, math.ceil(len(names) / (8 * cores)))
    paths = {start: scratch / f"{start}.pixels" for start in range(0, len(names), step)}
    tasks = (
        delayed(_cut_batch)(listing.root, names[at : at + step], cutting, path, identify)
        for at, path in paths.items()
    )
    prefer = "processes" if len(names) >= PROCESSES_FROM else "threads"
    workers = {"idle_worker_timeout": 10, "initializer": _end_with_parent, "initargs": (os.getpid(),)}
    results = Parallel(cores, prefer=prefer, return_as="generator", batch_size=1, **workers)(tasks)
    files = CutFiles(cutting.size, cutting.pair_scale)
    with tqdm(total=len(names), desc="Reading", unit=" files", disable=None, leave=False) as progress:
        for path, (cuts, skipped) in zip(paths.values(), results, strict=True):
            files.cuts += cuts
            files.skipped += skipped
            files.batches.append((path, len(cuts)))
            progress.update(len(cuts) + len(skipped))
    if not files.cuts:
        first = files.skipped[0]
        raise HyperinrError(
            printable(
                f"No image in {listing.place} can be used. {first.name} is {first.reason}. {first.detail}"
            )
        )
    return files


def visible_pixels(picture: Picture) -> np.ndarray:
    """The pixels as a network would be given them: without the colour that is hidden under alpha."""
    if picture.alpha is None or picture.alpha.all():
        return picture.pixels
    return Appearance(picture.channels, picture.depth).picture(picture.colour(picture.channels)).pixels


def printable(text: str) -> str:
    """A file name need not be valid Unicode, but JSON must be."""
    return text.encode(errors="backslashreplace").decode()


def _check_disk(files: int, cutting: Cutting, scratch: Path) -> None:
    need, free = files * (cutting.patches or 1) * cutting.size**2 * 3, shutil.disk_usage(scratch).free
    whole = f", plus {cutting.whole_images} uncut images" if cutting.patches else ""
    logger.info(
        f"{files:,} image files need up to {describe_bytes(need)} of disk as 8-bit colour (grey takes a "
        f"third, 16-bit twice as much){whole}; {describe_bytes(free)} is free."
    )
    if files * cutting.size**2 > free:  # even one grey image a file
        raise HyperinrError("The prepared data cannot fit on this disk: free some space, or lower data.size.")


def _end_with_parent(parent: int) -> None:
    """A worker process whose parent was killed would otherwise wait for ever."""

    def watch(main: threading.Thread) -> None:
        while main.is_alive():
            if os.getppid() != parent:
                os._exit(1)
            main.join(1)

    threading.Thread(target=watch, args=[threading.main_thread()]).start()


def _cut_batch(
    root: Path, files: Sequence[str | Pair], cutting: Cutting, scratch_file: Path, identify: Identify
) -> tuple[list[Cut], list[Skip]]:
    cuts, skipped, size, scale = [], [], cutting.size, cutting.pair_scale or 1
    prefix = str(root / "_").removesuffix("_")  # spelt as `root / name` is, which is slower
    with scratch_file.open("wb") as images, scratch_file.with_suffix(INPUTS).open("wb") as inputs:
        for file in files:
            pair, name = (None, file) if isinstance(file, str) else (file, file.target)
            try:
                pictures = read_pair(root, pair, scale) if pair else [read_picture(prefix + name)]
            except HyperinrError as error:
                reason = WRONG_SIZE if isinstance(error, WrongSize) else "unreadable"
                skipped.append(Skip(name, reason, _relative(str(error), root, pair or [name])))
                continue
            is_small = min(pictures[-1].size) < size
            if is_small and cutting.patches:
                detail = "It has {1}x{0} pixels: lower data.size".format(*pictures[-1].size)
                detail += "." if pair else ", or set data.mode to resize."
                skipped.append(Skip(name, f"smaller than a {size} px patch", detail))
                continue
            *small, pixels = both = in_one_format([visible_pixels(picture) for picture in pictures])
            identity, corners = identify(pixels), None
            if cutting.patches:  # on the input's pixels, so that a pair stays aligned
                grid = pixels[::scale, ::scale]
                corners = scale * _choose_corners(grid, size // scale, cutting.patches, identity.digest)
                images.write(_patches(pixels, corners, size))
                inputs.writelines(_patches(one, corners // scale, size // scale) for one in small)
            else:
                images.write(_resize_centre(pixels, size).tobytes())
            is_grey, depth = all(Picture(one).is_grey for one in both), 8 * pixels.itemsize
            is_unlike = bool(pair) and not look_alike(*both)
            cuts.append(
                Cut(name, identity, corners, pixels.shape[2], depth, is_grey, is_small, pair, is_unlike)
            )
    return cuts, skipped


def _relative(message: str, root: Path, names: Sequence[str]) -> str:
    for name in names:
        message = message.replace(str(root / name), name)
    return message


def _patches(pixels: np.ndarray, corners: np.ndarray, size: int) -> bytes:
    return b"".join(pixels[y : y + size, x : x + size].tobytes() for x, y in corners)


def _choose_corners(pixels: np.ndarray, size: int, patches: int, seed: int) -> np.ndarray:
    """(patches or fewer, 2) as x, y: random places, at most one in each square of a quarter of a patch."""
    room = np.array(pixels.shape[1::-1]) - size + 1
    if room.max() == 1:  # the image is one patch
        return np.zeros((1, 2), np.int32)
    stride = max(size // 4, 1)
    columns, rows = -(-room // stride)
    random = np.random.default_rng(seed)
    # Spares replace patches of one flat colour, which teach nothing and would score 100 dB.
    squares = random.choice(columns * rows, min(8 * patches, columns * rows), replace=False)
    starts = np.stack([squares % columns, squares // columns], axis=1) * stride
    candidates = random.integers(starts, np.minimum(starts + stride, room), dtype=np.int32)
    chosen = []
    for number, (x, y) in enumerate(candidates):
        if (pixels[y : y + size, x : x + size] != pixels[y, x]).any():
            chosen.append(number)
            if len(chosen) == patches:
                break
    return candidates[chosen or [0]]


def _resize_centre(pixels: np.ndarray, size: int) -> np.ndarray:
    side = min(pixels.shape[:2])
    top, left = (pixels.shape[0] - side) // 2, (pixels.shape[1] - side) // 2
    square = Picture(pixels[top : top + side, left : left + side])
    if side == size:
        return square.pixels
    from hyperinr.io.images.resizing import resize  # imports torch

    return square.appearance.picture(resize(square.colour(square.channels)[None], (size, size))[0]).pixels
