"""What all figures share: the look, and cheap ways to change their data."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
from bokeh.models import (
    BoxZoomTool,
    ColumnDataSource,
    CustomJSTicker,
    CustomJSTickFormatter,
    Legend,
    LegendItem,
    PanTool,
    PlainText,
    Range1d,
    ResetTool,
    SaveTool,
    WheelZoomTool,
)
from bokeh.plotting import figure
from numpy.typing import ArrayLike

from invenc.plots.drawing import Drawing, Raster, drawing_of
from invenc.plots.tables import Table

# Each has enough contrast on both the light and the dark theme.
BLUE, ORANGE, GREEN, PURPLE, RED, GREY = "#3b82f6", "#f28e1c", "#14a877", "#a96be8", "#e5484d", "#8b93a1"
PINK = "#e05fb3"
COLOURS = BLUE, ORANGE, GREEN, PURPLE, RED, "#12a5b8", "#b08968", PINK
# The tools cover the title while they show, and so hide no data and take no clicks meant for it.
TOOLBAR_STYLE = ":host { background: Canvas !important; position: absolute; right: 0; min-width: 208px }"
# Under two decades, Bokeh's own ticks are evenly valued: they crowd at one end and leave the other bare.
LOG_TICKS = """
const {start, end} = cb_data, low = Math.log10(start), high = Math.log10(end), decades = high - low, ticks = []
if (!(decades > 0 && isFinite(decades))) return ticks
if (decades < 0.8) {
  const unit = 10 ** Math.floor(Math.log10((end - start) / 2))
  const step = unit * [1, 2, 5].find((each) => (end - start) / (each * unit) <= 5)
  for (let i = 0; i < 6; i++) ticks.push((Math.ceil(start / step) + i) * step)
} else {
  const stride = Math.ceil(decades / 6), multiples = decades < 1.7 ? [1, 2, 5] : decades < 2.6 ? [1, 3] : [1]
  for (let power = stride * Math.floor(low / stride); power <= high; power += stride) {
    ticks.push(...multiples.map((each) => each * 10 ** power))
  }
}
return ticks.filter((tick) => start <= tick && tick <= end)
"""
POWERS = """
const power = Math.log10(tick)
if (Math.abs(power - Math.round(power)) > 1e-9 || Math.abs(power) < 2.5) return String(+tick.toPrecision(3))
return "10" + [...String(Math.round(power))].map((c) => c == "-" ? "⁻" : "⁰¹²³⁴⁵⁶⁷⁸⁹"[c]).join("")
"""


class Plot:
    """A Bokeh figure in the dashboard's style, which is built once and then given new data.

    Args:
        title: The title, which also names the figure and its exported files.
        x_label: The label of the horizontal axis.
        y_label: The label of the vertical axis.
        caption: A sentence or two on what to look for, which the page shows with the figure.
        x_log: Whether the horizontal axis is logarithmic.
        y_log: Whether the vertical axis is.
        **ranges: Bokeh's `x_range` and `y_range`, for a figure that `fit` does not frame.

    Attributes:
        figure: The Bokeh figure.
    """

    def __init__(
        self,
        title: str,
        x_label: str,
        y_label: str,
        caption: str,
        x_log: bool = False,
        y_log: bool = False,
        **ranges: Any,
    ) -> None:
        self.caption, self.file_name = caption, re.sub(r"[^a-z0-9]+", "-", title.lower()).strip("-")
        self._exported: list[tuple[str, ColumnDataSource]] = []
        zoom = BoxZoomTool(match_aspect=bool(ranges))
        save = SaveTool(filename=self.file_name, description="Save image")
        self.figure: Any = figure(
            title=title,
            name=title,
            x_axis_label=x_label,
            y_axis_label=y_label,
            x_axis_type="log" if x_log else "linear",
            y_axis_type="log" if y_log else "linear",
            tools=[zoom, PanTool(), WheelZoomTool(), ResetTool(), save],
            active_drag=zoom,
            toolbar_location="above",
            min_border_right=12,
            sizing_mode="stretch_both",
            styles={"font-size": "11.5px"},
            **(ranges or {"x_range": Range1d(1, 10), "y_range": Range1d(1, 10)}),
        )
        self.figure.toolbar.update(autohide=True, logo=None, stylesheets=[TOOLBAR_STYLE])
        self._logs = x_log, y_log
        for axis, log in ((self.figure.xaxis, x_log), (self.figure.yaxis, y_log)):
            axis.major_tick_out = axis.minor_tick_out = axis.major_tick_in = 0
            axis.axis_label_text_font_style = "normal"
            if log:
                tick_powers(axis)
            else:
                axis.ticker.desired_num_ticks = 5
        self._legend = Legend(
            orientation="horizontal",
            click_policy="hide",
            margin=0,
            padding=2,
            spacing=8,
            border_line_alpha=0,
            location="left",
            styles={"font-size": "var(--figure-text, 12px)"},
        )

    def series(self, glyph: str, label: str | None = None, export: str = "", **style: Any) -> "Series":
        """Add an empty series, drawn by Bokeh's `glyph`, such as "line" or "scatter", with its keywords `style`.

        `label` names it in the legend and in the exported table; `export` names it in the table alone.
        """
        source = ColumnDataSource({"x": [], "y": []}, name=f"{self.figure.name}/{label or glyph}")
        width = {"line_width": 2} if glyph == "line" else {}
        renderer = getattr(self.figure, glyph)("x", "y", source=source, **width | style)
        if name := label or export:
            self._exported.append((name, source))
        return Series(source, self.add_to_legend(label, renderer))

    def line_and_dots(self, label: str, colour: str, size: int) -> tuple["Series", "Series"]:
        """Add a labelled line, and unlabelled dots of the same colour to mark points on it."""
        return self.series("line", label, color=colour), self.series("scatter", color=colour, size=size)

    def table(self) -> Table:
        """What is drawn now. The rows are made as they are read, which may be on another thread."""
        names = dict(self.figure.xaxis[0].major_label_overrides)
        drawn = [(name, list(source.data.values())) for name, source in self._exported]
        rows = (
            (name, names.get(round(x), x) if names else x, y)
            for name, (xs, ys) in drawn
            for x, y in zip(xs, ys, strict=True)
        )
        return Table(("series", self.figure.xaxis[0].axis_label, self.figure.yaxis[0].axis_label), rows)

    def drawing(self) -> Drawing:
        """What is drawn now, to be drawn again in another format."""
        return drawing_of(self.figure, self._logs, self._raster())

    def _raster(self) -> Raster | None:
        return None

    def add_to_legend(self, label: str | None, renderer: Any) -> LegendItem | None:
        """List a renderer in the legend, unless it has no label."""
        if label is None:
            return None
        if not self._legend.items:
            self.figure.add_layout(self._legend, "above")
        self._legend.items = [*self._legend.items, LegendItem(label=label, renderers=[renderer])]
        return self._legend.items[-1]

    def fit(self, x: ArrayLike | None = None, y: ArrayLike | None = None) -> None:
        """Frame these values. A range that already does is left alone, and with it the user's zoom."""
        for values, span, log in zip((x, y), (self.figure.x_range, self.figure.y_range), self._logs, strict=True):
            finite = np.asarray([] if values is None else values, dtype=float)
            finite = finite[np.isfinite(finite) & ((finite > 0) | (not log))]
            if finite.size:
                low, high = (np.log10(edge) if log else edge for edge in (finite.min(), finite.max()))
                margin = 0.04 * (high - low) or 0.5
                edges = (low - margin, high + margin)
                set_range(span, *(float(10**edge if log else edge) for edge in edges))


