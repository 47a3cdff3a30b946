"""A score against a setting, over many runs."""

import math
from collections.abc import Mapping
from typing import Any

from bokeh.models import ColumnDataSource, HoverTool, LegendItem, NoOverlap

from invenc.experiments.results import Mean
from invenc.plots.base import COLOURS, GREY, Plot, label_ticks
from invenc.plots.tables import Table

Curves = Mapping[str, Mapping[Any, Mean]]
POINT_COLUMNS = "x", "y", "low", "high", "colour", "series", "setting", "seeds"


def value_text(value: Any) -> str:
    return "unset" if value is None else f"{value:.6g}" if isinstance(value, float) else str(value)


def _places(values: set[Any]) -> dict[Any, float]:
    """Where each value lies. Names, and numbers over decades, go in a row."""
    numbers = sorted(value for value in values if isinstance(value, int | float))
    least = min((abs(number) for number in numbers if number), default=1)
    if len(numbers) == len(values) and max(map(abs, numbers), default=0) < 30 * least:
        return {number: number for number in numbers}
    ordered = [*numbers, *sorted(values - set(numbers), key=value_text)]
    return {value: place for place, value in enumerate(ordered)}


class ScorePlot(Plot):
    """Curves of a score's mean over seeds, with intervals, against one setting."""

    def __init__(self) -> None:
        super().__init__(
            "Score against setting",
            "setting",
            "score",
            "A point is the mean over seeds, and its bar Student's 95% interval. A line joins runs that differ in "
            "nothing else. Settings that span decades are spaced evenly.",
        )
        self._points = ColumnDataSource({name: [] for name in POINT_COLUMNS}, name=f"{self.figure.name}/points")
        self._lines = ColumnDataSource({"xs": [], "ys": [], "colour": []})
        self._joins = self.figure.multi_line("xs", "ys", color="colour", line_width=2, source=self._lines)
        self.figure.segment("x", "low", "x", "high", color="colour", line_width=2, alpha=0.6, source=self._points)
        dots = self.figure.scatter("x", "y", color="colour", size=9, source=self._points)
        hints = [("", "@series"), ("setting", "@setting"), ("mean", "@y"), ("seeds", "@seeds")]
        self.figure.add_tools(HoverTool(renderers=[dots], tooltips=hints, visible=False))
        self._legend.update(click_policy="none", orientation="vertical", location="top")
        self.figure.add_layout(self._legend, "right")
        self.figure.xaxis[0].major_label_policy = NoOverlap()
        self._shown: tuple[Curves, str, str] = {}, "setting", "score"

    def update(self, curves: Curves, setting: str, score: str) -> None:
        self._shown = curves, setting, score
        places = _places({value for curve in curves.values() for value in curve})
        width = (max(places.values(), default=0) - min(places.values(), default=0)) or 1
        points, lines = [], []
        for index, (name, curve) in enumerate(curves.items()):
            # Lines are nudged apart, so that their intervals do not hide one another.
            nudge = width * min(0.008, 0.06 / len(curves)) * (index - (len(curves) - 1) / 2)
            colour, values = COLOURS[index] if index < len(COLOURS) else GREY, sorted(curve, key=places.__getitem__)
            own = [(places[at] + nudge, *curve[at][:3], colour, name, value_text(at), curve[at].seeds) for at in values]
            points += own
            lines.append(([point[0] for point in own], [point[1] for point in own], colour))
        self._legend.items = []
        self._points.data = {name: [point[i] for point in points] for i, name in enumerate(POINT_COLUMNS)}
        self._lines.data = {name: [line[i] for line in lines] for i, name in enumerate(("xs", "ys", "colour"))}
        named = [(index, name) for index, name in enumerate(curves) if name][: len(COLOURS)]
        short = [(index, name if len(name) <= 44 else f"{name[:43]}…") for index, name in named]
        self._legend.items = [LegendItem(label={"value": name}, renderers=[self._joins], index=i) for i, name in short]
        label_ticks(self.figure.xaxis[0], {place: value_text(value)[:24] for value, place in places.items()})
        self.figure.xaxis[0].axis_label = setting
        self.figure.yaxis[0].axis_label = score
        edges = [edge + side * 0.05 * width for edge in places.values() for side in (-1, 1)]
        self.fit(edges, [value for point in points for value in point[1:4]])

    def table(self) -> Table:
        curves, setting, score = self._shown
        rows = (
            (name, value, *("" if math.isnan(each) else each for each in mean))
            for name, curve in curves.items()
            for value, mean in curve.items()
        )
        return Table(("series", setting, score, "low", "high", "seeds"), rows)
