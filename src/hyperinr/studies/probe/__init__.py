"""A linear probe of the generated weights, beside its controls."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

from pydantic import BaseModel, Field, PositiveFloat

from hyperinr.metrics.intervals import wilson
from hyperinr.registry import register
from hyperinr.studies.results import Figures, Results
from hyperinr.studies.study import Context, Needs, Study

if TYPE_CHECKING:
    from hyperinr.models.architecture import Architecture
    from hyperinr.settings.data import DataSettings
    from hyperinr.studies.page.page import Page

PENALTIES = [1e-5, 3e-5, 1e-4, 3e-4, 0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 30.0, 100.0]


class Probe(BaseModel):
    features: int
    samples: int
    """Independent ones in the test split."""
    accuracy: float
    """With attributes, the mean of theirs."""
    attributes: list[float] = []
    validation_accuracy: float
    regularisation: float

    @property
    def interval(self) -> tuple[float, float]:
        return wilson(self.accuracy, self.samples)

    def figures(self, prefix: str) -> dict[str, float | None]:
        low, high = self.interval
        named = {"accuracy": self.accuracy, "low": low, "high": high, "features": self.features}
        return {f"{prefix}_{name}": value for name, value in named.items()}


class Layer(BaseModel):
    """A generated layer."""

    number: int
    """Its place in the backbone, from 1."""
    weight_count: int
    probe: Probe | None
    """On its share of the features; None if `max_features` leaves it none."""
    ablated_psnr: float
    """With its weights replaced by their training mean."""


class ModelProbes(BaseModel):
    weights: Probe
    latent: Probe
    untrained: Probe
    """Of the same model before any gradient step."""
    activations: Probe | None = None
    """Of what a model's own losses trained, without the weights that it is added to."""
    convolved: Probe
    random: Probe
    pca: Probe | None
    """None if the training images are all the same."""
    latent_size: int
    weight_count: int
    layers: list[Layer]
    intact_psnr: float
    confusion: list[tuple[int, int, int]]
    """True class, named class and test images, for the pairs that occur."""
    map: list[tuple[float, float]]
    """The first test images' weights in two dimensions."""
    extraction_seconds: float
    classifier_seconds: float


class ProbeResults(Results):
    counts: dict[str, int] = {}
    """Labelled images used, by split."""
    classes: int = 0
    """In the training split; 0 when attributes are probed."""
    majorities: list[float] = []
    """The accuracy of always giving the commonest training answer: one, or one for each attribute."""
    map_labels: list[list[int]] = []
    """For each image on the maps, its class or its attributes."""
    ablation_images: int = 0
    pixels: Probe | None = None
    models: dict[str, ModelProbes] = {}

    @property
    def majority(self) -> float:
        return math.fsum(self.majorities) / len(self.majorities)

    def figures(self) -> Figures:
        return {name: self._figures(row) for name, row in self.models.items()}

    def _figures(self, row: ModelProbes) -> dict[str, float | None]:
        probes: dict[str, Probe | None] = {name: probe for name, probe in row if isinstance(probe, Probe)}
        probes |= {"pixels": self.pixels} | {f"layer{layer.number}": layer.probe for layer in row.layers}
        found: dict[str, float | None] = {}
        for name, probe in probes.items():
            found |= probe.figures(name) if probe else {}
        return found | {
            "weights_validation_accuracy": row.weights.validation_accuracy,
            "weights_penalty": row.weights.regularisation,
            "majority_accuracy": self.majority,
            "test_images": self.counts["test"],
            "ablation_images": self.ablation_images,
            "intact_psnr": row.intact_psnr,
            **{f"layer{layer.number}_ablated_psnr": layer.ablated_psnr for layer in row.layers},
            "least_ablation_loss": row.intact_psnr - max(layer.ablated_psnr for layer in row.layers),
            **row.model_dump(include={"weight_count", "extraction_seconds", "classifier_seconds"}),
        }


@register("probe")
class LinearProbe(Study):
    """Classifies images linearly from their pixels, latents and generated weights."""

    title = "Linear probe"
    results_type = ProbeResults
    headlines = {
        "weights_accuracy": "share of test images that a linear classifier gets right from the weights",
        "pixels_accuracy": "its baseline: the same from the pixels",
    }
    baselines = {"pixels_accuracy": "pixels"}

    train_images: int | None = Field(50_000, ge=2)
    """Training images that the classifier sees; null is all."""
    max_features: int = Field(3072, ge=1, le=16_384)
    """Wider features are pooled down to this, since the classifier's cost grows with its square."""
    regularisation: list[PositiveFloat] = Field(PENALTIES, min_length=1)
    """Ridge penalties per training image; the validation split picks one."""
    ablation_images: int | None = Field(1000, ge=1)
    """Training images that give a layer's mean, and test images that are scored with it; null is all."""

    def run(self, context: Context) -> ProbeResults:
        from hyperinr.studies.probe.measure import measure

        return measure(self, context)

    def report(self, results: ProbeResults, page: "Page") -> None:
        from hyperinr.studies.probe.section import write

        write(results, page)

    def needs(self, data: "DataSettings", models: Sequence["Architecture"]) -> Needs:
        return Needs(arrays=10 * self.max_features**2)  # a Gram matrix, and a copy to solve
