"""A model's entry in the settings, with its parts found by name and checked against each other."""

from dataclasses import dataclass, replace
from typing import Self

from hyperinr.errors import UsageError
from hyperinr.models.architecture import Architecture
from hyperinr.models.hypernetwork import Hypernetwork
from hyperinr.settings.model import SPECIAL_TRAIN_KEYS, ModelSettings, TrainSettings
from hyperinr.training.losses.loss import Loss


@dataclass(frozen=True)
class Setup:
    architecture: Architecture
    train: TrainSettings
    losses: dict[str, Loss]
    pair_scale: int | None = None
    """Set if the model learns from the data's own inputs."""

    @classmethod
    def of(cls, settings: ModelSettings, size: int, where: str = "", pair_scale: int | None = None) -> Self:
        """For images of this `size`. Messages begin with `where`, such as `models.NAME.`.

        Real pairs decide the scale of a task that takes them, and their inputs are not spoiled further.
        """
        architecture = Architecture.parse(settings.model_dump(exclude={"train"}), where)
        if settings.train.loss == TrainSettings.model_fields["loss"].default:
            train = settings.train.model_copy(update={"loss": {architecture.task.loss: {}}})
            settings = settings.model_copy(update={"train": train})
        losses = {
            name: Loss.registry.find(name, f"{where}train.loss").parse(keys, f"{where}train.loss.{name}.")
            for name, keys in settings.train.terms.items()
        }
        setup = cls(architecture, settings.train, losses)
        if pair_scale and architecture.task.takes_pairs:
            architecture = replace(architecture, task=architecture.task.at_scale(pair_scale))
            setup = cls(architecture, settings.train.model_copy(update={"spoiled": 0.0}), losses, pair_scale)
        setup._check(min(size, settings.train.crop or size), where)
        return setup

    @property
    def settings(self) -> ModelSettings:
        """With every default filled in."""
        return ModelSettings(**self.architecture.dump(), train=self.train)

    @property
    def parts(self) -> list[type]:
        """The classes whose code decides the result."""
        chosen = self.architecture
        return [chosen.hypernetwork, *map(type, [chosen.task, chosen.backbone, *self.losses.values()])]

    @property
    def has_closed_form(self) -> bool:
        """Whether there is a `pca` initialisation. A residual field needs none: it starts as its base."""
        has_own = self.architecture.hypernetwork.initialise is not Hypernetwork.initialise
        return has_own and not self.architecture.task.is_residual

    @property
    def keeps_last_weights(self) -> bool:
        """And not those of the best PSNR, where that is not all that the run is for."""
        trades = any(loss.trades_psnr for loss in self.losses.values())
        return trades or bool(self.architecture.hypernetwork.own_losses)

    def _check(self, side: int, where: str) -> None:
        task, model = self.architecture.task, self.architecture.hypernetwork
        for key in set(SPECIAL_TRAIN_KEYS) - task.train_keys - model.train_keys:
            if getattr(self.train, key) != TrainSettings.model_fields[key].default:
                raise UsageError(f"{where}train.{key} is not a setting of {model.name} {task.name}")
        if self.train.init == "pca" and not self.has_closed_form:
            raise UsageError(f"{where}train.init: {model.name} {task.name} has no pca initialisation")
        if side < 2 * task.scales[-1]:
            raise UsageError(f"{where}scale leaves too little of a {side} px image")
        for name, loss in self.losses.items():
            if side < loss.smallest_side:
                raise UsageError(
                    f"{where}train: the loss {name} needs images of {loss.smallest_side} px or more"
                )
        if all(loss.share < 1 for loss in self.losses.values()):
            raise UsageError(f"{where}train.loss needs a term with a share of 1, which is on from the start")
        if problem := model.objection(self.architecture, side):
            raise UsageError(f"{where}{problem}")
