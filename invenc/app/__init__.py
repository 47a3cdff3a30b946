"""The dashboard: Panel pages over one settings store for each browser tab."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from invenc.app.server.window import create_page

__all__ = ["create_page"]


def __getattr__(name: str) -> Any:
    """The window is loaded on first use, since a notebook's cell has no need of its Material design library."""
    if name not in __all__:
        raise AttributeError(f"module 'invenc.app' has no attribute {name!r}")
    return getattr(import_module("invenc.app.server.window"), name)
