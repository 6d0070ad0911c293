"""Sample images, for the page and as picture files."""

from collections.abc import Mapping

import numpy as np
from PIL import Image, ImageDraw

from hyperinr.io.images.picture import Picture
from hyperinr.metrics.scores import TRUE_IMAGE

DARK = 0.25
SHEET_TILE = 160
SHEET_GAP = 6
SHEET_HEADING = 22

Samples = Mapping[str, np.ndarray]
"""By method, (count, height, width, channels) in [0, 1]."""
Plate = dict[str, list[Picture]]
"""The same views of each method, by its name."""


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


def brightening(samples: Samples) -> int:
    brightest = float(samples[TRUE_IMAGE].max())
    return int(1 / brightest) if 0 < brightest < DARK else 1  # 12-bit data in 16-bit files would look black


def as_pictures(images: np.ndarray) -> list[Picture]:
    return [Picture(image) for image in (np.nan_to_num(images).clip(0, 1) * 255).round().astype(np.uint8)]


def _sheet_tile(picture: Picture, side: int) -> np.ndarray:
    zoom = side // max(picture.size)
    pixels = np.broadcast_to(picture.pixels, (*picture.size, 3)).repeat(zoom, 0).repeat(zoom, 1)
    margins = [(SHEET_GAP // 2, SHEET_GAP // 2 + side - length) for length in pixels.shape[:2]]
    return np.pad(pixels, [*margins, (0, 0)], constant_values=255)
