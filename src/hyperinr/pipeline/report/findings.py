"""Everything that the report is made from."""

import re
from dataclasses import dataclass

from hyperinr.data.prepared import Manifest
from hyperinr.evaluation.fitting_results import FitResults, FitRow
from hyperinr.evaluation.probe_results import ProbeResults
from hyperinr.evaluation.refinement_results import RefineResults
from hyperinr.evaluation.results import STUDY, EvaluateResults, ImageResults, SuperresResults
from hyperinr.training.record import TrainingRecord


@dataclass(frozen=True)
class Findings:
    data: Manifest
    records: dict[str, TrainingRecord]
    """In the order of params.yaml."""
    evaluate: EvaluateResults
    refine: RefineResults
    probe: ProbeResults
    superres: SuperresResults
    fit: FitResults | None

    @property
    def fits(self) -> dict[str, FitRow]:
        """The single-image study's rows, if the pipeline runs it."""
        return self.fit.methods if self.fit else {}

    def lpips_notes(self, results: ImageResults, task: str) -> list[str]:
        """A score flatters the models that were trained on it."""
        return [
            f"{name} was trained with a VGG LPIPS term in its loss, so this score favours it."
            for name, record in self.records.items()
            if "lpips" in record.settings.train.terms
            and (record.settings.task, results.lpips_backbone) == (task, "vgg")
        ]

    def metrics(self) -> dict[str, dict[str, dict[str, float]]]:
        """By model and step; the single-image study's are under STUDY, by method."""
        found: dict[str, dict[str, dict[str, float]]] = {
            name: {
                "train": {
                    "validation_psnr": round(record.best_psnr, 6),
                    "parameters": record.parameters,
                    "steps": record.steps,
                    "seconds": round(record.seconds, 3),
                }
            }
            for name, record in self.records.items()
        }
        for step in ("evaluate", "refine", "probe", "superres"):
            for name, figures in getattr(self, step).metrics().items():
                found.setdefault(name, {})[step] = figures
        if self.fit is None:
            return found
        found[STUDY] = {
            "setup": self.fit.model_dump(include={"size", "steps", "learning_rate"}),
            "bicubic": {f"{name}_psnr": round(value, 6) for name, value in self.fit.bicubic},
            # MLflow takes no comma in a metric's name.
            **{re.sub(r"\W+", "_", name.lower()): figures for name, figures in self.fit.metrics().items()},
        }
        return found
