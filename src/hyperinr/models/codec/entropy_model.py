"""The entropy model: a guess at each coefficient, from those that were coded before it.

Coefficients go in bands, from low frequencies to high, and each band in the two halves of a checkerboard.
A state for each patch takes in what was coded, and passes through one block for each band.

A decoder must repeat the encoder's guesses to the last bit, so both run an `exact` copy. All its numbers are
whole multiples of a power of two, held in float64. Weights have 21 bits, their inputs 21, and a sum has at
most 2**11 terms. No operation then rounds, whatever its order, the instruction set or the threads.
"""

import copy
from collections.abc import Callable
from itertools import product
from typing import Self

import torch
from torch import Tensor, nn
from torch.nn import functional

from hyperinr.inr.cuda_graphs import constant
from hyperinr.models.codec.range_coding import Tables
from hyperinr.models.codec.symbols import LOG_SCALE_RANGE, ZERO_RANGE, Guess
from hyperinr.models.codec.transform import PATCH, WAVELET_LEVELS, wavelet_levels

BAND_ENDS = 2, 5, 9, 15, 23, 33, 47, 65, 89, 125, 189  # among the 189 coefficients that are no means
CHROMA_DELAY = 2.5  # a colour difference is coded with brightness of this much higher frequency
LARGEST_WEIGHT, WEIGHT_UNIT = 2**4, 2**-16
LARGEST_INPUT, INPUT_UNIT = 2**10, 2**-10

Code = Callable[[Guess, int, int], Tensor]
"""Given the guess for a half (0 or 1) and a band: the symbols."""


def fixed(values: Tensor, unit: float = INPUT_UNIT, largest: float = LARGEST_INPUT) -> Tensor:
    """Rounds what an exact copy computes, and leaves other precisions as they are."""
    if values.dtype != torch.float64:
        return values
    return values.mul(1 / unit).round_().clamp_(-largest / unit, largest / unit).mul_(unit)


