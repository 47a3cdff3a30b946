"""A view as a matplotlib figure. Each panel gets its own axes, so that the figure has exactly the size asked for."""

import io
import math
import threading
from typing import Any

import holoviews as hv
import matplotlib as mpl
from holoviews.plotting.mpl import MPLRenderer
from matplotlib import ticker
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine

from invenc.views.matplotlib_options import NO_WIDTH, bokeh_options, points, with_matplotlib_options

Size = tuple[int, int]
PIXELS_PER_INCH = 96
SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
OUTSIDE = {
    "right": ("upper left", (1, 1)),
    "left": ("upper right", (-0.25, 1)),
    "top": ("lower left", (0, 1)),
    "bottom": ("upper center", (0.5, -0.22)),
}
"""For a legend beside the axes: its own corner, and the place on the axes to which that is pinned."""
STYLE = {
    "text.parse_math": False,  # A title such as "$5 or $6" stays as it was typed.
    "font.size": 9,
    "axes.titlesize": 10.5,
    "axes.titleweight": "bold",
    "axes.titlelocation": "left",
    "axes.axisbelow": True,
    "grid.color": "#e5e5e5",
    "legend.edgecolor": "none",
    "pdf.fonttype": 42,
    "svg.fonttype": "none",
    "svg.hashsalt": "invenc",
}
_DRAWING = threading.Lock()
"""matplotlib's settings belong to the whole process."""


def _option(panel: Any, name: str) -> Any:
    """An overlay's own value, or else that of its first part that has one."""
    return next((found[name] for found in panel.traverse(bokeh_options) if name in found), None)


def _panels(view: Any) -> tuple[list[Any], int]:
    """The panels, and how many stand in a row."""
    if not isinstance(view, hv.Layout | hv.NdLayout):
        return [view], 1
    return list(view.data.values()), view.shape[1]


def _panel_size(panel: Any) -> Size:
    """What Bokeh would give it, in pixels."""
    margin = 65 if _option(panel, "xlabel") != "" and not _is_bare(panel) else 15 + 50 * bool(_option(panel, "yticks"))
    width, height = _option(panel, "frame_width"), _option(panel, "frame_height")
    width = _option(panel, "width") or (width + margin + 55 * bool(_option(panel, "colorbar")) if width else 340)
    return width, _option(panel, "height") or (height + (35 if _is_bare(panel) else 75) if height else 300)


def _is_bare(panel: Any) -> bool:
    return any(found.get("xaxis", "") is None for found in panel.traverse(bokeh_options))


def natural_size(view: Any) -> Size:
    """The width and the height that the view has in a notebook, in pixels."""
    panels, across = _panels(view)
    rows = [list(map(_panel_size, panels[start : start + across])) for start in range(0, len(panels), across)]
    return max(sum(width for width, _ in row) for row in rows), sum(max(height for _, height in row) for row in rows)


def _power(value: float, _: Any = None) -> str:
    power = math.log10(value) if value > 0 else 0.0
    return "10" + str(round(power)).translate(SUPERSCRIPTS) if abs(power) > 2.5 and power.is_integer() else f"{value:g}"


def _label_log_axis(axis: Any) -> None:
    """The labels that matplotlib has for these are formulas, which are switched off."""
    low, high = sorted(axis.get_view_interval())
    decades = math.log10(high / low)
    multiples = (1, 2, 5) if decades < 1.7 else (1, 3) if decades < 2.6 else (1,)
    axis.set_major_locator(ticker.MaxNLocator(4) if decades < 0.8 else ticker.LogLocator(subs=multiples, numticks=7))
    axis.set_major_formatter(_power)
    axis.set_minor_locator(ticker.NullLocator())


