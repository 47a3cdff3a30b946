"""Inverse problems, regularisation and invertible encoders. Submodules load on first use."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from invenc import (
        analysis,
        config,
        data,
        experiments,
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
    from invenc.models import load

__version__ = "0.1.0"
__all__ = [
    "analysis",
    "config",
    "data",
    "experiments",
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


def __getattr__(name: str) -> Any:
    if name == "load":
        return import_module("invenc.models").load
    if name in __all__:
        return import_module(f"invenc.{name}")
    raise AttributeError(f"module 'invenc' has no attribute {name!r}")
