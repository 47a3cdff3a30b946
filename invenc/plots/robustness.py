"""Figures about how a model answers a change of its input."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
from bokeh.models import ColumnDataSource, LabelSet, Span

from invenc._words import figure_text
from invenc.analysis import LearnedFilter, NearestFilter, Spectrum, TradeOff
from invenc.nn.base import Bounds
from invenc.plots.base import BLUE, GREEN, GREY, ORANGE, PINK, PURPLE, RED, Plot, label_ticks, send, set_range
from invenc.plots.series import thinned

SOLVER_COLOURS = {"TSVD": RED, "Tikhonov": PURPLE, "Tikhonov, gradient": GREEN}
MODEL_COLOURS = {"model": BLUE, "second": ORANGE}


def _short(name: str) -> str:
    return name.replace(", gradient", " ∇")


def bounds_text(bounds: Bounds) -> str:
    return "none" if bounds == (0, math.inf) else " to ".join(map(figure_text, bounds))


class CertificatePlot(Plot):
    """Each direction's certified Lipschitz bounds, against the gains that were measured."""

    def __init__(self) -> None:
        caption = (
            "No two inputs are stretched by a factor outside the green band. The grey one is the looser product of "
            "norms, and the bar spans the gains found. A band that runs off the plot has no bound on that side."
        )
        super().__init__(
            "Lipschitz certificate", "largest gain: by norms, certified, found", "gain", caption, y_log=True
        )
        self._loose = self.series("line", color=GREY, line_width=20, line_alpha=0.25)
        self._product = self.series("scatter", "norm product", color=GREY, marker="dash", size=20, line_width=3)
        self._band = self.series("line", color=GREEN, line_width=20, line_alpha=0.25)
        self._bounds = self.series("scatter", "certified", color=GREEN, marker="dash", size=20, line_width=3)
        self._bar = self.series("line", color=BLUE, line_width=3)
        self._ends = self.series("scatter", "measured", color=BLUE, size=8)
        self.figure.xgrid.visible = False

    def update(self, rows: Mapping[str, tuple[Bounds, Bounds, Bounds]]) -> None:
        """Each row is (the product of norms, certified, measured)."""
        columns = np.array(list(rows.values())).swapaxes(0, 1)
        seen = [value for value in columns.flat if 0 < value < math.inf]
        # A bound that is far below every measurement would squeeze the rest into a line.
        low, high = max(min(seen, default=1), 1e-6) / 2, max(seen, default=1) * 2
        set_range(self.figure.x_range, -0.5, len(rows) - 0.5)
        set_range(self.figure.y_range, float(low), float(high))
        series = (self._loose, self._product), (self._band, self._bounds), (self._bar, self._ends)
        for (line, ends), spans, shift in zip(series, columns, (-0.24, 0, 0.24), strict=True):
            places = np.arange(len(rows)) + shift
            drawn = np.where(np.isinf(spans[:, 1:]) & (spans[:, :1] == 0), np.nan, spans.clip(low / 1e3, high * 1e3))
            line.set(places.repeat(3), np.pad(drawn, ((0, 0), (0, 1)), constant_values=np.nan).ravel())
            ends.set(places.repeat(2), np.where(spans > 0, spans, np.nan).ravel())
        names = [f"{name}\n{', '.join(figure_text(high) for _, high in row)}" for name, row in rows.items()]
        label_ticks(self.figure.xaxis[0], dict(enumerate(names)))


class JacobianPlot(Plot):
    """The singular values of a Jacobian, between the certified bounds."""

    def __init__(self) -> None:
        caption = (
            "At the most sensitive of the images. A small change is stretched by at most the first value. "
            "Past 2,048 pixels, only the leading values are found."
        )
        super().__init__("Spectrum of the Jacobian", "index", "singular value", caption, y_log=True)
        self._values, self._dots = self.line_and_dots("measured", BLUE, size=6)
        self._bounds = self.series("line", "certified", color=GREEN, line_dash="dashed")

    def update(self, spectrum: Spectrum, certified: Bounds) -> None:
        shown = thinned(count := len(spectrum.values))
        heights = spectrum.values.numpy()[shown]
        heights = np.where(heights > 1e-6 * heights[0], heights, np.nan)  # The rest are zeros, rounded.
        self._values.set(shown + 1, heights)
        self._dots.set(*((shown + 1, heights) if np.isfinite(heights).sum() <= 32 else ()))
        levels = [bound for bound in certified if 0 < bound < math.inf]
        self._bounds.set([1, count, count] * len(levels), [y for level in levels for y in (level, level, np.nan)])
        self.fit([1, count], [*heights, heights[0] / 1.5, heights[0] * 1.5, *levels])


