"""A budget in steps or minutes, and the learning rate that it implies."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from hyperinr.settings.model import TrainSettings

SCHEDULES: dict[str, Callable[[float], float]] = {
    "linear": lambda spent: 1 - spent,
    "cosine": lambda spent: (1 + math.cos(math.pi * spent)) / 2,
    "constant": lambda spent: 1.0,
}
VALIDATIONS = 8


@dataclass(frozen=True)
class Budget:
    settings: TrainSettings

    def spent(self, step: int, seconds: float) -> float:
        """The share that is used up, from 0 to 1."""
        if self.settings.steps is not None:
            return step / self.settings.steps
        assert self.settings.minutes is not None
        return min(seconds / (60 * self.settings.minutes), 1.0)

    def learning_rate(self, step: int, seconds: float) -> float:
        train = self.settings
        falling = max(self.spent(step, seconds) - train.hold, 0) / (1 - train.hold)
        return (
            train.learning_rate
            * min((step + 1) / train.warm_up_steps, 1)
            * SCHEDULES[train.schedule](falling)
        )

    def validations_due(self, step: int, seconds: float) -> int:
        return int(self.spent(step, seconds) * VALIDATIONS)
