"""What an .inr file keeps of its image beside the colours."""

from datetime import datetime
from typing import Any

import torch
from torch import Tensor

from hyperinr.io.images.picture import Appearance


def pack_appearance(appearance: Appearance) -> tuple[dict[str, Tensor], dict[str, Any]]:
    """Tensors, and an entry for the header."""
    tensors = {}
    if appearance.alpha is not None:
        tensors["alpha"] = torch.from_numpy(appearance.alpha.copy())
    if appearance.profile:
        tensors["profile"] = torch.frombuffer(bytearray(appearance.profile), dtype=torch.uint8)
    entry: dict[str, Any] = {"channels": appearance.channels, "depth": appearance.depth}
    if appearance.grey_as_rgb:
        entry["grey_as_rgb"] = True
    if appearance.inches:
        entry["inches"] = list(appearance.inches)
    if appearance.captured:
        entry["captured"] = appearance.captured.isoformat()
    return tensors, entry


def take_appearance(tensors: dict[str, Tensor], entry: dict[str, Any], size: tuple[int, int]) -> Appearance:
    """Removes its own tensors from the file's."""
    alpha = tensors.pop("alpha").numpy().reshape(size) if "alpha" in tensors else None
    profile = tensors.pop("profile").numpy().tobytes() if "profile" in tensors else None
    return Appearance(
        entry["channels"],
        entry["depth"],
        alpha,
        profile,
        grey_as_rgb=entry.get("grey_as_rgb", False),
        inches=tuple(entry["inches"]) if "inches" in entry else None,
        captured=datetime.fromisoformat(entry["captured"]) if "captured" in entry else None,
    )
