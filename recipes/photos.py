"""Training images, and random crops of them that are cut on the device."""

import hashlib
import string
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import matplotlib
import numpy as np
import torch
from PIL import Image, ImageDraw, ImageFont

HELD_OUT_ONE_IN = 40
FONTS = sorted(Path(matplotlib.get_data_path(), "fonts", "ttf").glob("DejaVu*[!y].ttf"))


def read_photos(folders, smallest):
    """Training and validation images, as (3, height, width) bytes.

    Photos are also used shrunk, where they are sharper. One image in 30 is a drawn page.
    """
    paths = sorted(path for folder in folders for path in Path(folder).rglob("*.png"))
    held_out = [
        path for path in paths if hashlib.sha256(path.name.encode()).digest()[0] % HELD_OUT_ONE_IN == 0
    ]

    def copies(path):
        photo = Image.open(path).convert("RGB")
        factors = (1, 0.7, 0.5, 0.35, 0.25) if min(photo.size) > 800 else (1, 0.87, 0.7)
        sizes = [[round(side * factor) for side in photo.size] for factor in factors]
        return [
            _as_tensor(photo.resize(size, Image.Resampling.LANCZOS))
            for size in sizes
            if min(size) >= smallest
        ]

    with ThreadPoolExecutor() as pool:
        train = [copy for own in pool.map(copies, sorted({*paths} - {*held_out})) for copy in own]
    train += [_as_tensor(_page(np.random.default_rng(seed))) for seed in range(len(train) // 30)]
    return train, [_as_tensor(Image.open(path).convert("RGB"))[:, :512, :512] for path in held_out]


def _as_tensor(image):
    return torch.from_numpy(np.array(image)).permute(2, 0, 1)


def _page(random, side=512):
    """Flat colours, lines and text, as in screenshots."""

    def colour():
        return tuple(random.integers(-120, 376, random.choice([1, 3])).clip(0, 255).tolist() * 3)[:3]

    def box():
        return np.sort(random.integers(-side // 2, 5 * side // 2, (2, 2)), axis=0).flatten().tolist()

    page = Image.new("RGB", (2 * side, 2 * side), colour())
    draw = ImageDraw.Draw(page)
    for _ in range(random.integers(8)):
        random.choice([draw.rectangle, draw.ellipse])(box(), colour(), colour(), int(random.integers(8)))
        draw.line(random.integers(2 * side, size=4).tolist(), colour(), int(random.integers(2, 8)))
    page = page.reduce(2) if random.random() < 0.6 else page.resize((side, side), Image.Resampling.NEAREST)
    if random.random() < 0.3:  # pixel art
        palette, count = (
            np.array([colour() for _ in range(random.integers(2, 6))], np.uint8),
            random.integers(24, 200),
        )
        art = Image.fromarray(palette[random.integers(len(palette), size=(count, count))])
        page.paste(
            art.resize((200, 200), Image.Resampling.NEAREST), random.integers(side - 200, size=2).tolist()
        )
    top, letters, ink = 0, list(3 * string.ascii_lowercase + string.printable[:72] + 20 * " "), colour()
    while (top := top + (size := int(12 * 5 ** random.random()))) < side:
        font = ImageFont.truetype(random.choice(FONTS), size)
        ImageDraw.Draw(page).text(
            (random.integers(-50, 200), top - size), "".join(random.choice(letters, 60)), ink, font
        )
        top += int(random.integers(size // 4, size))
    return page


class Atlas:
    """Images of any sizes in one tensor, so that a CUDA graph can cut crops from them."""

    def __init__(self, images, device):
        self.pixels = torch.cat([image.to(device).flatten(1).T for image in images])
        self.sizes = torch.tensor([image.shape[1:] for image in images], device=device)
        self.starts = self.sizes.prod(dim=1).cumsum(0) - self.sizes.prod(dim=1)
        weights = self.sizes.prod(dim=1).float() ** 0.8
        self.chances = weights.cumsum(0) / weights.sum()

    def draw(self, count, side):
        """Images, and the corners of crops in them. Of two crops, that with more detail is taken."""
        device = self.pixels.device
        images = torch.searchsorted(self.chances[:-1], torch.rand(2 * count, device=device))
        corners = (torch.rand(2 * count, 2, device=device) * (self.sizes[images] - side + 0.99)).long()
        detail = self.cut(images, corners, side, stride=4).diff(dim=3).abs().mean(dim=(1, 2, 3))
        chosen = torch.arange(count, device=device) + count * (detail[count:] > detail[:count])
        return images[chosen], corners[chosen]

    def cut(self, images, corners, side, turns=None, stride=1):
        """(count, 3, side, side) in [0, 1]. `turns` is (count, 3): two mirrorings and a transposition."""
        steps = torch.arange(0, side, stride, device=images.device).expand(len(images), 2, -1)
        if turns is not None:
            steps = steps.where(turns[:, :2, None], side - 1 - steps)
        rows, columns = (corners[..., None] + steps).unbind(1)
        rows = self.starts[images, None] + rows * self.sizes[images, 1:]
        places = rows[:, :, None] + columns[:, None]
        if turns is not None:
            places = places.where(turns[:, 2, None, None], places.mT)
        return self.pixels[places].permute(0, 3, 1, 2) / 255


def coin(count, device, chance=0.5):
    return torch.rand(count, device=device) < chance


def recoloured(*batches):
    """A few images get other hues, and a few none, alike in each batch."""
    shape, device = (len(batches[0]), 1, 1, 1), batches[0].device
    is_swapped, is_rolled, is_grey = (coin(shape, device, chance) for chance in (0.1, 0.05, 0.04))

    def change(images):
        images = images.flip(1).where(is_swapped, images)
        images = images.roll(1, 1).where(is_rolled, images)
        return images[:, 1:2].where(is_grey, images)

    return [change(images) for images in batches]
