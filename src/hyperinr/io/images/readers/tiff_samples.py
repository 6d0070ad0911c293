"""TIFF's many ways to store a page's colours, as grey or RGB and then straight alpha."""

import math
import re

import imagecodecs
import numpy as np
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, TIFF, TiffPage

from hyperinr.errors import HyperinrError
from hyperinr.io.images import colour_spaces, profiles
from hyperinr.io.images.limits import check_size, describe_limit
from hyperinr.io.images.readers.decoded import DAMAGED, Decoded, unsupported
from hyperinr.io.images.samples import as_integers, divide_by_alpha, to_full_range, upright

_COLOUR_SAMPLES: dict[int, int] = {
    PHOTOMETRIC.MINISWHITE: 1,
    PHOTOMETRIC.MINISBLACK: 1,
    PHOTOMETRIC.PALETTE: 1,
    PHOTOMETRIC.MASK: 1,
    PHOTOMETRIC.RGB: 3,
    PHOTOMETRIC.YCBCR: 3,
    PHOTOMETRIC.CIELAB: 3,
    PHOTOMETRIC.ICCLAB: 3,
    PHOTOMETRIC.SEPARATED: 4,
}
_BYTES_PER_PIXEL = 32  # allowed for each pixel of the size limit: four float64 samples, or many bands
_RGB_CODECS = (COMPRESSION.JPEG, COMPRESSION.APERIO_JP2000_RGB, COMPRESSION.JPEG2000, COMPRESSION.WEBP)


def colours_of(page: TiffPage, max_pixels: int) -> Decoded:
    if page.photometric in (PHOTOMETRIC.CFA, PHOTOMETRIC.LINEAR_RAW):
        raise unsupported("a camera raw file")
    if _needs_libtiff(page):
        return Decoded(_by_libtiff(page, max_pixels), page.iccprofile)
    if page.photometric not in _COLOUR_SAMPLES:
        raise unsupported(f"a TIFF in the colour space {getattr(page.photometric, 'name', page.photometric)}")
    count = 3 if _has_rgb_bands(page) else _COLOUR_SAMPLES[page.photometric]
    if count == 4 and (
        page.tags.valueof("InkSet", 1) != 1 or page.samplesperpixel - len(page.extrasamples) != 4
    ):
        raise unsupported("a TIFF with other inks than plain CMYK")
    if page.samplesperpixel < count:  # confocal microscopes call two channels RGB
        count = 1
    stored = stored_samples(page, max_pixels)
    alpha, is_premultiplied = _alpha_sample(page, count)
    kept = stored[..., :count] if alpha is None else stored[..., [*range(count), alpha]]
    if page.photometric == PHOTOMETRIC.PALETTE:
        samples = _look_up(page, kept)
    else:
        samples = _to_grey_or_rgb(page, levels(page, kept), count, is_premultiplied)
    notes = []
    if stored.shape[2] > kept.shape[2]:
        used = "band" if count == 1 else f"{count} bands"
        notes.append(
            f"has {stored.shape[2]} bands: using the first {used}{' and alpha' * (alpha is not None)}"
        )
    return Decoded(samples, page.iccprofile, notes=notes)


def stored_samples(page: TiffPage, max_pixels: int) -> np.ndarray:
    """(H, W, samples) as they are in the file; of a volume, the first slice."""
    if page.compression not in TIFF.DECOMPRESSORS:
        name = getattr(page.compression, "name", f"number {page.compression}")
        raise unsupported(f"a TIFF with the compression {name}")
    _check_page(page, max_pixels)
    # One thread: callers spread files over threads or processes themselves.
    planes = page.asarray(squeeze=False, maxworkers=1)[:, 0]  # (separate samples, H, W, adjacent samples)
    return planes[0] if len(planes) == 1 else np.moveaxis(planes[..., 0], 0, -1)


def levels(page: TiffPage, stored: np.ndarray) -> np.ndarray:
    """8 or 16 bits, where white is the largest value that the page's bits can hold."""
    if stored.dtype.kind == "u" and isinstance(page.bitspersample, int) and page.bitspersample <= 16:
        return to_full_range(stored, 2**page.bitspersample - 1)
    return as_integers(stored)


