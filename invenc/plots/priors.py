"""Figures that follow a ridge prior as it learns."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from invenc import nn
from invenc.plots.base import BLUE, GREEN, GREY, ORANGE, PINK, Plot
from invenc.plots.images import MatrixPlot
from invenc.plots.series import each_to_its_peak, joined_with_gaps

REACH = 8.0
"""A spline is drawn from −REACH to REACH, which takes in all its knots."""


def _columns(count: int) -> int:
    return math.ceil(math.sqrt(1.5 * count))


class FiltersPlot(MatrixPlot):
    def __init__(self) -> None:
        caption = "The rows of W, each at full contrast. Noise turns into detectors of edges, lines and fine grain."
        super().__init__("Filters", caption)
        self.figure.right[0].visible = False

    def show_filters(self, ridge: nn.Ridge) -> None:
        filters = each_to_its_peak(ridge.filters)
        filters = functional.pad(
            filters, (0,) * 7 + (-len(filters) % (columns := _columns(len(filters))),), value=math.nan
        )
        self.update(filters.view(-1, columns, *filters.shape[-2:]), None, None, limit=1)


class FilterGramianPlot(MatrixPlot):
    def __init__(self) -> None:
        caption = "The cosine of the angle between each two filters. Orthogonal ones would leave only the diagonal."
        super().__init__("Gramian", caption)

    def show_filters(self, ridge: nn.Ridge) -> None:
        rows = functional.normalize(ridge.filters.flatten(1))
        self.update(rows @ rows.T, "filter", "filter", limit=1)


class SplinesPlot(Plot):
    """Each filter's spline, laid out as the filters are."""

    def __init__(self) -> None:
        caption = "Each filter's φ is what it removes: all of a small response, which is noise, and little of an edge."
        super().__init__("Splines", "", "", caption)
        self._zeros = self.series("line", color=GREY, line_width=1, line_alpha=0.5)
        self._splines = self.series("line", export="φ", color=BLUE, line_width=1.5)
        self.figure.axis.visible = self.figure.grid.visible = False

    def update(self, ridge: nn.Ridge) -> None:
        count, t = len(ridge.slopes), torch.linspace(-REACH, REACH, 33)
        values: Tensor = ridge.spline(t[:, None].expand(-1, count)).T
        rows, columns = np.divmod(np.arange(count)[:, None], _columns(count))
        across, heights = columns + 0.44 * t.numpy() / REACH, 0.44 * (values / values.abs().max().clamp(min=1)).numpy()
        self._zeros.set(*joined_with_gaps(across[:, [0, -1]], -rows.astype(float)))
        self._splines.set(*joined_with_gaps(across, heights - rows))
        self.fit([-0.4, columns.max() + 0.4], [-rows.max() - 0.4, 0.4])


class ContestPlot(Plot):
    """The restored picture's quality against the prior's training step, over the baselines."""

    def __init__(self) -> None:
        caption = "The peak signal-to-noise ratio (PSNR). Learning earns only what lies above the untrained cosines."
        super().__init__("Restored picture's PSNR", "step", "PSNR (dB)", caption)
        self._runs = [self.line_and_dots("prior", BLUE, size=5), self.line_and_dots("free", ORANGE, size=5)]
        looks = {"TV": PINK, "cosines": GREEN}
        self._levels = [self.series("line", name, color=colour, line_dash="dashed") for name, colour in looks.items()]

    def update(self, runs: Sequence[Mapping[int, float]], steps: int, variation: float, cosines: float) -> None:
        """Each run gives its PSNR by step."""
        for parts, scores in zip(self._runs, [*runs, {}], strict=False):
            for series in parts:
                series.set(sorted(scores), [scores[step] for step in sorted(scores)])
        for series, level in zip(self._levels, (variation, cosines), strict=True):
            series.set([0, steps], [level, level])
        marks = [variation, cosines, *(scores[max(scores)] for scores in runs)]
        lowest = max(min(min(scores.values()) for scores in runs), min(marks) - 3)
        self.fit([0, steps], [math.floor(min(lowest, *marks) - 0.2), math.ceil(max(marks) + 0.2)])
