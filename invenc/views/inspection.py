"""A report of a network's weights as figures. `Report`, `Comparison` and `Watch` call these."""

from collections.abc import Sequence
from typing import Any

import holoviews as hv
import numpy as np

from invenc.inspection import Comparison, Picture, Reading, Report, WeightReport
from invenc.inspection.text import cell
from invenc.plots.base import BLUE, GREEN, GREY, ORANGE, RED
from invenc.plots.series import typical_limit
from invenc.plots.weight_words import patterns_title
from invenc.plots.weights import spectrum_line, spectrum_lines, weight_ticks
from invenc.views.lines import Axes
from invenc.views.look import View, literal, side_by_side
from invenc.views.pictures import matrix_view

WIDTH = 780
REID = "reid", "REID, scale removed"
LEGEND_ENTRIES = 12


def _by_weight(title: str, y: tuple[str, str], names: Sequence[str], log: str = "", **options: Any) -> Axes:
    if not names:
        raise ValueError("There is nothing to draw: every tensor was skipped. The report's `skipped` says why.")
    ticks = weight_ticks([name.removesuffix(".weight") for name in names], most=40, longest=24)
    slanted = sum(map(len, ticks.values())) > 90
    look = {
        "width": WIDTH,
        "height": 250 + 80 * slanted,
        "xticks": list(ticks.items()),
        "xlim": (0.4, len(names) + 0.6),
    }
    look["xrotation"] = 60 * slanted
    return Axes(title, ("number", "weight"), y, log, **look | options)


def _taken(weights: Sequence[WeightReport], operator: bool) -> str:
    if not any(each.geometry for each in weights):
        return ""
    return ", with convolutions as " + ("circular operators" if operator else "banks of filters")


def _marks(axes: Axes, names: Sequence[str], values: Sequence[float], label: str, **style: Any) -> None:
    size = 7 if len(names) < 80 else 4
    axes.dots(np.arange(1, len(names) + 1), values, label, {"name": list(names)}, **{"size": size} | style)


def overview(report: Report, operator: bool) -> View:
    names, weights = list(report.weights), list(report.weights.values())
    readings, taken = [each.reading(operator) for each in weights], _taken(weights, operator)
    reid = _by_weight(f"How far from orthogonal{taken}", REID, names, ylim=(0, None))
    _marks(reid, names, [each.random.reid for each in readings], "random", color=RED, marker="diamond")
    _marks(reid, names, [each.own.reid for each in readings], "this network", color=GREEN)
    spread = _by_weight("Singular values", ("value", "singular value"), names, "y")
    for label, share, colour in (("largest", 0, BLUE), ("median", 0.5, GREY), ("smallest", 1, ORANGE)):
        values = [float(each.own.values[round(share * (len(each.own.values) - 1))]) for each in readings]
        _marks(spread, names, values, label, color=colour)
    return side_by_side([reid.view("right"), spread.view("right")], 1)


def _drawn(picture: Picture, title: str, limit: float = 0.0) -> View:
    names, limit = (picture.across, picture.down or "row"), limit or typical_limit(picture.values)
    view = matrix_view(picture.values, title, names, 190, limit, picture.shape)
    bare = {} if picture.down else {"xaxis": None, "yaxis": None, "colorbar": False}
    # Bokeh lines a frame up with its neighbours' without making room for that, so all get the same border.
    return view.opts(backend="bokeh", axiswise=True, border=50, **bare)


def _spectrum(reading: Reading, title: str) -> Axes:
    axes, lines = (
        Axes(title, ("index", "index i"), ("value", "singular value"), "y", height=270),
        spectrum_lines(reading),
    )
    axes.line(*lines["level"], "orthogonal", color=GREY, line_dash="dotted")
    axes.line(*lines["random"], "random", color=RED, line_width=1.5)
    return axes


def _ways(weight: WeightReport) -> dict[str, bool]:
    """What to call each way to take a weight, and whether that is as an operator."""
    if weight.geometry is None:
        return {weight.name: False}
    size = cell(weight.geometry.size)
    return {"Bank of filters": False} | ({f"Circular operator on {size}": True} if weight.operator else {})


def layer(weight: WeightReport) -> View:
    panels = []
    for way, operator in _ways(weight).items():
        axes = _spectrum(
            reading := weight.reading(operator), f"REID {reading.own.reid:.2g}, random {reading.random.reid:.2g}"
        )
        axes.line(*spectrum_line(reading.own), "this weight", color=BLUE)
        last = _drawn(weight.picture, "Kernels") if operator else _drawn(weight.patterns, patterns_title(weight))
        panels += [
            _drawn(reading.gramian, f"{way}:\nGramian" if weight.geometry else "Gramian"),
            axes.view("bottom_left"),
            last,
        ]
    return hv.Layout(panels).cols(3).opts(backend="bokeh", title=literal(weight.name))


def compared(comparison: Comparison, operator: bool) -> View:
    names, pairs = list(comparison.pairs), list(comparison.pairs.values())
    readings = [[each.reading(operator and old.geometry == new.geometry) for each in (old, new)] for old, new in pairs]
    taken = _taken([old for old, _ in pairs], operator)
    reid = _by_weight(f"How far from orthogonal{taken}", REID, names, ylim=(0, None))
    rank = _by_weight("How many singular values matter", ("stable_rank", "stable rank"), names, "y")
    for axes, measure in ((reid, "reid"), (rank, "stable_rank")):
        _marks(
            axes, names, [getattr(old.random, measure) for old, _ in readings], "random", color=RED, marker="diamond"
        )
        for side, (label, colour) in enumerate((("before", ORANGE), ("after", BLUE))):
            _marks(axes, names, [getattr(both[side].own, measure) for both in readings], label, color=colour)
    return side_by_side([reid.view("right"), rank.view("right")], 1)


def compared_layer(before: WeightReport, after: WeightReport) -> View:
    panels = []
    for way, operator in list(_ways(after).items())[: 1 + (before.geometry == after.geometry)]:
        old, new = before.reading(operator), after.reading(operator)
        axes, limit = _spectrum(new, way), max(typical_limit(each.gramian.values) for each in (old, new))
        axes.line(*spectrum_line(old.own), "before", color=ORANGE, line_dash="dashed")
        axes.line(*spectrum_line(new.own), "after", color=BLUE)
        panels += [
            _drawn(old.gramian, "Gramian before", limit),
            _drawn(new.gramian, "Gramian after", limit),
            axes.view("bottom_left"),
        ]
    return side_by_side(panels, 3)


def timeline(table: Any, column: str, names: Sequence[str] | None) -> View:
    if column not in (numbers := list(table.select_dtypes("number").columns.drop("step"))):
        raise ValueError(f"There is no column {column!r} to draw. Choose from {', '.join(numbers)}.")
    rows = (table if names is None else table[table["name"].isin(names)]).dropna(subset=column)
    if rows.empty:
        raise ValueError(f"None of these weights has {column}.")
    log = any(word in column for word in ("largest", "smallest", "condition"))
    axes = Axes("During training", ("step", "step"), (column, column), "y" * log, width=WIDTH, height=320)
    for name, own in (groups := rows.groupby("name", sort=False)):
        label = name if len(groups) <= LEGEND_ENTRIES else ""
        axes.line(own["step"].to_numpy(), own[column].to_numpy(float), label, {"name": own["name"].to_numpy()})
    return axes.view("right")
