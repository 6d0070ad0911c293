"""A codec's field as the content of a compressed file, and back."""

from dataclasses import replace

import numpy as np
import torch

from hyperinr.errors import HyperinrError, UsageError
from hyperinr.inr.field import Field
from hyperinr.inr.residual import ResidualField, on_top_of
from hyperinr.io.compressed_files import OUTLIER, Compressed, pack, unpack
from hyperinr.io.images.picture import Appearance
from hyperinr.models.codec.field import CodedWeights
from hyperinr.models.codec.quality import LEVELS
from hyperinr.models.codec.range_coding import WORD
from hyperinr.models.codec.streams import Code, tiles_of
from hyperinr.models.hypernetwork import Hypernetwork
from hyperinr.models.local_codec import LocalCodec


def code_of(field: Field) -> Code | None:
    """None unless the field's weights come from a range-coded latent."""
    if not (isinstance(field.weights, CodedWeights) and field.weights.codes):
        return None
    if len(field) > 1:
        raise UsageError(f"A compressed file holds one image, not {len(field)}: use field[i].")
    return field.weights.codes[0]


def file_of(field: Field) -> bytes:
    code, outliers = code_of(field), np.zeros(0, OUTLIER)
    assert code is not None
    appearance = field.appearance or Appearance(field.channels)
    if isinstance(field, ResidualField):
        hot = field.base[:, : appearance.channels].detach().flatten().cpu().numpy()
        outliers = np.rec.fromarrays([np.flatnonzero(hot), hot[hot != 0]], dtype=OUTLIER)
    levels = None if field.levels is None else (float(field.levels[0, 0]), float(field.levels[0, 1]))
    return pack(
        Compressed(code.model, code.level, field.size, list(code.streams), appearance, levels, outliers)
    )


def field_of(file: bytes, name: str, model: Hypernetwork | None) -> Field:
    """The tiles are decoded when a render needs them."""
    image = unpack(file, name)
    are_words = all(stream and len(stream) % WORD.itemsize == 0 for stream in image.streams)
    if image.level > LEVELS or not are_words or len(image.streams) != len(tiles_of(image.size)):
        raise HyperinrError(f"{name} is damaged (its header does not match its content).")
    codec = _codec(image.model, name, model)
    field = codec.decoded(Code(image.model, image.level, image.streams), image.size, name)
    if len(image.outliers):
        base = np.zeros((1, min(field.channels, image.appearance.channels), *image.size), np.float32)
        if image.outliers["place"].max() >= base.size or not np.isfinite(image.outliers["value"]).all():
            raise HyperinrError(f"{name} is damaged (it holds a number that cannot be).")
        base.put(image.outliers["place"], image.outliers["value"])
        field = on_top_of(field, torch.from_numpy(base).to(field.device).expand(-1, field.channels, -1, -1))
    levels = image.levels and torch.tensor([image.levels], dtype=torch.float32, device=field.device)
    return replace(field, appearance=image.appearance, levels=levels)


def _codec(identity: str, name: str, given: Hypernetwork | None) -> LocalCodec:
    if isinstance(given, LocalCodec) and given.identity == identity:
        return given
    raise HyperinrError(
        f"{name} needs the model that encoded it, whose identity is {identity}"
        f"{'; the given one is another' if given else ''}. Name it with --model, or as `model` in Python. "
        "`hyperinr info MODEL` shows a model's identity."
    )
