"""Figures that are drawn at once, wherever in a cell they are asked for."""

from collections.abc import Iterable, Mapping

import torch

from invenc import views
from invenc._tensors import TensorLike
from invenc.views import cell_output
from invenc.views.lines import Lines
from invenc.views.look import View


def start() -> None:
    """Prepare a notebook. Call it in the first cell, and keep that cell's output.

    It puts the scripts that figures need into that output, without the network. Otherwise they go into the output of
    the first figure, and are lost with it. It also sets torch to one thread, on which small models run fastest.
    """
    cell_output.load_scripts(again=True)
    cell_output.prepare_panel()
    torch.set_num_threads(1)


def _show(view: View) -> None:
    if cell_output.shell() is not None:
        from IPython.display import display

        display(view)


def images(
    named: Mapping[str, TensorLike], low: float = 0.0, high: float = 1.0, columns: Iterable[object] = ()
) -> None:
    """Draw images at once, even inside a loop. `views.images` gives the same figure as an object.

    Args:
        named: The images by their labels. Single images, (H, W) or (C, H, W), go side by side. Batches (N, C, H, W) of
            one length go in a row each.
        low: The value that is drawn black. If it is negative, a blue-to-red scale shows signs instead.
        high: The value that is drawn white, or at the far end of that scale.
        columns: For batches, a label for each column. By default they are numbered.
    """
    _show(views.images(named, low, high, columns))


def matrices(named: Mapping[str, TensorLike]) -> None:
    """Draw matrices side by side at once, as `views.matrices` makes them.

    Args:
        named: The matrices by their titles. Kernels (rows, columns, k, k) are drawn as tiles.
    """
    _show(views.matrices(named))


def curves(x_label: str, y_label: str, lines: Lines, points: Lines | None = None, log: str = "") -> None:
    """Draw lines and points on one pair of axes at once, as `views.curves` makes them.

    Args:
        x_label: The label of the horizontal axis.
        y_label: The label of the vertical axis.
        lines: The (x, y) values of each line, by its name in the legend.
        points: The same, for values that are drawn as dots.
        log: Which axes are logarithmic: "", "x", "y" or "xy".
    """
    _show(views.curves(x_label, y_label, lines, points, log).opts(backend="bokeh", width=760))
