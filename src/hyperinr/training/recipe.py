"""How a model is fine-tuned: as it was trained, but gently."""

from pathlib import Path
from typing import Any

from hyperinr.models.hypernetwork import Hypernetwork
from hyperinr.settings.model import TrainSettings
from hyperinr.storage.paths import user_path
from hyperinr.training.record import RECORD_FILE, TrainingRecord

RATE_SHARE = 0.1  # a run's own peak rate would first undo what it learned as that rate fell
BATCH_PIXELS = 2**17  # a GPU's batches would leave a CPU few steps
CONTRASTED_IMAGES = 128  # features are learned from the differences within a batch


def gentle_recipe(model: Hypernetwork, folder: Path, otherwise: TrainSettings, side: int) -> dict[str, Any]:
    """The `train` settings, less the budget, for images of this `side`.

    `otherwise` stands in where the model's folder has no record of its training.
    """
    record = TrainingRecord.read(folder) if (folder / RECORD_FILE).exists() else None
    train = record.settings.train if record else otherwise
    recipe = train.model_dump(exclude={"steps", "minutes"})
    side = min(side, train.crop or side)
    if not (record and record.fine_tuned):  # or it would shrink again with each generation
        recipe["learning_rate"] *= RATE_SHARE
    recipe["batch_size"] = min(train.batch_size, max(BATCH_PIXELS // side**2, 4))
    if model.architecture.features:
        recipe |= {"batch_size": CONTRASTED_IMAGES, "learning_rate": 0.0003}
    if train.lpips_weight:  # steps without that term would blur what it sharpened
        recipe["lpips_share"] = 1.0
    if train.vgg_weights and not user_path(train.vgg_weights).is_file():  # a path on another machine
        recipe["vgg_weights"] = None
    return recipe
