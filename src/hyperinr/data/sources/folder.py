"""The folder source: anyone's images, as they lie on a disk or on S3."""

from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import Field

from hyperinr.data.cutting import Cut, Cutting, cut_files, printable, visible_pixels
from hyperinr.data.identity import shared_digests
from hyperinr.data.label_table import TABLE_NAMES, read_label_table
from hyperinr.data.labels import NO_TABLE, Labels, attach_labels
from hyperinr.data.layout import Place, read_layout
from hyperinr.data.listing import is_image, list_images, local_folder
from hyperinr.data.packing import Collection, Skip
from hyperinr.data.pair_names import Pair
from hyperinr.data.pairs import Pairs, find_pairs, read_pair
from hyperinr.data.prepared import SPLITS
from hyperinr.data.sources.source import Source
from hyperinr.data.splitting import assign_splits
from hyperinr.errors import HyperinrError
from hyperinr.io.images.reading import read_picture
from hyperinr.registry import register


@register("folder")
class Folder(Source):
    """Any folder of images. Subfolders or a table give splits, labels and pairs."""

    is_versioned = True

    path: str = Field(min_length=1)
    """The image folder, local or s3://."""
    mode: Literal["patches", "resize"] = "patches"
    """Cut the images into patches at their own resolution, or resize each one's central square."""
    patches: int = Field(16, ge=1, le=4096)
    """Patches from each image; a small image gives fewer."""
    validation_share: float = Field(0.1, gt=0, le=0.45)
    """Part of the images held out for validation, unless there is a validation subfolder."""
    test_share: float = Field(0.1, gt=0, le=0.45)
    """Part of the images held out for testing, unless there is a test subfolder."""
    splits: dict[str, Literal["train", "validation", "test", "skip", "ordinary"]] = Field(
        default_factory=dict
    )
    """What subfolders are, by their paths, where their names leave a doubt or mislead."""
    whole_images: int = Field(4, ge=0, le=1000)
    """Test images that are also kept uncut, when the rest are patches."""
    labels: str | None = Field(None, min_length=1)
    """A table of classes or attributes. By default the folder's labels.csv."""
    label_column: str | None = None
    """Heading of the table's column to use, when several could be meant."""
    pairs: bool = True
    """Whether to take LR and HR folders, and the like, as inputs and their targets."""
    pair_folders: list[str] | None = Field(None, min_length=2, max_length=2)
    """Names of the folders of inputs and of targets, where they are unusual. A `*` stands for anything."""
    pair_scale: int | None = Field(None, ge=2, le=16)
    """The scale of the pairs to take, where the folder holds several."""

    def reads(self, name: str) -> bool:
        return is_image(name) or name.lower() in TABLE_NAMES

    def collect(self, scratch: Path) -> Collection:
        listing = list_images(local_folder(self.path, scratch), self.path, self.labels, own_table=True)
        if self.label_column and not listing.table:
            raise HyperinrError(NO_TABLE)
        found = find_pairs(listing, self.pair_folders) if self.pairs else None
        scale = self._pair_scale(found)
        pairs, strays = found.at(scale) if found and scale else ([], [])
        names = sorted({pair.target for pair in pairs}) or listing.images
        places = read_layout(names, self.splits)
        if found:
            places |= {name: _with_split(places[name], found.splits.get(name, "train")) for name in names}
        labels: Labels = {name: place.label for name, place in places.items() if place.label}
        origin = "the names of the subfolders"
        if listing.table:  # read first, so that a mistake in it costs no time
            table = read_label_table(listing.table, names, self.label_column)
            places |= {name: _with_split(places[name], split) for name, split in table.splits.items()}
            if table.labels is not None:
                labels, origin = table.labels, f"the table {listing.table.name}"
        self._check_training_images(places)

        size = self.size - self.size % (scale or 1)
        cutting = Cutting(size, self.patches if self.mode == "patches" else None, self.whole_images, scale)
        used: list[str] | list[Pair] = [pair for pair in pairs if places[pair.target].split]
        files = cut_files(listing, used or [name for name in names if places[name].split], cutting, scratch)
        files.skipped += strays
        given = [str(places[cut.name].split) for cut in files.cuts]
        digests = shared_digests([cut.identity for cut in files.cuts])
        splits = assign_splits(digests, given, self.validation_share, self.test_share, self.path)
        files.skipped += [
            Skip(name, "outside the split folders") for name in places if not places[name].split
        ]
        files.skipped += [
            Skip(cut.name, "a copy of a held-out image")
            for cut, split in zip(files.cuts, splits, strict=True)
            if not split
        ]

        collection = files.collection(splits, [self._describe(splits, size, scale), *_doubts(files.cuts)])
        if labels or not scale:  # pairs seldom have classes, and need no note of that
            attach_labels(collection, [cut.name for cut in files.cuts], labels, origin)
        if self.mode == "patches":
            tests = {
                one: cut
                for cut, one, split in zip(files.cuts, digests, splits, strict=True)
                if split == "test"
            }
            whole = [tests[digest] for digest in sorted(tests)[: self.whole_images]]
            collection.whole = ((printable(cut.name), _whole(listing.root, cut, scale)[-1]) for cut in whole)
            collection.whole_inputs = (_whole(listing.root, cut, scale)[0] for cut in whole if scale)
        return collection

    def _pair_scale(self, found: Pairs | None) -> int | None:
        if not found:
            if self.pair_scale:
                raise HyperinrError(f"data.pair_scale is set, but {self.path} is not read as pairs.")
            return None
        if len(found.by_scale) > 1 and not self.pair_scale:
            raise HyperinrError(f"{self.path} holds pairs at {found.scales}: choose with data.pair_scale.")
        scale = self.pair_scale or min(found.by_scale)
        if self.mode != "patches":
            raise HyperinrError(
                f"{self.path} holds pairs, which are never resized: set data.mode to patches."
            )
        if self.size < max(2 * scale, 8 + -8 % scale):
            raise HyperinrError(f"A data.size of {self.size} is too small for pairs at {scale}x.")
        return scale

    def _check_training_images(self, places: Mapping[str, Place]) -> None:
        if all(place.split != "train" for place in places.values()):
            raise HyperinrError(
                f"{self.path} has nothing to train on: its images are all held out or skipped, "
                f"as {next(iter(places))} is. Add a train folder, or set data.splits to {{FOLDER: ordinary}}."
            )

    def _describe(self, splits: list[str | None], size: int, scale: int | None) -> str:
        files = Counter(splits)
        made = (
            f"Each gave up to {self.patches} patches of {size} px at its own resolution"
            if self.mode == "patches"
            else f"The central square of each was resized to {self.size} px"
        )
        kind = f"pairs of files at {scale}x" if scale else "files"
        return (
            f"The images come from {len(splits) - files[None]:,} {kind}: {files['train']:,} for training, "
            f"{files['validation']:,} for validation and {files['test']:,} for testing. {made}."
        )


def _whole(root: Path, cut: Cut, scale: int | None) -> list[np.ndarray]:
    """The image, after its input if it has one."""
    pictures = read_pair(root, cut.pair, scale) if cut.pair and scale else [read_picture(root / cut.name)]
    return [visible_pixels(picture) for picture in pictures]


def _doubts(cuts: list[Cut]) -> list[str]:
    unlike = [printable(" and ".join(cut.pair)) for cut in cuts if cut.pair and cut.is_unlike]
    note = (
        f"Check these pairs, whose two images differ in content or brightness ({len(unlike):,} in all): "
        f"{'; '.join(unlike[:5])}."
    )
    return [note] if unlike else []


def _with_split(place: Place, split: str) -> Place:
    """An image is held out if either its folder or the table says so, and a skipped folder stays skipped."""
    return place._replace(split=place.split and max(split, place.split, key=SPLITS.index))
