"""What a Bokeh figure shows at one moment, as plain data that another thread can draw again."""

import math
from typing import Any, NamedTuple

import numpy as np
from bokeh.models import ColorBar, LabelSet, Span

STYLES = "line_color", "line_width", "line_alpha", "line_dash", "fill_color", "fill_alpha", "marker", "size", "width"
Limits = tuple[float, float] | None


class Mark(NamedTuple):
    """One set of lines, dots, bars or labels. `glyph` is Bokeh's name for their kind."""

    glyph: str
    data: dict[str, Any]
    style: dict[str, Any]
    label: str = ""


class Raster(NamedTuple):
    """Values (H, W) with their palette and its ends, or colours (H, W, 4), over (left, top, width, height)."""

    values: np.ndarray
    box: tuple[float, float, float, float]
    palette: tuple[str, ...] = ()
    scale: Limits = None


class Axis(NamedTuple):
    label: str
    visible: bool
    log: bool
    limits: Limits
    ticks: list[tuple[float, str]]


class Drawing(NamedTuple):
    title: str
    x: Axis
    y: Axis
    marks: list[Mark]
    raster: Raster | None
    colour_bar: bool
    square: bool
    """Whether a unit is as long on one axis as on the other."""


def _text(words: Any) -> str:
    """Bokeh holds text as a string, a value or a model."""
    return getattr(words, "value", None) or getattr(words, "text", words) or ""


def _axis(axis: Any, span: Any, log: bool) -> Axis:
    ends = span.start, span.end
    limits = (min(ends), max(ends)) if all(map(math.isfinite, ends)) else None
    ticks = [(place, _text(words)) for place, words in axis.major_label_overrides.items()]
    return Axis(_text(axis.axis_label), axis.visible, log, limits, ticks)


def _marks(renderer: Any, labels: dict[int | None, str]) -> list[Mark]:
    """A glyph whose look varies by row becomes a mark for each look. `labels` are by the first row of that look."""
    glyph, columns = renderer.glyph, dict(renderer.data_source.data)
    named = {name: getattr(glyph, name) for name in (*glyph.dataspecs(), *STYLES) if hasattr(glyph, name)}
    fields = {name: value for name, value in named.items() if isinstance(value, str) and value in columns}
    varying = {name: columns[field] for name, field in fields.items() if name in STYLES}
    fixed = {name: value for name, value in named.items() if name in STYLES and name not in varying}
    looks: dict[tuple[Any, ...], list[int]] = {}
    for row in range(renderer.data_source.length or 0) if varying else ():
        looks.setdefault(tuple(column[row] for column in varying.values()), []).append(row)
    data = {name: columns[field] for name, field in fields.items() if name not in STYLES}
    if not varying:
        return [Mark(type(glyph).__name__, data, fixed, labels.get(None, ""))] * bool(renderer.data_source.length)
    return [
        Mark(
            type(glyph).__name__,
            {name: [column[row] for row in rows] for name, column in data.items()},
            fixed | dict(zip(varying, look, strict=True)),
            labels.get(rows[0], ""),
        )
        for look, rows in looks.items()
    ]


def _is_nowhere(mark: Mark) -> bool:
    """Such as a dot that is there only to lend its look to a legend."""
    return mark.glyph == "Scatter" and all(isinstance(x, float) and math.isnan(x) for x in mark.data.get("x", [0]))


def drawing_of(figure: Any, logs: tuple[bool, bool], raster: Raster | None) -> Drawing:
    """Read a figure, with the zoom that the user has given it, and without the series that they have hidden."""
    x, y = _axis(figure.xaxis[0], figure.x_range, logs[0]), _axis(figure.yaxis[0], figure.y_range, logs[1])
    items, marks = [item for legend in figure.legend for item in legend.items], []
    for renderer in figure.renderers:
        if renderer.visible and renderer.name != "hover" and not hasattr(renderer.glyph, "image"):
            marks += _marks(renderer, {item.index: _text(item.label) for item in items if renderer in item.renderers})
    for part in (each for each in figure.center if each.visible):
        if isinstance(part, Span) and part.location is not None and x.limits and y.limits:
            level, flat = [part.location] * 2, part.dimension == "width"
            style = {name: getattr(part, name) for name in ("line_color", "line_dash", "line_width")}
            marks.append(Mark("Line", {"x": x.limits if flat else level, "y": level if flat else y.limits}, style))
        elif isinstance(part, LabelSet) and part.source.length:
            marks.append(
                Mark("Text", dict(part.source.data), {"text_color": part.text_color, "text_align": part.text_align})
            )
    marks = [mark for mark in marks if mark.label or not _is_nowhere(mark)]
    colour_bar = any(isinstance(part, ColorBar) for part in figure.right)
    return Drawing(figure.title.text, x, y, marks, raster, colour_bar, figure.match_aspect)
