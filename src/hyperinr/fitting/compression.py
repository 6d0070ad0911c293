"""Compressing one image: at a quality or to a size, in one pass or with its latent refined."""

import math
from collections.abc import Callable
from functools import partial
from numbers import Integral, Real
from typing import Any

import torch
from torch import Tensor

from hyperinr.errors import HyperinrError, UsageError
from hyperinr.inr.field import Field
from hyperinr.io.images.levels import Levels
from hyperinr.io.images.reading import as_picture
from hyperinr.models.codec.files import code_of, file_of
from hyperinr.models.codec.quality import DEFAULT_QUALITY, FINEST, GROWTH, LEVELS, level_of, step_size
from hyperinr.models.codec.symbols import ERROR_PRICE
from hyperinr.models.devices import has_bfloat16
from hyperinr.models.hypernetwork import Hypernetwork
from hyperinr.models.local_codec import LocalCodec

LEARNING_RATE = 0.15  # in steps of the rounding
NEAR_ENOUGH = 0.99  # of a size that is asked for
LONGEST_HEADER = 200  # bytes, with a date, a resolution and many tiles
USUAL_GROWTH = GROWTH * 2 * FINEST / LEVELS


def compress(
    model: Hypernetwork,
    image: Any,
    *,
    quality: float | None = None,
    size: int | None = None,
    refine: int = 0,
    levels: Levels | None = None,
    on_step: Callable[[], object] = lambda: None,
) -> Field:
    """`on_step` is called after each step of refinement on each tile."""
    _check(model, quality, size, refine)
    assert isinstance(model, LocalCodec)
    image = image if isinstance(image, Tensor) else as_picture(image)

    def encode(level: int, steps: int = refine) -> Field:
        improve = partial(_refined, model, steps, on_step) if steps else None
        return model.through(partial(model.coded, level=level, improve=improve), image, levels)

    level = level_of(quality or DEFAULT_QUALITY)
    if size is None:
        return encode(level)
    level, field = _search(partial(encode, steps=0), size, level)
    if level < 0:
        raise HyperinrError(_too_few(size, field))
    if not refine:
        return field
    level, refined = _search(encode, size, level, NEAR_ENOUGH**4)
    return field if level < 0 else refined  # refining can add bytes


def _check(model: Hypernetwork, quality: Any, size: Any, refine: Any) -> None:
    if not isinstance(model, Hypernetwork):
        raise UsageError("model must be a loaded model: give hyperinr.load(MODEL).")
    if not isinstance(model, LocalCodec):
        raise UsageError(f"A model for {model.task.name} is no codec: its task must be compression.")
    if quality is not None and size is not None:
        raise UsageError("Give a quality or a size, not both.")
    if quality is not None and not (isinstance(quality, Real) and 1 <= float(quality) <= 100):
        raise UsageError(f"The quality must be from 1 to 100, not {quality!r}.")
    if size is not None and not (isinstance(size, Integral) and int(size) > 0):
        raise UsageError(f"The size must be a whole number of bytes above 0, not {size!r}.")
    if not (isinstance(refine, Integral) and int(refine) >= 0):
        raise UsageError(f"refine must be a whole number of steps, not {refine!r}.")


def _search(
    encode: Callable[[int], Field], size: int, level: int, near: float = NEAR_ENOUGH
) -> tuple[int, Field]:
    """About the highest level whose file has at most `size` bytes, by secants within a bracket.

    If there is none: -1, and the field of the lowest.
    """
    fits, exceeds, best, earlier = -1, LEVELS + 1, None, None
    while True:
        length = len(file_of(field := encode(level)))
        if length <= size:
            fits, best = level, field
        else:
            exceeds = level
        if exceeds - fits == 1 or near * size <= length <= size:
            break
        growth = math.log(length / earlier[1]) / (level - earlier[0]) if earlier else USUAL_GROWTH
        earlier, wanted = (level, length), math.log(size * math.sqrt(near) / length)
        level += round(wanted / max(growth, USUAL_GROWTH / 1000))
        if not fits < level < exceeds:
            level = 0 if level < 0 > fits else LEVELS if level > LEVELS < exceeds else (fits + exceeds) // 2
    return fits, field if best is None else best


def _too_few(size: int, lowest: Field) -> str:
    length, code = len(file_of(lowest)), code_of(lowest)
    assert code is not None
    reason = f"The image takes {length:,} bytes at the lowest quality, so {size:,} is too few."
    if (exact := length - code.byte_count) > LONGEST_HEADER:
        reason += f" {exact:,} of them are its profile, alpha or hot pixels, which are kept exactly."
    return reason


@torch.inference_mode(False)
def _refined(
    model: LocalCodec,
    steps: int,
    on_step: Callable[[], object],
    values: Tensor,
    target: Tensor,
    fineness: Tensor,
) -> Tensor:
    """Descend on a tile's bits and error, and keep the best values. The model stays as it is."""
    values, target, fineness = values.clone().requires_grad_(), target.clone(), fineness.clone()
    optimizer = torch.optim.Adam([values], betas=(0.8, 0.99), eps=1.0)
    best, lowest = values, math.inf
    for step in range(steps + 1):
        with (
            torch.set_grad_enabled(step < steps),
            torch.autocast(values.device.type, torch.bfloat16, has_bfloat16(values.device)),
        ):
            latent, bits = model.estimate(values, fineness)
            error = (model.decoder.synthesis(latent[:, :-1], fineness) - target) / step_size(fineness)
            cost = bits.sum() + ERROR_PRICE * error.square().sum()
        if cost.item() < lowest:
            best, lowest = values.detach().clone(), cost.item()
        if step < steps:
            (values.grad,) = torch.autograd.grad(cost, values)
            optimizer.param_groups[0]["lr"] = LEARNING_RATE * (1 - step / steps)
            optimizer.step()
            on_step()
    return best.detach()
