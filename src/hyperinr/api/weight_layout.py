"""What a reader needs beside a row of generated weights to rebuild that image's INR."""

import json

import numpy as np
import torch

from hyperinr.inr.grid import GridField
from hyperinr.inr.weights import is_shared
from hyperinr.models.hypernetwork import Hypernetwork


@torch.no_grad()
def weight_layout(model: Hypernetwork, size: tuple[int, int], length: int) -> dict[str, np.ndarray]:
    """For images of `size`. Empty if rows of `length` numbers are pooled, since those hold no INR."""
    field = model.generate(torch.zeros(1, *model.latent_shape(size)), size)
    if field.weight_count != length:
        return {}
    layers, backbone = field.weights.window(slice(0, 1), slice(0, 1)), field.mlp.backbone
    tensors = {f"shared_{index}": layer for index, layer in enumerate(layers) if is_shared(layer)}
    if field.mlp.matrix is not None:
        tensors["fourier"] = field.mlp.matrix
    return {
        "backbone": np.array(json.dumps({"kind": backbone.name, **backbone.model_dump(mode="json")})),
        "layer_shapes": np.array([layer.shape[-2:] for layer in layers]),
        "frequencies": np.array(field.mlp.omegas(len(layers))),
        "grid": np.array(field.weights.grid[1:]),
        "cell": np.array(field.cell if isinstance(field, GridField) else 0),
        "levels": np.array([0, 1] if field.levels is None else field.levels[0].tolist(), np.float32),
        **{name: tensor.detach().cpu().numpy() for name, tensor in tensors.items()},
    }
