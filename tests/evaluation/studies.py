"""Running the analysis steps on small untrained models."""

import csv
import json

from hyperinr.models.folder import save_model
from hyperinr.settings import Settings
from hyperinr.training.record import Point, TrainingRecord

LOCAL = {"latent": 2, "patch": 4}
GLOBAL = {"layout": "global", "latent": 8, "backbone": {"kind": "relu", "width": 8}}
ENLARGING = {"task": "super_resolution"}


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
        model = make_model(channels=manifest.channels, image_size=(manifest.size,) * 2, **fields)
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
            seconds=12.5,
            history=[Point(step=2, seconds=12.5, loss=-3, learning_rate=0.1, validation_psnr=21)],
        ).write(self.folder / "models" / name)

    def run(self, step):
        """Run a step's module into a folder of its name, and return its metrics."""
        output = self.folder / step.__name__.rpartition(".")[2]
        output.mkdir()
        inputs = {"data": self.data.folder, "models": self.folder / "models"}
        if output.name == "report":
            inputs |= {name: self.folder / name for name in ("evaluate", "refine", "probe", "superres")}
        else:
            inputs["device"] = "cpu"
        step.run(self.settings, output, **inputs)
        return json.loads((output / "metrics.json").read_bytes())

    def notes(self, step):
        return " ".join(json.loads((self.folder / step / "results.json").read_bytes())["notes"])

    def table(self, path):
        with (self.folder / path).open(encoding="utf-8-sig", newline="") as file:
            return list(csv.DictReader(file))
