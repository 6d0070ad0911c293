""".inr files: a compressed one, or a field with all that it needs to render. See docs/formats.md."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from hyperinr.errors import HyperinrError, UsageError
from hyperinr.inr.backbones.backbone import Backbone
from hyperinr.inr.field import Field, Size
from hyperinr.inr.grid import GridField
from hyperinr.inr.mlp import Mlp
from hyperinr.inr.one_cell import OneCellField
from hyperinr.inr.residual import ResidualField
from hyperinr.inr.tiling import cover
from hyperinr.inr.weights import GeneratedWeights, HeldWeights, is_shared
from hyperinr.io.atomic import whole_file
from hyperinr.io.compressed_files import MAGIC
from hyperinr.io.images.limits import check_size
from hyperinr.io.stored_appearance import pack_appearance, take_appearance
from hyperinr.io.tensors import TensorFormat
from hyperinr.models.codec.files import code_of, field_of, file_of
from hyperinr.models.codec.quality import quality_of
from hyperinr.models.hypernetwork import Hypernetwork
from hyperinr.models.layers import CellDecoder, DecoderShape

FORMAT = TensorFormat("field", version=4)
OWN_TENSORS = {"latent", "base", "outliers", "alpha", "levels"}

Tensors = dict[str, Tensor]
Header = dict[str, Any]


def write_field(field: Field, path: Path) -> None:
    if code_of(field):
        with whole_file(path) as draft:
            draft.write_bytes(file_of(field))
        return
    tensors, header = _pack(field)
    if not all(tensor.isfinite().all() for tensor in tensors.values()):
        raise HyperinrError(f"The field holds numbers that are not finite, so {path} was not written.")
    FORMAT.write(path, tensors, header)


def describe_field(field: Field) -> dict[str, Any]:
    _, rows, columns = field.weights.grid
    return {
        "images": len(field),
        "width": field.size[1],
        "height": field.size[0],
        "channels": field.channels,
        "backbone": field.mlp.backbone.name,
        "layout": "local" if isinstance(field.network, GridField) else "global",
        "cells": rows * columns,
        "residual": isinstance(field, ResidualField) and field.bound is not None,
        "weights_per_image": field.weight_count,
        **_describe_file(field),
    }


def _describe_file(field: Field) -> dict[str, Any]:
    """A compressed one's model and quality. For another, the numbers of its images alone, and in all."""
    if code := code_of(field[0]):
        return {"model": code.model, "quality": round(quality_of(code.level), 1)}
    tensors = _pack(field)[0]
    own = [tensors[name] for name in tensors.keys() & OWN_TENSORS]
    own += [tensor for name, tensor in tensors.items() if name.startswith("layer.") and not is_shared(tensor)]
    return {
        "image_numbers": sum(tensor.numel() for tensor in own),
        "stored_numbers": sum(tensor.numel() for name, tensor in tensors.items() if name != "profile"),
    }


def _pack(field: Field) -> tuple[Tensors, Header]:
    mlp, network = field.mlp, field.network
    backbone = {"kind": mlp.backbone.name, "settings": mlp.backbone.model_dump(mode="json")}
    tensors, header = _pack_weights(field.weights)
    header |= {"size": field.size, "cell": network.cell if isinstance(network, GridField) else None}
    header["backbone"] = backbone | {"lattice": mlp.lattice, "scales": mlp.scales}
    optional = {"fourier": mlp.matrix, "zoom": mlp.zoom, "levels": field.levels}
    tensors |= {name: tensor for name, tensor in optional.items() if tensor is not None}
    if isinstance(field, ResidualField) and field.bound is not None:
        tensors["base"], header["bound"] = field.base, field.bound
    elif isinstance(field, ResidualField):  # a few hot pixels
        places = field.base.flatten().nonzero()[:, 0]
        tensors |= {"outlier_places": places, "outliers": field.base.flatten()[places]}
    if field.appearance is not None:
        own, header["appearance"] = pack_appearance(field.appearance)
        tensors |= own
    return tensors, header


