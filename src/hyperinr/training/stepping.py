"""One training step: the loss, its gradients and the update, as a single graph on a GPU."""

from functools import partial

import torch
from accelerate import Accelerator
from torch import Tensor

from hyperinr.fields.replay import Replayed
from hyperinr.fitting.soap import Soap
from hyperinr.training.objective import Objective, Terms

GRADIENT_NORM = 10.0


class Stepper:
    def __init__(
        self, accelerator: Accelerator, objective: Objective, optimizer: Soap, batch_size: int
    ) -> None:
        self._accelerator, self._optimizer, self._batch_size = accelerator, optimizer, batch_size
        self._parameters = list(objective.parameters())
        self._objective = accelerator.prepare(objective)
        self._losses = torch.zeros((), device=accelerator.device)
        # Several processes exchange gradients from Python hooks, which a graph would not replay.
        self._learn = Replayed(self._descend) if accelerator.num_processes == 1 else self._descend

    def step(self, number: int, rate: float, inputs: Tensor, targets: Tensor, terms: Terms) -> None:
        self._optimizer.step(number, rate, partial(self._learn, inputs, targets, terms=terms))

    def take_losses(self) -> Tensor:
        """The sum of the losses since the last call, averaged over the processes."""
        losses = self._accelerator.reduce(self._losses, "mean")
        self._losses.zero_()
        return losses

    def _descend(self, inputs: Tensor, targets: Tensor, *, terms: Terms, observes: bool) -> Tensor:
        # Processes average their gradients, so a share of an uneven batch is weighed by its size.
        share = len(targets) * self._accelerator.num_processes / self._batch_size
        loss = self._objective(inputs, targets, terms) * share
        self._accelerator.backward(loss)
        torch.nn.utils.clip_grad_norm_(self._parameters, GRADIENT_NORM, foreach=True)
        self._optimizer.update(observes=observes)
        return self._losses.add_(loss.detach())
