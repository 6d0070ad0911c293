"""The EXIF and TIFF tags that are kept: orientation, resolution and the capture date."""

import math
import re
import warnings
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime
from typing import Any

from PIL import ExifTags, Image

from hyperinr.io.images.picture import Resolution

Tags = Mapping[str, Any]
"""Values by the names that the EXIF standard gives them."""

_TIMES = ("TimeOriginal", "TimeDigitized", "Time")  # a scanner often writes only the last
DATE_TAGS = tuple(prefix + time for time in _TIMES for prefix in ("Date", "Offset"))
_XMP_DATE = re.compile(rb"""(?:exif:DateTimeOriginal|photoshop:DateCreated)(?:=["']|>)([-+:.\dTZ]+)""")
_UNITS_PER_INCH = {2: 1, 3: 2.54}

# Cameras write faulty tags, and the picture beside them is sound.
warnings.filterwarnings(
    "ignore", "(Possibly c|C)orrupt EXIF|Metadata Warning|Truncated File Read", module="PIL"
)


def parse(block: bytes | None) -> Tags:
    if not block:
        return {}
    holder = Image.Image()
    holder.info["exif"] = block
    return of_image(holder)


def of_image(image: Image.Image) -> Tags:
    """As many as can be read."""
    found: dict[int, Any] = {}
    with suppress(Exception):  # Pillow has no one type for a faulty block
        block = image.getexif()
        found.update(block)
        found.update(block.get_ifd(ExifTags.IFD.Exif))
    return {ExifTags.TAGS[code]: value for code, value in found.items() if code in ExifTags.TAGS}


def orientation(tags: Tags) -> int:
    value = tags.get("Orientation")
    return int(value) if isinstance(value, int) else 1


def resolution(tags: Tags) -> Resolution | None:
    if "XResolution" not in tags:
        return None
    factor = _UNITS_PER_INCH.get(tags.get("ResolutionUnit", 2), math.nan)
    return checked_resolution(*(number(tags.get(f"{axis}Resolution")) * factor for axis in "XY"))


def checked_resolution(across: float, down: float) -> Resolution | None:
    """Writers put 0 or 1 where they know none."""
    is_known = all(0 < value < math.inf for value in (across, down)) and (across, down) != (1, 1)
    return (float(across), float(down)) if is_known else None


def number(value: Any) -> float:
    """A number, its text, or a (numerator, denominator) pair; NaN for anything else."""
    try:
        return value[0] / value[1] if isinstance(value, tuple) else float(value)
    except (ArithmeticError, IndexError, TypeError, ValueError):
        return math.nan


def captured(tags: Tags, xmp: object = None) -> datetime | None:
    """With its time zone, where the file has one."""
    texts = []
    for time in (time for time in _TIMES if f"Date{time}" in tags):
        date = str(tags[f"Date{time}"]).strip("\0 ").replace(":", "-", 2)
        texts += [date + str(tags.get(f"Offset{time}", "")).strip("\0 "), date]
    if isinstance(xmp, bytes) and (match := _XMP_DATE.search(xmp)):
        texts.insert(2 * ("DateTimeOriginal" in tags), match[1].decode())
    for text in texts:
        with suppress(ValueError):  # a camera whose clock is not set writes zeros or blanks
            return datetime.fromisoformat(text).replace(microsecond=0)
    return None


def date_tags(time: datetime) -> dict[int, str]:
    text = time.isoformat(" ", "seconds")
    tags = {ExifTags.Base.DateTimeOriginal.value: text[:19].replace("-", ":")}
    return tags | ({ExifTags.Base.OffsetTimeOriginal.value: text[19:]} if text[19:] else {})


def pack(dpi: Resolution | None, time: datetime | None) -> bytes:
    """A new EXIF block, so that nothing else of the source's can come along. Empty without either."""
    block = Image.Exif()
    if dpi:
        block[ExifTags.Base.XResolution], block[ExifTags.Base.YResolution] = dpi
        block[ExifTags.Base.ResolutionUnit] = 2
    if time:
        block[ExifTags.IFD.Exif] = date_tags(time)
    return block.tobytes() if block else b""
