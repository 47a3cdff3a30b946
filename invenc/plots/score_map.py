"""A score over two settings, as a heat map with a number in each cell."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from bokeh.models import ColumnDataSource, LabelSet

from invenc.plots.base import RED, label_ticks, send
from invenc.plots.images import ImagePlot
from invenc.plots.run_scores import value_text
from invenc.plots.tables import Table


class Colouring(NamedTuple):
    """A score's title and format. A score that `grows` is better when larger; the others span decades."""

    title: str
    form: str
    grows: bool


COLOURINGS = {
    "psnr_x": Colouring("Held-out PSNR of x̂ (dB)", ".2f", True),
    "accuracy": Colouring("Held-out accuracy", ".1%", True),
    "round_trip_error": Colouring("Round-trip error", ".2g", False),
    "certificate": Colouring("Certified bound on the decoder's gain", ".3g", False),
}
LEAST_SPAN = 0.05
"""Smaller differences, in decibels or in decades, are not stretched over the whole palette."""


class MapPlot(ImagePlot):
    def __init__(self) -> None:
        caption = (
            "Each cell is a model of its own. Yellow is the best so far, and purple the worst. The red frame marks the "
            "cell that is open. Click another to open that."
        )
        super().__init__("Map", caption, "", "")
        self.keep_square(False)
        self.figure.toolbar.active_drag = None
        self._numbers = {}
        for colour in ("white", "black", "gray"):
            source = self._numbers[colour] = ColumnDataSource({"x": [], "y": [], "text": []}, name=f"Map/{colour}")
            look: dict[str, Any] = {"text_align": "center", "text_baseline": "middle", "text_font_size": "13px"}
            self.figure.add_layout(LabelSet(x="x", y="y", text="text", source=source, text_color=colour, **look))
        self._frame = self.series("line", color=RED, line_width=3)
        self._table = Table((), ())

    def table(self) -> Table:
        return self._table

    def update(
        self, axes: Sequence[tuple[str, Sequence[Any]]], score: str, values: Sequence[float | str], picked: int | None
    ) -> None:
        """`axes` are the titles and values across and down. `values` go column by column, with words for no score."""
        ((across, columns), (down, rows)), look = axes, COLOURINGS[score]
        self.figure.title.text = look.title
        self.label_axes(across, down)
        for [axis], ticks in ((self.figure.xaxis, columns), (self.figure.yaxis, rows)):
            label_ticks(axis, {place: value_text(value) for place, value in enumerate(ticks, 1)})
        scores = torch.tensor([math.nan if isinstance(each, str) else each for each in values], dtype=torch.float64)
        merit = (scores if look.grows else -scores.clamp(min=1e-12).log10()).nan_to_num(math.nan, math.nan, math.nan)
        known = merit[~merit.isnan()]
        high = float(known.max()) if len(known) else 1.0
        low = min(float(known.min()) if len(known) else 0.0, high - LEAST_SPAN)
        self.show(merit.view(len(columns), -1).T, low, high, "magnitude", (0.5, 0.5, len(columns), len(rows)))
        places = [divmod(index, len(rows)) for index in range(len(values))]
        texts = [each if isinstance(each, str) else format(each, look.form).replace("inf", "∞") for each in values]
        inks = ["gray" if math.isnan(m) else "black" if m > (low + high) / 2 else "white" for m in merit.tolist()]
        for colour, source in self._numbers.items():
            own = [(x + 1, y + 1, text) for (x, y), text, ink in zip(places, texts, inks, strict=True) if ink == colour]
            send(source, {name: [each[part] for each in own] for part, name in enumerate(("x", "y", "text"))})
        if picked is None:
            self._frame.set()
        else:
            left, top = (place + 0.52 for place in places[picked])
            right, bottom = left + 0.96, top + 0.96
            self._frame.set([left, right, right, left, left], [top, top, bottom, bottom, top])
        cells = zip(places, values, strict=True)
        self._table = Table((across, down, look.title), [(columns[x], rows[y], value) for (x, y), value in cells])
