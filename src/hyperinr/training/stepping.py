"""One training step: the loss, its gradients and the update, as a single CUDA graph on a GPU."""

from functools import partial

import torch
from accelerate import Accelerator
from torch import Tensor

from hyperinr.inr.cuda_graphs import Replayed
from hyperinr.models.hypernetwork import Hypernetwork
from hyperinr.optimisers.adamw import AdamW
from hyperinr.optimisers.soap import Soap
from hyperinr.settings.model import TrainSettings
from hyperinr.training.objective import Objective, StepKind

GRADIENT_NORM = 10.0


def make_optimizer(model: Hypernetwork, train: TrainSettings) -> Soap | AdamW:
    rates = model.rates()
    parameters = [(one, rates.get(one, 1.0)) for one in model.parameters() if one.requires_grad]
    return (
        Soap(parameters, model.unflattened())
        if train.optimizer == "soap"
        else AdamW(parameters, train.weight_decay)
    )


class Stepper:
    def __init__(
        self, accelerator: Accelerator, objective: Objective, optimizer: Soap | AdamW, train: TrainSettings
    ) -> None:
        self._accelerator, self._optimizer, self._batch_size = accelerator, optimizer, train.batch_size
        self._parameters = [parameter for parameter in objective.parameters() if parameter.requires_grad]
        # For one process, `prepare` would only add autocast, and a second of imports.
        self._objective = accelerator.prepare(objective) if accelerator.num_processes > 1 else objective
        self._tally = torch.zeros(2, 1 + len(objective.names), device=accelerator.device)
        # Several processes exchange gradients from Python hooks, which a graph would not replay.
        is_replayed = train.cuda_graphs and accelerator.num_processes == 1
        self._learn = Replayed(self._descend) if is_replayed else self._descend

    def step(self, number: int, rate: float, batch: list[Tensor], kind: StepKind) -> None:
        self._optimizer.step(number, rate, partial(self._learn, *batch, kind=kind))

    def take_tally(self) -> Tensor:
        """For the loss and then each term: its sum since the last call, and the steps in which it was on."""
        tally = self._accelerator.reduce(self._tally, "mean")
        self._tally.zero_()
        return tally

    def _descend(
        self, inputs: Tensor, targets: Tensor, views: Tensor, *, kind: StepKind, observes: bool
    ) -> Tensor:
        # Processes average their gradients, so a share of an uneven batch is weighed by its size.
        share = len(targets) * self._accelerator.num_processes / self._batch_size
        with self._accelerator.autocast():
            loss, terms = self._objective(inputs, targets, views, kind)
        loss = loss.float()
        self._accelerator.backward(loss * share)
        for parameter in self._parameters:
            if parameter.grad is None:  # this step did not use it
                parameter.grad = torch.zeros_like(parameter)
        torch.nn.utils.clip_grad_norm_(self._parameters, GRADIENT_NORM, foreach=True)
        self._optimizer.update(observes=observes)
        total = torch.stack([loss.detach(), torch.ones_like(loss)])[:, None]
        return self._tally.add_(torch.cat([total, terms], dim=1), alpha=share)
