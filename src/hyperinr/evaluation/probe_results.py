"""What the probe step hands to the report."""

import math

from pydantic import BaseModel

from hyperinr.evaluation.results import Results

Z = 1.959964  # for 95%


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

    def figures(self) -> dict[str, dict[str, float | None]]:
        return {name: self._figures(row) for name, row in self.models.items()}

    def _figures(self, row: ModelProbes) -> dict[str, float | None]:
        probes = {name: getattr(row, name) for name in ("weights", "latent", "untrained", "random", "pca")}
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


def wilson(accuracy: float, count: int) -> tuple[float, float]:
    """The 95% interval, which does not vanish at 0 or 100%. For a mean over attributes it errs wide."""
    centre = count * accuracy + Z**2 / 2
    reach = Z * math.sqrt(count * accuracy * (1 - accuracy) + Z**2 / 4)
    return max((centre - reach) / (count + Z**2), 0), min((centre + reach) / (count + Z**2), 1)
