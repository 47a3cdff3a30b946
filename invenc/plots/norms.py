"""Figures about the ℓp norms."""

import numpy as np
from bokeh.models import DataRange1d

from invenc.plots.base import BLUE, GREEN, GREY, ORANGE, PURPLE, Plot
from invenc.representer import LpRegression, duality_map
from invenc.representer.duality import conjugate_exponent, norm
from invenc.workflows.representers import Recovery


class BallPlot(Plot):
    """The smallest ℓp ball that touches the line of exact fits to one measurement of two unknowns."""

    def __init__(self) -> None:
        caption = (
            "The ball grows until it meets the line of exact fits. At p = 1 it does so at a corner, where one value "
            "is zero, or along a whole edge, whose ends are the sparse solutions."
        )
        ranges = {f"{axis}_range": DataRange1d(range_padding=0) for axis in "xy"}
        super().__init__("The ℓp ball", "x₁", "x₂", caption, False, False, **ranges)
        self.figure.match_aspect = True
        frame = self.figure.scatter([-1.25, 1.25], [-1.25, 1.25], alpha=0)
        self.figure.x_range.renderers = self.figure.y_range.renderers = [frame]
        self._ball = self.series("patch", "ball", color=BLUE, fill_alpha=0.15, line_width=2)
        self._line = self.series("line", "Hx = y", color=GREY)
        self._edge = self.series("line", "all solutions", color=ORANGE, line_width=6)
        self._point = self.series("scatter", "solution", color=ORANGE, size=11)

    def update(self, p: float, slope: float) -> None:
        x = LpRegression(p, 0).fit([[slope, 1.0]], [1.0]).coef_
        angles = np.linspace(0, 2 * np.pi, 241)
        rays = np.stack([np.cos(angles), np.sin(angles)])
        self._ball.set(*(rays * norm(x, p) / np.linalg.norm(rays, p, axis=0)))
        self._line.set([-9, 9], [1 + 9 * slope, 1 - 9 * slope])
        self._edge.set(*(([0, 1], [1, 0]) if p == slope == 1 else ()))
        self._point.set(x[:1], x[1:])


class DualityPlot(Plot):
    """A fixed signal, and what the duality map makes of it."""

    def __init__(self) -> None:
        caption = (
            "A solution is the conjugate of a mixture v of the measurements. Below p = 2 that sharpens v into spikes, "
            "and above it, flattens v into two levels. Both are drawn to a peak of 1."
        )
        super().__init__("The duality map", "n", "value", caption)
        self._v = self.series("line", "v", color=GREY)
        self._conjugate = self.series("line", "its conjugate in ℓp", color=BLUE)
        self.fit([0, 127], [-1, 1])

    def update(self, p: float) -> None:
        n = np.arange(128)
        v = np.sin(n / 9) * np.exp(-n / 160) + 0.35 * np.sin(n / 3.3)
        for series, values in ((self._v, v), (self._conjugate, duality_map(v, conjugate_exponent(p)))):
            series.set(n, values / abs(values).max())


class SensingPlot(Plot):
    """A sparse signal, and its ℓ1, ℓ2 and ℓp estimates from few measurements."""

    def __init__(self) -> None:
        caption = (
            "Each estimate fits the measurements exactly. ℓ2 spreads them over every value; ℓ1 finds the spikes, "
            "until there are too many for the measurements."
        )
        super().__init__("Compressed sensing", "n", "value", caption)
        self._truth = self.series("scatter", "signal", size=12, fill_color=None, line_color=ORANGE, line_width=2)
        self._stems = self.series("line", "ℓ1", color=GREEN)
        self._dense = self.series("line", "ℓ2", color=BLUE, line_width=1.2)
        self._chosen = self.series("line", "ℓp", color=PURPLE, line_width=1.2)

    def update(self, recovery: Recovery, p: float) -> None:
        truth, estimates = recovery
        n = np.arange(len(truth))
        self._truth.set(n[truth != 0], truth[truth != 0])
        self._stems.set(n.repeat(3), np.outer(estimates[1], [0, 1, 0]).ravel())
        self._dense.set(n, estimates[2])
        self._chosen.set(*(() if p in (1, 2) else (n, estimates[p])))
        self.fit(n, [-1.1, 1.1])
