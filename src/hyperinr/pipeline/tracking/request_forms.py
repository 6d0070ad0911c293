"""The forms of a request to a served model, as rows. MLflow's own check would drop unknown keys."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np

from hyperinr.errors import UsageError

FORMS = ("dataframe_records", "dataframe_split", "inputs", "instances")
MAX_BODY_BYTES = 2**27  # the most pixels that a request may send fit, even as uncompressed floats


def check_body(body: bytes | str) -> None:
    if len(body) > MAX_BODY_BYTES:  # parsing holds Python's lock, and so would keep health checks waiting
        raise UsageError(f"A request may hold {MAX_BODY_BYTES:,} bytes, not {len(body):,}.")
    try:
        request = json.loads(body)
    except ValueError:  # another format, or MLflow says what is wrong with it
        return
    if not isinstance(request, dict) or not request.keys() & FORMS:
        return
    if others := [key for key in request if key not in FORMS and (key != "params" or request[key])]:
        raise UsageError(
            f"A request holds only rows of image and scale, so {others[0]!r} has no place there."
        )


def rows_of(given: Any) -> list[Mapping[str, Any]]:
    """From a table, a list of rows, one row, or a list of values for each key."""
    if hasattr(given, "columns"):
        if len(set(given.columns)) < len(given.columns):
            raise UsageError("A column is given twice.")
        return given.to_dict("records")
    if isinstance(given, list) and all(isinstance(row, Mapping) for row in given):
        return [{key: _plain(value) for key, value in row.items()} for row in given]
    if not isinstance(given, Mapping):
        raise UsageError("A request holds rows with the key image and, optionally, scale.")
    columns = {key: _plain(values) for key, values in given.items()}
    lengths = {len(values) for values in columns.values() if isinstance(values, list)} or {1}
    if len(lengths) > 1:  # MLflow turns `instances` into lists, and forgets which rows had a key
        raise UsageError(f"In this form of request, every row needs each of {', '.join(map(repr, columns))}.")
    return [
        {key: values[row] if isinstance(values, list) else values for key, values in columns.items()}
        for row in range(lengths.pop())
    ]


def _plain(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else value
