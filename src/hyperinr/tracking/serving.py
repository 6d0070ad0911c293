"""What a served model does with a request. MLflow's own check would drop unknown keys.

The script in each registered model calls `check_body`, `rows_of` and `answer` here, so these names stay.
"""

import base64
import json
import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from hyperinr.errors import UsageError
from hyperinr.io.images.limits import scaled_side
from hyperinr.io.images.picture import Picture
from hyperinr.io.images.reading import decode_picture
from hyperinr.io.images.writing import encode_png
from hyperinr.models.hypernetwork import Hypernetwork
from hyperinr.models.pictures import render_pictures

FORMS = ("dataframe_records", "dataframe_split", "inputs", "instances")
MAX_BODY_BYTES = 2**27  # the most pixels that a request may send fit, even as uncompressed floats
# For one request, over all its images.
MAX_IMAGES = 256
MAX_INPUT_PIXELS = 2048 * 2048
MAX_OUTPUT_PIXELS = 4096 * 4096
KEYS = ("image", "scale")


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


def answer(model: Hypernetwork, rows: Sequence[Mapping[str, Any]]) -> list[str]:
    """A base64 PNG for each row of `image` (a base64 file) and, optionally, `scale`."""
    if len(rows) > MAX_IMAGES:
        raise UsageError(f"A request may hold {MAX_IMAGES} images, not {len(rows)}.")
    if unknown := [key for row in rows for key in row if key not in KEYS]:
        raise UsageError(f"{unknown[0]!r} is not a key of a row, which takes image and scale.")
    jobs: list[tuple[Picture, tuple[int, int]]] = []
    pixels_in = pixels_out = 0
    for row in rows:  # all are checked before any is rendered
        picture = decode_picture(_file_bytes(row.get("image")), max_pixels=MAX_INPUT_PIXELS)
        scale = _scale(row.get("scale"), model)
        height, width = (scaled_side(side, scale) for side in picture.size)
        pixels_in, pixels_out = pixels_in + math.prod(picture.size), pixels_out + height * width
        if pixels_in > MAX_INPUT_PIXELS or pixels_out > MAX_OUTPUT_PIXELS:
            raise UsageError(
                f"A request may send {MAX_INPUT_PIXELS:,} pixels and ask for {MAX_OUTPUT_PIXELS:,}; "
                f"this one sends {pixels_in:,} and asks for {pixels_out:,} or more."
            )
        jobs.append((picture, (height, width)))
    return [base64.b64encode(encode_png(picture)).decode() for picture in render_pictures(model, jobs)]


def _file_bytes(text: Any) -> bytes:
    if not isinstance(text, str) or not text:
        raise UsageError("image must be an image file in base64.")
    try:  # browsers add the prefix, and the base64 command wraps its lines
        return base64.b64decode("".join(re.sub(r"^data:[^,]*,", "", text).split()), validate=True)
    except ValueError as error:
        raise UsageError(f"image is not valid base64: {error}.") from error


def _scale(given: Any, model: Hypernetwork) -> float:
    try:
        scale = math.nan if given is None else float(str(given))  # through text, so that true is not 1
    except ValueError as error:
        raise UsageError(f"scale must be a number, not {str(given)[:40]!r}.") from error
    if math.isnan(scale):  # a table's empty cell
        return model.task.scales[-1]
    if not 0 < scale <= math.isqrt(MAX_OUTPUT_PIXELS):
        raise UsageError(f"scale must be above 0 and at most {math.isqrt(MAX_OUTPUT_PIXELS)}, not {scale:g}.")
    return scale


def _plain(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else value