def tick_powers(axis: Any) -> None:
    """Give a logarithmic axis ticks that are evenly spread, however few decades it spans."""
    axis.update(ticker=CustomJSTicker(major_code=LOG_TICKS), formatter=CustomJSTickFormatter(code=POWERS))


def set_range(span: Any, start: float, end: float) -> None:
    """Set an axis's range and where Reset takes it. If those are the same as before, the user's zoom stays."""
    if (span.reset_start, span.reset_end) != (start, end):
        span.update(start=start, end=end, reset_start=start, reset_end=end)


class Series:
    """One line or set of points in a `Plot`."""

    def __init__(self, source: ColumnDataSource, legend_item: Any) -> None:
        self.source, self._item = source, legend_item

    def set(self, x: ArrayLike = (), y: ArrayLike = (), dtype: type = np.float32) -> None:
        """Replace the points. With none, the series leaves the legend too."""
        data: dict[str, np.ndarray] = {name: np.asarray(values).astype(dtype) for name, values in (("x", x), ("y", y))}
        send(self.source, {name: np.where(np.isfinite(values), values, np.nan) for name, values in data.items()})
        if self._item is not None:
            self._item.visible = len(data["x"]) > 0


def send(source: ColumnDataSource, data: Mapping[str, Any]) -> None:
    """Replace a source's data unless it is the same, since any change repaints the whole figure."""

    def same(old: ArrayLike, new: ArrayLike) -> bool:
        return np.array_equal(old, new, equal_nan=np.asarray(new).dtype.kind == "f")

    if not all(same(source.data[name], column) for name, column in data.items()):
        source.data = dict(data)


def label_ticks(axis: Any, labels: Mapping[float, str]) -> None:
    """Put an axis's ticks at the given places, with the given labels.

    Once an axis has had labels, all its ticks need one: the browser keeps a label until another takes its place.
    """
    if dict(axis.major_label_overrides) != labels:
        # Bokeh would typeset a class that is named "$$x$$".
        plain = {place: PlainText(text) if re.search(r"[$\\]", text) else text for place, text in labels.items()}
        axis.update(ticker=list(labels), major_label_overrides=plain)
