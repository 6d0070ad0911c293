"""The demo source: patches of the colour photos that ship inside scikit-image and scikit-learn."""

import importlib.util
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from pydantic import field_validator

from hyperinr.data.packing import Collection, Entry
from hyperinr.data.sources.source import Source
from hyperinr.errors import require_extra
from hyperinr.io.images.reading import read_picture
from hyperinr.registry import register

PHOTOS = {
    "astronaut": ("skimage", "data/astronaut.png"),
    "cat": ("skimage", "data/chelsea.png"),
    "coffee": ("skimage", "data/coffee.png"),
    "flower": ("sklearn", "datasets/images/flower.jpg"),
    "galaxies": ("skimage", "data/hubble_deep_field.jpg"),
    "motorcycle": ("skimage", "data/motorcycle_left.png"),
    "palace": ("sklearn", "datasets/images/china.jpg"),
    "rocket": ("skimage", "data/rocket.jpg"),
    "tissue": ("skimage", "data/ihc.png"),
}
TRAINING_PATCHES = 640  # from each photo
HELD_OUT_PATCHES = 32  # from each photo, for validation and again for testing
BLANK_DEVIATION = 6  # of 255: anything reconstructs a flatter patch, which would flatter the mean PSNR


def photo_paths() -> dict[str, Path]:
    """Found without importing either package, which takes a second."""
    require_extra("pipeline", "skimage", "sklearn")
    specs = {name: importlib.util.find_spec(package) for name, (package, _) in PHOTOS.items()}
    return {name: Path(str(spec.origin)).parent / PHOTOS[name][1] for name, spec in specs.items() if spec}


@register("demo")
class Demo(Source):
    """Patches of nine photos, with nothing to download. Its `size` is at most 128."""

    @field_validator("size")
    @classmethod
    def _fits_the_photos(cls, size: int) -> int:
        if size > 128:
            raise ValueError("must be at most 128 for the small demo photos")
        return size

    def other_files(self) -> Iterable[Path]:
        return photo_paths().values()

    def collect(self, scratch: Path) -> Collection:
        size, entries, pixels = self.size, [], []
        for label, (name, path) in enumerate(photo_paths().items()):
            photo = read_picture(path).pixels
            for split, corners in _choose_patches(photo, size, np.random.RandomState(label)).items():
                if corners:
                    entries.append(Entry(name, split, label, np.array(corners)))
                    pixels.append(np.stack([photo[y : y + size, x : x + size] for x, y in corners]))
        notes = [
            f"The images are patches of {len(PHOTOS)} photos that ship inside scikit-image and scikit-learn. "
            "Each photo is split by region, so no pixel is in two splits; near-blank patches are left out.",
            "A patch's class is the photo that it was cut from, "
            "so the probe tells photos apart, not objects.",
        ]
        return Collection(entries, pixels, notes, classes=list(PHOTOS))


def _choose_patches(
    photo: np.ndarray, size: int, random: np.random.RandomState
) -> dict[str, list[tuple[int, int]]]:
    """Hold out some tiles of a grid; training patches lie anywhere that touches none of those."""

    def has_detail(x: int, y: int) -> bool:
        planes = photo[y : y + size, x : x + size].transpose(2, 0, 1).reshape(3, -1)
        return planes.std(axis=1).mean() >= BLANK_DEVIATION

    height, width = photo.shape[:2]
    is_free = np.ones((height - size + 1, width - size + 1), dtype=bool)  # by top left corner
    grid = [(x, y) for y in range(0, is_free.shape[0], size) for x in range(0, is_free.shape[1], size)]
    tiles = [grid[index] for index in random.permutation(len(grid)) if has_detail(*grid[index])]
    held = min(HELD_OUT_PATCHES, len(tiles) // 6)
    for x, y in tiles[: 2 * held]:
        is_free[max(y - size + 1, 0) : y + size, max(x - size + 1, 0) : x + size] = False
    training: list[tuple[int, int]] = []
    for y, x in np.argwhere(is_free)[random.permutation(int(is_free.sum()))]:
        if len(training) == TRAINING_PATCHES:
            break
        if has_detail(x, y):
            training.append((x, y))
    return {"train": training, "validation": tiles[:held], "test": tiles[held : 2 * held]}
