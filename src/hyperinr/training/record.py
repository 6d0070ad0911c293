"""What is known about a training run: a model folder's training.json."""

from pathlib import Path
from typing import Self

from pydantic import BaseModel, ValidationError

from hyperinr.errors import HyperinrError
from hyperinr.models.files import RECORD_FILE
from hyperinr.settings.model import ModelSettings


class Point(BaseModel):
    """One validation. `loss` is the mean over the steps since the one before."""

    step: int
    seconds: float
    loss: float
    terms: dict[str, float] = {}
    """Each term before its weight, over the steps in which it was on."""
    learning_rate: float
    validation_psnr: float


class Origin(BaseModel):
    """The model that a fine-tune began from."""

    source: str
    """As the user named it: a shipped model, a folder or a URI."""
    weights_hash: str


class TrainingRecord(BaseModel):
    name: str
    fingerprint: str
    """A hash of the data, settings and code; it identifies the checkpoint and the MLflow run."""
    data_hash: str
    code_hash: str
    settings: ModelSettings
    job: str | None = None
    """The task in words, with its scales."""
    fine_tuned: bool = False
    origin: Origin | None = None
    pair_scale: int | None = None
    """Set if it was trained on real pairs."""
    parameters: int
    device: str
    threads: int
    processes: int
    steps: int = 0
    seconds: float = 0.0
    start_psnr: float | None = None
    """On validation, before the first step."""
    best_step: int = 0
    best_psnr: float = 0.0
    finished: bool = False
    history: list[Point] = []

    def write(self, folder: Path) -> None:
        (folder / RECORD_FILE).write_text(self.model_dump_json(indent=1) + "\n", encoding="utf-8")

    @classmethod
    def read(cls, folder: Path) -> Self:
        try:
            return cls.model_validate_json((folder / RECORD_FILE).read_bytes())
        except (OSError, ValidationError) as error:
            raise HyperinrError(f"{folder} has no readable {RECORD_FILE}; train the model first.") from error
