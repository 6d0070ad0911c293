"""Settings as a component's parameter."""

import base64
import json
from typing import Any

from hyperinr.settings import Settings


def encode(tree: dict[str, Any]) -> str:
    """Base64: Kubeflow makes floats of a dict's integers, and rewrites `$(…)` and `python3` in text."""
    return base64.b64encode(json.dumps(tree).encode()).decode()


def decode(text: str) -> Settings:
    # Settings need a model. Steps that use none are sent none, so that their cache outlives a change to one.
    return Settings.model_validate(
        {"models": {"none": {"train": {"steps": 1}}}} | json.loads(base64.b64decode(text))
    )
