"""Small pieces of page. Text reaches the browser as text, never as markup, and changing it moves no layout."""

from collections.abc import Callable
from html import escape
from typing import Any

import panel as pn
import panel_material_ui as pmui
import param
from bokeh.models import CustomAction, CustomJS
from panel.custom import JSComponent

from invenc.plots.base import Plot

MUTED = "var(--mui-palette-text-secondary)"
CARD = {
    "background": "var(--mui-palette-background-paper)",
    "border": "1px solid var(--mui-palette-divider)",
    "border-radius": "10px",
    "padding": "8px",
    "min-width": "0",
    "box-sizing": "border-box",
}
BUTTON_STYLE = {
    "textTransform": "none",
    "whiteSpace": "nowrap",
    "letterSpacing": 0,
    "lineHeight": "22px",
    "height": "31px",
}
NARROW_BAR = """
@container (max-width: 760px) {
  :host { display: flex !important; flex-wrap: wrap }
  :host > * { flex: 1 1 190px !important; min-width: min-content !important }
}
"""
CARD_CSS = "; ".join(f"{name}: {value}" for name, value in CARD.items())


class Text(JSComponent):
    """One message. It takes no room while empty."""

    text = param.String()
    tone = param.Selector(objects=["plain", "info", "warning", "working"])

    _esm = """
    export function render({model}) {
      const line = document.createElement("div")
      const draw = () => { line.textContent = model.text; line.className = model.tone }
      line.setAttribute("role", "status")
      model.on(["text", "tone"], draw)
      draw()
      return line
    }
    """
    _stylesheets = [  # noqa: RUF012
        f"""
        [role] {{ font-size: 13px; color: {MUTED}; overflow-wrap: anywhere }}
        [role]:empty {{ display: none }}
        .info, .warning {{ padding: 9px 13px; margin-bottom: 10px; border-radius: 8px; font-size: 13.5px;
                           color: var(--mui-palette-text-primary) }}
        .info {{ background: #3b82f622; border: 1px solid #3b82f666 }}
        .warning {{ background: #f28e1c26; border: 1px solid #f28e1c99 }}
        .working {{ position: fixed; right: 22px; bottom: 16px; z-index: 10; padding: 6px 14px; border-radius: 16px;
                    color: #fff; background: #28509e; pointer-events: none }}
        """
    ]

    def __init__(self, **parameters: Any) -> None:
        super().__init__(**{"margin": 0, "sizing_mode": "stretch_width"} | parameters)


class Tiles(JSComponent):
    """A row of figures, each a (label, value, note)."""

    rows = param.List()

    _esm = """
    export function render({model}) {
      const strip = document.createElement("section")
      const draw = () => strip.replaceChildren(...model.rows.map((row) => {
        const tile = document.createElement("div")
        tile.className = "tile"
        row.forEach((words, place) => {
          const line = tile.appendChild(document.createElement(["span", "b", "small"][place]))
          line.textContent = line.title = words
        })
        return tile
      }))
      model.on("rows", draw)
      draw()
      return strip
    }
    """
    _stylesheets = [  # noqa: RUF012
        f"""
        section {{ display: grid; grid-auto-flow: column; grid-auto-columns: 1fr; gap: 10px; height: 70px;
                   contain: strict }}
        @container (max-width: 680px) {{ section {{ grid: auto-flow 70px / repeat(3, 1fr); height: 150px }} }}
        .tile {{ {CARD_CSS}; padding: 6px 11px }}
        .tile * {{ display: block; white-space: nowrap; overflow: hidden; text-overflow: ellipsis; line-height: 1.3 }}
        span, small {{ font-size: 11.5px; color: {MUTED} }}
        b {{ font-size: 19px; font-weight: 500; font-variant-numeric: tabular-nums }}
        """
    ]

    def __init__(self) -> None:
        super().__init__(margin=(0, 0, 10, 0), sizing_mode="stretch_width")


def decibels(psnr: float) -> str:
    return f"{psnr:.2f} dB" if psnr < 200 else "exact"


