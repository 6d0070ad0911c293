"""The distribution of one quantised coefficient, and rounding that weighs bits against error.

A symbol is 0 with the probability `sigmoid(zero)`. Otherwise its sign is even, and its magnitude less 1
follows a half logistic of scale `exp(log_scale)`, with a slightly heavier tail.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

ERROR_PRICE = 8.0  # bits that a squared error of one step is worth
TAIL = 16.0
PLAINLY_ZERO = 0.45
ZERO_RANGE = -10, 14
LOG_SCALE_RANGE = -2, 9


class Guess(NamedTuple):
    """Each is (batch, places, coefficients). Symbols count steps from the `mean`."""

    mean: Tensor
    zero: Tensor
    log_scale: Tensor


def tail_logit(excess: Tensor, log_scale: Tensor) -> Tensor:
    """A magnitude exceeds 1 by this much or more with the probability `2 * sigmoid(-tail_logit)`."""
    return TAIL * (excess * (-log_scale).exp() / TAIL).log1p()


def bits_of(magnitudes: Tensor, zero: Tensor, log_scale: Tensor) -> Tensor:
    excess = (magnitudes - 1).clamp(min=0)
    low, high = tail_logit(excess, log_scale), tail_logit(excess + 1, log_scale)
    # The 2 of the half logistic and the sign's half cancel.
    own = functional.softplus(low) + functional.softplus(-high) - (1e-9 - (low - high).expm1()).log()
    return (functional.softplus(-zero) + (zero + own) * (magnitudes > 0)) / math.log(2)


def quantise(values: Tensor, mean: Tensor, zero: Tensor, log_scale: Tensor) -> tuple[Tensor, Tensor]:
    """The symbols for `values`, and their bits. Both are the real ones; only their gradients are estimates.

    Of the two nearest symbols it takes the one with the lower sum of bits and priced error. A value near
    the threshold between them gets the gradient of that sum's jump.
    """
    offset = (values - mean).detach()
    sign, distance = offset.sign(), offset.abs()
    lower = (distance - 0.15).floor().clamp(min=0)
    below, above = bits_of(lower, zero, log_scale), bits_of(lower + 1, zero, log_scale)
    jump = (above - below).detach()
    past = distance - lower - 0.5 - jump / (2 * ERROR_PRICE)
    is_above = past > 0
    symbols, bits = sign * (lower + is_above), above.where(is_above, below)
    if not torch.is_grad_enabled():
        return symbols, bits
    # The error's gradient is taken at the symbol, and belongs halfway between the two.
    move = (2 - 4 * past.abs()).clamp(min=0) * (values - values.detach())
    bits = bits + sign * move * (jump + ERROR_PRICE * (1 - 2 * is_above))
    # A nearer mean saves bits. Only well within the symbol 0 does it lower the error instead.
    nearer = (past > -0.5) * (mean - mean.detach())
    return symbols + move - nearer, bits - sign * nearer * jump


def symbols_for(values: Tensor, guess: Guess) -> Tensor:
    """Those of `quantise`, which is asked only about the few values that are not plainly 0."""
    symbols = torch.zeros(values.numel(), dtype=torch.float32)
    flat = [part.flatten() for part in (values, *guess)]
    places = ((flat[0] - flat[1]).abs() > PLAINLY_ZERO).nonzero()[:, 0]
    symbols[places] = quantise(*(part[places].float() for part in flat))[0]
    return symbols.view(values.shape)
