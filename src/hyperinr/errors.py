"""Errors whose message is meant for the user: the command line prints them without a traceback."""

import importlib.util
from collections.abc import Iterator
from contextlib import contextmanager


class HyperinrError(Exception):
    """The job cannot be done; the message names the cause in one line."""


class UsageError(HyperinrError, ValueError):
    """An argument or a setting is wrong."""


@contextmanager
def trying_to(action: str, path: object) -> Iterator[None]:
    """The system's own message would name a draft, or no file at all."""
    try:
        yield
    except OSError as error:
        raise HyperinrError(f"Cannot {action} {path}: {error.strerror or error}.") from error


def require_extra(extra: str, *modules: str) -> None:
    """Name the install command when one of the top-level `modules`, which `extra` provides, is missing."""
    for module in modules:
        if importlib.util.find_spec(module) is None:
            raise HyperinrError(
                f"{module} is not installed. It comes with the '{extra}' extra: "
                f"run `pip install '.[{extra}]'` in a checkout of hyperinr."
            )
