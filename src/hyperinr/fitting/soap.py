"""SOAP (Vyas et al. 2024): Adam in the eigenbasis of each layer's gradient covariances.

It is written here so that layers of one shape are updated in one batched call, with no host
synchronisation: on small networks, a per-layer optimiser costs as much as the gradients do.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping

import torch
from torch import Tensor, nn

MOMENTUM = 0.9
VARIANCE_DECAY = 0.99
REFRESH_STEPS = 10
WIDEST_ROTATED = 512  # a wider dimension keeps its axes, since the rotation's cost grows with its cube
WIDEST_MERGED = 160  # up to here, a kernel's taps and input channels are treated as one dimension


def _arranged(tensor: Tensor) -> Tensor:
    """A parameter or its gradient as (outputs, taps, inputs)."""
    if tensor.dim() < 4:
        return tensor.reshape(len(tensor) if tensor.dim() > 1 else 1, 1, -1)
    kernel = tensor.permute(0, 2, 3, 1).flatten(1, 2)
    return kernel.flatten(1).unsqueeze(1) if kernel[0].numel() <= WIDEST_MERGED else kernel


def _restored(arranged: Tensor, like: Tensor) -> Tensor:
    if like.dim() < 4:
        return arranged.view_as(like)
    return arranged.view(like.permute(0, 2, 3, 1).shape).permute(0, 3, 1, 2)


class _Stack:
    """Parameters of one shape, with their state stacked as (parameters, outputs, taps, inputs)."""

    def __init__(self, parameters: list[Tensor], rates: list[float]) -> None:
        self.parameters, self.rates = parameters, rates
        zeros = torch.stack([torch.zeros_like(_arranged(parameter)) for parameter in parameters]).contiguous()
        is_matrix = parameters[0].dim() > 1
        self.axes = [axis for axis in (1, 2, 3) if is_matrix and 1 < zeros.shape[axis] <= WIDEST_ROTATED]
        self.state = {"momentum": zeros, "variance": zeros.clone()}  # both in the rotated basis
        for axis in self.axes:
            identity = torch.eye(zeros.shape[axis], device=zeros.device).repeat(len(zeros), 1, 1)
            self.state |= {f"basis{axis}": identity, f"covariance{axis}": torch.zeros_like(identity)}

    def step(self, number: int, rate: float) -> None:
        gradient = torch.stack([_arranged(parameter.grad) for parameter in self.parameters])  # type: ignore[arg-type]
        rotated = self._rotate(gradient)
        momentum = self.state["momentum"].lerp_(rotated, 1 - MOMENTUM)
        variance = self.state["variance"].lerp_(rotated.square(), 1 - VARIANCE_DECAY)
        updates = self._rotate(momentum / variance.sqrt().add_(1e-12), back=True)
        rate *= (1 - VARIANCE_DECAY**number) ** 0.5 / (1 - MOMENTUM**number)
        for parameter, update, factor in zip(self.parameters, updates, self.rates, strict=True):
            parameter.sub_(_restored(update, parameter), alpha=rate * factor)

        is_early = number < REFRESH_STEPS
        if is_early or number % 2 == 0:  # covariances change slowly
            for axis in self.axes:
                rows = gradient.movedim(axis, 1).flatten(2)
                self.state[f"covariance{axis}"].baddbmm_(rows, rows.mT, beta=VARIANCE_DECAY**2)
        if self.axes and (is_early or number % REFRESH_STEPS == 0):
            self._refresh_bases()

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

    def _refresh_bases(self) -> None:
        """One step of orthogonal iteration towards the covariances' eigenvectors."""
        momentum = self._rotate(self.state["momentum"], back=True)
        for axis in self.axes:
            basis = self.state[f"basis{axis}"]
            moved = self.state[f"covariance{axis}"] @ basis + 1e-20 * basis
            order = (basis * moved).sum(dim=1).argsort(dim=1, descending=True, stable=True)
            self.state[f"basis{axis}"] = torch.linalg.qr(
                moved.take_along_dim(order[:, None], 2)
            ).Q.contiguous()
            along = order[:, :, None, None].movedim(1, axis)
            self.state["variance"] = self.state["variance"].take_along_dim(along, axis).contiguous()
        self.state["momentum"] = self._rotate(momentum)


class Soap:
    def __init__(self, parameters: Iterable[tuple[nn.Parameter, float]]) -> None:
        """Each parameter comes with a factor on the learning rate."""
        by_shape: dict[torch.Size, tuple[list[Tensor], list[float]]] = defaultdict(lambda: ([], []))
        for parameter, factor in parameters:
            by_shape[parameter.shape][0].append(parameter)
            by_shape[parameter.shape][1].append(factor)
        self._stacks = [_Stack(*group) for group in by_shape.values()]

    @torch.no_grad()
    def step(self, number: int, rate: float) -> None:
        """Take step `number`, counted from 1, and clear the gradients."""
        for stack in self._stacks:
            stack.step(number, rate)
            for parameter in stack.parameters:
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
