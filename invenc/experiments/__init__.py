"""The thesis's experiments as recipes, sweeps over settings, and their results. Names load on first use."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from invenc.experiments.grids import grid, read_grid
    from invenc.experiments.recipes import choose
    from invenc.experiments.report import write_report
    from invenc.experiments.reproduction import Reproduction
    from invenc.experiments.results import over_seeds, read_results
    from invenc.experiments.sweeps import Sweep

__all__ = ["Reproduction", "Sweep", "choose", "grid", "over_seeds", "read_grid", "read_results", "write_report"]
_HOMES = {
    "Reproduction": "reproduction",
    "Sweep": "sweeps",
    "choose": "recipes",
    "grid": "grids",
    "over_seeds": "results",
    "read_grid": "grids",
    "read_results": "results",
    "write_report": "report",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'invenc.experiments' has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
