"""A registered model's description, with a program that loads and uses it."""

import re

from hyperinr.models.hypernetwork import Hypernetwork
from hyperinr.pipeline.tracking.bundle import plugins_of

OPENING = (
    "A hypernetwork: an image in, the weights of its INR out. A new version becomes `champion` if it clearly "
    "beats the last one on validation images that neither trained on; its `decision` tag says how it did."
)
PROGRAM = re.compile(r"(?<=```python\n)[^`]*hyperinr\.load\(.*?(?=\n```)", re.DOTALL)
STORE = re.compile(r'^os\.environ\.setdefault\("MLFLOW_TRACKING_URI".*', re.MULTILINE)


def description(written: str | None, store: str, uri: str | None, model: Hypernetwork) -> str:
    """People edit it, so only its program is renewed: for `model` at `uri`, or else only its store."""
    text = written or f"{OPENING}\n\n```python\nhyperinr.load()\n```"
    if uri:
        text = PROGRAM.sub(lambda _: _program(uri, model), text, count=1)
    return STORE.sub(lambda _: f'os.environ.setdefault("MLFLOW_TRACKING_URI", {store!r})', text, count=1)


def _program(uri: str, model: Hypernetwork) -> str:
    (height, width), scale = model.input_size or (64, 64), model.task.scales[-1]
    only = " of this size" * bool(model.input_size)
    lines = [
        "import os",
        *(f"import {name}" for name in ["torch", "hyperinr", *plugins_of(model.architecture)]),
        "",
        'os.environ.setdefault("MLFLOW_TRACKING_URI")',
        f'model = hyperinr.load("{uri}")',
        f"image = torch.rand(1, {model.channels}, {height}, {width})  # or the name of an image file{only}",
    ]
    if scale > 1:
        lines += [
            "field = model(image)",
            f"result = field.render([{scale} * side for side in field.size])  # {scale} times as large",
        ]
    elif model.task.has_holes:
        lines += [
            f"known = torch.rand(1, 1, {height}, {width}) < 0.5  # the other pixels are filled in",
            "result = model(image, mask=known).render()",
        ]
    else:
        lines += ["field = model(image)  # the image's INR", "result = field.render()  # or at any size"]
    return "\n".join(lines)
