"""Small generated image folders."""

import numpy as np
from PIL import Image

from hyperinr.data.prepare import prepare
from hyperinr.data.prepared import SPLITS
from hyperinr.settings.data import DataSettings


def noise(seed, height=16, width=16, channels=3, dtype=np.uint8):
    shape = (height, width, channels)
    return np.random.default_rng(seed).integers(0, np.iinfo(dtype).max, shape, dtype, endpoint=True)


def save(path, pixels, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels.squeeze()).save(path, **options)
    return pixels


def fill(folder, names, first_seed=0, **shape):
    """Write a different image under each name, and return their pixels by name."""
    return {name: save(folder / name, noise(seed, **shape)) for seed, name in enumerate(names, first_seed)}


def shrunk(pixels, scale):
    """Each block's top left pixel, which no kernel of the product's would give."""
    height, width = (side - side % scale for side in pixels.shape[:2])
    return pixels[:height:scale, :width:scale]


def fill_pairs(folder, names, scale=2, inputs="LR/{}", targets="HR/{}", height=48, width=48, **format):
    """Write a different pair under each name, and return the targets' pixels by their paths."""
    written = fill(folder, [targets.format(name) for name in names], height=height, width=width, **format)
    for name, pixels in zip(names, written.values(), strict=True):
        save(folder / inputs.format(name), shrunk(pixels, scale))
    return written


def numbered(count, prefix=""):
    return [f"{prefix}{number}.png" for number in range(count)]


def prepare_folder(folder, output="prepared", **settings):
    settings = {"source": "folder", "size": 16, **settings}
    return prepare(DataSettings(path=str(folder), **settings), folder.with_name(output))


def file_of(name):
    return name.partition("@")[0]


def splits_by_file(data):
    """Fails if the patches of one file are in two splits."""
    pairs = {(file_of(name), split) for split in SPLITS for name in data.names(split)}
    assert len(dict(pairs)) == len(pairs)
    return dict(pairs)


def images_by_name(data):
    return {
        name: image
        for split in SPLITS
        for name, image in zip(data.names(split), data.images(split), strict=True)
    }


def labels_by_file(data):
    return {
        file_of(name): data.manifest.classes[label] if label >= 0 else None
        for split in SPLITS
        for name, label in zip(data.names(split), data.labels(split), strict=True)
    }


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}
