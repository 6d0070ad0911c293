"""Sample images and their error maps, for the page and as picture files."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import to_hex
from PIL import Image, ImageDraw

from hyperinr.evaluation.results import TRUE_IMAGE
from hyperinr.images.picture import Picture

ERROR_COLOURS = colormaps["magma"]  # its brightness rises steadily, so it reads without colour vision
ERROR_RANGE = 0.15
DARK = 0.25
SHEET_TILE = 160
SHEET_GAP = 6
SHEET_HEADING = 22


@dataclass(frozen=True)
class Strip:
    images: list[Picture]
    errors: list[Picture]


@dataclass(frozen=True)
class Gallery:
    strips: dict[str, Strip]
    """By method, the true images first."""
    gain: int
    """How much dark images are brightened."""

    @property
    def largest_error(self) -> float:
        """The error at which the colour scale ends."""
        return ERROR_RANGE / self.gain

    def sheet(self, methods: Sequence[str]) -> Picture:
        """One picture: a row of true images, then for each method a row of results and one of errors."""
        rows = [_sheet_row(TRUE_IMAGE, self.strips[TRUE_IMAGE].images)]
        for method in methods:
            rows.append(_sheet_row(method, self.strips[method].images))
            rows.append(_sheet_row(f"error, 0 to {self.largest_error:.2g}", self.strips[method].errors))
        return Picture(np.vstack(rows))


def make_gallery(samples: Mapping[str, np.ndarray], methods: Sequence[str]) -> Gallery:
    truth = samples[TRUE_IMAGE]
    brightest = float(truth.max())
    gain = int(1 / brightest) if 0 < brightest < DARK else 1  # 12-bit data in 16-bit files would look black
    strips = {TRUE_IMAGE: Strip(_pictures(truth * gain), [])}
    for method in methods:
        result = np.nan_to_num(samples[method])
        error = np.abs(result - truth).mean(-1) * gain / ERROR_RANGE
        strips[method] = Strip(_pictures(result * gain), _pictures(ERROR_COLOURS(error)[..., :3]))
    return Gallery(strips, gain)


def error_scale() -> list[str]:
    """The error maps' colours from none to the largest, for CSS."""
    return [to_hex(colour) for colour in ERROR_COLOURS(np.linspace(0, 1, 9))]


def _pictures(images: np.ndarray) -> list[Picture]:
    return [Picture(image) for image in (images.clip(0, 1) * 255).round().astype(np.uint8)]


def _sheet_row(label: str, pictures: list[Picture]) -> np.ndarray:
    tiles = np.hstack([_sheet_tile(picture) for picture in pictures])
    heading = Image.new("RGB", (tiles.shape[1], SHEET_HEADING), "white")
    ImageDraw.Draw(heading).text((SHEET_GAP // 2, 4), label, fill="black", font_size=15)
    return np.vstack([np.asarray(heading), tiles])


def _sheet_tile(picture: Picture) -> np.ndarray:
    zoom = max(SHEET_TILE // max(picture.size), 1)
    pixels = np.broadcast_to(picture.pixels, (*picture.size, 3)).repeat(zoom, 0).repeat(zoom, 1)
    margin = SHEET_GAP // 2, SHEET_GAP // 2
    return np.pad(pixels, (margin, margin, (0, 0)), constant_values=255)
