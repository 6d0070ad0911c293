"""The .npz file that `hyperinr embed` writes, and adds to when it runs again."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self
from zipfile import BadZipFile

import numpy as np

from hyperinr.data.layout import read_layout
from hyperinr.errors import HyperinrError
from hyperinr.models.hypernetwork import Hypernetwork
from hyperinr.storage.atomic import whole_file


def recipe(model: Hypernetwork, what: str, side: int | None, limit: int | None) -> str:
    """Rows belong in one file only if this is the same for all of them."""
    return f"what={what} size={side} model={model.weights_hash()}" + (
        f" max-features={limit}" if limit else ""
    )


@dataclass
class FeatureFile:
    path: Path
    recipe: str
    features: np.ndarray
    paths: list[str]

    @classmethod
    def open(cls, path: Path, recipe: str, *, afresh: bool) -> Self:
        if afresh or not path.exists():
            return cls(path, recipe, np.empty((0, 0), np.float32), [])
        try:
            with np.load(path) as arrays:
                if arrays["recipe"] == recipe:
                    return cls(path, recipe, arrays["features"], arrays["paths"].tolist())
        except (BadZipFile, EOFError, KeyError, TypeError, ValueError):
            pass  # not one of these files
        raise HyperinrError(
            f"{path} exists, and is not from this model and options. Add --overwrite to replace it."
        )

    def add(self, features: np.ndarray, paths: list[str]) -> None:
        if self.paths and features.shape[1] != self.features.shape[1]:
            raise HyperinrError(f"The images in {self.path} have another size: use --size N and --overwrite.")
        self.features = np.concatenate([self.features, features]) if self.paths else features
        self.paths += paths
        places = read_layout(self.paths)
        labels = [places[name].label or "" for name in self.paths]
        with whole_file(self.path) as draft, draft.open("wb") as file:
            np.savez(file, features=self.features, paths=self.paths, labels=labels, recipe=self.recipe)
