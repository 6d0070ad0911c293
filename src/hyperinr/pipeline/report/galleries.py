"""Sample images, error maps and crops, for the page and as picture files."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import to_hex
from PIL import Image, ImageDraw

from hyperinr.evaluation.results import BICUBIC, LANCZOS, TRUE_IMAGE
from hyperinr.io.images.picture import Picture

ERROR_COLOURS = colormaps["magma"]  # its brightness rises steadily, so it reads without colour vision
ERROR_RANGE = 0.15
RESIDUAL_GAIN = 4
DARK = 0.25
CROPS = 3
CROP_SIDE = 64
SHEET_TILE = 160
SHEET_GAP = 6
SHEET_HEADING = 22

Samples = Mapping[str, np.ndarray]
"""By method, (count, height, width, channels) in [0, 1]."""
Plate = dict[str, list[Picture]]
"""The same views of each method, by its name."""


@dataclass(frozen=True)
class Gallery:
    images: Plate
    """The true images first."""
    errors: Plate
    gain: int
    """How much dark images are brightened."""

    @property
    def largest_error(self) -> float:
        """The error at which the colour scale ends."""
        return ERROR_RANGE / self.gain

    def plate(self, methods: Sequence[str]) -> Plate:
        plate = {TRUE_IMAGE: self.images[TRUE_IMAGE]}
        for method in methods:
            plate[method] = self.images[method]
            plate[f"its error, 0 to {self.largest_error:.2g} ({method})"] = self.errors[method]
        return plate


@dataclass(frozen=True)
class Enlarged:
    """One trial of super-resolution."""

    crops: Plate
    mosaics: dict[str, Picture]
    """Each method's samples as one picture, for the slider."""
    gain: int


def make_gallery(samples: Samples, methods: Sequence[str]) -> Gallery:
    truth, gain = samples[TRUE_IMAGE], _brightening(samples)
    errors = {
        method: np.abs(np.nan_to_num(samples[method]) - truth).mean(-1) * gain / ERROR_RANGE
        for method in methods
    }
    return Gallery(
        {method: _pictures(samples[method] * gain) for method in [TRUE_IMAGE, *methods]},
        {method: _pictures(ERROR_COLOURS(error)[..., :3]) for method, error in errors.items()},
        gain,
    )


def make_enlarged(samples: Samples, models: Sequence[str]) -> Enlarged:
    gain = _brightening(samples)
    shown = {method: samples[method] * gain for method in [TRUE_IMAGE, BICUBIC, *models, LANCZOS]}
    mosaics = {method: _mosaic(shown[method]) for method in [BICUBIC, *models]}
    shown |= {residual_of(name): 0.5 + RESIDUAL_GAIN * (shown[name] - shown[BICUBIC]) for name in models}
    windows = [_hardest(error) for error in np.square(shown[BICUBIC] - shown[TRUE_IMAGE])[:CROPS]]
    crops = {
        method: _pictures(np.stack([images[index][window] for index, window in enumerate(windows)]))
        for method, images in shown.items()
    }
    return Enlarged(crops, mosaics, gain)


def residual_of(model: str) -> str:
    return f"residual of {model}"


def make_fits(
    pictures: Samples, edges: Samples, crops: Sequence[tuple[int, int, int, int]], methods: Sequence[str]
) -> Plate:
    """For each method the whole image, its crops and its edges."""
    windows = [np.s_[:, :, :], *(np.s_[:, y : y + height, x : x + width] for x, y, width, height in crops)]
    return {
        method: [
            _pictures(view)[0] for view in [*(pictures[method][part] for part in windows), edges[method]]
        ]
        for method in [TRUE_IMAGE, *methods]
    }


def sheet(plate: Plate) -> Picture:
    """One picture, with a labelled row for each method."""
    side = max(max(picture.size) for pictures in plate.values() for picture in pictures)
    side *= max(SHEET_TILE // side, 1)
    rows = []
    for label, pictures in plate.items():
        tiles = np.hstack([_sheet_tile(picture, side) for picture in pictures])
        heading = Image.new("RGB", (tiles.shape[1], SHEET_HEADING), "white")
        ImageDraw.Draw(heading).text((SHEET_GAP // 2, 4), label, fill="black", font_size=15)
        rows += [np.asarray(heading), tiles]
    return Picture(np.vstack(rows))


def error_scale() -> list[str]:
    """The error maps' colours from none to the largest, for CSS."""
    return [to_hex(colour) for colour in ERROR_COLOURS(np.linspace(0, 1, 9))]


def _brightening(samples: Samples) -> int:
    brightest = float(samples[TRUE_IMAGE].max())
    return int(1 / brightest) if 0 < brightest < DARK else 1  # 12-bit data in 16-bit files would look black


def _hardest(error: np.ndarray) -> tuple[slice, slice]:
    """The crop with the most error; a photo's centre may be blank."""
    tops, lefts = (range(0, max(side - CROP_SIDE, 0) + 1, 16) for side in error.shape[:2])
    windows = [np.s_[top : top + CROP_SIDE, left : left + CROP_SIDE] for top in tops for left in lefts]
    return max(windows, key=lambda window: error[window].sum())


def _pictures(images: np.ndarray) -> list[Picture]:
    return [Picture(image) for image in (np.nan_to_num(images).clip(0, 1) * 255).round().astype(np.uint8)]


def _mosaic(images: np.ndarray) -> Picture:
    rows = 2 if len(images) >= 4 else 1
    columns = len(images) // rows
    grid = np.vstack([np.hstack(list(images[row * columns :][:columns])) for row in range(rows)])
    return _pictures(grid[None])[0]


def _sheet_tile(picture: Picture, side: int) -> np.ndarray:
    zoom = side // max(picture.size)
    pixels = np.broadcast_to(picture.pixels, (*picture.size, 3)).repeat(zoom, 0).repeat(zoom, 1)
    margins = [(SHEET_GAP // 2, SHEET_GAP // 2 + side - length) for length in pixels.shape[:2]]
    return np.pad(pixels, [*margins, (0, 0)], constant_values=255)
