"""A score against a setting, over many runs."""

import math
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from bokeh.models import ColumnDataSource, HoverTool, LegendItem, NoOverlap

from invenc.plots.base import COLOURS, GREY, Plot, label_ticks
from invenc.plots.tables import Table

if TYPE_CHECKING:
    from invenc.experiments.results import Mean

Curves = Mapping[str, Mapping[Any, "Mean"]]
POINT_COLUMNS = "x", "y", "low", "high", "colour", "marker", "series", "setting", "seeds"
LINE_COLUMNS = "xs", "ys", "colour", "dash"
# A colour, a marker and a dash for as many series as the legend has room to name. The rest share one look.
LOOKS = [(colour, *shape) for shape in (("circle", "solid"), ("triangle", "dashed")) for colour in COLOURS][:12]
UNNAMED = GREY, "x", "dotted"


def value_text(value: Any) -> str:
    return "unset" if value is None else f"{value:.6g}" if isinstance(value, float) else str(value)


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def in_order(values: Iterable[Any]) -> list[Any]:
    """The distinct values: the numbers ascending, and then the names."""
    return sorted(set(values), key=lambda value: (0, value) if _is_number(value) else (1, value_text(value)))


def _places(values: set[Any]) -> dict[Any, float]:
    """Where each value lies. Names, and numbers over decades, go in a row."""
    numbers = sorted(value for value in values if _is_number(value))
    least = min((abs(number) for number in numbers if number), default=1)
    if len(numbers) == len(values) and max(map(abs, numbers), default=0) < 30 * least:
        return {number: number for number in numbers}
    return {value: place for place, value in enumerate(in_order(values))}


class ScorePlot(Plot):
    """Curves of a score's mean over seeds, with intervals, against one setting."""

    def __init__(self) -> None:
        super().__init__(
            "Score against setting",
            "setting",
            "score",
            "A point is the mean over seeds, and its bar Student's 95% interval. Where the setting is a number, a line "
            "joins runs that differ in nothing else. Settings that span decades are spaced evenly.",
        )
        self._points = ColumnDataSource({name: [] for name in POINT_COLUMNS}, name=f"{self.figure.name}/points")
        self._lines = ColumnDataSource({name: [] for name in LINE_COLUMNS})
        self.figure.multi_line("xs", "ys", color="colour", line_dash="dash", line_width=2, source=self._lines)
        self.figure.segment("x", "low", "x", "high", color="colour", line_width=2, alpha=0.6, source=self._points)
        dots = self.figure.scatter("x", "y", color="colour", marker="marker", size=9, source=self._points)
        # The legend takes its looks from rows that never change. A browser may paint it before new points arrive.
        colours, markers, _ = map(list, zip(*LOOKS, UNNAMED, strict=True))
        key = ColumnDataSource({"nowhere": np.full(len(colours), np.nan), "colour": colours, "marker": markers})
        self._key = self.figure.scatter("nowhere", "nowhere", color="colour", marker="marker", size=9, source=key)
        hints = [("", "@series"), ("setting", "@setting"), ("mean", "@y"), ("seeds", "@seeds")]
        self.figure.add_tools(HoverTool(renderers=[dots], tooltips=hints, visible=False))
        self._legend.update(click_policy="none", orientation="vertical", location="top")
        self._legend.update(glyph_height=14, label_height=14, spacing=0)
        self.figure.add_layout(self._legend, "right")
        self.figure.xaxis[0].major_label_policy = NoOverlap()
        self._shown: tuple[Curves, str, str] = {}, "setting", "score"

    def update(self, curves: Curves, setting: str, score: str) -> None:
        self._shown = curves, setting, score
        places = _places({value for curve in curves.values() for value in curve})
        width = (max(places.values(), default=0) - min(places.values(), default=0)) or 1
        # Series are nudged apart, so that their intervals do not hide one another. Names leave more room for that.
        step, spread = (0.008 * width, 0.06 * width) if any(map(_is_number, places)) else (0.06, 0.5)
        points: list[tuple[Any, ...]] = []
        lines, entries = [], []
        for index, (name, curve) in enumerate(curves.items()):
            nudge = min(step, spread / len(curves)) * (index - (len(curves) - 1) / 2)
            colour, marker, dash = LOOKS[index] if index < len(LOOKS) else UNNAMED
            if name and index < len(LOOKS):
                entries.append((name if len(name) <= 44 else f"{name[:43]}…", index))
            elif index == len(LOOKS):
                entries.append((f"{len(curves) - index} more: point at one for its name", index))
            values = sorted(curve, key=places.__getitem__)
            points += [
                (places[at] + nudge, *curve[at][:3], colour, marker, name, value_text(at), curve[at].seeds)
                for at in values
            ]
            joined = list(filter(_is_number, values))
            lines.append(([places[at] + nudge for at in joined], [curve[at].value for at in joined], colour, dash))
        self._points.data = {name: [point[i] for point in points] for i, name in enumerate(POINT_COLUMNS)}
        self._lines.data = {name: [line[i] for line in lines] for i, name in enumerate(LINE_COLUMNS)}
        self._legend.items = [LegendItem(label={"value": name}, renderers=[self._key], index=i) for name, i in entries]
        label_ticks(self.figure.xaxis[0], {place: value_text(value)[:24] for value, place in places.items()})
        self.figure.xaxis[0].axis_label = setting
        self.figure.yaxis[0].axis_label = score
        edges = [edge + side * max(0.05 * width, 0.6 * spread) for edge in places.values() for side in (-1, 1)]
        self.fit(edges, [value for point in points for value in point[1:4]])

    def table(self) -> Table:
        curves, setting, score = self._shown
        rows = (
            (name, value, *("" if math.isnan(each) else each for each in mean))
            for name, curve in curves.items()
            for value, mean in curve.items()
        )
        return Table(("series", setting, score, "low", "high", "seeds"), rows)