def _pack_weights(weights: HeldWeights | GeneratedWeights) -> tuple[Tensors, Header]:
    """The latent and its decoder, or the weights if those are smaller or the decoder has no name."""
    (batch, rows, columns), tensors, header = weights.grid, {}, {}
    if isinstance(weights, GeneratedWeights) and isinstance(decoder := weights.decoder, CellDecoder):
        state = {f"generator.{name}": _compact(value) for name, value in decoder.state_dict().items()}
        is_smaller = (
            sum(value.nbytes for value in state.values()) < 4 * batch * rows * columns * weights.per_cell
        )
        if is_smaller and "name" in vars(type(decoder)):
            header = {"generator": {"kind": decoder.name, **asdict(decoder.shape)}}
            tensors = {"latent": weights.latent.half(), **state}
    layers = weights.layers if header else weights.window(slice(0, rows), slice(0, columns))
    return tensors | {f"layer.{index}": layer for index, layer in enumerate(layers)}, header


def _compact(tensor: Tensor) -> Tensor:
    """As float16 where that loses nothing."""
    is_exact = tensor.is_floating_point() and torch.equal(tensor.half().float(), tensor)
    return tensor.half() if is_exact else tensor


def read_field(path: Path, device: torch.device, model: Hypernetwork | None = None) -> Field:
    if not (model is None or isinstance(model, Hypernetwork)):
        raise UsageError("model must be a loaded model: give hyperinr.load(MODEL).")
    if path.is_file():
        with path.open("rb") as file:
            if file.read(len(MAGIC)) == MAGIC:
                return field_of(MAGIC + file.read(), str(path), model)
    with FORMAT.read(path) as (tensors, header):
        size, cell = (int(header["size"][0]), int(header["size"][1])), header["cell"]
        check_size(*size)
        appearance = take_appearance(tensors, header["appearance"], size) if "appearance" in header else None
        tensors = {
            name: tensor.to(device, torch.float32 if tensor.is_floating_point() else None)
            for name, tensor in tensors.items()
        }
        try:
            mlp, weights = _read_mlp(tensors, header["backbone"]), _read_weights(tensors, header, size)
        except UsageError as error:  # such as a missing plugin, which is no damage
            raise HyperinrError(f"Cannot load {path}: {error}.") from error
        if weights.grid[1:] != ((1, 1) if cell is None else cover(size, cell)):
            raise ValueError("its header does not match its weights")
        field = OneCellField(mlp, weights, size) if cell is None else GridField(mlp, weights, size, cell)
        return replace(
            _with_base(field, tensors, header), appearance=appearance, levels=tensors.get("levels")
        )


def _read_mlp(tensors: Tensors, entry: Header) -> Mlp:
    kind = Backbone.registry.find(entry["kind"], "backbone")
    backbone, scales = kind.parse(kind.own_keys(entry.get("settings", entry))), entry.get("scales")
    return Mlp(
        backbone,
        tensors.get("fourier"),
        entry.get("lattice", 0),
        scales and tuple(scales),
        tensors.get("zoom"),
    )


def _read_weights(tensors: Tensors, header: Header, size: Size) -> HeldWeights | GeneratedWeights:
    layers = [
        tensors[f"layer.{index}"] for index in range(sum(name.startswith("layer.") for name in tensors))
    ]
    if "generator" not in header:
        return HeldWeights(layers)
    entry = dict(header["generator"])
    if header["version"] < 4:
        entry["kind"] = (
            "features" if entry.pop("features", False) else "patches" if entry["latent"] else "pixels"
        )
    with torch.random.fork_rng(devices=[]):  # loading must not move the caller's random numbers
        decoder = CellDecoder.registry.find(entry.pop("kind"), "generator")(shape := DecoderShape(**entry))
    decoder.load_state_dict(
        {name: tensors[f"generator.{name}"] for name in decoder.state_dict()}, assign=True
    )
    decoder.requires_grad_(False).to(memory_format=torch.channels_last)
    if tensors["latent"].shape[1:] != (shape.latent or shape.channels, *cover(size, shape.patch)):
        raise ValueError("its latent does not match its size")
    return GeneratedWeights(layers, decoder, tensors["latent"], size)


def _with_base(field: Field, tensors: Tensors, header: Header) -> Field:
    if "base" in tensors:
        return ResidualField(field, tensors["base"], float(header["bound"]))
    if "outliers" in tensors:
        base = tensors["outliers"].new_zeros(len(field), field.channels, *field.size)
        return ResidualField(field, base.put_(tensors["outlier_places"], tensors["outliers"]), bound=None)
    return field
