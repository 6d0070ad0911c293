"""How a model is fine-tuned: as it was trained, but gently, and on real pairs more boldly."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from hyperinr.io.paths import user_path
from hyperinr.models.folder import load_model
from hyperinr.models.hypernetwork import Hypernetwork
from hyperinr.settings.model import TrainSettings
from hyperinr.training.record import RECORD_FILE, TrainingRecord

KEPT = {"optimizer", "weight_decay", "crop", "spoiled", "turns", "cuda_graphs", "seed"}
RATE_SHARE = 0.1  # a run's own peak rate would first undo what it learned as that rate fell
PAIR_RATE_SHARE = 0.7  # real inputs have flaws that it has never seen, so there is far more to learn
PAIR_CROP, PAIR_BATCH = 32, 16  # in the input's pixels; many small steps gain most in a few minutes
BATCH_PIXELS = 2**17  # a GPU's batches would leave a CPU few steps


@dataclass(frozen=True)
class Start:
    """A model to fine-tune, and the record of its training if its folder has one."""

    model: Hypernetwork
    record: TrainingRecord | None

    @classmethod
    def open(cls, folder: Path) -> Self:
        model = load_model(folder)
        return cls(model, TrainingRecord.read(folder) if (folder / RECORD_FILE).exists() else None)

    def recipe(self, side: int, pair_scale: int | None = None) -> dict[str, Any]:
        """The `train` settings, less the budget, for images of this `side`."""
        train = self.record.settings.train if self.record else TrainSettings(steps=1)
        side, terms = min(side, train.crop or side), train.terms
        for term in terms.values():
            term["share"] = 1.0  # steps without a term would undo what it taught
            if term.get("weights") and not user_path(term["weights"]).is_file():  # a path on another machine
                del term["weights"]
        rate = train.learning_rate
        if self.record and self.record.fine_tuned:  # else the rate would shrink again with each generation
            rate /= PAIR_RATE_SHARE if self.record.pair_scale else RATE_SHARE
        recipe = train.model_dump(include=KEPT) | {
            "loss": terms,
            "learning_rate": RATE_SHARE * rate,
            "batch_size": min(train.batch_size, max(BATCH_PIXELS // side**2, 4)),
        }
        if pair_scale and self.model.task.takes_pairs:
            recipe |= {"learning_rate": PAIR_RATE_SHARE * rate, "turns": False}
            if "crop" in self.model.train_keys:
                recipe |= {"crop": PAIR_CROP * pair_scale, "batch_size": PAIR_BATCH}
        return recipe | dict(self.model.fine_tuning)