def words(text: str, size: str = "12px", **styles: str) -> pn.pane.HTML:
    look = {"font-size": size, "color": MUTED, "line-height": "1.35"} | styles
    return pn.pane.HTML(escape(text), styles=look, margin=(2, 6), sizing_mode="stretch_width")


def heading(text: str) -> pn.pane.HTML:
    look = {"font-weight": "600", "letter-spacing": ".07em", "color": "var(--mui-palette-primary-main)"}
    return words(text.upper(), "11.5px", **look, **{"padding": "10px 2px 0"})


def column(*parts: Any, **options: Any) -> pn.Column:
    return pn.Column(*parts, **{"sizing_mode": "stretch_width", "margin": 0} | options)


def grid(columns: str, *parts: Any, **styles: str) -> pn.Row:
    """`columns` is a CSS grid template."""
    look = {"display": "grid", "grid-template-columns": columns, "gap": "10px", "margin-bottom": "10px"}
    return pn.Row(*parts, styles=look | styles, sizing_mode="stretch_width", margin=0)


def pair(*widgets: Any) -> pn.Row:
    return grid("minmax(0, 1fr) minmax(0, 1fr)", *widgets, **{"gap": "0", "margin-bottom": "0"})


def bar(columns: str, *parts: Any) -> pn.Row:
    """The strip of main controls at the top of a page."""
    for part in parts:
        part.align = "center"
    strip = grid(columns, *parts, **CARD | {"gap": "4px", "padding": "4px 8px"})
    strip.stylesheets = [NARROW_BAR]
    return strip


def action(label: str, pressed: Callable[[Any], None], **options: Any) -> pmui.Button:
    look = {"variant": "outlined", "size": "small", "margin": (4, 8), "sizing_mode": "stretch_width"}
    return pmui.Button(label=label, on_click=pressed, sx=BUTTON_STYLE, **look | options)


class PlotPane(pn.pane.Bokeh):
    """A figure with one more tool, which asks `export` to save its data."""

    export: Callable[[str, Callable[[], bytes]], None]

    def __init__(self, plot: Plot) -> None:
        super().__init__(plot.figure, sizing_mode="stretch_both", margin=0)
        ask = CustomJS(args={"figure": plot.figure}, code="figure.tags = [Date.now()]")
        plot.figure.add_tools(CustomAction(icon=".bk-tool-icon-list", description="Save the data as CSV", callback=ask))
        self._plot = plot
        plot.figure.on_change("tags", self._asked)

    def _asked(self, attr: str, old: Any, new: Any) -> None:
        self.export(f"{self._plot.file_name}.csv", self._plot.table().csv)


class Card:
    """A figure above its caption. `shape` is the figure's width over its height, or else its CSS height."""

    def __init__(self, plot: Plot, shape: float | str = "clamp(250px, 16vw, 340px)") -> None:
        size = {"height": shape} if isinstance(shape, str) else {"aspect-ratio": str(shape)}
        # Bokeh never clears its outermost pixels, so traces of an earlier layout would stay there.
        plot.figure.styles = plot.figure.styles | {"clip-path": "inset(1px)"}
        self._figure = plot.figure
        self._title, self._absence = plot.figure.title.text, Text()
        frame = column(
            self._absence,
            PlotPane(plot),
            styles=size | {"flex": "none", "contain": "strict", "justify-content": "center"},
        )
        self.view = column(frame, words(plot.caption), styles=CARD | {"height": "100%"})

    def withdraw(self, reason: str) -> None:
        """Show `reason` in place of the figure, or the figure again if it is empty."""
        self._figure.visible = not reason  # The pane's own `visible` loses step with the figure's when it returns.
        self._absence.param.update(text=reason and f"{self._title}. {reason}", tone="info")


def cards(smallest: int, *plots: Card) -> pn.Row:
    """Cards side by side, wrapping where they would be under `smallest` pixels wide."""
    return grid(f"repeat(auto-fit, minmax(min({smallest}px, 100%), 1fr))", *(card.view for card in plots))
