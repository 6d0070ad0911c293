"""Where pixels lie among a field's cells, and how much each cell counts there.

Along an axis, a *gap* runs from one cell's centre to the next: gap `i` ends at the centre of cell `i`.
A point in a gap blends those two cells with a smoothstep, so values and slopes are continuous. A cell's own
coordinate runs from -1 to 1 over its patch, and so from -2 to 2 over the two gaps that it reaches.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from hyperinr.inr.cuda_graphs import constant


def reach(fraction: Tensor) -> tuple[Tensor, Tensor]:
    """For points a `fraction` of the way through a gap: the coordinate and the share of two cells.

    Both results are (2, ...): first the cell that ends the gap, then the one that begins it.
    """
    share = fraction * fraction * (3 - 2 * fraction)
    return torch.stack([2 * fraction - 2, 2 * fraction]), torch.stack([share, 1 - share])


def cells_around(positions: Tensor, grid: Sequence[int]) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """The four cells that blend at positions (points, 2), which are x, y in cells from the `grid`'s corner.

    Their rows, their columns, the point's coords in each, and their shares: all (4, points, ...).
    """
    gap = (positions.detach() + 0.5).floor()
    coords, shares = reach(positions + 0.5 - gap)  # (2 cells, points, 2 axes)
    cell = torch.stack([gap, gap - 1]).long()
    last = cell.new_tensor(grid[::-1]) - 1
    shares = shares * ((cell >= 0) & (cell <= last))

    def corners(both: Tensor) -> tuple[Tensor, Tensor]:  # x and y
        return both[[0, 1, 0, 1], :, 0], both[[0, 0, 1, 1], :, 1]

    column, row = corners(cell.clamp(torch.zeros_like(last), last))
    return row, column, torch.stack(corners(coords), dim=-1), torch.mul(*corners(shares / shares.sum(dim=0)))


@dataclass(frozen=True)
class AxisPlan:
    """A run of output pixels along one axis, grouped by gap with `slots` places in each."""

    cells: slice
    """The cells that reach these pixels."""
    coords: Tensor
    """(cells, 2, slots): each cell's gap before and after its centre. One row serves all if they agree."""
    shares: Tensor
    """Like `coords`."""
    pixels: slice | Tensor
    """Which of the (cells + 1) * slots places hold the pixels."""
    coverage: Tensor
    """(pixels,): the sum of the shares, which is below 1 outside the outermost centres."""

    @property
    def slots(self) -> int:
        return self.coords.shape[-1]

    @property
    def is_regular(self) -> bool:
        """Whether every gap holds the same pixel positions, as at a whole scale."""
        return isinstance(self.pixels, slice)


def cell_points(rows: AxisPlan, columns: AxisPlan) -> tuple[Tensor, Tensor]:
    """Each cell's coords (rows, columns, 2, points), and its shares (rows, columns, 1, points).

    The points run over the row's gap, the column's gap, the row's slot and the column's slot.
    """

    def down(along: Tensor) -> Tensor:
        return along[:, None, :, None, :, None]

    def across(along: Tensor) -> Tensor:
        return along[None, :, None, :, None, :]

    coords = torch.stack(torch.broadcast_tensors(across(columns.coords), down(rows.coords)), dim=2)
    return coords.flatten(3), (down(rows.shares) * across(columns.shares)).flatten(2).unsqueeze(2)


@constant
def plan_axis(run: range, output: int, native: int, cell: int, device: torch.device) -> AxisPlan:
    """Plan the pixels `run` of an axis that has `native` pixels and is rendered with `output`."""
    count = -(-native // cell)
    # In whole numbers, so that a pixel's place is exact however large the image is.
    position, unit = (2 * torch.arange(run.start, run.stop) + 1) * native + cell * output, 2 * cell * output
    gap, fraction = position // unit, (position % unit / unit).float()
    cells = slice(max(int(gap[0]) - 1, 0), min(int(gap[-1]) + 1, count))
    shares = reach(fraction)[1]
    coverage = shares[0] * (gap < count) + shares[1] * (gap > 0)
    gap = gap - cells.start

    pixels: slice | Tensor
    slots, remainder = divmod(cell * output, native)
    if remainder == 0 and slots <= len(run):  # every gap holds the same pixel positions
        table = fraction[:slots].sort().values.expand(2, slots)
        first = int(gap[0]) * slots + int((table[0] < fraction[0]).sum())
        pixels = slice(first, first + len(run))
    else:
        slot = torch.arange(len(run)) - torch.searchsorted(gap, gap)
        table = fraction.new_zeros(cells.stop - cells.start + 1, int(slot.max()) + 1)
        table[gap, slot] = fraction
        pixels = (gap * table.shape[1] + slot).to(device)
    coords, shares = (torch.stack([both[0, :-1], both[1, 1:]], dim=1).to(device) for both in reach(table))
    return AxisPlan(cells, coords, shares, pixels, coverage.to(device))
