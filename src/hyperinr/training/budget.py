"""A budget in steps or minutes, and the learning rate that it implies."""

from dataclasses import dataclass

from hyperinr.settings.model import TrainSettings

WARM_UP_STEPS = 30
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
        """A short warm-up, then a straight line to zero."""
        return (
            self.settings.learning_rate * min((step + 1) / WARM_UP_STEPS, 1) * (1 - self.spent(step, seconds))
        )

    def validations_due(self, step: int, seconds: float) -> int:
        return int(self.spent(step, seconds) * VALIDATIONS)
