"""Which of the folders that lie side by side are splits, going by their names."""

import re
from collections.abc import Collection
from typing import NamedTuple

HELD_OUT = ("validation", "test")
SPLIT_WORDS = {
    **dict.fromkeys(["train", "training", "trainval", "trn"], "train"),
    **dict.fromkeys(["val", "valid", "validate", "validation", "dev", "eval", "evaluation"], "validation"),
    **dict.fromkeys(["test", "tests", "testing", "holdout", "heldout", "tst"], "test"),
    **dict.fromkeys(["pred", "predict", "prediction", "inference", "unlabeled", "unlabelled"], "skip"),
}
# Words that any split's name may carry, as in training_set or test_images.
FILLERS = (
    "set",
    "sets",
    "data",
    "dataset",
    "split",
    "image",
    "images",
    "img",
    "imgs",
    "photos",
    "my",
    "final",
)
_JOINED = re.compile(f"({'|'.join(SPLIT_WORDS)})({'|'.join(FILLERS)})")
# Without a break, as in gtsrbtest or the Medical Decathlon's imagesTs. A tester is someone, not a split.
_GLUED = re.compile(
    r"(?P<before>.*?)(?P<word>(?i:train(?:ing)?|test(?:ing)?|val(?:id(?:ation)?)?)|(?<=[a-z])T[rs]$)"
    r"(?!(?:e[der]?s?|s|or)$)(?P<after>.*)"
)
_CLASSES = {("test", "tube"), ("test", "tubes")}  # ImageNet's


class SplitName(NamedTuple):
    split: str
    word: str
    rest: tuple[str, ...]
    """The other words that say something: seg for seg_train, and none for train_images or train2017."""


def split_name(name: str) -> SplitName | None:
    """None unless a whole word of the name stands for a split: contest and trainers hold none."""
    words = _words(name)
    found = [word for word in words if word in SPLIT_WORDS]
    splits = {SPLIT_WORDS[word] for word in found}
    if not found or words in _CLASSES or {"train", "test"} <= splits:  # train_test_split holds splits
        return None
    word = min(found, key=lambda word: SPLIT_WORDS[word] != "train")  # train_val is for training
    return SplitName(SPLIT_WORDS[word], word, tuple(other for other in words if other not in found))


def splits_among(
    folders: Collection[str], *, has_train: bool = False, has_other: bool = False
) -> dict[str, str]:
    """The split of each folder that is one. There are none unless training images are set against others.

    The two flags tell of splits beside `folders` that the user has named.
    """
    names = {folder: name for folder in folders if (name := split_name(folder))}
    names |= _glued_names([folder for folder in folders if folder not in names])
    if len(names) < len(folders):
        # "train station" may be a class, so a longer name needs a partner, as seg_train has in seg_test.
        kinds: dict[tuple[str, ...], set[str]] = {}
        for name in names.values():
            kinds.setdefault(name.rest, set()).add(name.split)
        names = {folder: name for folder, name in names.items() if not name.rest or len(kinds[name.rest]) > 1}
    splits = {name.split for name in names.values()}
    if not ((has_train or "train" in splits) and (has_other or splits - {"train"})):
        return {}
    meanings = {folder: name.split for folder, name in names.items()}
    evaluations = [folder for folder, name in names.items() if name.word.startswith("eval")]
    if "test" not in splits:  # eval is for the final figure, unless another folder is
        meanings |= dict.fromkeys(evaluations, "test")
    return meanings


def _glued_names(folders: Collection[str]) -> dict[str, SplitName]:
    """Such a name counts only beside a partner, which contest and interval never have."""
    names = {}
    for folder in folders:
        if match := _GLUED.fullmatch(folder):
            word = {"Tr": "train", "Ts": "test"}.get(match["word"], match["word"].lower())
            rest = (match["before"].lower(), match["after"].lower())
            names[folder] = SplitName(SPLIT_WORDS[word], word, rest)
    training = {name.rest for name in names.values() if name.split == "train"}
    paired = training & {name.rest for name in names.values() if name.split != "train"}
    return {folder: name for folder, name in names.items() if name.rest in paired}


def may_be_held_out(folder: str, siblings: Collection[str]) -> bool:
    """Whether a folder with no training folder beside it still looks like a held-out split."""
    name = split_name(folder)
    if not name or name.split not in HELD_OUT:
        return False
    others = {_words(sibling) for sibling in siblings}
    if name.word == "valid" and any("invalid" in words for words in others):
        return False
    # Words with spaces between them are a title, such as "Val Gardena" or "driving test".
    is_title = name.rest and (" " in folder or name.word == "dev")
    return not is_title or name.rest in others or not others.isdisjoint([("train",), ("training",)])


def _words(name: str) -> tuple[str, ...]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", " ", name).lower()
    spaced = re.sub(r"(hold|held)[ _-]out", r"\1out", spaced)
    words = [
        joined[1] if (joined := _JOINED.fullmatch(word)) else word
        for word in re.findall(r"[^\W\d_]+", spaced)
    ]
    return tuple(word for word in words if word not in FILLERS)
