"""Symbols to bytes and back, under probabilities that are looked up in tables of whole numbers.

A run of symbols is coded as: whether each is 0; for the others a token, which is the magnitude less 1 without
its lowest bits; those bits with the sign; and what exceeds the last token.
"""

import zlib

import constriction
import numpy as np
import torch
from torch import Tensor, nn

from hyperinr.models.codec.symbols import LOG_SCALE_RANGE, ZERO_RANGE, tail_logit

ROWS_PER_UNIT = 8
TOTAL = 2**24  # the range coder's own precision
TOKENS = 24
LARGEST = 2**20  # above any magnitude that pixels can give
WORD = np.dtype("<u4")

_models = constriction.stream.model
_FLAG, _TOKEN, _UNIFORM = (
    _models.Bernoulli(perfect=False),
    _models.Categorical(perfect=False),
    _models.Uniform(),
)


class Tables(nn.Module):
    """They are stored with a model, since no two machines need agree on `exp`."""

    nonzero: Tensor
    shifts: Tensor
    """How many of a magnitude's bits lie below its token."""
    tokens: Tensor

    def __init__(self) -> None:
        super().__init__()
        zero, log_scale = (
            torch.arange(low * ROWS_PER_UNIT, high * ROWS_PER_UNIT + 1).double() / ROWS_PER_UNIT
            for low, high in (ZERO_RANGE, LOG_SCALE_RANGE)
        )
        shifts = (log_scale.exp() / 1.5).log2().ceil().clamp(min=0)
        tails = 2 * (-tail_logit(torch.arange(TOKENS) * 2 ** shifts[:, None], log_scale[:, None])).sigmoid()
        tokens = -tails.diff(append=torch.zeros(len(tails), 1))
        self.register_buffer("nonzero", (TOTAL * (-zero).sigmoid()).round().int())
        self.register_buffer("shifts", shifts.int())
        self.register_buffer("tokens", (TOTAL * tokens).round().clamp(min=1).int())

    def for_flags(self, zero: Tensor) -> np.ndarray:
        return self.nonzero.numpy()[_rows(zero.numpy(), ZERO_RANGE)] / TOTAL

    def for_magnitudes(self, log_scale: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        rows = _rows(log_scale, LOG_SCALE_RANGE)
        return self.shifts.numpy()[rows], (self.tokens.numpy() / TOTAL)[rows]


def _rows(values: np.ndarray, bounds: tuple[int, int]) -> np.ndarray:
    return ((values - bounds[0]) * ROWS_PER_UNIT + 0.5).astype(np.intp)


class Writer:
    """A stream begins with the CRC-32 of its symbols, so a decoder that went astray knows it."""

    def __init__(self, tables: Tables) -> None:
        self._tables, self._coder, self._checksum = tables, constriction.stream.queue.RangeEncoder(), 0

    def write(self, symbols: Tensor, zero: Tensor, log_scale: Tensor) -> None:
        """All are flat."""
        whole, encode = symbols.numpy().astype(np.int32), self._coder.encode
        self._checksum = _checksum(whole, self._checksum)
        encode((whole != 0).astype(np.int32), _FLAG, self._tables.for_flags(zero))
        places = np.flatnonzero(whole)
        shifts, chances = self._tables.for_magnitudes(log_scale.numpy()[places])
        high, low = np.divmod(np.abs(whole[places]) - 1, 1 << shifts)
        encode(np.minimum(high, TOKENS - 1), _TOKEN, chances)
        encode(2 * low + (whole[places] < 0), _UNIFORM, 2 << shifts)
        encode(high[high >= TOKENS - 1] - (TOKENS - 1), _models.Uniform(LARGEST))

    def finish(self) -> bytes:
        return np.concatenate([[self._checksum], self._coder.get_compressed()]).astype(WORD).tobytes()


class Reader:
    def __init__(self, tables: Tables, stream: bytes) -> None:
        words = np.frombuffer(stream, WORD).astype(np.uint32)
        self._tables, self._coder = tables, constriction.stream.queue.RangeDecoder(words[1:])
        self._checksum, self._expected = 0, words[0]

    def read(self, zero: Tensor, log_scale: Tensor) -> Tensor:
        decode = self._coder.decode
        whole = decode(_FLAG, self._tables.for_flags(zero))
        places = np.flatnonzero(whole)
        shifts, chances = self._tables.for_magnitudes(log_scale.numpy()[places])
        high = decode(_TOKEN, chances)
        low, is_negative = np.divmod(decode(_UNIFORM, 2 << shifts), 2)
        is_large = high == TOKENS - 1
        high[is_large] += decode(_models.Uniform(LARGEST), int(is_large.sum()))
        whole[places] = ((high << shifts) + low + 1) * (1 - 2 * is_negative)
        self._checksum = _checksum(whole, self._checksum)
        return torch.from_numpy(whole).double()

    @property
    def is_intact(self) -> bool:
        return bool(self._checksum == self._expected)


def _checksum(symbols: np.ndarray, earlier: int) -> int:
    return zlib.crc32(symbols.astype("<i4", copy=False).data, earlier)
