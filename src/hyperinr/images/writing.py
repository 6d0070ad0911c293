"""Pictures as files. A file gets the pixels, the alpha and the colour profile, and no other metadata."""

import io
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import OpenImageIO as oiio
from PIL import Image

from hyperinr.errors import HyperinrError, UsageError
from hyperinr.images import profiles
from hyperinr.images.library import scratch_path, straight_alpha
from hyperinr.images.limits import MAX_SIDE, check_size
from hyperinr.images.picture import Appearance, Picture
from hyperinr.images.reading import PNG_END, read_picture
from hyperinr.storage.atomic import whole_file
from hyperinr.storage.paths import utf8_name


@dataclass(frozen=True)
class Format:
    """What a file format can hold."""

    name: str
    depth: int = 8
    alpha: bool = False
    profile: bool = False
    grey: bool = True
    max_side: int = MAX_SIDE
    options: dict[str, str | int] = field(default_factory=dict)


_PAETH_FILTER = 128  # with light compression: five times as fast as the default, for files a tenth larger
_PNG = Format(
    "PNG", 16, alpha=True, profile=True, options={"png:compressionLevel": 2, "png:filter": _PAETH_FILTER}
)
_TIFF = Format("TIFF", 16, alpha=True, profile=True, options={"compression": "zip:2", "tiff:write_exif": 0})
_JPEG = Format("JPEG", profile=True, max_side=65_500, options={"quality": 95, "subsampling": "4:4:4"})
_WEBP = Format(
    "WebP",
    alpha=True,
    profile=True,
    grey=False,
    max_side=16_383,
    options={"lossless": True, "exact": True, "method": 1},
)
# A large PNG is nearly always a photo. The filter "up" with run lengths packs one as well in 2/3 of the time.
LARGE_PIXELS = 10_000_000
_LARGE_PNG_OPTIONS: dict[str, str | int] = {"png:filter": 32, "compression": "rle"}
FORMATS = {
    ".png": _PNG,
    ".tif": _TIFF,
    ".tiff": _TIFF,
    ".jpg": _JPEG,
    ".jpeg": _JPEG,
    ".webp": _WEBP,
    ".bmp": Format("BMP"),
    ".gif": Format("GIF", max_side=65_535),
}


def format_of(path: Path) -> Format:
    """The format that the extension names."""
    if path.suffix.lower() not in FORMATS:
        raise UsageError(f"Cannot write {path}: the name must end in one of {', '.join(FORMATS)}.")
    return FORMATS[path.suffix.lower()]


def check_writable(appearance: Appearance, size: tuple[int, int], path: Path) -> None:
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
    samples = picture.pixels
    if picture.alpha is not None and target.alpha:
        samples = np.dstack([samples, picture.alpha])
    profile = picture.profile if _holds_profile(target, picture.channels) else None
    write = _write_deep if target.depth == 16 else _write_8_bit
    try:
        with whole_file(path, durable=False) as draft:
            write(np.ascontiguousarray(samples), profile, target, draft)
    except OSError as error:
        raise HyperinrError(f"Cannot write {path}: {error.strerror or error}.") from error


def _write_deep(samples: np.ndarray, profile: bytes | None, target: Format, path: Path) -> None:
    height, width, channels = samples.shape
    spec = straight_alpha(oiio.ImageSpec(width, height, channels, samples.dtype.name))
    if target is _PNG:
        spec.attribute("oiio:ColorSpace", "unknown")  # or it claims to be sRGB, even beside a profile
    if channels == 2:
        spec.channelnames, spec.alpha_channel = ("Y", "A"), 1
    if profile:
        spec.attribute("ICCProfile", f"uint8[{len(profile)}]", np.frombuffer(profile, np.uint8))
    is_large_png = target is _PNG and height * width > LARGE_PIXELS
    for key, value in (target.options | (_LARGE_PNG_OPTIONS if is_large_png else {})).items():
        spec.attribute(key, value)
    with utf8_name(path) as name:
        file = oiio.ImageOutput.create(target.name.lower())
        assert file is not None  # both formats are built in
        is_written = file.open(name, spec) and file.write_image(samples)
        if not (file.close() and is_written) or file.has_error:
            cause = file.geterror().partition("\n")[0].replace(name, "the file")
            path.touch()  # where this fails too, it names the cause better than the library does
            raise OSError(cause)
    if not _is_complete(path, target):
        raise OSError("it was cut short, so the disk may be full")


def _is_complete(path: Path, target: Format) -> bool:
    """The library misses it when the disk refuses the last bytes of a PNG or the last strip of a TIFF."""
    if target is _PNG:
        with path.open("rb") as file:
            file.seek(max(0, path.stat().st_size - len(PNG_END)))
            return file.read() == PNG_END
    try:
        read_picture(path)
    except HyperinrError:
        return False
    return True


def _write_8_bit(samples: np.ndarray, profile: bytes | None, target: Format, path: Path) -> None:
    """By Pillow: OpenImageIO's JPEG writer garbles long profiles, and ends the process on a full disk."""
    image = Image.fromarray(samples[..., 0] if samples.shape[2] == 1 else samples)
    data = io.BytesIO()
    image.save(data, target.name, icc_profile=profile, **target.options)
    path.write_bytes(data.getbuffer())


def encode_png(picture: Picture) -> bytes:
    """The bytes of a PNG file."""
    with scratch_path() as path:
        write_picture(picture, path)
        return path.read_bytes()
