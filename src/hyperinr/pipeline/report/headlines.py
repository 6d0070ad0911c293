"""The few figures that open the report, each beside its baselines.

They are those of the first model listed for the task: picking the best would be choosing on the test split.
"""

from dataclasses import dataclass

from hyperinr.evaluation.fitting_results import DEFAULT_FIT
from hyperinr.evaluation.results import CLEAN
from hyperinr.pipeline.report.findings import Findings
from hyperinr.pipeline.report.page import counted


@dataclass(frozen=True)
class Headline:
    title: str
    figure: str
    unit: str
    detail: str
    baselines: dict[str, str]


def headlines(findings: Findings) -> list[Headline]:
    makers = _reconstruction, _refinement, _probe, _super_resolution, _single_image
    return [headline for make in makers if (headline := make(findings))]


def _reconstruction(findings: Findings) -> Headline | None:
    for name, row in findings.evaluate.models.items():
        if row.scores.psnr is not None:
            detail = f"{name}, from {row.scores.numbers:,} numbers an image"
            baselines = {scores.method: f"{scores.psnr:.2f} dB" for scores in row.baselines}
            return Headline("One pass", f"{row.scores.psnr:.2f}", "dB", detail, baselines)
    return None


def _refinement(findings: Findings) -> Headline | None:
    for name, row in findings.refine.models.items():
        title = f"Refined, {len(row.psnr) - 1:,} steps"
        images, compared = findings.refine.images, findings.refine.compared_images
        detail = f"{name}, on the fitted pixels of {counted(images, 'image')}, {row.weights:,} weights each"
        over_adam = "over Adam" if compared == images else f"over Adam ({counted(compared, 'image')})"
        baselines = {"before": f"{row.psnr[0]:.2f} dB", over_adam: f"{row.gain_over_adam:+.2f} dB"}
        return Headline(title, f"{row.psnr[-1]:.2f}", "dB", detail, baselines)
    return None


def _probe(findings: Findings) -> Headline | None:
    probe = findings.probe
    for name, row in probe.models.items():
        assert probe.pixels is not None
        attributes = len(findings.data.attributes)
        task = f"mean of {attributes:,} attributes" if attributes else f"{probe.classes:,} classes"
        detail = f"{task}, from the weights of {name}"
        controls = {"latent": row.latent, "random features": row.random, "pixels": probe.pixels}
        baselines = {title: f"{control.accuracy:.1%}" for title, control in controls.items()}
        baselines |= {"majority": f"{probe.majority:.1%}"} if attributes else {}
        return Headline("Linear probe", f"{100 * row.weights.accuracy:.1f}", "%", detail, baselines)
    return None


def _super_resolution(findings: Findings) -> Headline | None:
    for name, record in findings.records.items():
        rows = [
            row for row in findings.superres.enlargements if name in row.models and row.trial.input == CLEAN
        ]
        for row in sorted(rows, key=lambda row: row.trial.scale != record.settings.model_dump().get("scale")):
            if (gain := row.gain(row.models[name])) is not None:
                title, detail = f"Enlarged x{row.trial.scale}", f"{name}, {gain:+.2f} dB against bicubic"
                baselines = {"bicubic": f"{row.bicubic.psnr:.2f} dB", "Lanczos": f"{row.lanczos.psnr:.2f} dB"}
                return Headline(title, f"{row.models[name].psnr:.2f}", "dB", detail, baselines)
    return None


def _single_image(findings: Findings) -> Headline | None:
    if (study := findings.fit) is None:
        return None
    others = {name: row.best.psnr for name, row in study.methods.items() if name != DEFAULT_FIT}
    default = study.methods[DEFAULT_FIT]
    detail = (
        f"the default fit, {default.last.step:,} steps, on the fitted pixels of one {study.size} px image"
    )
    baselines = {f"Adam, {study.steps:,} steps": f"{max(others.values()):.2f} dB"}
    return Headline("Single image", f"{default.best.psnr:.2f}", "dB", detail, baselines)
