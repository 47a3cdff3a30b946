"""The Dirichlet-Softmax for three classes: the same points before and after."""

import math

import torch
from bokeh.models import DataRange1d
from torch import Tensor

from invenc import nn
from invenc.nn.activations.softmax import Form
from invenc.plots.base import BLUE, GREEN, GREY, ORANGE, Plot

COLOURS = BLUE, ORANGE, GREEN
CORNERS = torch.tensor([[0.5, math.sqrt(3) / 2], [0.0, 0.0], [1.0, 0.0]])


class _Cloud(Plot):
    def __init__(self, title: str, x_label: str, y_label: str, caption: str) -> None:
        ranges = {f"{axis}_range": DataRange1d(range_padding=0.2) for axis in "xy"}
        super().__init__(title, x_label, y_label, caption, False, False, **ranges)
        self.figure.match_aspect = True
        self._classes = [
            self.series("scatter", f"class {number}", color=colour, size=4, alpha=0.6)
            for number, colour in enumerate(COLOURS, 1)
        ]

    def show(self, points: Tensor, winners: Tensor) -> None:
        for index, series in enumerate(self._classes):
            series.set(*points[winners == index].T.numpy())


class SimplexPlots:
    """Two figures: Gaussian points `before` the Dirichlet-Softmax, and as probabilities `after` it."""

    def __init__(self) -> None:
        self.before = _Cloud(
            "Gaussian input",
            "first value",
            "second value",
            "Standard normal points, coloured by the class that wins. The first value says what share class 1 takes; "
            "the second, how the rest is divided.",
        )
        self.after = _Cloud(
            "On the simplex",
            "p₃ + p₁/2",
            "p₁ √3/2",
            "The same points as probabilities. At α = 1 they cover the triangle evenly; a smaller α favours one class, "
            "and a larger one an even mixture.",
        )
        self.after.series("line", color=GREY, line_width=1).set(*CORNERS[[0, 1, 2, 0]].T.numpy())
        self.after.figure.grid.visible = False
        self._points = torch.randn(1200, 3, generator=torch.Generator().manual_seed(0))

    def update(self, alpha: float, form: Form) -> None:
        shares = nn.DirichletSoftmax(3, alpha, form)(self._points)[:, :3]
        self.before.show(self._points[:, :2], shares.argmax(1))
        self.after.show(shares @ CORNERS, shares.argmax(1))
