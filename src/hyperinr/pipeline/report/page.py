"""Filling the template. Everything is embedded, so the page is one file that needs no script or network."""

import base64
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from hyperinr.evaluation.results import BICUBIC, CLEAN, WHOLE_SIDE
from hyperinr.io.images.writing import encode_png
from hyperinr.pipeline.report import probing
from hyperinr.pipeline.report.galleries import RESIDUAL_GAIN, error_scale


def render_page(**content: Any) -> str:
    environment = Environment(
        loader=PackageLoader("hyperinr.pipeline.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        embedded=_data_uri,
        png=lambda picture: _data_uri(encode_png(picture), "image/png"),
        decibels=lambda value: "failed" if value is None else f"{value:.1f} dB",
        counted=counted,
        number="{:,}".format,
    )
    environment.globals.update(
        BICUBIC=BICUBIC, CLEAN=CLEAN, WHOLE_SIDE=WHOLE_SIDE, RESIDUAL_GAIN=RESIDUAL_GAIN, ERRORS=error_scale()
    )
    environment.globals.update(
        confusion_matrix=probing.confusion_matrix,
        map_groups=probing.map_groups,
        MAP_SIDE=probing.MAP_SIDE,
        MAP_GROUPS=len(probing.COLOURS) + 1,
    )
    return environment.get_template("index.html").render(content)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def _data_uri(content: bytes, media_type: str) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"
