"""What a folder's subfolders say about its images: their splits and their classes."""

import json
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

from hyperinr.data.split_names import FILLERS, HELD_OUT, may_be_held_out, split_name, splits_among
from hyperinr.errors import HyperinrError

Folder = tuple[str, ...]
STRAY_SHARE = 0.1  # of the images; no more are skipped unasked for lying far from the split folders


class Place(NamedTuple):
    split: str | None
    """"train" for all when there are no split folders; None for an image outside them."""
    label: str | None


class LayoutDoubt(HyperinrError):
    """The names of the folders can be read in two ways. Each of `choices` would settle it."""

    def __init__(self, doubt: str, choices: Mapping[str, Mapping[str, str]]) -> None:
        self.doubt, self.choices = doubt, choices
        ways = (f"{json.dumps(roles, ensure_ascii=False)} {effect}" for effect, roles in choices.items())
        super().__init__(f"{doubt} Set data.splits to {', or to '.join(ways)}.")


def read_layout(names: Sequence[str], given: Mapping[str, str] | None = None) -> dict[str, Place]:
    """The place of each relative file name. `given` is `data.splits`, which overrides the folders' names."""
    counts = Counter(name.rpartition("/")[0] for name in names)
    folders = {folder: tuple(folder.split("/")) if folder else () for folder in counts}
    tree = _Tree({folders[folder]: count for folder, count in counts.items()}, given or {})
    splits = {folder: tree.split_of(path) for folder, path in folders.items()}
    paths = _unwrap(
        {folder: tree.classes_in(path) if splits[folder] else [] for folder, path in folders.items()}
    )
    # Tiny ImageNet keeps its classes in train/, and all the rest in val/images and test/images.
    trained = {path[0] for folder, path in paths.items() if path and splits[folder] == "train"}
    paths = {
        folder: [] if path and path[0].casefold() in FILLERS and path[0] not in trained else path
        for folder, path in paths.items()
    }
    places = {
        folder: Place(splits[folder], unicodedata.normalize("NFC", path[0]) if path else None)
        for folder, path in paths.items()
    }
    return {name: places[name.rpartition("/")[0]] for name in names}


def _unwrap(paths: dict[str, list[str]]) -> dict[str, list[str]]:
    """Folders that merely wrap all the others mean nothing."""
    while len({path[0] for path in paths.values() if path}) == 1:
        paths = {folder: path[1:] for folder, path in paths.items()}
    return paths


