"""The `data` section."""

from typing import Literal

from pydantic import Field

from hyperinr.settings.section import Section


class DataSettings(Section):
    source: Literal["demo", "cifar10", "celeba", "folder"] = "demo"
    path: str | None = None
    size: int = Field(32, ge=8, le=1024)
    """Side of the square prepared images, in pixels."""
