"""SOAP (Vyas et al. 2024): Adam in the eigenbasis of each layer's gradient covariances.

It is written here so that layers of one shape are updated in one batched call, with no host
synchronisation: on small networks, a per-layer optimiser costs as much as the gradients do.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from itertools import product
from typing import cast

import torch
from torch import Tensor, nn

MOMENTUM = 0.9
VARIANCE_DECAY = 0.99
REFRESH_STEPS = 10
GOLDEN_RATIO = (1 + 5**0.5) / 2
WIDEST_ROTATED = 512  # a wider dimension keeps its axes, since the rotation's cost grows with its cube
BLOCK = 256  # where a model names a shape, a wider dimension is instead rotated in blocks of this many
EIGENVALUE_FLOOR = 1e-6  # of their sum; float32 covariances hold nothing smaller
WIDEST_MERGED = 160  # up to here, a kernel's taps and input channels are treated as one dimension

Shape = tuple[int, int, int]
Pick = Callable[[Tensor], Tensor]
"""A view of a parameter, or of its gradient: the part that has its own bases."""


def _usual_shape(parameter: Tensor) -> Shape:
    """(outputs, taps, inputs)"""
    outputs = len(parameter) if parameter.dim() > 1 else 1
    fan_in = parameter.numel() // outputs
    taps = parameter[0, 0].numel() if parameter.dim() == 4 and fan_in > WIDEST_MERGED else 1
    return outputs, taps, fan_in // taps


def _channels_last(tensor: Tensor) -> Tensor:
    return tensor.permute(0, 2, 3, 1) if tensor.dim() == 4 else tensor


def _blocks(shape: Shape) -> list[Pick]:
    def pick(place: tuple[slice, ...], tensor: Tensor) -> Tensor:
        return tensor.view(shape)[place]

    sides = [BLOCK if length > WIDEST_ROTATED else length for length in shape]
    runs = (
        [slice(at, at + side) for at in range(0, end, side)] for end, side in zip(shape, sides, strict=True)
    )
    return [partial(pick, place) for place in product(*runs)]


class _Stack:
    """Parameters of one shape, with their state stacked as (parameters, outputs, taps, inputs)."""

    def __init__(self, shape: Shape, members: list[tuple[Tensor, Pick, float]]) -> None:
        parameters, picks, rates = zip(*members, strict=True)
        self.members = list(zip(parameters, picks, strict=True))
        zeros = parameters[0].new_zeros(len(parameters), *shape)
        self.rates = zeros.new_tensor(rates).view(-1, 1, 1, 1)
        self.axes = [
            axis for axis in (1, 2, 3) if parameters[0].dim() > 1 and 1 < zeros.shape[axis] <= WIDEST_ROTATED
        ]
        self.state = {"momentum": zeros, "variance": zeros.clone()}  # both in the rotated basis
        for axis in self.axes:
            identity = torch.eye(zeros.shape[axis], device=zeros.device).repeat(len(zeros), 1, 1)
            self.state |= {f"basis{axis}": identity, f"covariance{axis}": torch.zeros_like(identity)}

    def update(self, rate: Tensor, observes: bool) -> None:
        shape = self.state["momentum"].shape[1:]
        gradient = torch.stack([pick(one.grad).reshape(shape) for one, pick in self.members])
        rotated = self._rotate(gradient)
        momentum = self.state["momentum"].lerp_(rotated, 1 - MOMENTUM)
        variance = (
            self.state["variance"].mul_(VARIANCE_DECAY).addcmul_(rotated, rotated, value=1 - VARIANCE_DECAY)
        )
        steps = variance.sqrt().add_(1e-12).reciprocal_().mul_(momentum).mul_(rate * self.rates)
        updates = self._rotate(steps, back=True)
        targets = [pick(parameter) for parameter, pick in self.members]
        torch._foreach_sub_(targets, list(map(Tensor.view_as, updates, targets)))
        for axis in self.axes if observes else ():
            rows = gradient.movedim(axis, 1).flatten(2)
            self.state[f"covariance{axis}"].baddbmm_(rows, rows.mT, beta=VARIANCE_DECAY**2)

    def _rotate(self, tensor: Tensor, *, back: bool = False) -> Tensor:
        for axis in self.axes:
            basis = self.state[f"basis{axis}"].mT if back else self.state[f"basis{axis}"]
            if axis == 1:
                tensor = (basis.mT @ tensor.flatten(2)).view(tensor.shape)
            elif axis == 2:
                tensor = basis.mT[:, None] @ tensor
            else:
                tensor = (tensor.flatten(1, 2) @ basis).view(tensor.shape)
        return tensor

    def refresh_bases(self) -> None:
        """One step of orthogonal iteration towards the covariances' eigenvectors."""
        momentum = self._rotate(self.state["momentum"], back=True)
        for axis in self.axes:
            basis, covariance = self.state[f"basis{axis}"].double(), self.state[f"covariance{axis}"].double()
            total = covariance.diagonal(dim1=1, dim2=2).sum(dim=1)[:, None, None] + 1e-30
            moved = covariance @ basis / total + EIGENVALUE_FLOOR * basis
            order = (basis * moved).sum(dim=1).argsort(dim=1, descending=True, stable=True)
            self.state[f"basis{axis}"].copy_(_orthonormal(moved.take_along_dim(order[:, None], 2)))
            along = order[:, :, None, None].movedim(1, axis)
            self.state["variance"].copy_(self.state["variance"].take_along_dim(along, axis))
        self.state["momentum"].copy_(self._rotate(momentum))