class _Tree:
    """The folders, with a role for those that are splits or are skipped. An inner role overrides an outer."""

    def __init__(self, images: Mapping[Folder, int], given: Mapping[str, str]) -> None:
        self.images = images
        self.totals: Counter[Folder] = Counter()
        self.children: dict[Folder, set[str]] = defaultdict(set)
        for folder, count in images.items():
            for depth in range(len(folder) + 1):
                self.totals[folder[:depth]] += count
                self.children[folder[:depth]].update(folder[depth : depth + 1])
        self.given = self._matching(given)
        self.roles = {folder: role for folder, role in self.given.items() if role != "ordinary"}
        self.parents: set[Folder] = set()  # those whose subfolders were found to be splits
        self.suspects: dict[Folder, str] = {}  # named like a split, with no partner beside them
        self._read(())
        self._settle_suspects()
        self._check_strays()

    def split_of(self, folder: Folder) -> str | None:
        owner = self._owner(folder)
        if owner is None:
            return None if self.parents and not self._is_vouched_for(folder) else "train"
        return None if self.roles[owner] == "skip" else self.roles[owner]

    def classes_in(self, folder: Folder) -> list[str]:
        return [name for depth, name in enumerate(folder, 1) if folder[:depth] not in self.roles]

    def _owner(self, folder: Folder) -> Folder | None:
        return next((outer for outer in _upwards(folder) if outer in self.roles), None)

    def _is_vouched_for(self, folder: Folder) -> bool:
        return any(outer in self.given for outer in _upwards(folder))

    def _matching(self, given: Mapping[str, str]) -> dict[Folder, str]:
        roles: dict[Folder, str] = {}
        for pattern in sorted(
            given, key=lambda pattern: "*" not in pattern
        ):  # a whole path has the last word
            parts = tuple(part for part in _composed(pattern).split("/") if part not in ("", "."))
            found = [folder for folder in self.totals if parts and _fits(folder, parts)]
            if not found:
                raise HyperinrError(
                    f"data.splits names {pattern}, but no such subfolder holds images. "
                    "Give its whole path inside the image folder."
                )
            roles |= dict.fromkeys(found, given[pattern])
        return roles

    def _read(self, parent: Folder) -> None:
        """Find the splits at and below `parent`, which is for training as far as is known."""
        names = sorted(self.children[parent])
        free = [name for name in names if (*parent, name) not in self.given]
        stated = {self.roles.get((*parent, name)) for name in names}
        found = splits_among(free, has_train="train" in stated, has_other=not stated.isdisjoint(HELD_OUT))
        self.roles |= {(*parent, name): split for name, split in found.items()}
        if found or ("train" in stated and not stated.isdisjoint(HELD_OUT)):
            self.parents.add(parent)
            self._skip_beside_splits(parent, [name for name in free if name not in found])
        else:
            self._mark_repeat(parent)
            self.suspects |= {
                (*parent, name): split for name in free if (split := self._suspicion(parent, name))
            }
        for name in names:
            folder = (*parent, name)
            if self.roles.get(folder, "train") == "train":
                self._read(folder)
            else:
                self._mark_repeat(folder)

    def _mark_repeat(self, folder: Folder) -> None:
        """An unpacked archive often repeats its name, as in test/test/cat."""
        if folder in self.roles and len(self.children[folder]) == 1:
            (name,) = self.children[folder]
            meaning, inner = split_name(name), (*folder, name)
            if inner not in self.given and (
                name == folder[-1] or (meaning and meaning.split == self.roles[folder])
            ):
                self.roles[inner] = self.roles[folder]
                self._mark_repeat(inner)

    def _skip_beside_splits(self, parent: Folder, names: list[str]) -> None:
        others = [(*parent, name) for name in names]
        found = [
            (*parent, name) for name in sorted(self.children[parent]) if (*parent, name) not in self.given
        ]
        training = [folder for folder in found if self.roles.get(folder) == "train"]
        if training and len(others) > 1 and self._total(others) > self._total(training):
            held = {
                _text(folder): self.roles[folder] for folder in found if self.roles.get(folder) in HELD_OUT
            }
            raise LayoutDoubt(
                f"{_text(training[0])} may be the training split, or a class like {_text(others[0])}.",
                {
                    "to skip the other folders": {_text(training[0]): "train"},
                    "if it is a class": {_text(training[0]): "ordinary", **held},
                },
            )
        self.roles |= dict.fromkeys(others, "skip")

    def _suspicion(self, parent: Folder, name: str) -> str | None:
        folder, siblings, meaning = (*parent, name), self.children[parent], split_name(name)
        if not meaning or folder in self.roles:
            return None
        if may_be_held_out(name, siblings):
            return meaning.split
        # train/cat and train/dog, beside a split of an unknown name or beside a few other pictures
        is_split_like = meaning.split == "train" and not meaning.rest and len(self.children[folder]) > 1
        stands_out = len(siblings) == 2 or 2 * self.totals[folder] > self.totals[parent]
        return "train" if is_split_like and len(siblings) > 1 and stands_out else None

    def _settle_suspects(self) -> None:
        wrappers = {outer for parent in self.parents for outer in _upwards(parent)}
        suspects = {
            folder: split
            for folder, split in self.suspects.items()
            if not (folder in wrappers and self.totals[folder] == self.totals[folder[:-1]])
        }
        # bird/test is what cat/test is, even if there is no bird/train.
        known = {
            (len(folder), folder[-1].casefold()): role
            for folder, role in self.roles.items()
            if role != "skip"
        }
        levels = {len(parent) + 1 for parent in self.parents}
        for folder in list(self.totals):
            role = known.get((len(folder), folder[-1].casefold())) if len(folder) in levels else None
            if role and folder not in self.given and self._owner(folder) is None:
                self.roles[folder] = role
                self._mark_repeat(folder)
        suspects = {folder: split for folder, split in suspects.items() if folder not in self.roles}
        held = {folder for folder, split in suspects.items() if split in HELD_OUT}
        if held and all(not held.isdisjoint(_upwards(folder)) for folder in self.images):
            self.roles |= {folder: suspects[folder] for folder in held}  # nothing else is there to mix up
        elif suspects:
            raise self._doubt_about(held or set(suspects), suspects)

    def _doubt_about(self, folders: set[Folder], splits: Mapping[Folder, str]) -> LayoutDoubt:
        first = min(folders)
        if splits[first] == "train":
            name = _text(first)
            others = [
                _text((*first[:-1], other)) for other in sorted(self.children[first[:-1]] - {first[-1]})
            ]
            choices = {
                f"to hold {others[0]} out": {name: "train", others[0]: "test"},
                "to skip the other folders": {_text((*first[:-1], "*")): "skip", name: "train"},
                "if it is a class": {name: "ordinary"},
            }
            return LayoutDoubt(f"{name} may be the training split, or a class like {others[0]}.", choices)
        alike = [folder for folder in folders if len(folder) == len(first) and folder[-1] == first[-1]]
        name = _text(first if len(alike) == 1 else (*"*" * (len(first) - 1), first[-1]))
        return LayoutDoubt(
            f"{_text(first)} looks like a held-out split, but no training folder matches it.",
            {
                "to hold it out": {name: splits[first]},
                "if it is a class or any other folder": {name: "ordinary"},
            },
        )

    def _check_strays(self) -> None:
        wrappers = {outer for parent in self.parents for outer in _upwards(parent)}
        strays = [
            folder
            for folder in self.images
            if folder not in wrappers and self._owner(folder) is None and not self.split_of(folder)
        ]
        count = sum(self.images[folder] for folder in strays)
        if count > max(1, STRAY_SHARE * self.totals[()]):
            tops = {
                _text([outer for outer in _upwards(folder) if outer not in wrappers][-1]) for folder in strays
            }
            named = sorted(tops) if len(tops) <= 3 else [min(tops)]
            raise LayoutDoubt(
                f"{_text(min(self.parents)) or 'The folder'} has split folders, but {count:,} images lie "
                f"elsewhere, as in {min(tops)}.",
                {
                    "to train on them": dict.fromkeys(named, "ordinary"),
                    "to skip them": dict.fromkeys(named, "skip"),
                },
            )

    def _total(self, folders: list[Folder]) -> int:
        return sum(self.totals[folder] for folder in folders)


def _upwards(folder: Folder) -> list[Folder]:
    """The folder, then each that holds it."""
    return [folder[:depth] for depth in range(len(folder), -1, -1)]


def _fits(folder: Folder, pattern: Folder) -> bool:
    return len(folder) == len(pattern) and all(
        fnmatchcase(_composed(name), part) if "*" in part else _composed(name) == part
        for name, part in zip(folder, pattern, strict=True)
    )


def _composed(name: str) -> str:
    return unicodedata.normalize("NFC", name)


def _text(folder: Folder) -> str:
    return "/".join(folder)
