"""Figures about how orthogonal a model's weights are."""

from collections.abc import Mapping, Sequence

import numpy as np
from bokeh.models import ColumnDataSource, HoverTool
from torch import Tensor

from invenc import nn
from invenc.analysis import WeightView
from invenc.inspection import Measures, Reading, WeightReport
from invenc.plots.base import BLUE, GREEN, GREY, ORANGE, RED, Plot, label_ticks, send
from invenc.plots.series import Line, by_index, positive, round_up, square_layout, whole_ticks

PATTERNS = (
    "Of a convolution: its first 64 filters, each on its strongest input channel. Of a matrix: the 8 inputs that it "
    "stretches most. Each is drawn at full contrast."
)
GRAMIAN = (
    "WᵀW, or WWᵀ if smaller. An orthogonal weight leaves only a diagonal. An operator has a kernel for each pair of "
    "channels. Outliers lie past the colour scale."
)


def pictures_of(view: WeightView) -> list[tuple[Tensor, str, str]]:
    """The weight, its Gramian and the Gramian's excess, each with its axis labels."""
    arrays = [view.weight, view.gramian, view.excess]
    if isinstance(view.layer, nn.Conv2d):
        labels = [("input channel", "output channel"), ("channel", "channel"), ("channel", "channel")]
    elif isinstance(view.layer, nn.Dense):
        labels = [("input", "output"), ("column", "row"), ("column", "row")]
    else:
        labels = [("diagonal entries, folded", "row")] * 3
        arrays = [square_layout(array.flatten()) for array in arrays]
    return [(array, *names) for array, names in zip(arrays, labels, strict=True)]


class BarPlot(Plot):
    """A figure that can hold bars."""

    def bars(self, label: str | None, colour: str, width: float) -> ColumnDataSource:
        source = ColumnDataSource({"x": [], "top": []}, name=f"{self.figure.name}/{label or 'bars'}")
        self.add_to_legend(label, self.figure.vbar(x="x", top="top", width=width, color=colour, source=source))
        self._exported.append((label or self.figure.name, source))
        self.figure.xgrid.visible = False
        return source


def spectrum_line(measures: Measures, points: int = 120) -> Line:
    """Singular values against their index. Those that are 0 leave a gap."""
    index, values = by_index(measures.values, points)
    if len(index) == 1:  # A line needs two points.
        index, values = np.array([0.5, 1.5]), values.repeat(2)
    return index, positive(values)


def level_line(measures: Measures) -> Line:
    """The singular values of an orthogonal weight of the same Frobenius norm."""
    return spectrum_line(measures, 2)[0][[0, -1]], positive(np.full(2, float(measures.values.square().mean().sqrt())))


def weight_ticks(names: Sequence[str], most: int = 16, longest: int = 18) -> dict[float, str]:
    """The weights' names if there is room for them, and else some of their numbers, from 1."""
    if len(names) <= most and max(map(len, names), default=0) <= longest:
        return dict(enumerate(names, 1))
    return {place: str(place) for place in whole_ticks(len(names))}


class ReidPlot(BarPlot):
    """How far each weight is from orthogonal, against a random one."""

    def __init__(self) -> None:
        caption = (
            "REID is ‖G − I‖/‖I‖ for the Gramian G: 0 is orthogonal, and a green bar under its dash is more orthogonal "
            "than chance. Point at a bar for its weight's name, and click to open it."
        )
        super().__init__("How orthogonal is each weight?", "weight", "REID", caption)
        self._raw, self.scale_free = self.bars("raw", BLUE, 0.32), self.bars("scale removed", GREEN, 0.32)
        self.random = self.series("line", "random", color=RED)
        self.picked = self.series("scatter", marker="triangle", size=12, color=ORANGE)
        self.names = ColumnDataSource({"x": [], "name": []})
        areas = self.figure.vbar(x="x", top=1e9, bottom=-1e9, width=1, alpha=0, source=self.names, name="hover")
        self.figure.add_tools(
            HoverTool(renderers=[areas], tooltips="@name", point_policy="follow_mouse", visible=False)
        )

    def show_raw(self, shown: bool) -> None:
        """The raw REID means little where a network's weights have any scale, so the other bars then take its room."""
        self.figure.legend.items[0].visible = shown
        self.figure.renderers[1].glyph.width = 0.32 if shown else 0.8

    def update(self, weights: Sequence[WeightReport], operator: bool, picked: int, raw: bool) -> None:
        places, readings = np.arange(1.0, len(weights) + 1), [each.reading(operator) for each in weights]
        raws, own, random = np.array([(each.own.raw_reid, each.own.reid, each.random.reid) for each in readings]).T
        self.show_raw(raw)
        send(self._raw, {"x": (places - 0.17)[: len(places) * raw], "top": raws[: len(places) * raw].clip(max=1e30)})
        send(self.scale_free, {"x": (middles := places + 0.17 * raw), "top": own})
        send(self.names, {"x": places, "name": [each.name for each in weights]})
        reach = np.array([-1, 1, np.nan]) * (0.2 if raw else 0.5)
        self.random.set((middles[:, None] + reach).ravel(), (random[:, None] + 0 * reach).ravel())
        top = round_up(min(max(*raws * raw, *own, *random, 0.1), 1e30), (1, 1.5, 2, 3, 5, 7, 10))
        self.picked.set([picked + 1], [-0.06 * top])
        self.fit([0.5, len(weights) + 0.5], [-0.06 * top, top])
        label_ticks(self.figure.xaxis[0], ticks := weight_ticks([each.name for each in weights]))
        self.figure.xaxis.major_label_orientation = 0.6 if sum(map(len, ticks.values())) > 44 else "horizontal"


class WeightSpectrumPlot(Plot):
    """The singular values of one weight, beside a random weight's and its own at the start of training."""

    def __init__(self) -> None:
        caption = (
            "All are equal for an orthogonal weight; their spread is its condition number. The random and the "
            "orthogonal weight have the same shape and norm. Values of 0 are left out."
        )
        super().__init__("Singular values of the weight", "index i", "ςᵢ", caption, y_log=True)
        self.lines = {
            "level": self.series("line", "orthogonal", color=GREY, line_dash="dotted"),
            "random": self.series("line", "random", color=RED, line_width=1.5),
            "start": self.series("line", "at the start", color=ORANGE, line_dash="dashed"),
            "own": self.series("line", "this weight", color=BLUE),
        }

    def update(self, reading: Reading, start: Reading | None) -> None:
        lines = spectrum_lines(reading) | ({"start": spectrum_line(start.own)} if start else {})
        for name, series in self.lines.items():
            series.set(*lines.get(name, ()))
        self.fit(lines["own"][0], spectrum_range(lines))


def spectrum_lines(reading: Reading, points: int = 120) -> dict[str, Line]:
    own, random = (spectrum_line(each, points) for each in (reading.own, reading.random))
    return {"level": level_line(reading.own), "random": random, "own": own}


def spectrum_range(lines: Mapping[str, Line]) -> tuple[float, float]:
    """Round ends, so that the axis moves seldom."""
    values = np.concatenate([values[np.isfinite(values)] for _, values in lines.values()]).clip(1e-30, 1e30)
    return (1 / round_up(1.2 / values.min()), round_up(1.2 * values.max())) if len(values) else (0.5, 2.0)
