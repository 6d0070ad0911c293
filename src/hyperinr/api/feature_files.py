"""The .npz file that `hyperinr embed` writes, and takes rows from when it runs again."""

from collections.abc import Mapping
from typing import Any
from zipfile import BadZipFile

import numpy as np

from hyperinr.api.embedding import Earlier, Embedded
from hyperinr.errors import HyperinrError
from hyperinr.io.places import Place, local_file, written_to
from hyperinr.models.hypernetwork import Hypernetwork


def recipe(model: Hypernetwork, what: str, side: int | None, limit: int | None) -> str:
    """Rows belong in one file only if this is the same for all of them."""
    return f"what={what} size={side} model={model.weights_hash()}" + (
        f" max-features={limit}" if limit else ""
    )


class FeatureFile:
    def __init__(self, path: Place, recipe: str, *, afresh: bool) -> None:
        self._path, self._recipe = path, recipe
        self._arrays = {} if afresh or not path.exists() else self._read()

    @property
    def earlier(self) -> Earlier | None:
        """The rows that the file holds, if it says what they were made from."""
        if not {"features", "sources", "input_size"} <= self._arrays.keys():
            return None
        features, sources = self._arrays["features"], self._arrays["sources"].tolist()
        height, width = self._arrays["input_size"].tolist()
        return Earlier(dict(zip(sources, features, strict=True)), (height, width))

    def update(self, embedded: Embedded, columns: Mapping[str, np.ndarray]) -> bool:
        """Make the file hold these rows and no others. False if it did already."""
        arrays: dict[str, Any] = {
            **columns,
            "recipe": np.array(self._recipe),
            "sources": np.array(embedded.sources),
            "input_size": np.array(embedded.size),
        }
        # Equal sources have equal features.
        if self._arrays.keys() == {"features", *arrays} and all(
            np.array_equal(array, self._arrays[name]) for name, array in arrays.items()
        ):
            return False
        with written_to(self._path) as draft, draft.open("wb") as file:
            np.savez(file, features=embedded.features, **arrays)
        return True

    def _read(self) -> dict[str, np.ndarray]:
        try:
            with local_file(self._path) as file, np.load(file) as arrays:
                if arrays["recipe"] == self._recipe:
                    return dict(arrays)
        except (BadZipFile, EOFError, KeyError, TypeError, ValueError):
            pass  # not one of these files
        raise HyperinrError(
            f"{self._path} exists, and is not from this model and options. Add --overwrite to replace it."
        )
