"""The report's figures: our score beside the published one, for each model of an experiment."""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from invenc.experiments.outcomes import Figure
from invenc.plots.base import BLUE, GREY, ORANGE
from invenc.plots.series import joined_with_gaps
from invenc.views.lines import Axes
from invenc.views.look import View
from invenc.views.saving import file_content


class Pair(NamedTuple):
    """One model's score. `reduced` says that it ran at less than the published budget."""

    model: str
    ours: Figure
    published: float
    reduced: bool


def against_published(score: str, pairs: tuple[Pair, ...]) -> View:
    """A row for each model, with a ring at the published figure and a dot, with its interval, at ours."""
    rows = {model: -place for place, model in enumerate(dict.fromkeys(pair.model for pair in pairs))}
    frame: dict[str, Any] = {"width": 700, "height": max(130, 70 + 24 * len(rows)), "ylim": (0.4 - len(rows), 0.6)}
    axes = Axes("", ("score", score), ("row", ""), yticks=[(row, model) for model, row in rows.items()], **frame)
    ring: dict[str, Any] = {"color": GREY, "fill_color": None, "size": 13, "line_width": 2}
    axes.dots([pair.published for pair in pairs], [rows[pair.model] for pair in pairs], "published", **ring)
    for reduced, label, colour in ((False, "ours", BLUE), (True, "ours, at a reduced budget", ORANGE)):
        if own := [pair for pair in pairs if pair.reduced == reduced]:
            heights, ends = np.array([rows[pair.model] for pair in own]), [pair.ours[1:] for pair in own]
            axes.line(*joined_with_gaps(np.array(ends, dtype=float), heights[:, None] * 1.0), color=colour)
            axes.dots([pair.ours.value for pair in own], heights, label, color=colour, size=8)
    return axes.view("right")


@lru_cache(maxsize=32)
def drawn(score: str, pairs: tuple[Pair, ...]) -> bytes:
    """The figure as an SVG file. The report is written again after each run, which changes only one figure."""
    return file_content(against_published(score, pairs), "svg")
