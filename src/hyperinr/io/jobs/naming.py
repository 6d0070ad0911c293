"""The names of outputs. Each depends on its input's name alone, so adding files renames none."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path

from hyperinr.io.images.folders import IMAGE_SUFFIXES

FIELD_SUFFIX = ".inr"
Naming = Callable[[Path], Path]


def field_name(image: Path) -> Path:
    """a.jpg gives a.jpg.inr."""
    return image.with_name(image.name + FIELD_SUFFIX)


def png_name(image: Path) -> Path:
    """a.png stays, and a.jpg gives a.jpg.png. No two names meet: a.jpg.png gives a.jpg.png.png."""
    if image.suffix.lower() == ".png" and _bare(image) == image.with_suffix(""):
        return image
    return image.with_name(image.name + ".png")


def rendered_name(field: Path) -> Path:
    """a.png.inr gives a.png, and a.jpg.inr gives a.jpg.png."""
    return png_name(field.with_suffix(""))


def pair_up(results: Iterable[Path], references: Iterable[Path]) -> dict[Path, Path]:
    """Each result's reference, by relative path: the same name, `png_name`, or another extension."""
    results, references = set(results), set(references)
    rules: list[tuple[Naming, Naming]] = [(Path, Path), (Path, png_name), (_bare, _bare)]
    pairs: dict[Path, Path] = {}
    # The rule that explains the most files goes first, since a.jpg.png may be a copy or the result of a.jpg.
    while found := max((_matches(results, references, *rule) for rule in rules), key=len):
        pairs |= found
        results -= found.keys()
        references -= set(found.values())
    return dict(sorted(pairs.items()))


def _matches(results: set[Path], references: set[Path], left: Naming, right: Naming) -> dict[Path, Path]:
    by_key = _unambiguous(references, right)
    return {path: by_key[key] for key, path in _unambiguous(results, left).items() if key in by_key}


def _unambiguous(paths: set[Path], key: Naming) -> dict[Path, Path]:
    groups = defaultdict(list)
    for path in paths:
        groups[key(path)].append(path)
    return {name: group[0] for name, group in groups.items() if len(group) == 1}


def _bare(path: Path) -> Path:
    while path.suffix.lower() in IMAGE_SUFFIXES:
        path = path.with_suffix("")
    return path