class NoisePlot(Plot):
    """The quality of each model and baseline as the noise grows."""

    def __init__(self) -> None:
        caption = (
            "Nothing is retuned as the noise changes. The dotted line is the problem's own level, at which "
            "the model was trained and the weights of Tikhonov and total variation (TV) were chosen."
        )
        super().__init__("Quality against noise", "noise level σ", "PSNR (dB)", caption, x_log=True)
        self._curves = {name: self.series("line", name, color=colour) for name, colour in MODEL_COLOURS.items()}
        for name, colour in (("TV", PINK), ("Tikhonov", GREEN), ("input", GREY)):
            self._curves[name] = self.series("line", name, color=colour, line_dash="dashed")
        self._trained = Span(dimension="height", location=1, line_color=GREY, line_dash="dotted", line_width=2)
        self.figure.add_layout(self._trained)

    def update(self, levels: Sequence[float], curves: Mapping[str, list[float]], trained: float, unit: str) -> None:
        for name, series in self._curves.items():
            series.set(*((levels, curves[name]) if name in curves else ()))
        self._trained.update(location=trained or 1, visible=trained > 0)
        self.figure.yaxis.axis_label = unit
        self.fit(levels, np.concatenate(list(curves.values())))


class TradeOffPlot(Plot):
    """Quality against condition number: a curve for each classical method, and a dot for each model."""

    def __init__(self) -> None:
        caption = (
            "Up and to the left is better. Each curve runs from much regularisation to little. "
            "Every model trained in this tab is scored on the present problem."
        )
        super().__init__("Accuracy against stability", "condition number (CNJ)", "PSNR (dB)", caption, x_log=True)
        colours = SOLVER_COLOURS | {"TV": PINK}
        self._paths = {name: self.series("line", _short(name), color=colour) for name, colour in colours.items()}
        self._earlier = self.series("scatter", "earlier", color=GREY, size=9)
        self._present = self.series("scatter", "present", color=BLUE, size=11)
        self._numbers = ColumnDataSource({"x": [], "y": [], "text": []})
        look = {"x_offset": 6, "y_offset": 4, "text_color": GREY, "text_font_size": "12px", "text_font_style": "bold"}
        self.figure.add_layout(LabelSet(x="x", y="y", text="text", source=self._numbers, **look))

    def update(
        self, paths: Mapping[str, list[TradeOff]], earlier: list[TradeOff], present: list[TradeOff], unit: str
    ) -> None:
        """The models are numbered from 1, the earlier ones first."""
        drawn = [(series, paths.get(name, [])) for name, series in self._paths.items()]
        for series, points in (*drawn, (self._earlier, earlier), (self._present, present)):
            series.set([point.cnj for point in points], [point.quality for point in points])
        models = [*earlier, *present]
        across, up = [point.cnj for point in models], [min(point.quality, 999) for point in models]
        send(self._numbers, {"x": across, "y": up, "text": [str(number + 1) for number in range(len(models))]})
        # Of the curves, the view takes in the top 8 dB.
        curves = [point for points in paths.values() for point in points]
        top = max((point.quality for point in curves), default=0)
        framed = models + [point for point in curves if point.quality > top - 8]
        self.figure.yaxis.axis_label = unit
        self.fit(
            [point.cnj * margin for point in framed for margin in (0.9, 1.15)],
            [point.quality + margin for point in framed for margin in (-0.3, 0.6)],
        )


class LearnedFilterPlot(Plot):
    """A decoder's filter factors, over the nearest classical filters."""

    def __init__(self) -> None:
        caption = (
            "The share of each singular component of x that the decoder recovers, over the classical filters "
            "that are nearest to it. A trained decoder keeps what the operator keeps, and damps what noise has drowned."
        )
        super().__init__("The learned filter", "index i of the singular value ςᵢ", "filter factor", caption)
        self._classical = {
            name: self.series("line", _short(name), color=colour, line_width=1.5)
            for name, colour in SOLVER_COLOURS.items()
        }
        self._learned = self.series("scatter", "decoder", color=BLUE, size=5)

    def update(self, learned: LearnedFilter, nearest: Mapping[str, NearestFilter]) -> None:
        places = (learned.indices + 1).numpy()
        self._learned.set(places, learned.factors.numpy())
        for name, series in self._classical.items():
            series.set(*((places, nearest[name].factors.numpy()) if name in nearest else ()))
        self.fit(places, [0, 1, *learned.factors.tolist()])
