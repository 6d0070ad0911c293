"""Running the studies on small untrained models."""

import csv
import json
import re
from html.parser import HTMLParser

import numpy as np
import pytest

from hyperinr.metrics.scores import TRUE_IMAGE
from hyperinr.models.folder import save_model
from hyperinr.pipeline.params import Settings
from hyperinr.pipeline.report import frame
from hyperinr.pipeline.steps import run_step
from hyperinr.studies import STANDARD
from hyperinr.studies.fit import DEFAULT_FIT, EDGES, PICTURES, FitResults
from hyperinr.studies.results import write_samples
from hyperinr.training.record import Point, TrainingRecord

LOCAL = {"latent": 2, "patch": 4}
GLOBAL = {"layout": "global", "latent": 8, "backbone": {"kind": "relu", "width": 8}}
ENLARGING = {"task": "super_resolution"}


def write_fits(folder):
    """A made-up output of the fit step."""
    methods = {
        name: {
            "parameters": 1234,
            "last": {"step": 9, "psnr": psnr - 1, "mse": 0.002, "sobel_mse": 3e-9},
            "best": {"step": 7, "psnr": psnr, "mse": 0.001, "sobel_mse": 0.0002},
            "unseen": {"held_out": 21, "enlarged": 22},
            "curve": {"steps": [0, 7, 9], "seconds": [0, 1, 1.5], "psnr": [10, psnr, psnr - 1]},
        }
        for name, psnr in {"SIREN": 30, "FFSiren, trained matrix": 40, DEFAULT_FIT: 50}.items()
    }
    setup = {"size": 16, "steps": 9, "learning_rate": 0.001, "device": "cpu", "crops": [(2, 4, 4, 4)]}
    folder.mkdir()
    FitResults(**setup, bicubic={"held_out": 23, "enlarged": 24}, methods=methods).write(folder)
    for seed, label in enumerate((PICTURES, EDGES)):
        images = np.random.default_rng(seed).random((4, 1, 16, 16, 1), np.float32)
        write_samples(folder, label, dict(zip([TRUE_IMAGE, *methods], images, strict=True)))


class ParsedPage(HTMLParser):
    """Its elements, and the text that a wide screen shows."""

    def __init__(self, path):
        super().__init__()
        self.elements, self.texts = [], []
        self.feed(re.sub(r"<small>\w[^<]*: [^<]*</small>", "", path.read_text(encoding="utf-8")))
        self.text = " ".join(" ".join(self.texts).split())

    def handle_starttag(self, tag, attrs):
        self.elements.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.texts.append(data)


class Study:
    def __init__(self, make_model, data, models, **sections):
        self.data, self.folder, self.models = data, data.folder.parent, {}
        small = {"width": 8, "blocks": 1, "backbone": {"width": 8}, "train": {"steps": 2}}
        self.settings = Settings.model_validate(
            {
                "models": {name: small | fields for name, fields in models.items()},
                "lpips": {"backbone": "none"},
                "refine": {"steps": 3, "images": 2},
                **sections,
            }
        )
        for name, settings in self.settings.models.items():
            self._add_model(make_model, name, settings)

    def _add_model(self, make_model, name, settings):
        manifest, fields = self.data.manifest, settings.model_dump(exclude={"train"})
        model = make_model(
            channels=manifest.channels, image_size=(manifest.size,) * 2, seed=settings.train.seed, **fields
        )
        self.models[name] = model
        save_model(model, self.folder / "models" / name)
        TrainingRecord(
            name=name,
            fingerprint=name,
            data_hash=self.data.manifest.content_hash,
            code_hash="0",
            settings=settings,
            parameters=model.parameter_count,
            device="cpu",
            threads=1,
            processes=1,
            steps=2,
            start_psnr=17,
            best_psnr=21,
            job=model.task.title,
            seconds=12.5,
            history=[Point(step=2, seconds=12.5, loss=-3, learning_rate=0.1, validation_psnr=21)],
        ).write(self.folder / "models" / name)

    def amend(self, name, **fields):
        """Change a model's training record."""
        folder = self.folder / "models" / name
        TrainingRecord.read(folder).model_copy(update=fields).write(folder)

    def run(self, step):
        """Run a step into a folder of its name, and return its metrics."""
        results = [*STANDARD, *["studies"] * bool(self.settings.studies)] if step == "report" else []
        inputs = {role: self.folder / role for role in ["models", *results]} | {"data": self.data.folder}
        output = self.folder / ("studies" if step in self.settings.studies else "") / step
        run_step(step, self.settings, output, inputs, device="cpu")
        return json.loads((output / ("figures.json" if step == "report" else "metrics.json")).read_bytes())

    def report(self):
        """Run the studies and the report, short of publishing. Returns the metrics by step."""
        metrics = {name: self.run(name) for name in self.settings.study_entries if name != "fit"}
        write_fits(self.folder / "fit")
        self.published = []
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(frame, "known_runs", lambda settings, records: {"b": "run-of-b"})
            patch.setattr(
                frame, "try_publish", lambda *given: self.published.extend(sorted(given[2].iterdir()))
            )
            self.metrics = {**metrics, "report": self.run("report")}
        self.page = ParsedPage(self.folder / "report" / "index.html")
        return self.metrics

    def notes(self, step):
        return " ".join(json.loads((self.folder / step / "results.json").read_bytes())["notes"])

    def table(self, path):
        with (self.folder / path).open(encoding="utf-8-sig", newline="") as file:
            return list(csv.DictReader(file))
