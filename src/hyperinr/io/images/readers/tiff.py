"""TIFF, by tifffile: which page is the picture, and what the file says about it."""

import struct
from collections.abc import Iterator
from itertools import islice
from typing import Any, BinaryIO

import numpy as np
from tifffile import FILETYPE, TiffFile, TiffPage, TiffPages

from hyperinr.errors import HyperinrError
from hyperinr.io.images import exif
from hyperinr.io.images.readers import microscopy
from hyperinr.io.images.readers.decoded import DAMAGED, SEVERAL_FRAMES, Decoded
from hyperinr.io.images.readers.tiff_samples import colours_of, stored_samples
from hyperinr.io.images.samples import as_integers

_PAGES_SEARCHED = 64  # previews and masks come early, and a stack may have a million pages
_NEXT_TO_THE_PICTURE = FILETYPE.REDUCEDIMAGE | FILETYPE.MASK
# Sample sizes, places of strips and tiles, palette, extra samples, sample format, JPEG tables, ICC profile.
_ESSENTIAL_TAGS = {258, 273, 279, 324, 325, 320, 338, 339, 347, 34675}


def read(file: BinaryIO, max_pixels: int) -> Decoded:
    with TiffFile(file, name="image") as tiff:
        pages = list(islice(_all_pages(tiff), _PAGES_SEARCHED))
        pictures = [page for page in pages if not page.subfiletype & _NEXT_TO_THE_PICTURE]
        if not pictures and _chain_is_cut(tiff):
            raise HyperinrError(DAMAGED)
        page = (pictures or pages)[0]
        if _ESSENTIAL_TAGS & _listed_tags(page) - {tag.code for tag in page.tags}:
            raise HyperinrError(DAMAGED)  # tifffile skips a tag whose value lies past the end
        decoded = microscopy.composite(page, max_pixels)
        if decoded is None:
            decoded = colours_of(page, max_pixels)
            if len(pictures) > 1 or page.imagedepth > 1 or microscopy.image_count(tiff) > 1:
                decoded.notes.append(SEVERAL_FRAMES)
        _add_mask(decoded, page, pages, max_pixels)
        tags = _tags(page)
        decoded.orientation = exif.orientation(tags)
        decoded.resolution = microscopy.resolution(page) or exif.resolution(tags)
        decoded.captured = exif.captured(tags, page.tags.valueof("XMP"))
        return decoded


def _all_pages(tiff: TiffFile) -> Iterator[TiffPage]:
    """Also those that hang below a preview, where cameras and some scanners put the picture."""
    for entry in tiff.pages:
        page = entry.aspage()
        yield page
        if page.is_reduced and page.subifds:
            yield from (child.aspage() for child in TiffPages(page))


def _chain_is_cut(tiff: TiffFile) -> bool:
    """Whether the last page that was found points to another."""
    tiff.filehandle.seek(tiff.pages.next_page_offset or 0)
    return any(tiff.filehandle.read(tiff.tiff.offsetsize))


def _listed_tags(page: TiffPage) -> set[int]:
    file, layout = page.parent.filehandle, page.parent.tiff
    file.seek(page.offset)
    (count,) = struct.unpack(layout.tagnoformat, file.read(layout.tagnosize))
    entries = file.read(count * layout.tagsize)
    return {code for (code,) in struct.iter_unpack(f"{layout.byteorder}H{layout.tagsize - 2}x", entries)}


def _add_mask(decoded: Decoded, page: TiffPage, pages: list[TiffPage], max_pixels: int) -> None:
    """GIS tools keep transparency on a page of its own, since JPEG tiles cannot hold it."""
    size = decoded.samples.shape[:2]
    for other in pages[pages.index(page) + 1 :]:
        if not other.subfiletype & _NEXT_TO_THE_PICTURE or decoded.samples.shape[2] in (2, 4):
            return
        if other.is_mask and other.shape == size:
            samples = as_integers(decoded.samples)
            alpha = np.zeros(size, samples.dtype)
            alpha[stored_samples(other, max_pixels)[..., 0] > 0] = np.iinfo(samples.dtype).max
            decoded.samples = np.dstack([samples, alpha])


def _tags(page: TiffPage) -> dict[str, Any]:
    names = ("Orientation", "XResolution", "YResolution", "ResolutionUnit", *exif.DATE_TAGS)
    tags = {name: page.tags.valueof(name) for name in names if name in page.tags}
    nested = page.tags.valueof("ExifTag")
    return tags | (nested if isinstance(nested, dict) else {})
