"""A function that was fitted to points."""

from dataclasses import replace
from typing import Any

import holoviews as hv
import numpy as np

from invenc._tensors import TensorLike
from invenc.plots import series
from invenc.plots.base import BLUE, GREY, PURPLE
from invenc.views.arguments import plain
from invenc.views.lines import Axes
from invenc.views.look import View


def _atoms(estimator: Any, t: np.ndarray) -> np.ndarray | None:
    """The terms of a fit that is a sum of kernels, each at a centre."""
    kernel = getattr(estimator, "kernel_", None)
    if kernel is None or not hasattr(estimator, "centres_") or np.ndim(estimator.coef_) != 1:
        return None
    widths = getattr(estimator, "widths_", np.full(len(estimator.coef_), kernel.width))
    rows = [
        series.atoms(estimator.coef_[own], estimator.centres_[own], replace(kernel, width=width), t)
        for width in np.unique(widths)
        for own in [widths == width]
    ]
    return np.concatenate(rows) if rows else None


def representer_fit(
    estimator: Any, x: TensorLike, y: TensorLike, label: str = "fit", colour: str = BLUE, atoms: bool = True
) -> View:
    """Draw a function of one variable that was fitted to points, with the pieces that it is made of.

    Args:
        estimator: A fitted estimator of `invenc.representer`, or any other object with `predict`.
        x: The points' positions.
        y: Their values.
        label: The fit's name in the legend.
        colour: The fit's colour, for when you overlay several.
        atoms: Whether to draw the pieces: the 60 largest kernels as faint lines, or a spline's knots as diamonds.

    Returns:
        An overlay of the pieces, the fit and the points.

    Example:
        >>> from invenc.representer import SparseSpline
        >>> x, y = [-2, -1, 1, 2], [2, 1, 1, 2]
        >>> [part.label for part in representer_fit(SparseSpline(lam=0.0).fit(x, y), x, y)]
        ['fit', 'knots', 'points']
    """
    places = plain(x).double().numpy()
    if places.size != len(places) or not places.size:
        raise ValueError(f"Only a function of one variable can be drawn, but x has shape {places.shape}.")
    margin, knots = 0.05 * (np.ptp(places) or 1), np.asarray(getattr(estimator, "knots_", ()))
    t = np.unique(np.r_[np.linspace(places.min() - margin, places.max() + margin, 400), knots[:400]])
    fitted = estimator.predict(t[:, None])
    axes = Axes("", ("x", "x"), ("y", "y"), width=480)
    if atoms and (rows := _atoms(estimator, t)) is not None:
        pieces = hv.Curve(series.joined_with_gaps(t, rows), *axes.dimensions, label="atoms")
        axes.add(pieces, color=colour, line_width=1, alpha=0.35, tools=[])
    axes.line(t, fitted, label, color=colour, line_width=2.5)
    if atoms and len(knots):
        axes.dots(knots, estimator.predict(knots[:, None]), "knots", color=PURPLE, marker="diamond", size=15, alpha=0.5)
    axes.dots(places, y, "points", color=GREY)
    return axes.view("top")
