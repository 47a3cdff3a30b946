"""Small pieces of page. Text reaches the browser as text, never as markup, and changing it moves no layout."""

from collections.abc import Callable
from html import escape
from typing import Any

import panel as pn
import param
from panel.custom import JSComponent

from invenc.app.widgets.button import Button
from invenc.app.widgets.lazy import SparseColumn, SparseRow

MUTED = "var(--mui-palette-text-secondary)"
GAP = "8px"
CARD = {
    "background": "var(--mui-palette-background-paper)",
    "border": "1px solid var(--mui-palette-divider)",
    "border-radius": "10px",
    "padding": "8px",
    "min-width": "0",
    "box-sizing": "border-box",
}
NARROW_BAR = """
@container (max-width: 760px) {
  :host { display: flex !important; flex-wrap: wrap }
  :host > * { flex: 1 1 190px !important; min-width: min-content !important }
}
"""
NARROW_GRID = "@container (max-width: 620px) { :host { grid-template-columns: minmax(0, 1fr) !important } }"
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
        .warning {{ background: #f28e1c26; border: 1px solid #f28e1c99; white-space: pre-line;
                    max-height: 30vh; overflow-y: auto }}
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
          line.textContent = words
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
        section {{ display: grid; grid-template-columns: repeat(auto-fit, minmax(150px, 1fr)); gap: {GAP};
                   min-height: 70px; contain: inline-size layout }}
        .tile {{ {CARD_CSS}; padding: 6px 10px }}
        .tile * {{ display: block; overflow-wrap: anywhere; line-height: 1.3 }}
        span, small {{ font-size: 11.5px; color: {MUTED} }}
        b {{ font-size: 19px; font-weight: 500; font-variant-numeric: tabular-nums }}
        """
    ]

    def __init__(self) -> None:
        super().__init__(margin=(0, 0, 8, 0), sizing_mode="stretch_width")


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


def sparse_column(*parts: Any) -> pn.Column:
    """A column to which a hidden part is added only when it first shows."""
    return SparseColumn(*parts, sizing_mode="stretch_width", margin=0)


def grid(columns: str, *parts: Any, **styles: str) -> pn.Row:
    """`columns` is a CSS grid template. On a narrow page there is one column."""
    look = {"display": "grid", "grid-template-columns": columns, "gap": GAP, "margin-bottom": GAP}
    return SparseRow(*parts, styles=look | styles, stylesheets=[NARROW_GRID], sizing_mode="stretch_width", margin=0)


def pair(*widgets: Any) -> pn.Row:
    """Two columns of controls. One that is hidden leaves no gap."""
    return grid("minmax(0, 1fr) minmax(0, 1fr)", *widgets, **{"gap": "0", "margin-bottom": "0"})


def bar(columns: str, *parts: Any) -> pn.Row:
    """The strip of main controls at the top of a page."""
    for part in parts:
        part.align = "center"
    strip = grid(columns, *parts, **CARD | {"gap": "4px", "padding": "4px 8px"})
    strip.stylesheets = [NARROW_BAR]
    return strip


def action(label: str, pressed: Callable[[Any], None], **options: Any) -> Button:
    return Button(lambda: pressed(None), label=label, **{"margin": (4, 8), "sizing_mode": "stretch_width"} | options)