def _draw(panel: Any, figure: Figure, axes: Any) -> None:
    renderer = MPLRenderer.instance()
    renderer.notebook_context = True  # Otherwise it turns off the interactive mode of the user's own matplotlib.
    # HoloViews would put a colour bar where the layout cannot see it.
    panel = with_matplotlib_options(panel, colorbar=False)
    plot = renderer.get_plot(panel, fig=figure, axis=axes)
    axes.set_aspect("auto")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_zorder(-1)  # HoloViews numbers the layers from 0, which is below the grid.
    width, height = _option(panel, "frame_width"), _option(panel, "frame_height")
    if width and height:
        axes.set_box_aspect(height / width)
    if _option(panel, "data_aspect"):
        axes.set_aspect("equal")
    if _option(panel, "colorbar"):
        drawn = plot.traverse(lambda part: part.handles.get("artist"))
        scale = next(each for each in drawn if getattr(each, "get_array", lambda: None)() is not None)
        figure.colorbar(scale, cax=axes.inset_axes((1.03, 0, 0.04, 1)))
    for axis in (axes.xaxis, axes.yaxis):
        if axis.get_scale() == "log" and not _option(panel, f"{axis.axis_name}ticks"):
            _label_log_axis(axis)


def _place_legend(panel: Any, axes: Any) -> float:
    """Returns the points that it needs between the axes and their title."""
    old, sizes, place = axes.get_legend(), _option(panel, "fontsize"), _option(panel, "legend_position")
    size = points(sizes.get("legend", 8) if isinstance(sizes, dict) else sizes or 8) * (
        _option(panel, "fontscale") or 1
    )
    labels = [text.get_text().removesuffix(NO_WIDTH) for text in old.get_texts()]
    loc, anchor = OUTSIDE.get(place) or ((place or "best").replace("top_", "upper ").replace("bottom_", "lower "), None)
    row = {"ncols": len(labels), "columnspacing": 1, "handletextpad": 0.4} if place in ("top", "bottom") else {}
    axes.legend(old.legend_handles, labels, loc=loc, bbox_to_anchor=anchor, fontsize=size, borderaxespad=0.2, **row)
    return 2.4 * size + 4 if place == "top" else 0


def printed(view: Any, form: str, size: Size, creator: str) -> bytes:
    """The content of an "svg", "pdf" or "png" file. Text and lines keep their share of the figure at any `size`."""
    panels, across = _panels(view)
    natural = natural_size(view)
    zoom = min(size[0] / natural[0], size[1] / natural[1]) if form == "png" else 1
    dots = PIXELS_PER_INCH * max(zoom, 0.25)
    with _DRAWING, mpl.rc_context(STYLE):
        # The small addition keeps a rounding error from costing a pixel.
        figure = Figure([(side + 1e-3) / dots for side in size], dots, layout=ConstrainedLayoutEngine(w_pad=0.08))  # type: ignore[arg-type]
        FigureCanvasAgg(figure)
        widths = [_panel_size(panel)[0] for panel in panels[:across]]
        grid = figure.add_gridspec(math.ceil(len(panels) / across), across, width_ratios=widths)
        room, drawn = 6.0, list[Any]()
        for place, panel in enumerate(panels):
            if not isinstance(panel := getattr(panel, "main", panel), hv.Empty):
                drawn.append(axes := figure.add_subplot(grid[place]))
                _draw(panel, figure, axes)
                room = max(room, _place_legend(panel, axes) if axes.get_legend() else 0)
        for each in drawn:  # All titles stand at one height.
            each.set_title(each.get_title("left"), fontsize=each._left_title.get_fontsize(), pad=room)
        if panels[0] is not view and (title := bokeh_options(view).get("title")):
            figure.suptitle(title, fontweight="bold")
        metadata = {"png": {"Software": creator}, "pdf": {"Creator": creator, "CreationDate": None}}
        about = metadata.get(form, {"Creator": creator, "Date": None})
        figure.draw_without_rendering()  # The layout needs a second pass to make room for colour bars and legends.
        figure.savefig(content := io.BytesIO(), format=form, dpi=dots if form == "png" else 300, metadata=about)
    return content.getvalue()