def _orthonormal(columns: Tensor) -> Tensor:
    """The Q of a QR factorisation, by Cholesky: a GPU batches that, and runs QR matrix by matrix."""
    lower = torch.linalg.cholesky_ex(columns.mT @ columns).L
    return torch.linalg.solve_triangular(lower.mT, columns, upper=True, left=False)


def _is_observed(step: int) -> bool:
    """Covariances change slowly, so half of the steps suffice. A regular half would miss alternating data."""
    return step * GOLDEN_RATIO % 1 < 0.5


class Soap:
    def __init__(
        self, parameters: Iterable[tuple[nn.Parameter, float]], shapes: Mapping[Tensor, Shape] | None = None
    ) -> None:
        """Each parameter comes with a factor on the learning rate.

        `shapes` names the three dimensions behind a weight matrix, each of which is then rotated.
        """
        groups: dict[tuple[Shape, int], list[tuple[Tensor, Pick, float]]] = defaultdict(list)
        self._parameters = []
        for parameter, factor in parameters:
            self._parameters.append(parameter)
            named = (shapes or {}).get(parameter)
            for pick in _blocks(named) if named else [_channels_last]:
                shape = cast(Shape, pick(parameter).shape) if named else _usual_shape(parameter)
                groups[shape, min(parameter.dim(), 2)].append((parameter, pick, factor))
        self._stacks = [_Stack(shape, members) for (shape, _), members in groups.items()]
        self._rate = self._stacks[0].rates.new_zeros(())

    def step(self, number: int, rate: float, update: Callable[..., object] | None = None) -> None:
        """Take step `number`, counted from 1.

        `update` stands in for the method of that name, which it must call: it may be a captured graph
        that also computes the gradients.
        """
        self._rate.fill_(rate * (1 - VARIANCE_DECAY**number) ** 0.5 / (1 - MOMENTUM**number))
        is_early = number < REFRESH_STEPS
        (update or self.update)(observes=is_early or _is_observed(number))
        if is_early or number % REFRESH_STEPS == 0:
            for stack in self._stacks:
                if stack.axes:
                    stack.refresh_bases()

    @torch.no_grad()
    def update(self, *, observes: bool) -> None:
        """Move the parameters, and clear their gradients. All state stays in place."""
        for stack in self._stacks:
            stack.update(self._rate, observes)
        for parameter in self._parameters:
            parameter.grad = None

    def state_dict(self) -> dict[str, Tensor]:
        return {
            f"{index}.{name}": value
            for index, stack in enumerate(self._stacks)
            for name, value in stack.state.items()
        }

    def load_state_dict(self, saved: Mapping[str, Tensor]) -> None:
        for name, value in self.state_dict().items():
            value.copy_(saved[name])
