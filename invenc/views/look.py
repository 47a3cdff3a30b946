"""The look that all views share."""

from collections.abc import Sequence
from typing import Any

import holoviews as hv
import holoviews.plotting.bokeh
from bokeh.models import LogTicker

from invenc.plots.base import COLOURS, tick_powers
from invenc.views.matplotlib_options import with_matplotlib_options

hv.Store.set_current_backend(hv.Store.current_backend)  # Only this gives `hv.opts` its `Curve`, `Image` and so on.

View = Any
"""A HoloViews element, overlay or layout."""
FONT = {"title": "10pt", "labels": "9pt", "ticks": "8pt", "legend": "8pt"}


def next_colour() -> Any:
    """The dashboard's colours, which the curves of an overlay take in turn."""
    return hv.Cycle(list(COLOURS))


def _finish(plot: Any, element: Any) -> None:
    """What HoloViews has no option for."""
    figure = plot.state
    figure.output_backend = "canvas"
    if figure.sizing_mode == "fixed" and figure.frame_width:  # Bokeh would warn that it has no width.
        figure.sizing_mode = None
    for axis in figure.axis:
        axis.update(axis_label_text_font_style="normal", minor_tick_out=0)
        if isinstance(axis.ticker, LogTicker):
            tick_powers(axis)


def literal(title: str) -> str:
    """HoloViews takes a title for a format string."""
    return title.replace("{", "{{").replace("}", "}}")


def styled(element: View, title: str = "", **options: Any) -> View:
    """Give an element Bokeh's `options`. An overlay takes those of its first element."""
    shared = {"title": literal(title), "fontsize": FONT, "hooks": [_finish], "active_tools": ["box_zoom"]}
    element = element.opts(backend="bokeh", **{"tools": ["hover"]} | shared | options)
    return with_matplotlib_options(element) if hv.Store.current_backend == "matplotlib" else element


def side_by_side(panels: Sequence[View], across: int = 4) -> View:
    """A layout, or the one panel itself, which can then be overlaid."""
    return panels[0] if len(panels) == 1 else hv.Layout(list(panels)).cols(across)
