"""A figure of the dashboard as a view, so that it can be saved in the same formats."""

from typing import Any

import holoviews as hv
import numpy as np

from invenc.plots.drawing import Drawing, Mark, Raster
from invenc.views.lines import Axes
from invenc.views.look import View
from invenc.views.pictures import raster

WIDTH, HEIGHT = 640, 400


def _with_gaps(parts: Any) -> np.ndarray:
    return np.concatenate([np.append(part, np.nan) for part in parts])


def _add(axes: Axes, mark: Mark) -> None:
    data, style = mark.data, mark.style
    if mark.glyph == "Text":
        texts = ["  " * (style["text_align"] == "left") + each for each in data["text"]]
        return axes.add(hv.Labels((data["x"], data["y"], texts), axes.dimensions, "text"), tools=[], **style)
    if mark.glyph == "VBar":
        x, reach = np.asarray(data["x"]), style["width"] / 2
        bars = hv.Rectangles((x - reach, 0 * x, x + reach, data["top"]), label=mark.label)
        return axes.add(bars, color=style["fill_color"], line_width=0, show_legend=True)
    if mark.glyph == "Scatter":
        hollow = {"fill_color": None} if style["fill_color"] is None else {"alpha": style["fill_alpha"]}
        look = {"color": style["line_color"]} | {name: style[name] for name in ("marker", "size", "line_width")}
        axes.dots(data["x"], data["y"], mark.label, **look | hollow)
        return
    if mark.glyph == "MultiLine":
        data = {axis: _with_gaps(data[f"{axis}s"]) for axis in "xy"}
    elif mark.glyph == "Segment":
        data = {axis: _with_gaps(zip(data[f"{axis}0"], data[f"{axis}1"], strict=True)) for axis in "xy"}
    look = {"color": style["line_color"], "alpha": style.get("line_alpha", 1), "line_width": style["line_width"]}
    axes.line(data["x"], data["y"], mark.label, line_dash=style["line_dash"] or "solid", **look)


def _picture(found: Raster, drawing: Drawing, shared: dict[str, Any]) -> View:
    look = {"cmap": list(found.palette), "clim": found.scale, "colorbar": drawing.colour_bar} if found.palette else {}
    side = WIDTH if found.box[2] > 1.5 * found.box[3] else HEIGHT
    return raster(found.values, found.box, drawing.title, side, ("column", "row"), **look | shared)


def view_of(drawing: Drawing) -> View:
    """Draw it again, in HoloViews."""
    shared: dict[str, Any] = {}
    for name, axis in (("x", drawing.x), ("y", drawing.y)):
        shared[f"{name}label"] = axis.label
        shared |= {f"{name}ticks": axis.ticks} if axis.ticks else {}
        shared |= {} if axis.visible else {f"{name}axis": None}
        if (limits := axis.limits) and drawing.raster:  # The dashboard pads a picture, to fill its card.
            start, length = drawing.raster.box[name == "y" :: 2]
            limits = max(limits[0], start), min(limits[1], start + length)
        shared |= {f"{name}lim": limits} if limits and limits[0] < limits[1] else {}
    frame: dict[str, Any] = {"width": WIDTH, "height": HEIGHT} | ({"data_aspect": 1} if drawing.square else {})
    if drawing.raster:
        frame = {"width": None, "height": None, "show_grid": False, "padding": 0}
    log = "x" * drawing.x.log + "y" * drawing.y.log
    axes = Axes(drawing.title, ("across", drawing.x.label), ("up", drawing.y.label), log, **frame | shared)
    if not drawing.marks and not drawing.raster:
        raise ValueError(f"{drawing.title} has nothing to save yet.")
    for mark in drawing.marks:
        _add(axes, mark)
    if drawing.raster is None:
        return axes.view("right")
    picture = _picture(drawing.raster, drawing, shared)
    return picture * axes.view() if drawing.marks else picture
