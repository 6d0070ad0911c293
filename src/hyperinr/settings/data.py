"""The `data` section."""

from typing import Any

from pydantic import ConfigDict, Field, model_validator

from hyperinr.registry import Registry
from hyperinr.settings.section import Section, suggestion

SOURCES: Registry[Any] = Registry("data source", "hyperinr.data.sources")


class SharedDataSettings(Section):
    source: str = "demo"
    """Where the images come from. Each source adds settings of its own."""
    size: int = Field(32, ge=8, le=1024)
    """Side of the square prepared images, in pixels."""
    limit: int | None = Field(None, ge=1)
    """Most images in a split."""


class DataSettings(SharedDataSettings):
    """Also holds the chosen source's own keys. Those of other sources are null, and can only be null."""

    model_config = ConfigDict(extra="allow")

    @model_validator(mode="before")
    @classmethod
    def _as_the_source_takes_them(cls, keys: Any) -> Any:
        if not keys or not isinstance(keys, dict):  # the defaults are made before a source can be imported
            return keys
        source = SOURCES.find(str(keys.get("source", "demo")), "data.source")
        for key in [key for key in keys if key not in source.model_fields]:
            if not (others := _sources_with(key)):
                hint = suggestion(str(key), source.model_fields)
                raise ValueError(f"{key} is not a setting of the {source.name} source{hint}")
            if keys[key] is not None:
                raise ValueError(
                    f"{key} is not a setting of the {source.name} source, only of {', '.join(others)}"
                )
        return source.model_validate(source.own_keys(keys)).model_dump()

    def __getattr__(self, key: str) -> Any:
        try:
            return super().__getattr__(key)  # type: ignore[misc]
        except AttributeError:
            if key.startswith("_") or not _sources_with(key):
                raise
            return None


def _sources_with(key: str) -> list[str]:
    return [name for name in SOURCES.names() if key in SOURCES.find(name, "data.source").model_fields]