def _check_page(page: TiffPage, max_pixels: int) -> None:
    check_size(page.imagelength, page.imagewidth, max_pixels)
    if page.dtype is None:
        raise unsupported(f"a TIFF with an unusual type of {page.bitspersample}-bit samples")
    if max(page.size, math.prod(page.chunks)) * page.dtype.itemsize > _BYTES_PER_PIXEL * max_pixels:
        raise HyperinrError(f"Its bands, slices or tiles take it past {describe_limit(max_pixels)}.")
    # Some writers overstate the length of a plain strip; tifffile itself notices when one of those is short.
    if page.compression != COMPRESSION.NONE:
        ends = (offset + length for offset, length in zip(page.dataoffsets, page.databytecounts, strict=True))
        if max(ends) > page.parent.filehandle.size:
            raise HyperinrError(DAMAGED)


def _needs_libtiff(page: TiffPage) -> bool:
    """What tifffile cannot decode, or leaves as luma and chroma."""
    rare = (COMPRESSION.OJPEG, COMPRESSION.SGILOG, COMPRESSION.SGILOG24, COMPRESSION.THUNDERSCAN)
    is_converted = page.compression in _RGB_CODECS and page.planarconfig == 1
    return page.compression in rare or (page.photometric == PHOTOMETRIC.YCBCR and not is_converted)


def _by_libtiff(page: TiffPage, max_pixels: int) -> np.ndarray:
    _check_page(page, max_pixels)
    if page.is_subifd or page.compression == COMPRESSION.APERIO_JP2000_YCBC:
        raise unsupported("a rare kind of YCbCr TIFF")
    page.parent.filehandle.seek(0)
    rgba = imagecodecs.tiff_decode(page.parent.filehandle.read(), page.index, asrgb=True)
    # libtiff applies an orientation's flips but not its swap of the axes, so the flips are taken back.
    flips = (int(page.tags.valueof("Orientation", 1)) - 1) % 4 + 1
    return upright(rgba[..., : 1 if page.samplesperpixel == 1 else 3], flips)


def _has_rgb_bands(page: TiffPage) -> bool:
    """GDAL stores colour of more than 8 bits as grey with extra bands, and names them in a tag of its own."""
    roles = re.findall(r'sample="(\d)" role="colorinterp">(\w+)', str(page.tags.valueof("GDAL_METADATA")))
    return {("1", "Green"), ("2", "Blue")} <= set(roles) and page.samplesperpixel >= 3


def _alpha_sample(page: TiffPage, colours: int) -> tuple[int | None, bool]:
    """Which sample is alpha, and whether the colours are multiplied by it."""
    if not page.extrasamples and colours == 3 and page.samplesperpixel == 4:  # as OpenCV writes RGBA
        return 3, False
    for index, kind in enumerate(page.extrasamples, page.samplesperpixel - len(page.extrasamples)):
        if index >= colours and kind in (EXTRASAMPLE.ASSOCALPHA, EXTRASAMPLE.UNASSALPHA):
            return index, kind == EXTRASAMPLE.ASSOCALPHA
    return None, False


def _to_grey_or_rgb(page: TiffPage, samples: np.ndarray, count: int, is_premultiplied: bool) -> np.ndarray:
    if is_premultiplied:
        divide_by_alpha(samples)
    colours = samples[..., :count]
    if page.photometric == PHOTOMETRIC.MINISWHITE:
        colours = ~colours
    elif page.photometric == PHOTOMETRIC.SEPARATED:
        colours = profiles.cmyk_to_srgb(colours, page.iccprofile)
    elif page.photometric in (PHOTOMETRIC.CIELAB, PHOTOMETRIC.ICCLAB):
        colours = colour_spaces.lab_to_srgb(colours, signed=page.photometric == PHOTOMETRIC.CIELAB)
    else:
        return samples
    return np.dstack([colours, samples[..., count:]])


def _look_up(page: TiffPage, stored: np.ndarray) -> np.ndarray:
    """A palette has 16 bits a channel. Most hold 8-bit colours: times 257, times 256, or as they are."""
    if page.colormap is None:
        raise HyperinrError(DAMAGED)
    palette = page.colormap.T
    high, low = np.divmod(palette, 256)
    if not high.any():
        palette = low.astype(np.uint8)
    elif not low.any() or (low == high).all():
        palette = high.astype(np.uint8)
    if (palette == palette[:, :1]).all():
        palette = palette[:, :1]
    colours = palette[stored[..., 0].astype(np.uint16, copy=False)]
    if stored.shape[2] == 1:
        return colours
    parts = colours, levels(page, stored[..., 1:])
    if parts[0].dtype == parts[1].dtype:
        return np.dstack(parts)
    return np.dstack([part * np.uint16(257 if part.itemsize == 1 else 1) for part in parts])
