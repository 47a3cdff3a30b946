"""Lines and dots on a pair of axes."""

from collections.abc import Mapping
from itertools import cycle
from typing import Any

import holoviews as hv
import numpy as np

from invenc._tensors import TensorLike
from invenc.plots.base import COLOURS
from invenc.plots.series import outline, positive
from invenc.views.arguments import plain
from invenc.views.look import View, next_colour, styled

Lines = Mapping[str, tuple[TensorLike, TensorLike]]


class Axes:
    """Collects the lines and dots of one figure. Each axis is a (name, label), and `log` names the logarithmic ones."""

    def __init__(self, title: str, x: tuple[str, str], y: tuple[str, str], log: str = "", **options: Any) -> None:
        if log not in ("", "x", "y", "xy"):
            raise ValueError(f'log names the logarithmic axes: "", "x", "y" or "xy", not {log!r}.')
        self._title, self._log, self._parts = title, log, list[View]()
        self.dimensions = [hv.Dimension(name, label=label or name) for name, label in (x, y)]
        self._options: dict[str, Any] = {
            "width": 340,
            "height": 300,
            "show_grid": True,
            "padding": 0.04,
            "axiswise": True,
        }
        self._options |= {"logx": "x" in log, "logy": "y" in log, "xlabel": x[1], "ylabel": y[1]} | options

    def _add(self, kind: Any, x: Any, y: Any, label: str, style: dict[str, Any], more: Mapping[str, Any]) -> View:
        across, up = (plain(values).double().flatten().numpy() for values in (x, y))
        if len(across) != len(up):
            raise ValueError(f"{label or 'A series'} has {len(across)} values of x, but {len(up)} of y.")
        across, up = (
            positive(values) if axis in self._log else np.where(np.isfinite(values), values, np.nan)
            for axis, values in zip("xy", (across, up), strict=True)
        )
        up = np.where(np.isnan(across), np.nan, up)
        kept = outline(up)
        columns = across[kept], up[kept], *(np.asarray(values)[kept] for values in more.values())
        element = kind(columns, self.dimensions[0], [self.dimensions[1], *more], label=str(label))
        self._parts.append(styled(element, self._title, **self._options | {"color": next_colour()} | style))
        return self._parts[-1]

    def line(self, x: Any, y: Any, label: str = "", more: Mapping[str, Any] | None = None, **style: Any) -> View:
        """Add a line. `more` holds further columns by name, which hovering shows."""
        return self._add(hv.Curve, x, y, label, {"line_width": 2} | style, more or {})

    def dots(self, x: Any, y: Any, label: str = "", more: Mapping[str, Any] | None = None, **style: Any) -> View:
        """Add dots."""
        return self._add(hv.Scatter, x, y, label, {"size": 6} | style, more or {})

    def add(self, element: View, **style: Any) -> None:
        """Add any other element."""
        self._parts.append(styled(element, self._title, **self._options | style))

    def view(self, legend: str = "") -> View:
        """The figure, with its legend at the place that HoloViews calls `legend`, or else wherever there is room."""
        if len(self._parts) == 1:
            return self._parts[0]
        look = {"background_fill_alpha": 0.7, "border_line_alpha": 0, "padding": 3, "margin": 4}
        look["spacing"] = 8 if legend == "top" else 0
        place = {"legend_position": legend} if legend else {}
        return hv.Overlay(self._parts).opts(backend="bokeh", legend_opts=look, axiswise=True, **place)


def curves(x_label: str, y_label: str, lines: Lines, points: Lines | None = None, log: str = "") -> View:
    """Draw lines and dots on one pair of axes.

    A series of over 4,000 values is reduced to the highest and the lowest of each of 2,000 stretches.

    Args:
        x_label: The label of the horizontal axis.
        y_label: The label of the vertical axis.
        lines: The (x, y) values of each line, by its name in the legend.
        points: The same, for values that are drawn as dots.
        log: Which axes are logarithmic: "", "x", "y" or "xy". Values of 0 and below leave a gap there.

    Returns:
        An overlay, or one curve if there is only one.

    Example:
        >>> curves("t", "height", {"up": ([0, 1], [0, 1]), "down": ([0, 1], [1, 0])}).keys()
        [('Curve', 'Up'), ('Curve', 'Down')]
    """
    if not lines and not points:
        raise ValueError("There is nothing to draw: give at least one line, or some points.")
    axes = Axes("", ("x", x_label), ("y", y_label), log, width=480, height=320)
    colours = cycle(COLOURS)
    for add, named in ((axes.line, lines), (axes.dots, points or {})):
        for name, pair in named.items():
            if len(pair) != 2:
                raise ValueError(f"{name!r} must be a pair (x, y), such as (range(len(values)), values).")
            # Dots and lines would each begin the colours anew.
            add(*pair, name, color=next(colours) if lines and points else next_colour())
    return axes.view("top" if sum(len(str(name)) + 8 for name in [*lines, *(points or ())]) < 72 else "right")
