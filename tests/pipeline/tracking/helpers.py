"""Inputs for the tracking code, and views of what a store holds."""

import base64
import io
import json
import socket

import numpy as np
from PIL import Image


def write_report(folder, models, accuracy=0.5):
    for name in models:
        (folder / "pictures" / name).mkdir(parents=True, exist_ok=True)
        Image.new("L", (2, 2)).save(folder / "pictures" / name / f"{name}.png")
    figures = {"evaluate": {"psnr": 21.5, "lpips": None}, "probe": {"accuracy": accuracy}}
    (folder / "figures.json").write_text(json.dumps(dict.fromkeys(models, figures)))
    (folder / "index.html").write_text(f"<p>{accuracy}</p>")
    return folder


def runs_of(client, project, reports=False):
    """In the order of their making: those that hold a report, or all the others."""
    experiment = client.get_experiment_by_name(project)
    runs = client.search_runs([experiment.experiment_id], order_by=["attributes.start_time"])
    return [run for run in runs if (run.info.run_name == "report") == reports]


def program_in(description):
    return description.split("```python\n")[1].split("```")[0]


def curve(client, run, name):
    history = client.get_metric_history(run.info.run_id, name)
    return [(metric.step, metric.value) for metric in sorted(history, key=lambda m: (m.step, m.timestamp))]


def closed_address():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return f"127.0.0.1:{probe.getsockname()[1]}"


def noise(height, width, channels=3):
    return np.random.default_rng(0).integers(0, 256, (height, width, channels), dtype=np.uint8)


def to_base64(pixels):
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "PNG")
    return base64.b64encode(file.getvalue()).decode()


def from_base64(text):
    return np.asarray(Image.open(io.BytesIO(base64.b64decode(text)), formats=["PNG"]))
