"""What an .inr file keeps of its image beside the colours."""

from typing import Any

import torch
from torch import Tensor

from hyperinr.images.picture import Appearance


def pack_appearance(appearance: Appearance) -> tuple[dict[str, Tensor], dict[str, Any]]:
    """Tensors, and an entry for the header."""
    tensors = {}
    if appearance.alpha is not None:
        tensors["alpha"] = torch.from_numpy(appearance.alpha.copy())
    if appearance.profile:
        tensors["profile"] = torch.frombuffer(bytearray(appearance.profile), dtype=torch.uint8)
    return tensors, {"channels": appearance.channels, "depth": appearance.depth}


def take_appearance(tensors: dict[str, Tensor], entry: dict[str, Any], size: tuple[int, int]) -> Appearance:
    """Removes its own tensors from the file's."""
    alpha = tensors.pop("alpha").numpy().reshape(size) if "alpha" in tensors else None
    profile = tensors.pop("profile").numpy().tobytes() if "profile" in tensors else None
    return Appearance(**entry, alpha=alpha, profile=profile)
