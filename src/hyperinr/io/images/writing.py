"""Pictures as files: which format holds what, and the refusal of one that would lose something."""

import io
from dataclasses import dataclass, replace
from pathlib import Path

from hyperinr.errors import HyperinrError, UsageError, trying_to
from hyperinr.io.atomic import whole_file
from hyperinr.io.images import profiles, writers
from hyperinr.io.images.limits import MAX_SIDE, check_size
from hyperinr.io.images.picture import Appearance, Picture
from hyperinr.io.places import Place


@dataclass(frozen=True)
class Format:
    """What a file format can hold."""

    name: str
    write: writers.Writer
    depth: int = 8
    alpha: bool = False
    profile: bool = False
    grey: bool = True
    max_side: int = MAX_SIDE


_TIFF = Format("TIFF", writers.tiff, 16, alpha=True, profile=True)
_JPEG = Format("JPEG", writers.jpeg, profile=True, max_side=65_500)
FORMATS = {
    ".png": Format("PNG", writers.png, 16, alpha=True, profile=True),
    ".tif": _TIFF,
    ".tiff": _TIFF,
    ".jpg": _JPEG,
    ".jpeg": _JPEG,
    ".webp": Format("WebP", writers.webp, alpha=True, profile=True, grey=False, max_side=16_383),
    ".bmp": Format("BMP", writers.bmp),
    ".gif": Format("GIF", writers.gif, max_side=65_535),
}


def format_of(path: Place) -> Format:
    """The format that the extension names."""
    if path.suffix.lower() not in FORMATS:
        raise UsageError(f"Cannot write {path}: the name must end in one of {', '.join(FORMATS)}.")
    return FORMATS[path.suffix.lower()]


def check_writable(appearance: Appearance, size: tuple[int, int], path: Place) -> None:
    """Refuse a format that would lose something. This is quick, so call it before computing the picture."""
    check_size(*size)
    target, alpha, profile = format_of(path), appearance.alpha, appearance.profile
    if appearance.depth > target.depth:
        lost = "16 bits"
    elif alpha is not None and not target.alpha and alpha.min() < 2**appearance.depth - 1:
        lost = "alpha (transparency)"
    elif profile and not _holds_profile(target, appearance.channels) and not profiles.is_srgb(profile):
        lost = "colour profile"
    elif max(size) > target.max_side:
        lost = f"{max(size):,} pixels a side"
    else:
        return
    raise HyperinrError(
        f"Cannot write {path}: {target.name} cannot hold the image's {lost}. Use .png or .tif."
    )


def _holds_profile(target: Format, channels: int) -> bool:
    return target.profile and (target.grey or channels == 3)


def write_picture(picture: Picture, path: Path | str) -> None:
    """Write the format that the extension names. The file appears whole or not at all."""
    path = Path(path)
    check_writable(picture.appearance, picture.size, path)
    target = format_of(path)
    picture = replace(
        picture,
        alpha=picture.alpha if target.alpha else None,
        profile=picture.profile if _holds_profile(target, picture.channels) else None,
    )
    with trying_to("write", path), whole_file(path, durable=False) as draft, draft.open("wb") as file:
        target.write(picture, file)


def encode_png(picture: Picture) -> bytes:
    """The bytes of a PNG file."""
    check_size(*picture.size)
    file = io.BytesIO()
    writers.png(picture, file)
    return file.getvalue()
