"""Inverse problems, regularisation and invertible encoders. Submodules load on first use."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from invenc import (
        analysis,
        config,
        data,
        experiments,
        inspection,
        metrics,
        models,
        nn,
        operators,
        problems,
        register,
        representer,
        solvers,
        training,
        workflows,
    )
    from invenc import notebook as notebook
    from invenc import views as views
    from invenc.inspection import Watch
    from invenc.inspection import inspect as inspect
    from invenc.models import load
    from invenc.notebook import explore as explore

__version__ = "0.1.0"
__all__ = [
    "Watch",
    "analysis",
    "config",
    "data",
    "experiments",
    "inspection",
    "load",
    "metrics",
    "models",
    "nn",
    "operators",
    "problems",
    "register",
    "representer",
    "solvers",
    "training",
    "workflows",
]
_INTERFACES = "notebook", "views"
"""These and `explore` load a user interface, so `from invenc import *` leaves them out. It leaves out `inspect`
too, which would hide the standard library's."""
_FUNCTIONS = {"load": "models", "explore": "notebook", "inspect": "inspection", "Watch": "inspection"}


def __getattr__(name: str) -> Any:
    if name in _FUNCTIONS:
        return getattr(import_module(f"invenc.{_FUNCTIONS[name]}"), name)
    if name in (*__all__, *_INTERFACES):
        return import_module(f"invenc.{name}")
    raise AttributeError(f"module 'invenc' has no attribute {name!r}")
