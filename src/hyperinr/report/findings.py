"""Everything that the report is made from."""

from dataclasses import dataclass

from hyperinr.data.prepared import Manifest
from hyperinr.evaluation.refinement_results import RefineResults
from hyperinr.evaluation.results import EvaluateResults, ProbeResults, SuperresResults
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

    def metrics(self) -> dict[str, dict[str, dict[str, float]]]:
        """By model and step."""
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
        return found
