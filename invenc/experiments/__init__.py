"""The thesis's experiments as recipes, sweeps over settings, and their results. Names load on first use."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from invenc.experiments.grids import grid, read_grid
    from invenc.experiments.recipes import choose
    from invenc.experiments.report import write_report
    from invenc.experiments.reproduction import Reproduction
    from invenc.experiments.results import dataset, over_seeds, read_results
    from invenc.experiments.sweeps import Sweep

__all__ = [
    "Reproduction",
    "Sweep",
    "choose",
    "dataset",
    "grid",
    "over_seeds",
    "read_grid",
    "read_results",
    "write_report",
]
_MODULES = "grids", "recipes", "results", "report", "sweeps", "reproduction"
"""Searched in this order, so that a name loads torch only if it needs it."""


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'invenc.experiments' has no attribute {name!r}")
    modules = (import_module(f"{__name__}.{each}") for each in _MODULES)
    return next(getattr(module, name) for module in modules if hasattr(module, name))
