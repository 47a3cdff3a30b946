"""A figure in its frame, with its caption and the ways to enlarge and save it."""

from collections.abc import Callable
from html import escape
from typing import Any

import panel as pn
from bokeh.models import CustomAction, CustomJS, SaveTool

from invenc.app.widgets.field import ASSETS
from invenc.app.widgets.layout import CARD, Text, column, grid, words
from invenc.app.widgets.lazy import SparseColumn
from invenc.plots.base import Plot
from invenc.plots.drawing import Drawing

HEIGHT = "clamp(250px, 16vw, 340px)"
ROW_HEIGHT = 330
"""About that of a row of such cards, in pixels."""
CAPTION_CSS = (ASSETS / "caption.css").read_text(encoding="utf-8")
ENLARGED = (ASSETS / "card.css").read_text(encoding="utf-8")
ENLARGE = '<button class="enlarge" aria-label="Enlarge" title="Fill the window, or go back"></button>'
FORMATS: dict[str, tuple[str, int | None]] = {
    "SVG": ("svg", None),
    "PDF": ("pdf", None),
    **{f"PNG, {width:,} pixels wide": ("png", width) for width in (960, 1920, 3840)},
    "HTML, with zoom and hover": ("html", None),
}
"""The ending and the width of each file that a figure can be saved as, by its name in the list."""
SAVE = (
    '<select class="save" aria-label="Save the figure" title="Save the figure"><option disabled selected>Save as'
    f"</option>{''.join(f'<option>{name}</option>' for name in FORMATS)}</select>"
)


def _figure_file(drawing: Drawing, form: str, width: int | None) -> bytes:
    # HoloViews takes a second to load, which the dashboard's opening does not wait for.
    from invenc.views.dashboard_figures import view_of
    from invenc.views.saving import file_content

    return file_content(view_of(drawing), form, width, drawing.title)


class PlotPane(pn.pane.Bokeh):
    """A figure with a tool that saves its picture. It asks `export` to save its data, and the other `FORMATS`."""

    export: Callable[[Callable[[], tuple[str, bytes]]], None]

    def __init__(self, plot: Plot) -> None:
        super().__init__(plot.figure, sizing_mode="stretch_both", margin=0, autodispatch=False)
        ask = CustomJS(args={"figure": plot.figure}, code="figure.tags = [Date.now()]")
        # Bokeh's own tool would save the picture as small as its card.
        code = 'document.dispatchEvent(new CustomEvent("save-figure", {detail: {figure, name}}))'
        save = CustomJS(args={"figure": plot.figure, "name": plot.file_name}, code=code)
        plot.figure.tools = [
            *(tool for tool in plot.figure.tools if not isinstance(tool, SaveTool)),
            CustomAction(icon=".bk-tool-icon-save", description="Save image", callback=save),
            CustomAction(icon=".bk-tool-icon-list", description="Save the data as CSV", callback=ask),
        ]
        self._plot = plot
        plot.figure.on_change("tags", self._asked)

    def _asked(self, attr: str, old: Any, new: Any) -> None:
        """The browser sets the tags to the time, and then to one of `FORMATS` unless it wants the data."""
        name = self._plot.file_name
        if chosen := next((FORMATS[each] for each in FORMATS if each in new), None):
            drawing = self._plot.drawing()
            self.export(lambda: (f"{name}.{chosen[0]}", _figure_file(drawing, *chosen)))
        else:
            table = self._plot.table()
            self.export(lambda: (f"{name}.csv", table.csv()))


class _Frame(SparseColumn):
    def _compute_sizing_mode(self, children: Any, props: Any) -> dict[str, Any]:
        """Panel would have a figure that fills its frame stretch every ancestor too."""
        return {}


def card(*parts: Any, caption: str, buttons: str = ENLARGE) -> pn.Column:
    """A frame round a figure and its caption, with a button that enlarges it."""
    line = words(caption, "var(--caption-text, 12px)")
    line.param.update(object=buttons + line.object, stylesheets=[CAPTION_CSS])
    styles = CARD | {"height": "100%", "padding": "6px 3px"}
    return column(*parts, line, styles=styles, stylesheets=[ENLARGED], css_classes=["card"])


class Card:
    """A figure above its caption. `shape` is the figure's width over its height, or else its CSS height."""

    def __init__(self, plot: Plot, shape: float | str = HEIGHT) -> None:
        size = {"height": shape} if isinstance(shape, str) else {"aspect-ratio": f"var(--shape, {shape})"}
        self._absence = Text(visible=False)
        # card.css and enlarge.js set these variables while the card is enlarged.
        size |= {"flex": "var(--grow, none)", "align-self": "center"}
        size |= {"max-width": "var(--figure-width, none)", "max-height": "var(--figure-height, none)"}
        self._frame = _Frame(
            self._absence,
            self._pane_for(plot),
            sizing_mode="stretch_width",
            margin=0,
            styles=size | {"width": "100%", "min-height": "0", "contain": "strict", "justify-content": "center"},
        )
        self.view = card(self._frame, caption=plot.caption, buttons=ENLARGE + SAVE)

    def _pane_for(self, plot: Plot) -> PlotPane:
        # Bokeh never clears its outermost pixels, so traces of an earlier layout would stay there.
        plot.figure.styles = plot.figure.styles | {"clip-path": "inset(1px)"}
        self._figure, self._title, self.pane = plot.figure, plot.figure.title.text, PlotPane(plot)
        return self.pane

    def replace(self, plot: Plot) -> None:
        """Hold another figure, with its caption."""
        before = self.pane
        self._frame[-1], self.pane.export = self._pane_for(plot), before.export
        self.view[-1].object = ENLARGE + SAVE + escape(plot.caption)

    def withdraw(self, reason: str) -> None:
        """Show `reason` in place of the figure, or the figure again if it is empty."""
        self._figure.visible = not reason  # The pane's own `visible` loses step with the figure's when it returns.
        self._absence.param.update(text=reason and f"{self._title}. {reason}", tone="info", visible=bool(reason))


def cards(smallest: int, *plots: Card) -> pn.Row:
    """Cards side by side, wrapping where they would be under `smallest` pixels wide."""
    row = grid(f"repeat(auto-fit, minmax(min({smallest}px, 100%), 1fr))", *(each.view for each in plots))
    row.stylesheets = []
    return row
