"""Reports with a list of weights and a slider over steps, which the browser works without Python.

So they answer while a training loop keeps the kernel busy, and in a file that was sent to someone else.
"""

import base64
import json
from collections.abc import Mapping
from importlib import resources
from typing import Any

import numpy as np
import torch
from bokeh.document import Document
from bokeh.events import DocumentReady, Tap
from bokeh.layouts import column, row
from bokeh.models import CustomJS, Div, Select, Slider

from invenc._tiles import largest_of_blocks, mosaic
from invenc.inspection import Picture, Report, WeightReport
from invenc.inspection.reading import not_finite
from invenc.inspection.text import some
from invenc.plots.base import BLUE, GREY, ORANGE, Plot
from invenc.plots.images import MatrixPlot, levels_of
from invenc.plots.series import typical_limit
from invenc.plots.weight_words import figures_of, patterns_title, reading_name, units_text
from invenc.plots.weights import GRAMIAN, PATTERNS, ReidPlot, WeightSpectrumPlot, spectrum_lines, spectrum_range
from invenc.views.cell_output import model_html

SIDE = 128
POINTS = 24
WAYS = [("0", "Banks of filters"), ("1", "Operators, circular boundary")]


def _numbers(values: Any) -> list[float | None]:
    return [float(f"{value:.4g}") if np.isfinite(value) else None for value in values]


def _picture(picture: Picture) -> dict[str, Any]:
    values, limit = picture.values, typical_limit(picture.values)
    levels = levels_of(
        largest_of_blocks(mosaic(values), 4 * SIDE) if values.ndim == 4 else largest_of_blocks(values, SIDE),
        -limit,
        limit,
    )
    described = {"limit": limit, "shape": picture.shape, "across": picture.across, "down": picture.down}
    return described | {"size": levels.shape, "levels": base64.b64encode(levels.tobytes()).decode()}


def _reading(weight: WeightReport, operator: bool) -> dict[str, Any]:
    lines = spectrum_lines(reading := weight.reading(operator), POINTS)
    figures = (f"{label}: {value}" + f" ({note})" * bool(note) for label, value, note in figures_of(weight, operator))
    return {
        "reid": reading.own.reid,
        "random": reading.random.reid,
        "lines": {name: [x.tolist(), _numbers(y)] for name, (x, y) in lines.items()},
        "range": spectrum_range(lines),
        "gramian": _picture(reading.gramian),
        "text": f"{weight.name}, as {reading_name(weight, operator)}. {'. '.join(figures)}. {units_text(weight)}",
    }


def frame_of(key: int | str, report: Report) -> dict[str, Any]:
    """What the browser needs of one report. `key` is its step, or a name."""
    broken = not_finite(report)
    weights = [
        {
            "name": each.name,
            "readings": [_reading(each, operator) for operator in (False, True)[: 1 + bool(each.operator)]],
            "patterns": _picture(each.patterns) | {"title": patterns_title(each)},
        }
        for each in report.weights.values()
    ]
    return {
        "step": key if isinstance(key, int) else None,
        "label": f"Step {key:,}" if isinstance(key, int) else key,
        "weights": weights,
        "warning": f"NaN or infinite values in {some(broken)}. " * bool(broken),
    }


def _framed(plot: Plot, share: float = 1) -> Any:
    plot.figure.update(sizing_mode="stretch_width", height=230)
    words = Div(text=plot.caption, render_as_text=True, sizing_mode="stretch_width", margin=(0, 8, 4, 8))
    words.styles = {"font-size": "11.5px", "color": "#555"}
    return column(
        plot.figure,
        words,
        sizing_mode="stretch_width",
        styles={"flex": f"{share} 1 0", "min-width": f"{220 * share}px"},
    )


def viewer_html(reports: Mapping[Any, Report], channel: str = "") -> str:
    """With a `channel`, it also takes the frames that a `WatchDisplay` sends."""
    overview, spectrum = ReidPlot(), WeightSpectrumPlot()
    gramian, patterns = MatrixPlot("Gramian G", GRAMIAN), MatrixPlot("Filters", PATTERNS)
    caption = "The chosen weight is blue. The dot marks the slider's step."
    timeline = Plot("During training", "step", "REID, scale removed", caption)
    curves = [timeline.series("line", color=GREY, line_width=1, line_alpha=0.6), timeline.series("line", color=BLUE)]
    curves.append(timeline.series("scatter", color=ORANGE, size=9))
    overview.show_raw(False)
    start = [1] if channel or len(reports) > 1 else []  # Without points, it leaves the legend.
    spectrum.lines["start"].set(start, start)
    over_time = _framed(timeline)
    over_time.visible = bool(channel) or all(isinstance(key, int) for key in reports)
    parts: dict[str, Any] = {
        "weight": Select(title="Weight", width=280, name="weight"),
        "way": Select(title="Convolutions as", options=WAYS, value="0", width=200, name="way"),
        "slider": Slider(
            start=0, end=1, value=1, step=1, show_value=False, tooltips=False, sizing_mode="stretch_width", name="step"
        ),
        "label": Div(render_as_text=True, disable_math=True, margin=(5, 5, 0, 5)),
        "words": Div(render_as_text=True, disable_math=True, sizing_mode="stretch_width", min_height=40),
    }
    drawn = {
        "overview": [
            overview.figure,
            overview.scale_free,
            overview.random.source,
            overview.picked.source,
            overview.names,
        ],
        "timeline": [timeline.figure, *(each.source for each in curves)],
        "spectrum": [spectrum.figure, {name: each.source for name, each in spectrum.lines.items()}],
        "pictures": [[plot.figure, plot.source, plot.scale, *plot.figure.axis] for plot in (gramian, patterns)],
    }
    for plot in (gramian, patterns):
        plot.show(torch.zeros(1, 1), -1, 1, "diverging")
    frames = json.dumps([frame_of(*each) for each in reports.items()], separators=(",", ":"))
    code = (resources.files(__package__) / "viewer.js").read_text(encoding="utf-8")
    draw = CustomJS(args=parts | drawn | {"saved": frames, "channel": channel}, code=code)
    for name in ("weight", "way", "slider"):
        parts[name].js_on_change("value", draw)
    overview.figure.js_on_event(Tap, draw)
    wrapping: dict[str, Any] = {"sizing_mode": "stretch_width", "styles": {"flex-wrap": "wrap"}}
    rows = [
        row(
            parts["weight"],
            parts["way"],
            column(parts["label"], parts["slider"], sizing_mode="stretch_width"),
            **wrapping,
        ),
        row(_framed(overview), over_time, **wrapping),
        parts["words"],
        row(_framed(gramian), _framed(spectrum, share=1.5), _framed(patterns), **wrapping),
    ]
    (document := Document()).add_root(whole := column(*rows, sizing_mode="stretch_width", background="white"))
    whole.styles = {"color": "black"}
    document.js_on_event(DocumentReady, draw)
    return model_html(whole)
