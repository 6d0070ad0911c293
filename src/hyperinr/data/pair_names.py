"""Which files are low-resolution inputs, and which are their targets, going by their names."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from difflib import SequenceMatcher
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import NamedTuple

from hyperinr.data.split_names import split_name

INPUT, TARGET = "input", "target"
PLAIN = {INPUT: r"lr(?:s|bicx?|x)?|low ?res(?:olution)?", TARGET: r"hrs?|hi(?:gh)? ?res(?:olution)?"}
# These may also name classes, so only the images' sizes prove them.
VAGUE = {INPUT: r"lq|low|inputs?|degraded", TARGET: r"hq|gt(?:mod)?|high|targets?|ground ?truth"}
ROLE_WORD = re.compile(rf"\b(?:{'|'.join([*PLAIN.values(), *VAGUE.values()])})(?![^\W\d])")
SCALE_FOLDER = re.compile(r"x\d\d?\b|\b\d\d?x\b")
# As in DIV2K's 0001x2 and 0001x4m, and RealSR's 001_LR2.
SCALE_SUFFIX = re.compile(r"(?:x\d\d?(?:[a-z]\d?)?|\b\d\d?x|(?<=\blr)\d)(?=(?: lr)?$)")
ANY_SCALE = re.compile(r"x\d|\dx")


class Pair(NamedTuple):
    input: str
    target: str


class _Name(NamedTuple):
    role: str | None
    is_plain: bool
    """Whether a folder leaves no doubt of the role."""
    keys: list[tuple[str, ...]]
    """What partners share: the path less its role, then also less its scale's folder, then its suffix."""


def match_names(names: Sequence[str], folders: Sequence[str] | None) -> tuple[list[Pair], dict[str, str]]:
    """The pairs among relative file names, and the role of each file whose folder plainly names one.

    `folders` are patterns for the folders of inputs and of targets, in place of the usual words.
    """
    if not (folders or any(map(_has_a_clue, {part for name in names for part in name.split("/")}))):
        return [], {}
    parsed = {name: _parse(name, tuple(folders or ())) for name in names}
    targets = defaultdict(list)
    for name, (role, _, keys) in parsed.items():
        if role != INPUT:
            targets[keys[0]].append(name)
    pairs = []
    for name, (role, _, keys) in parsed.items():
        tried = keys if role == INPUT else [key for key in keys if key != keys[0] and not role]
        found = next((targets[key] for key in tried if key in targets), [])
        if target := _most_alike(name, found):
            pairs.append(Pair(name, target))
    return pairs, {name: role for name, (role, is_plain, _) in parsed.items() if role and is_plain}


def scale_marks(name: str) -> tuple[str, ...]:
    """The same for the inputs of one scale, where a folder holds several."""
    folder, _, file = name.rpartition("/")
    return *SCALE_FOLDER.findall(_words(folder)), *SCALE_SUFFIX.findall(_words(file.rpartition(".")[0]))


def _has_a_clue(part: str) -> bool:
    """Whether a folder's or file's name may give a role or a scale. Most do not, which this tells quickly."""
    words = _words(part)
    return bool(ROLE_WORD.search(words) or ANY_SCALE.search(words))


def _parse(name: str, patterns: tuple[str, ...]) -> _Name:
    *folders, file = name.split("/")
    stem = _words(file.rpartition(".")[0])
    # The innermost plain folder decides, then the file's own name, and vague words last.
    plain = [(at, role) for at, folder in enumerate(folders) if (role := _folder_role(folder, patterns))]
    clues: list[tuple[int | None, str | None]] = [*plain[::-1]]
    if not patterns:
        vague = [(at, _role(_words(folder), is_plain=False)) for at, folder in enumerate(folders)]
        clues += [(None, _role(stem, is_plain=True)), *vague[::-1], (None, _role(stem, is_plain=False))]
    place, role = next((clue for clue in clues if clue[1]), (None, None))
    # Of a folder such as DIV2K_train_HR, only the split counts.
    path = [_split(folder) if at == place else _words(folder) for at, folder in enumerate(folders)]
    unscaled = [folder for folder in path if not SCALE_FOLDER.search(folder)]
    forms = [(path, stem), (path, SCALE_SUFFIX.sub("", stem))]
    forms += [(unscaled, short) for _, short in forms]
    keys = [(*filter(None, outer), " ".join(ROLE_WORD.sub("", short).split())) for outer, short in forms]
    return _Name(role, bool(plain), keys)


def _folder_role(folder: str, patterns: tuple[str, ...]) -> str | None:
    if not patterns:
        return _role(_words(folder), is_plain=True)
    return next((role for role, one in zip(PLAIN, patterns, strict=True) if fnmatchcase(folder, one)), None)


@lru_cache(maxsize=4096)
def _role(words: str, *, is_plain: bool) -> str | None:
    spellings = PLAIN if is_plain else VAGUE
    found = [role for role, word in spellings.items() if re.search(rf"\b(?:{word})(?![^\W\d])", words)]
    return found[0] if len(found) == 1 else None  # LR_HR_pairs is neither


@lru_cache(maxsize=4096)
def _split(folder: str) -> str:
    return name.split if (name := split_name(folder)) else ""


@lru_cache(maxsize=4096)
def _words(name: str) -> str:
    spaced = re.sub(r"(?<=[a-z\d])(?=[LH][RQ])", " ", unicodedata.normalize("NFC", name))  # trainLR, not 24hr
    return " ".join(re.findall(r"[^\W_]+", spaced.casefold()))


def _most_alike(name: str, others: list[str]) -> str | None:
    """LR/a.png belongs to HR/a.png and not to HR/a.jpg. None in a tie."""
    if len(others) < 2:
        return others[0] if others else None
    *_, second, first = sorted((SequenceMatcher(None, name, other).ratio(), other) for other in others)
    return first[1] if first[0] > second[0] else None
