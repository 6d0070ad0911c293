"""Fixtures for running the image commands as a user would."""

import json
from dataclasses import dataclass

import pytest

from hyperinr.cli.main import main
from hyperinr.models.folder import save_model


@dataclass
class Finished:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    def assert_refused(self, status, cause):
        shown = [line.rpartition("\r")[2] for line in self.err.split("\n")]  # a slow run draws a progress bar
        lines = [line for line in shown if line not in ("", "Device: cpu")]
        assert (self.status, self.out, len(lines)) == (status, "", 1), self.err
        assert cause in lines[0]


@pytest.fixture
def hyperinr(tmp_path, monkeypatch, capfd, make_model):
    """Runs a command line in a folder that holds the models `.encoder` and `.upscaler`."""
    monkeypatch.chdir(tmp_path)
    save_model(make_model(), tmp_path / ".encoder")
    save_model(make_model(task="super_resolution", cell=1), tmp_path / ".upscaler")

    def run(line):
        command, *rest = line.split()
        model = {"encode": ".encoder", "embed": ".encoder", "upscale": ".upscaler"}.get(command)
        defaults = ["--device", "cpu"] * (command != "info") + ["--model", model] * bool(model)
        return Finished(main([command, *defaults, *rest]), *capfd.readouterr())

    return run