class ContextBlock(nn.Module):
    """On a state of (batch, rows, columns, width)."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.gather = nn.Conv2d(width, width, 3, padding=1, groups=width, bias=False)
        self.expand, self.mix = nn.Linear(width, 2 * width), nn.Linear(2 * width, width, bias=False)
        self.mix.weight.data *= 0.3

    def forward(self, state: Tensor) -> Tensor:
        around = fixed(self._gathered(state))
        return fixed(state + self.mix(fixed(functional.relu6(self.expand(around)))))

    def _gathered(self, state: Tensor) -> Tensor:
        if state.dtype != torch.float64:
            return self.gather(state.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)
        # A library may convolve by a transform, which rounds.
        padded, total = functional.pad(state, (0, 0, 1, 1, 1, 1)), torch.zeros_like(state)
        taps, (rows, columns) = self.gather.weight[:, 0].permute(1, 2, 0).contiguous(), state.shape[1:3]
        for y, x in product(range(3), repeat=2):
            total.addcmul_(padded[:, y : y + rows, x : x + columns], taps[y, x])
        return total


class EntropyModel(nn.Module):
    order: Tensor
    """The coefficients, as they are coded."""

    def __init__(self, channels: int, width: int) -> None:
        super().__init__()
        colour, down, across = torch.cartesian_prod(*map(torch.arange, (channels, PATCH, PATCH))).T
        frequency = down + across + CHROMA_DELAY * (colour > 0)
        is_mean, count = down + across == 0, channels * (PATCH**2 - 1)
        waves = frequency.where(~is_mean, torch.inf).argsort(stable=True)[:count]
        bands = list(waves.tensor_split([-(-end * count // BAND_ENDS[-1]) for end in BAND_ENDS[:-1]]))
        bands.insert(1, is_mean.nonzero()[:, 0])  # the first waves tell how much the means vary
        self.sizes = [len(band) for band in bands]
        self.register_buffer("order", torch.cat(bands))
        self.tables = Tables()

        self.places = nn.Parameter(0.1 * torch.randn((WAVELET_LEVELS + 1) ** 2, width))
        self.fineness = nn.Parameter(0.1 * torch.randn(width))
        self.blocks = nn.ModuleList(ContextBlock(width) for _ in range(len(bands) + 1))
        # For each half. Their rows are split among the bands: three for a coefficient's guess, and two.
        self.heads = nn.ParameterList(torch.zeros(3 * len(colour), width) for _ in range(2))
        self.embeddings = nn.ParameterList(0.05 * torch.randn(2 * len(colour), width) for _ in range(2))
        self.activity = nn.Parameter(
            (0.3 - 0.3 * frequency - colour.clamp(max=1) + 0.5 * is_mean)[self.order]
        )

    def exact(self) -> Self:
        twin = copy.deepcopy(self).requires_grad_(False).to("cpu", torch.float64)
        for parameter in twin.parameters():
            parameter.copy_(fixed(parameter, WEIGHT_UNIT, LARGEST_WEIGHT))
        return twin

    def split(self, values: Tensor) -> list[tuple[Tensor, ...]]:
        """(batch, coefficients, rows, columns) to (batch, places, coefficients), by half and band."""
        flat, halves = values.flatten(2).mT, _checkerboard(values.shape[2], values.shape[3], values.device)[0]
        return [
            flat.index_select(1, half).index_select(2, self.order).split(self.sizes, 2) for half in halves
        ]

    def forward(self, fineness: Tensor, rows: int, columns: int, code: Code) -> Tensor:
        """The decoded values in steps: (batch, coefficients, rows, columns). `fineness` is (batch,)."""
        (halves, kinds), level = _checkerboard(rows, columns, fineness.device), fineness[:, None, None]
        state = fixed(functional.embedding(kinds, self.places) + level * self.fineness)
        heads = [head.split([3 * size for size in self.sizes]) for head in self.heads]
        embeddings = [one.split([2 * size for size in self.sizes]) for one in self.embeddings]
        activities, decoded = self.activity.split(self.sizes), ([], [])  # type: ignore[var-annotated]
        for turn, block in enumerate(self.blocks):
            state = block(state.unflatten(1, (rows, columns))).flatten(1, 2)
            for half, band in (1, turn - 1), (0, turn):  # the second half is a band behind
                if 0 <= band < len(self.sizes):
                    own = state.index_select(1, halves[half])
                    guess = guessed((own @ heads[half][band].T).to(state.dtype), activities[band] + level)
                    symbols = code(guess, half, band)
                    decoded[half].append(guess.mean + symbols)
                    news = fixed(described(symbols, guess.mean) @ embeddings[half][band]).to(state.dtype)
                    state = state.index_add(1, halves[half], news)
        values = torch.cat([torch.cat(bands, dim=2) for bands in decoded], dim=1)
        values = values.index_select(1, torch.cat(halves).argsort()).index_select(2, self.order.argsort())
        return values.mT.unflatten(2, (rows, columns))


def guessed(outputs: Tensor, usual: Tensor) -> Guess:
    """One number, the activity, moves both the share of zeros and the scale, as it does in photos."""
    mean, activity, zero = outputs.chunk(3, dim=2)
    activity = activity + usual
    quiet = activity.clamp(max=0)
    return Guess(
        fixed(mean / 2),
        _within(zero - activity - quiet - 0.5, ZERO_RANGE),
        _within(activity - 0.75 * quiet - 0.5, LOG_SCALE_RANGE),
    )


def _within(values: Tensor, bounds: tuple[int, int]) -> Tensor:
    """A clamp that gradients pass, so that training can bring back what has strayed."""
    inside = values.detach().clamp(*bounds)
    return inside + (values - values.detach()) if values.requires_grad else inside


def described(symbols: Tensor, mean: Tensor) -> Tensor:
    """Each value, and about the logarithm of its symbol's magnitude."""
    size = symbols.abs()
    logarithm = size.clamp(max=1) / 2 + size.clamp(max=4) / 4 + size.clamp(max=16) / 16
    logarithm = logarithm + size.clamp(max=128) / 128
    return torch.cat([fixed(((symbols + mean) / 4).clamp(-8, 8)), logarithm], dim=2)


@constant
def _checkerboard(rows: int, columns: int, device: torch.device) -> tuple[list[Tensor], Tensor]:
    """The places of each half, and at each place the kind of its wavelet coefficient."""
    parity = (torch.arange(rows)[:, None] + torch.arange(columns)).flatten() % 2
    kinds = wavelet_levels(rows)[:, None] * (WAVELET_LEVELS + 1) + wavelet_levels(columns)
    return [(parity == half).nonzero()[:, 0].to(device) for half in (0, 1)], kinds.flatten().to(device)
