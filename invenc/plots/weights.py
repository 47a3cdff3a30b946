"""Figures about how orthogonal a model's weights are."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from bokeh.models import ColumnDataSource
from torch import Tensor

from invenc import nn
from invenc.analysis import WeightView
from invenc.plots.base import BLUE, GREEN, GREY, ORANGE, RED, Plot, label_ticks, send
from invenc.plots.series import round_up, square_layout, thinned


class Orthogonality(NamedTuple):
    """A weight's REID, raw and with scale removed, and the same two for a random start."""

    name: str
    raw: float
    scale_free: float
    random_raw: float
    random_scale_free: float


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


class ReidPlot(BarPlot):
    """How far each weight is from orthogonal, against a random start."""

    def __init__(self) -> None:
        caption = (
            "REID is ‖G − I‖/‖I‖ for the Gramian G: 0 is orthogonal, and a bar under its dash is more orthogonal "
            "than a random start. Click a weight's bars to open it below."
        )
        super().__init__("How orthogonal is each weight?", "weight", "REID", caption)
        self._raw, self._scale_free = self.bars("raw", BLUE, 0.32), self.bars("scale removed", GREEN, 0.32)
        self._random = self.series("scatter", "random start", marker="dash", size=26, color=RED, line_width=3)
        self._picked = self.series("scatter", marker="triangle", size=12, color=ORANGE)

    def update(self, rows: Sequence[Orthogonality], picked: int) -> None:
        places = np.arange(len(rows), dtype=float)
        raw, scale_free, *random = np.nan_to_num(np.array([row[1:] for row in rows]), posinf=1e30).T
        send(self._raw, {"x": places - 0.17, "top": raw})
        send(self._scale_free, {"x": places + 0.17, "top": scale_free})
        self._random.set(np.concatenate([places - 0.17, places + 0.17]), np.concatenate(random))
        top = round_up(max(raw.max(), scale_free.max(), np.max(random), 0.1), (1, 1.5, 2, 3, 5, 7, 10))
        self._picked.set([picked], [-0.06 * top])
        self.fit([-0.5, len(rows) - 0.5], [-0.06 * top, top])
        label_ticks(self.figure.xaxis[0], {place: row.name for place, row in enumerate(rows)})
        self.figure.xaxis.major_label_orientation = 0.6 if len(rows) > 6 else "horizontal"


class WeightSpectrumPlot(Plot):
    """The singular values of one weight, now and at the start of training."""

    def __init__(self) -> None:
        caption = (
            "All are 1 for an orthogonal weight; their spread is its condition number. "
            "A convolution's are the whole operator's, which orthogonal kernels do not make orthogonal."
        )
        super().__init__("Singular values of the weight", "index i", "ςᵢ", caption, y_log=True)
        self._one = self.series("line", "orthogonal", color=GREY, line_dash="dotted")
        self._start = self.series("line", "at the start", color=ORANGE, line_dash="dashed")
        self._now = self.series("line", "now", color=BLUE)

    def update(self, now: Tensor, start: Tensor) -> None:
        shown = thinned(len(now))
        values = np.stack([now.numpy()[shown], start.numpy()[shown]]).clip(1e-8, 1e30)
        if len(shown) == 1:  # A line needs two points.
            shown, values = np.array([-0.5, 0.5]), values.repeat(2, 1)
        self._now.set(shown + 1, values[0])
        self._start.set(shown + 1, values[1])
        self._one.set(shown[[0, -1]] + 1, [1, 1])
        self.fit(shown + 1, [1 / round_up(max(1 / values.min(), 2)), round_up(max(values.max(), 2))])
