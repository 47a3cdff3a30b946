"""Functions fitted to points that the viewer can add, drag and delete."""

from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
from bokeh.events import Press
from bokeh.models import ColumnDataSource, CustomJS, PointDrawTool

from invenc.plots.base import BLUE, GREEN, GREY, ORANGE, PURPLE, Plot, Series, send, set_range
from invenc.plots.series import atoms, joined_with_gaps
from invenc.representer import Kernel
from invenc.representer.base import Array
from invenc.workflows.representers import Fits

FIRST_VIEW = (-0.05, 1.05), (-1.0, 1.3)
# After 0.3 s Bokeh takes a held button for a long press, and ignores all movement. It has no option for that.
KEEP_HOLDING = """
const gestures = Bokeh.index.find_one(cb_obj.origin)?.canvas_view.ui_event_bus.ui_gestures
if (gestures?.phase == "pressing") gestures.phase = "started"
"""


def _set_float64(series: Series, x: Array, y: Array) -> None:
    series.set(x, y, float)  # In float32, time stamps would fall on a few values.


class _FitPlot(Plot):
    def __init__(self, title: str, caption: str, points: ColumnDataSource) -> None:
        super().__init__(title, "x", "y", caption)
        self._exported.append(("points", points))
        look = {"size": 8, "color": GREY, "nonselection_alpha": 1, "selection_color": ORANGE, "level": "annotation"}
        self.dots = self.figure.scatter("x", "y", source=points, **look)
        tool = PointDrawTool(renderers=[self.dots])
        self.figure.add_tools(tool)
        self.figure.toolbar.update(active_drag=None, active_multi=tool)
        self.figure.js_on_event(Press, CustomJS(code=KEEP_HOLDING))


class _KernelPlot(_FitPlot):
    def __init__(self, title: str, caption: str, points: ColumnDataSource, colour: str) -> None:
        super().__init__(title, caption, points)
        self._atoms = self.series("line", "atoms", color=colour, line_width=1, line_alpha=0.35)
        self._fit = self.series("line", "fit", color=colour, line_width=2.5)
        self._centres = self.series("scatter", "centres", color=colour, marker="triangle", size=9)
        self.drawn = self._atoms, self._fit, self._centres

    def update(self, t: Array, estimator: Any, kernel: Kernel, level: float) -> None:
        _set_float64(self._atoms, *joined_with_gaps(t, level + atoms(estimator.coef_, estimator.centres_, kernel, t)))
        _set_float64(self._fit, t, level + estimator.predict(t))
        _set_float64(self._centres, estimator.centres_[:, 0], np.full(len(estimator.coef_), level))


class FitPlots:
    """The kernel fits, the splines and their certificates. The three figures of fits draw and edit `points`."""

    def __init__(self) -> None:
        self.points = ColumnDataSource({"x": [], "y": []}, name="points")
        self.rkhs = _KernelPlot(
            "Hilbert norm ‖Lf‖²", "One atom at every point, whatever λ is. λ only shrinks them.", self.points, BLUE
        )
        self.sparse = _KernelPlot(
            "Total variation of Lf", "Few atoms, at centres of their own. A larger λ removes more.", self.points, GREEN
        )
        self.splines = _FitPlot(
            "Splines", "TV⁽²⁾ gives a broken line with few knots, and ends as a straight one.", self.points
        )
        self._smooth = self.splines.series("line", "squared norm", color=BLUE, line_width=1.5)
        self._spline = self.splines.series("line", "TV⁽²⁾", color=PURPLE, line_width=2.5)
        self._knots = self.splines.series("scatter", "knots", color=PURPLE, marker="diamond", size=19, fill_alpha=0.4)
        self.certificate = Plot(
            "Dual certificates",
            "x",
            "η",
            "η measures how much an atom at x would help. Staying within ±1, and touching it at every atom with that "
            "atom's sign, proves that no other function does better.",
        )
        self._limits = self.certificate.series("line", color=GREY, line_dash="dashed", line_width=1)
        self._duals = [
            self.certificate.line_and_dots("sparse kernels", GREEN, size=9),
            self.certificate.line_and_dots("TV⁽²⁾ spline", PURPLE, size=9),
        ]
        self._frame(np.array(FIRST_VIEW))

    def _frame(self, view: Array) -> None:
        self._view = view
        for plot in (self.rkhs, self.sparse, self.splines, self.certificate):
            # Time stamps have long labels.
            plot.figure.xaxis.ticker.desired_num_ticks = 2 if abs(view[0]).max() > 1e3 * np.ptp(view[0]) else 5
            set_range(plot.figure.x_range, *view[0].tolist())
            set_range(plot.figure.y_range, *([-1.15, 1.15] if plot is self.certificate else view[1].tolist()))

    def show_points(self, x: list[float], y: list[float], edited: bool = False) -> None:
        """A new table is framed afresh, with nothing selected.

        For points that were `edited`, the view stays while it suits them, so that it does not move under the pointer.
        """
        if not edited:
            self.points.selected.indices = []
        send(self.points, {"x": list(x), "y": list(y)})
        for plot in (self.rkhs, self.sparse, self.splines):
            for glyph in (plot.dots.glyph, plot.dots.nonselection_glyph):
                glyph.size = 8 if len(x) <= 60 else 4 if len(x) <= 250 else 2
        view, may_shrink = self._view.copy() if edited else np.array(FIRST_VIEW), len(x) > 5 or not edited
        for axis, (values, margin) in enumerate(((x, 0.08), (y, 0.3)) if x else ()):
            low, high, (start, end) = min(values), max(values), view[axis]
            if low < start or high > end or (may_shrink and 0 < high - low < (end - start) / 5):
                view[axis] = np.array([low, high]) + np.array([-margin, margin]) * (high - low or 1 + 1e-6 * abs(low))
        self._frame(view)

    def update(self, fits: Fits | None) -> None:
        if fits is None:
            splines = self._smooth, self._spline, self._knots
            for series in chain(self.rkhs.drawn, self.sparse.drawn, splines, *self._duals):
                series.set()
            return
        marks = [fits.sparse.centres_[:, 0], fits.spline.knots_]
        grid = np.linspace(self._view[0, 0], self._view[0, 1], 240)
        t = np.unique(np.concatenate([grid, *(each[:200] for each in (fits.x, *marks))]))
        self.rkhs.update(t, fits.rkhs, fits.rkhs.kernel_, fits.level)
        self.sparse.update(t, fits.sparse, replace(fits.sparse.kernel_, width=fits.width), fits.level)
        t = np.unique(np.concatenate([t, fits.x, *marks]))
        _set_float64(self._smooth, t, fits.smooth.predict(t))
        _set_float64(self._spline, t, fits.spline.predict(t))
        _set_float64(self._knots, marks[1], fits.spline.predict(t)[np.searchsorted(t, marks[1])])
        _set_float64(self._limits, *joined_with_gaps(self._view[0], np.array([[-1.0], [1.0]])))
        for (curve, dots), fit, places in zip(self._duals, (fits.sparse, fits.spline), marks, strict=True):
            _set_float64(curve, t, values := fit.certificate(t))
            _set_float64(dots, places, values[np.searchsorted(t, places)])
