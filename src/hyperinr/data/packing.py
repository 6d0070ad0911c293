"""Writing what a source collected as a prepared data set, without holding its pixels in memory."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from hyperinr.data.prepared import INPUTS, MANIFEST, SPLITS, UNLABELLED, VERSION, Manifest, hash_content
from hyperinr.errors import HyperinrError
from hyperinr.settings.data import DataSettings


@dataclass(slots=True)
class Entry:
    """One image of a source, or the patches cut from it."""

    name: str
    split: str | None
    """None leaves it out."""
    label: int | np.ndarray = UNLABELLED
    """A class, or a value for each attribute."""
    corners: np.ndarray | None = None
    """(patches, 2) as x, y; None for an image that was not cut."""

    @property
    def count(self) -> int:
        return 1 if self.corners is None else len(self.corners)

    def part_name(self, part: int) -> str:
        return self.name if self.corners is None else "{}@{},{}".format(self.name, *self.corners[part])


class Skip(NamedTuple):
    name: str
    reason: str
    detail: str = ""


@dataclass
class Collection:
    """What a source hands over."""

    entries: Sequence[Entry]
    pixels: Iterable[np.ndarray]
    """For each entry in turn, (count, size, size, 1 or 3) uint8 or uint16."""
    notes: list[str] = field(default_factory=list)
    """Sentences for the report."""
    classes: list[str] = field(default_factory=list)
    attributes: list[str] = field(default_factory=list)
    channels: Literal[1, 3] = 3
    depth: Literal[8, 16] = 8
    skipped: list[Skip] = field(default_factory=list)
    whole: Iterable[tuple[str, np.ndarray]] = ()
    pair_scale: int | None = None
    """With it, the images are targets, whose side is `data.size` rounded down to a multiple of it."""
    inputs: Iterable[np.ndarray] = ()
    """Like `pixels`, but `pair_scale` times smaller."""
    whole_inputs: Iterable[np.ndarray] = ()


def pack(collection: Collection, settings: DataSettings, folder: Path) -> Manifest:
    if unknown := {entry.split for entry in collection.entries} - {*SPLITS, None}:
        raise HyperinrError(f"The source gave the split {unknown.pop()!r}; choose from {', '.join(SPLITS)}.")
    rows = {split: _write_index(collection, split, settings.limit, folder) for split in SPLITS}
    counts = {split: min(len(rows[split]), settings.limit or len(rows[split])) for split in SPLITS}
    scale = collection.pair_scale
    size = settings.size - settings.size % (scale or 1)
    _write_images(collection, collection.pixels, rows, counts, size, folder, "")
    if scale:
        _write_images(collection, collection.inputs, rows, counts, size // scale, folder, INPUTS)
    for number, pixels in enumerate(collection.whole_inputs):
        np.save(folder / f"whole-{number}{INPUTS}.npy", _convert(pixels, collection))
    whole_names: list[str] = []
    for name, pixels in collection.whole:
        np.save(folder / f"whole-{len(whole_names)}.npy", _convert(pixels, collection))
        whole_names.append(name)
    if collection.skipped:
        listing = json.dumps([skip._asdict() for skip in collection.skipped], indent=1, ensure_ascii=False)
        (folder / "skipped.json").write_text(listing, encoding="utf-8")
    manifest = Manifest(
        version=VERSION if scale else 1,
        source=settings.source,
        counts=counts,
        content_hash=hash_content(folder),
        size=size,
        pair_scale=scale,
        channels=collection.channels,
        depth=collection.depth,
        classes=collection.classes,
        attributes=collection.attributes,
        whole_images=whole_names,
        notes=collection.notes,
        skipped=Counter(skip.reason for skip in collection.skipped),
    )
    (folder / MANIFEST).write_text(manifest.model_dump_json(indent=2) + "\n", encoding="utf-8")
    return manifest


def _write_index(collection: Collection, split: str, limit: int | None, folder: Path) -> np.ndarray:
    """Shuffle a split and write its names and labels. Returns each image's row, in order of arrival."""
    entries = [entry for entry in collection.entries if entry.split == split]
    if not entries:
        raise HyperinrError(f"The data have no image for the {split} split.")
    counts = np.array([entry.count for entry in entries])
    owners, starts = np.repeat(np.arange(len(entries)), counts), np.cumsum(counts) - counts
    order = np.random.RandomState(0).permutation(len(owners))  # RandomState's numbers never change
    kept = order[:limit]
    with (folder / f"{split}.names.json").open("w", encoding="utf-8") as file:
        for row, image in enumerate(kept):
            name = entries[owners[image]].part_name(image - starts[owners[image]])
            file.write((",\n" if row else "[\n") + json.dumps(name, ensure_ascii=False))
        file.write("\n]\n")
    if collection.classes or collection.attributes:
        labels = np.array(
            [entry.label for entry in entries], dtype=np.int64 if collection.classes else np.int8
        )
        np.save(folder / f"{split}.labels.npy", labels[owners[kept]])
    return np.argsort(order)


def _write_images(
    collection: Collection,
    pixels: Iterable[np.ndarray],
    rows: dict[str, np.ndarray],
    counts: dict[str, int],
    size: int,
    folder: Path,
    part: str,
) -> None:
    dtype = np.dtype(f"uint{collection.depth}")
    # Plain writes, not a memory map: that would grow in memory, and crash the process on a full disk.
    with ExitStack() as stack:
        files = {split: stack.enter_context((folder / f"{split}{part}.npy").open("wb")) for split in SPLITS}
        starts: dict[str, int] = {}
        for split, file in files.items():
            shape = (counts[split], size, size, collection.channels)
            header = {"descr": dtype.str, "fortran_order": False, "shape": shape}
            np.lib.format.write_array_header_1_0(file, header)
            starts[split] = file.tell()
        next_row: dict[str, Iterator[int]] = {split: map(int, rows[split]) for split in SPLITS}
        for entry, images in zip(collection.entries, pixels, strict=True):
            if entry.split is None:
                continue
            images = _convert(images, collection)
            wanted = (entry.count, size, size, collection.channels), dtype
            if (images.shape, images.dtype) != wanted:  # they would be written over their neighbours
                raise HyperinrError(
                    f"The source gave {entry.name} as {images.shape} {images.dtype}, "
                    f"not {wanted[0]} {wanted[1]}."
                )
            for image in images:
                if (row := next(next_row[entry.split])) < counts[entry.split]:
                    files[entry.split].seek(starts[entry.split] + row * image.nbytes)
                    files[entry.split].write(image.data)


def _convert(pixels: np.ndarray, collection: Collection) -> np.ndarray:
    """Bring (..., C) pixels to the channels and depth of the whole data set."""
    if collection.depth == 16 and pixels.dtype == np.uint8:
        pixels = pixels.astype(np.uint16) * 257
    if pixels.shape[-1] != collection.channels:
        pixels = pixels[..., [0] * collection.channels]
    return np.ascontiguousarray(pixels)
