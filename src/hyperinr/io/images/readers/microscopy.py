"""What ImageJ and OME add to a TIFF: channels that are stored as pages, and the size of a pixel."""

import math
from typing import Any
from xml.etree import ElementTree

import numpy as np
from tifffile import PHOTOMETRIC, TiffFile, TiffPage

from hyperinr.io.images import exif
from hyperinr.io.images.picture import Resolution
from hyperinr.io.images.readers.decoded import SEVERAL_FRAMES, Decoded
from hyperinr.io.images.readers.tiff_samples import levels, stored_samples

Channel = tuple[int, np.ndarray]
"""A channel's first page, and its colour at full strength as RGB from 0 to 1."""

_IMAGEJ_COLOURS = np.array([[1, 0, 0], [0, 1, 0], [0, 0, 1], [1, 1, 1], [0, 1, 1], [1, 0, 1], [1, 1, 0]])
_MICRONS = ("micron", "microns", "um", "µm", "μm", r"\u00B5m")  # ImageJ writes the last as six characters
_UNITS_PER_INCH = {"nm": 25.4e6, "mm": 25.4, "cm": 2.54, "m": 0.0254} | dict.fromkeys(_MICRONS, 25_400)


def composite(page: TiffPage, max_pixels: int) -> Decoded | None:
    """The channels added up, each in its colour, if the file says that they are shown so."""
    tiff = page.parent
    if page.photometric != PHOTOMETRIC.MINISBLACK or page.samplesperpixel != 1:
        return None
    channels = _imagej_channels(tiff) or _ome_channels(tiff)
    # A data set may be spread over several files.
    if len(channels) < 2 or max(index for index, _ in channels) >= len(tiff.pages):
        return None
    first = levels(page, stored_samples(page, max_pixels))
    total = np.zeros((*first.shape[:2], 3), np.float32)
    for index, colour in channels:
        plane = tiff.pages[index].aspage()
        total += levels(plane, stored_samples(plane, max_pixels)) * colour.astype(np.float32)
    samples = total.clip(0, np.iinfo(first.dtype).max, out=total).round(out=total).astype(first.dtype)
    notes = [f"has {len(channels)} channels: adding them up in their colours"]
    return Decoded(samples, notes=notes + [SEVERAL_FRAMES] * (len(tiff.pages) > len(channels)))


def image_count(tiff: TiffFile) -> int:
    """ImageJ's largest stacks list only their first page."""
    return (tiff.imagej_metadata or {}).get("images", 1)


def resolution(page: TiffPage) -> Resolution | None:
    pixels = _ome_pixels(page.parent)
    if pixels is not None and {"PhysicalSizeX", "PhysicalSizeY"} <= pixels.attrib.keys():
        across, down = (_ome_resolution(pixels.attrib, f"PhysicalSize{axis}") for axis in "XY")
        return exif.checked_resolution(across, down)
    unit = (page.parent.imagej_metadata or {}).get("unit")
    if unit in _UNITS_PER_INCH:
        across, down = (exif.number(page.tags.valueof(f"{axis}Resolution")) for axis in "XY")
        return exif.checked_resolution(across * _UNITS_PER_INCH[unit], down * _UNITS_PER_INCH[unit])
    return None


def _ome_resolution(attributes: dict[str, str], name: str) -> float:
    size = exif.number(attributes[name])
    return _UNITS_PER_INCH.get(attributes.get(f"{name}Unit", "µm"), math.nan) / size if size else math.nan


def _imagej_channels(tiff: TiffFile) -> list[Channel]:
    settings: dict[str, Any] = tiff.imagej_metadata or {}
    count = settings.get("channels", 1)
    if settings.get("mode") != "composite":
        return []
    tables = np.reshape(settings.get("LUTs", []), (-1, 3, 256))
    colours = tables[..., -1] / 255 if len(tables) >= count else _IMAGEJ_COLOURS
    return list(enumerate(colours[:count]))


def _ome_channels(tiff: TiffFile) -> list[Channel]:
    pixels = _ome_pixels(tiff)
    if pixels is None:
        return []
    colours = [channel.get("Color") for channel in pixels.iterfind("{*}Channel")]
    if len(set(colours)) < 2:  # none are chosen, or all have the default
        return []
    faster = pixels.get("DimensionOrder", "XYCZT")[2:].partition("C")[0]
    step = math.prod(int(pixels.get(f"Size{axis}", 1)) for axis in faster)
    rgba = np.array([int(colour or -1) % 2**32 for colour in colours], ">u4").view(np.uint8).reshape(-1, 4)
    return [(index * step, colour[:3] / 255) for index, colour in enumerate(rgba)]


def _ome_pixels(tiff: TiffFile) -> ElementTree.Element | None:
    if not tiff.ome_metadata:
        return None
    try:
        return ElementTree.fromstring(tiff.ome_metadata).find("{*}Image/{*}Pixels")
    except ElementTree.ParseError:  # the pages are pictures regardless
        return None
