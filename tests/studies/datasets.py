"""Prepared data sets of given arrays."""

import json

import numpy as np

from hyperinr.data.prepared import MANIFEST, SPLITS, Manifest, PreparedData, hash_content


def smooth_images(count, side, channels=3, dtype=np.uint8, seed=0):
    """(count, side, side, channels) random walks, whose energy lies at low frequencies as a photo's does."""
    walks = np.random.default_rng(seed).normal(size=(count, side, side, channels)).cumsum(1).cumsum(2)
    return ((0.5 + walks / (5 * side)).clip(0, 1) * np.iinfo(dtype).max).round().astype(dtype)


def write_data(
    folder, train, test, *, labels=None, classes=(), attributes=(), names=None, whole=None, notes=()
):
    """The validation split repeats the training split. `labels` is (train, test)."""
    folder.mkdir(parents=True)
    arrays = dict(zip(SPLITS, (train, train, test), strict=True))
    for split, images in arrays.items():
        np.save(folder / f"{split}.npy", images)
        listed = names if names and split == "test" else [f"{i}.png" for i in range(len(images))]
        (folder / f"{split}.names.json").write_text(json.dumps(listed))
        if labels is not None:
            np.save(folder / f"{split}.labels.npy", np.asarray(labels[split == "test"]))
    for number, image in enumerate((whole or {}).values()):
        np.save(folder / f"whole-{number}.npy", image)
    manifest = Manifest(
        source="generated",
        counts={split: len(images) for split, images in arrays.items()},
        content_hash=hash_content(folder),
        size=train.shape[1],
        channels=train.shape[3],
        depth=8 * train.itemsize,
        classes=list(classes),
        attributes=list(attributes),
        whole_images=list(whole or {}),
        notes=list(notes),
        skipped={},
    )
    (folder / MANIFEST).write_text(manifest.model_dump_json())
    return PreparedData.open(folder)
