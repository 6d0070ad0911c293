"""Turn an image into the weights of a coordinate network in one pass."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from hyperinr.api import Field, HyperinrError, Hypernetwork, Picture, fit, load, refine

__version__ = "0.1.0"
__all__ = ["Field", "HyperinrError", "Hypernetwork", "Picture", "fit", "load", "refine"]


def __getattr__(name: str) -> Any:
    # Importing torch takes seconds, which `hyperinr --help` and the quick steps must not pay.
    if name not in __all__:
        raise AttributeError(f"module 'hyperinr' has no attribute {name!r}")
    from hyperinr import api

    return getattr(api, name)
