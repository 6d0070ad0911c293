"""The inputs: files cut from scikit-image's photos, and two pipeline projects on them."""

import json
import math
from pathlib import Path

from timing.bench import MODELS

PHOTOS = ("astronaut", "coffee", "chelsea", "rocket")
FILES = {"few": 1_000, "many": 10_000}
"""Folders of 32 px PNGs, with a class for each photo. Each has a project, named FOLDER-study."""
TRAIN_STEPS = {"few": 16, "many": 96}
JPEGS = {"0.12mp.jpg": 120_000, "1.2mp.jpg": 1_200_000, "12mp.jpg": 12_000_000}
SQUARES = (32, 64, 128, 256)
REFINE_STEPS, REFINED_IMAGES = 50, 8


def write_inputs(setup):
    import numpy as np
    from PIL import Image
    from skimage import data

    photos = [getattr(data, name)() for name in PHOTOS]
    for side in SQUARES:
        Image.fromarray(photos[0]).resize((side, side)).save(f"{side}.png")
    # A mosaic at full resolution: more detail in each pixel than a camera gives, so no easier to pack.
    strip = np.hstack([photo[:300] for photo in photos])
    mosaic = np.vstack([np.roll(np.tile(strip, (1, 2, 1)), 313 * row, axis=1) for row in range(10)])
    for name, pixels in JPEGS.items():
        width = round(math.sqrt(setup.amount(pixels) * 4 / 3))
        Image.fromarray(mosaic[: round(width * 3 / 4), :width]).save(name, quality=92)
    random = np.random.default_rng(0)
    for number in range(setup.amount(FILES["many"])):
        name, photo = Path(PHOTOS[number % len(PHOTOS)], f"{number}.png"), photos[number % len(PHOTOS)]
        top, left = random.integers(np.array(photo.shape[:2]) - 32)
        for folder in FILES:
            (folder / name.parent).mkdir(parents=True, exist_ok=True)
        Image.fromarray(photo[top : top + 32, left : left + 32]).save("many" / name, compress_level=1)
        if number < setup.amount(FILES["few"]):
            ("few" / name).hardlink_to("many" / name)
    for folder in FILES:
        _write_project(setup, folder)


def _write_project(setup, folder):
    """The `folder` preset, with short budgets and without LPIPS, which needs a download."""
    from hyperinr.pipeline.params import load_settings, preset_path

    params = load_settings(preset_path("folder")).model_dump(mode="json")
    params["models"] = dict(zip(MODELS[f"{folder}-study"], params["models"].values(), strict=False))
    for model in params["models"].values():
        model["train"] |= {"minutes": None, "steps": setup.amount(TRAIN_STEPS[folder])}
    params["data"] |= {"path": folder, "size": 32, "patches": 1}
    params["lpips"] |= {"backbone": "none"}
    params["refine"] |= {"steps": setup.amount(REFINE_STEPS), "images": REFINED_IMAGES, "compared_images": 1}
    params["fit"] = {"size": 32, "steps": setup.amount(50)}
    Path(f"{folder}-study").mkdir()
    Path(f"{folder}-study", "params.yaml").write_text(json.dumps(params))  # JSON is YAML


def files(folder):
    return sorted(Path(folder).glob("*/*.png"))


def tensors(setup, paths):
    """(batch, 3, height, width) on the device."""
    import numpy as np
    import torch
    from PIL import Image

    pixels = torch.from_numpy(np.stack([np.asarray(Image.open(path).convert("RGB")) for path in paths]))
    return pixels.to(setup.device).permute(0, 3, 1, 2) / 255
