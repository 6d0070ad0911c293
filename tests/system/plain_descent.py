"""The command line with float32 gradient descent for its optimiser, so that runs compare to rounding."""

import sys
from contextlib import nullcontext

import pytest
import torch

from hyperinr.cli.main import main
from hyperinr.training import hardware, loop, stepping


class Descent(torch.optim.SGD):
    def __init__(self, parameters_and_rates, shapes):
        super().__init__([parameter for parameter, _ in parameters_and_rates], lr=1e-2)

    def step(self, number, rate, update):
        update(observes=False)

    def update(self, observes):
        super().step()
        self.zero_grad()


def run(argv):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(stepping, "Soap", Descent)
        patch.setattr(loop, "initialise", lambda *_: None)
        patch.setattr(hardware, "has_bfloat16", lambda _: False)
        patch.setattr("hyperinr.pipeline.train.live_log", lambda _: nullcontext())
        return main([str(word) for word in argv])


if __name__ == "__main__":
    sys.exit(run(sys.argv[1:]))
