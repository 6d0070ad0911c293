"""AdamW (Loshchilov and Hutter, 2019), with the interface of `Soap`."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping

import torch
from torch import Tensor, nn


class AdamW:
    def __init__(self, parameters: Iterable[tuple[nn.Parameter, float]], weight_decay: float = 0.0) -> None:
        """Each parameter comes with a factor on the learning rate. Vectors, such as biases, do not decay."""
        alike = defaultdict(list)
        for parameter, factor in parameters:
            alike[factor, weight_decay * (parameter.dim() > 1)].append(parameter)
        # A rate that is a tensor can change under a CUDA graph.
        groups = [
            {"params": members, "factor": factor, "weight_decay": decay, "lr": members[0].new_zeros(())}
            for (factor, decay), members in alike.items()
        ]
        self._parameters = [parameter for members in alike.values() for parameter in members]
        self._adam = torch.optim.AdamW(groups, fused=True, capturable=self._parameters[0].is_cuda)
        for parameter in self._parameters:  # torch would make these in the first step, too late to resume
            moments = {name: torch.zeros_like(parameter) for name in ("exp_avg", "exp_avg_sq")}
            self._adam.state[parameter] = {"step": parameter.new_zeros(()), **moments}

    def step(self, number: int, rate: float, update: Callable[..., object] | None = None) -> None:
        for group in self._adam.param_groups:
            group["lr"].fill_(rate * group["factor"])
        (update or self.update)(observes=False)

    def update(self, *, observes: bool) -> None:
        self._adam.step()
        self._adam.zero_grad()

    def state_dict(self) -> dict[str, Tensor]:
        return {
            f"{index}.{name}": value
            for index, parameter in enumerate(self._parameters)
            for name, value in self._adam.state[parameter].items()
        }

    def load_state_dict(self, saved: Mapping[str, Tensor]) -> None:
        for name, value in self.state_dict().items():
            value.copy_(saved[name])
