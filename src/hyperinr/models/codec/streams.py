"""An image's latent as bytes: one stream for each tile, which decodes without the others."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from hyperinr.errors import HyperinrError
from hyperinr.inr.tiling import Tile, cover, shifted, tiles
from hyperinr.models.codec.entropy_model import EntropyModel
from hyperinr.models.codec.quality import fineness_of, step_size
from hyperinr.models.codec.range_coding import Reader, Writer
from hyperinr.models.codec.symbols import Guess, symbols_for
from hyperinr.models.codec.transform import PATCH, wavelet

TILE_PATCHES = 96


@dataclass(frozen=True)
class Code:
    """All that a file needs of one image's colours."""

    model: str
    """The start of its weights' hash."""
    level: int
    streams: Sequence[bytes]

    @property
    def byte_count(self) -> int:
        return sum(map(len, self.streams))


def tiles_of(size: tuple[int, int]) -> list[Tile]:
    """In patches, for an image of this size."""
    rows, columns = cover(size, PATCH)
    return tiles(range(rows), range(columns), TILE_PATCHES)


def latent_of(values: Tensor, fineness: Tensor) -> Tensor:
    """From a tile's decoded values, which count steps. `fineness` is (batch, 1, 1, 1)."""
    coefficients = wavelet(values * step_size(fineness), inverse=True)
    return torch.cat([coefficients, fineness.expand(-1, 1, *values.shape[2:])], dim=1)


@torch.no_grad()
def encode_tile(exact: EntropyModel, values: Tensor, level: int) -> tuple[list[bytes], Tensor]:
    """A stream for each image, and the latent that it decodes to."""
    writers, parts = [Writer(exact.tables) for _ in values], exact.split(values.cpu())

    def code(guess: Guess, half: int, band: int) -> Tensor:
        symbols = symbols_for(parts[half][band], guess)
        for writer, *own in zip(writers, symbols, guess.zero, guess.log_scale, strict=True):
            writer.write(*(part.flatten() for part in own))
        return symbols.double()

    latent = _run(exact, level, len(values), *values.shape[2:], code=code)
    return [writer.finish() for writer in writers], latent.to(values.device)


def _run(exact: EntropyModel, level: int, count: int, *size: int, code: Any) -> Tensor:
    fineness = torch.full((count,), fineness_of(level), dtype=torch.float64)
    values = exact(fineness, *size, code=code)
    return latent_of(values.float(), fineness.float().view(-1, 1, 1, 1))


class LazyLatent:
    """Stands for one image's latent, and decodes only the tiles that a slice of it touches."""

    def __init__(
        self, exact: EntropyModel, code: Code, size: tuple[int, int], device: torch.device, source: str
    ) -> None:
        self._exact, self._code, self._device, self._source = exact, code, device, source
        self._tiles, self._grid = tiles_of(size), cover(size, PATCH)
        self._across = -(-self._grid[1] // TILE_PATCHES)
        self._recent: dict[int, Tensor] = {}  # lru_cache would make a cycle, which holds on to the tiles

    def __len__(self) -> int:
        return 1

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):  # of the images
            return self
        rows, columns = (range(length)[part] for length, part in zip(self._grid, index[2:], strict=True))
        downs, acrosses = (
            range(run[0] // TILE_PATCHES, run[-1] // TILE_PATCHES + 1) for run in (rows, columns)
        )

        def part(number: int) -> Tensor:
            pairs = zip((rows, columns), self._tiles[number], strict=True)
            inside = (shifted(range(max(run.start, own.start), run.stop), own.start) for run, own in pairs)
            return self._decoded(number)[:, :, *inside]

        strips = [torch.cat([part(down * self._across + one) for one in acrosses], dim=3) for down in downs]
        return torch.cat(strips, dim=2)

    def _decoded(self, number: int) -> Tensor:
        tile = self._recent.pop(number, None)
        self._recent[number] = tile = self._decode(number) if tile is None else tile
        # A render goes row by row, and reads a little of the tiles above and below.
        for stale in list(self._recent)[: -3 * self._across - 3]:
            self._recent.pop(stale, None)
        return tile

    @torch.no_grad()
    def _decode(self, number: int) -> Tensor:
        damaged = HyperinrError(
            f"{self._source} is damaged: it does not decode to the symbols that were written."
        )
        reader = Reader(self._exact.tables, self._code.streams[number])

        def code(guess: Guess, half: int, band: int) -> Tensor:
            try:
                return reader.read(guess.zero.flatten(), guess.log_scale.flatten()).view(guess.zero.shape)
            except AssertionError as error:  # constriction's word for a stream that no encoder wrote
                raise damaged from error

        latent = _run(self._exact, self._code.level, 1, *map(len, self._tiles[number]), code=code)
        if not reader.is_intact:
            raise damaged
        return latent.to(self._device)
