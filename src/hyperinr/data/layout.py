"""What a folder's subfolders say about its images: their splits and their classes."""

import re
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

SPLIT_WORDS = {
    "train": "train",
    "training": "train",
    "val": "validation",
    "valid": "validation",
    "validation": "validation",
    "dev": "validation",
    "test": "test",
    "testing": "test",
}


class Place(NamedTuple):
    split: str | None
    """"train" for all when there are no split folders; None for an image outside them."""
    label: str | None


def read_layout(names: Sequence[str]) -> dict[str, Place]:
    """The place of each relative file name. Folders that merely wrap all the others mean nothing."""
    folders = {name.rpartition("/")[0] for name in names}
    paths = _unwrap({folder: folder.split("/") if folder else [] for folder in folders})
    splits: dict[str, str | None] = dict.fromkeys(folders, "train")
    if meanings := _split_folders({path[0] for path in paths.values() if path}):
        splits = {folder: meanings.get(path[0]) if path else None for folder, path in paths.items()}
        # An unpacked archive often repeats its name: test/test/cat.
        repeats = all(path[1:2] == path[:1] for folder, path in paths.items() if splits[folder])
        paths = _unwrap(
            {folder: path[1 + repeats :] if splits[folder] else [] for folder, path in paths.items()}
        )
    places = {
        folder: Place(splits[folder], unicodedata.normalize("NFC", path[0]) if path else None)
        for folder, path in paths.items()
    }
    return {name: places[name.rpartition("/")[0]] for name in names}


def _unwrap(paths: dict[str, list[str]]) -> dict[str, list[str]]:
    while len({path[0] for path in paths.values() if path}) == 1:
        paths = {folder: path[1:] for folder, path in paths.items()}
    return paths


def _split_folders(folders: set[str]) -> dict[str, str]:
    """The split that each folder stands for; none where `train` is just a class, beside `bus` and `car`."""
    exact = {folder: SPLIT_WORDS[folder.lower()] for folder in folders if folder.lower() in SPLIT_WORDS}
    # Names such as train2017 count only if every folder has one: "train station" may be a class.
    loose = {
        folder: SPLIT_WORDS[word]
        for folder in folders
        for word in re.findall("[a-z]+", folder.lower())
        if word in SPLIT_WORDS
    }
    meanings = loose if len(loose) == len(folders) else exact
    return meanings if "train" in meanings.values() and len(set(meanings.values())) > 1 else {}
