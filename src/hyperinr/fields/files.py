""".inr files: a field with all that it needs to render. docs/formats.md describes them."""

from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from hyperinr.errors import HyperinrError
from hyperinr.fields.backbone import KINDS, Backbone
from hyperinr.fields.generator import CellGenerator, GeneratorShape
from hyperinr.fields.stored_appearance import pack_appearance, take_appearance
from hyperinr.fields.tiling import cover
from hyperinr.fields.weights import GeneratedWeights, HeldWeights, is_shared
from hyperinr.images.limits import check_size
from hyperinr.storage.tensors import TensorFormat

FORMAT = TensorFormat("field", version=4)


def write_field(path: Path, parts: Mapping[str, Any]) -> None:
    """Save a field's attributes."""
    tensors, header = _pack(parts)
    if not all(tensor.isfinite().all() for tensor in tensors.values()):
        raise HyperinrError(f"The field holds numbers that are not finite, so {path} was not written.")
    FORMAT.write(path, tensors, header)


def count_numbers(parts: Mapping[str, Any]) -> dict[str, int]:
    """How many numbers a saved field keeps: for its images alone, and in all."""
    tensors = _pack(parts)[0]
    own = [tensors[name] for name in tensors.keys() & {"latent", "base", "alpha", "levels"}]
    own += [tensor for name, tensor in tensors.items() if name.startswith("layer.") and not is_shared(tensor)]
    return {
        "image_numbers": sum(tensor.numel() for tensor in own),
        "stored_numbers": sum(tensor.numel() for name, tensor in tensors.items() if name != "profile"),
    }


def _pack(parts: Mapping[str, Any]) -> tuple[dict[str, Tensor], dict[str, Any]]:
    backbone, weights, appearance = parts["backbone"], parts["weights"], parts["appearance"]
    header = {name: parts[name] for name in ("size", "cell", "bound")}
    header["backbone"] = {
        name: getattr(backbone, name) for name in ("kind", "frequency", "lattice", "scales")
    }
    tensors = {
        "fourier": backbone.fourier,
        "zoom": backbone.zoom,
        "base": parts["base"],
        "levels": parts["levels"],
    }

    layers = weights.layers
    if isinstance(weights, GeneratedWeights):
        generator = {
            f"generator.{name}": _compact(value) for name, value in weights.generator.state_dict().items()
        }
        batch, rows, columns = weights.grid
        if 4 * batch * rows * columns * weights.per_cell <= sum(value.nbytes for value in generator.values()):
            layers = weights.window(slice(0, rows), slice(0, columns))  # smaller than what makes them
        else:
            header["generator"] = asdict(weights.generator.shape)
            tensors |= {"latent": weights.latent.half(), **generator}
    tensors |= {f"layer.{index}": layer for index, layer in enumerate(layers)}

    if appearance is not None:
        own, header["appearance"] = pack_appearance(appearance)
        tensors |= own
    return {name: tensor for name, tensor in tensors.items() if tensor is not None}, header


def _compact(tensor: Tensor) -> Tensor:
    """As float16 where that loses nothing."""
    return (
        tensor.half() if tensor.is_floating_point() and torch.equal(tensor.half().float(), tensor) else tensor
    )


def read_field(path: Path, device: torch.device) -> dict[str, Any]:
    """Load a field's attributes."""
    with FORMAT.read(path) as (tensors, header):
        size, cell = (int(header["size"][0]), int(header["size"][1])), header["cell"]
        check_size(*size)
        appearance = take_appearance(tensors, header["appearance"], size) if "appearance" in header else None
        tensors = {
            name: tensor.to(device, torch.float32 if tensor.is_floating_point() else None)
            for name, tensor in tensors.items()
        }
        weights = _read_weights(tensors, header, size)
        grid = (1, 1) if cell is None else cover(size, cell)
        if header["backbone"]["kind"] not in KINDS or weights.grid[1:] != grid:
            raise ValueError("its header does not match its weights")
        return {
            "backbone": Backbone(
                **header["backbone"], fourier=tensors.get("fourier"), zoom=tensors.get("zoom")
            ),
            "weights": weights,
            "size": size,
            "cell": cell,
            "base": tensors.get("base"),
            "bound": float(header["bound"]),
            "appearance": appearance,
            "levels": tensors.get("levels"),
        }


def _read_weights(
    tensors: dict[str, Tensor], header: dict[str, Any], size: tuple[int, int]
) -> HeldWeights | GeneratedWeights:
    layers = [
        tensors[f"layer.{index}"] for index in range(sum(name.startswith("layer.") for name in tensors))
    ]
    if "generator" not in header:
        return HeldWeights(layers)
    with torch.random.fork_rng(devices=[]):  # loading must not move the caller's random numbers
        generator = CellGenerator(GeneratorShape(**header["generator"]))
    generator.load_state_dict(
        {name: tensors[f"generator.{name}"] for name in generator.state_dict()}, assign=True
    )
    generator.requires_grad_(False).to(memory_format=torch.channels_last)
    shape = generator.shape
    if tensors["latent"].shape[1:] != (shape.latent or shape.channels, *cover(size, shape.patch)):
        raise ValueError("its latent does not match its size")
    return GeneratedWeights(layers, generator, tensors["latent"], size)
