"""The dashboard's figures as a cell's output."""

from collections.abc import Iterable, Mapping
from itertools import cycle
from typing import Any

import numpy as np
import torch
from bokeh.io import output_notebook, show
from bokeh.layouts import row
from bokeh.resources import Resources
from torch.nn import functional

from invenc._tensors import TensorLike, as_tensor
from invenc.plots.base import COLOURS, Plot
from invenc.plots.images import MatrixPlot, SheetPlot

WIDTH = 760
Lines = Mapping[str, tuple[TensorLike, TensorLike]]


def start() -> None:
    """Prepare a notebook for these figures. Call it once, before drawing any.

    It loads Bokeh's code into the page, without the network. It also sets torch to one thread, on which small models
    run fastest.
    """
    output_notebook(Resources("inline", components=["bokeh"]), hide_banner=True)
    torch.set_num_threads(1)


def _show(*plots: Plot, width: int = WIDTH, height: int = 320) -> None:
    for plot in plots:
        plot.figure.update(sizing_mode="fixed", width=width // len(plots), height=height)
    show(row(*(plot.figure for plot in plots)))


def _plain(values: TensorLike) -> torch.Tensor:
    return as_tensor(values).detach().float().cpu()


def _grey_squares(image: torch.Tensor) -> torch.Tensor:
    """(N, 1, S, S). An oblong image gets blank margins, so that it keeps its shape."""
    batch = image.reshape(*[1] * (4 - image.ndim), *image.shape).mean(1, keepdim=True)
    down, across = (max(batch.shape[-2:]) - side for side in batch.shape[-2:])
    return functional.pad(batch, (across // 2, across - across // 2, down // 2, down - down // 2), value=torch.nan)


def images(
    named: Mapping[str, TensorLike], low: float = 0.0, high: float = 1.0, columns: Iterable[object] = ()
) -> None:
    """Draw images as a cell's output. Colour images are drawn in grey.

    Args:
        named: The images by their labels. Single images, (H, W) or (C, H, W), go side by side. Batches (N, C, H, W) of
            one length go in a row each.
        low: The value that is drawn black. If it is negative, a blue-to-red scale shows signs instead.
        high: The value that is drawn white, or at the far end of that scale.
        columns: For batches, a label for each column. By default they are numbered.
    """
    given = {name: _plain(each) for name, each in named.items()}
    rows = {name: _grey_squares(each) for name, each in given.items()}
    if all(each.ndim < 4 for each in given.values()):
        size = max(each.shape[-1] for each in rows.values())
        rows, columns = {"": torch.cat([functional.interpolate(each, size) for each in rows.values()])}, given
    plot, count = SheetPlot("", "", "", ""), len(next(iter(rows.values())))
    plot.update(rows, low, high, "diverging" if low < 0 else "grey", list(map(str, columns)))
    side, margin = min(240, WIDTH // count), 30 + 7 * max(map(len, rows))
    _show(plot, width=side * count + margin, height=side * len(rows) + 60)


def matrices(named: Mapping[str, TensorLike]) -> None:
    """Draw matrices side by side as a cell's output, each on its own colour scale that is centred on zero.

    Args:
        named: The matrices by their titles. Kernels (rows, columns, k, k) are drawn as tiles.
    """
    plots = [MatrixPlot(name, "") for name in named]
    for plot, values in zip(plots, named.values(), strict=True):
        plot.update(_plain(values), "column", "row")
    _show(*plots, width=min(WIDTH + 100, 380 * len(plots)), height=280)


def curves(x_label: str, y_label: str, lines: Lines, points: Lines | None = None, log: str = "") -> None:
    """Draw lines and points on one pair of axes, as a cell's output.

    Args:
        x_label: The label of the horizontal axis.
        y_label: The label of the vertical axis.
        lines: The (x, y) values of each line, by its name in the legend.
        points: The same, for values that are drawn as dots.
        log: Which axes are logarithmic: "", "x", "y" or "xy".
    """
    plot, colours = Plot("", x_label, y_label, "", "x" in log, "y" in log), cycle(COLOURS)
    drawn: list[Any] = []
    for glyph, named in (("line", lines), ("scatter", points or {})):
        style: dict[str, Any] = {"size": 6} if glyph == "scatter" else {}
        for name, pair in named.items():
            drawn.append([_plain(values).flatten().numpy() for values in pair])
            plot.series(glyph, name, color=next(colours), **style).set(*drawn[-1])
    plot.figure.legend.spacing = 16
    plot.fit(*(np.concatenate(values) for values in zip(*drawn, strict=True)))
    _show(plot)
