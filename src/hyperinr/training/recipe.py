"""How a model is fine-tuned: as it was trained, but gently."""

from pathlib import Path
from typing import Any

from hyperinr.io.paths import user_path
from hyperinr.models.hypernetwork import Hypernetwork
from hyperinr.settings.model import TrainSettings
from hyperinr.training.record import RECORD_FILE, TrainingRecord

KEPT = {"optimizer", "weight_decay", "crop", "spoiled", "turns", "cuda_graphs", "seed"}
RATE_SHARE = 0.1  # a run's own peak rate would first undo what it learned as that rate fell
BATCH_PIXELS = 2**17  # a GPU's batches would leave a CPU few steps


def gentle_recipe(model: Hypernetwork, folder: Path, otherwise: TrainSettings, side: int) -> dict[str, Any]:
    """The `train` settings, less the budget, for images of this `side`.

    `otherwise` stands in where the model's folder has no record of its training.
    """
    record = TrainingRecord.read(folder) if (folder / RECORD_FILE).exists() else None
    train = record.settings.train if record else otherwise
    side, terms = min(side, train.crop or side), train.terms
    for term in terms.values():
        term["share"] = 1.0  # steps without a term would undo what it taught
        if term.get("weights") and not user_path(term["weights"]).is_file():  # a path on another machine
            del term["weights"]
    # A fine-tuned model's rate is gentle already, and would shrink again with each generation.
    share = 1 if record and record.fine_tuned else RATE_SHARE
    return train.model_dump(include=KEPT) | {
        "loss": terms,
        "learning_rate": share * train.learning_rate,
        "batch_size": min(train.batch_size, max(BATCH_PIXELS // side**2, 4)),
        **model.fine_tuning,
    }
