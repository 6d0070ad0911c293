"""Errors whose message is meant for the user: the command line prints them without a traceback."""

import importlib.util


class HyperinrError(Exception):
    """The job cannot be done; the message names the cause in one line."""


class UsageError(HyperinrError, ValueError):
    """An argument or a setting is wrong."""


def require_extra(extra: str, *modules: str) -> None:
    """Name the install command when one of the top-level `modules`, which `extra` provides, is missing."""
    for module in modules:
        if importlib.util.find_spec(module) is None:
            raise HyperinrError(
                f"{module} is not installed. It comes with the '{extra}' extra: "
                f"run `pip install '.[{extra}]'` in a checkout of hyperinr."
            )
