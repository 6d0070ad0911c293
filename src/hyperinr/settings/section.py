"""What all parts of params.yaml share."""

import difflib
from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)

from hyperinr.errors import UsageError

# Names become folders, DVC stages and registered models.
LONGEST_NAME = 63
NAME = rf"[A-Za-z0-9][A-Za-z0-9_-]{{0,{LONGEST_NAME - 1}}}"
Name = Annotated[str, Field(pattern=f"^{NAME}$")]


class Section(BaseModel):
    """Immutable settings that refuse unknown keys."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        defer_build=True,  # a command uses few of them
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        use_attribute_docstrings=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _empty_means_defaults(cls, section: Any) -> Any:
        return {} if section is None else section

    @field_validator("*", mode="before")
    @classmethod
    def _true_is_no_number(cls, value: Any, field: ValidationInfo) -> Any:
        if isinstance(value, bool) and cls.model_fields[field.field_name or ""].annotation is not bool:
            raise ValueError("expected a value")
        return value

    @classmethod
    def parse(cls, keys: Mapping[str, Any], where: str = "") -> Self:
        """Raises a UsageError that names each wrong key, after the prefix `where`."""
        try:
            return cls.model_validate(keys)
        except ValidationError as error:
            raise UsageError(describe_problems(error, cls, where)) from error

    @classmethod
    def own_keys(cls, keys: Mapping[str, Any]) -> dict[str, Any]:
        return {key: value for key, value in keys.items() if key in cls.model_fields}


def describe_problems(error: ValidationError, section: type[Section], where: str = "") -> str:
    def describe(problem: Any) -> str:
        key = (where + ".".join(map(str, problem["loc"]))).rstrip(".")
        if problem["type"] == "extra_forbidden":
            schema = section.model_json_schema()
            parts = [schema, *schema.get("$defs", {}).values()]
            known = {name for part in parts for name in part.get("properties", ())}
            return f"{key} is not a setting{suggestion(str(problem['loc'][-1]), known)}"
        message = problem["msg"].removeprefix("Value error, ")
        if not isinstance(problem["input"], dict):
            message += f", not {problem['input']!r}"
        return f"{key}: {message}" if key else message

    return "; ".join(map(describe, error.errors()))


def suggestion(key: str, known: Iterable[str]) -> str:
    close = difflib.get_close_matches(key, set(known) - {key}, n=1)
    return f" (did you mean {close[0]}?)" if close else ""
