"""A score over two settings."""

from collections.abc import Mapping
from typing import Any

import holoviews as hv
import numpy as np

from invenc.plots.images import PALETTES
from invenc.plots.run_scores import in_order, value_text
from invenc.views.arguments import plain
from invenc.views.look import View, styled

SEED = "train.seed"


def _table(source: Any, keys: list[str | None], score: str | None) -> Any:
    if isinstance(source, hv.Dataset):
        return source
    if hasattr(source, "dataset"):
        return source.dataset()
    if hasattr(source, "columns"):  # A table does not say which columns are settings, unless the caller names them.
        names = list(source.columns)
        values = [name for name in names if name not in keys] if None not in keys else [score or names[-1]]
        return hv.Dataset(
            source, [name for name in names if name not in values], [each for each in values if each in names]
        )
    if (matrix := plain(source).numpy()).ndim != 2:
        raise ValueError(f"A heat map needs a sweep, a dataset or a matrix, not an array of shape {matrix.shape}.")
    rows, columns = np.indices(matrix.shape) + 1
    return hv.Dataset((columns.ravel(), rows.ravel(), matrix.ravel()), ["column", "row"], ["value"])


def heat_map(
    source: Any,
    x: str | None = None,
    y: str | None = None,
    score: str | None = None,
    where: Mapping[str, Any] | None = None,
) -> View:
    """Draw a sweep's score over two of its settings. Each cell is the mean over the seeds.

    Args:
        source: An `experiments.Sweep`, the HoloViews dataset that `experiments.dataset` makes of runs, a pandas
            table, or a matrix.
        x: The setting that goes across, such as "model.k". By default, the first that varies.
        y: The setting that goes up. By default, the second.
        score: Such as "psnr_x" or "cnj". By default, the dataset's first.
        where: The value to take of each further setting that varies, such as `{"model.depth": 2}`.

    Returns:
        A heat map. Hovering over a cell gives its score and its number of runs.

    Raises:
        ValueError: If a third setting varies too, and `where` leaves it open. A mean over it would mislead.

    Example:
        >>> heat_map([[1.0, 2.0], [3.0, 4.0]])["value"].tolist()
        [1.0, 2.0, 3.0, 4.0]
    """
    table = _table(source, [x, y, *(where or ())], score)
    settings, scores = ([each.name for each in group] for group in (table.kdims, table.vdims))
    for name, known in ((x, settings), (y, settings), (score, scores), *((name, settings) for name in where or ())):
        if name is not None and name not in known:
            raise ValueError(f"These runs have no {name!r}. Choose from {', '.join(known)}.")
    for name, wanted in (where or {}).items():
        if not any(kept := [value_text(value) == value_text(wanted) for value in table[name].tolist()]):
            raise ValueError(f"No finished run has {name} = {wanted!r}.")
        table = table.iloc[np.flatnonzero(kept)]
    varied = [name for name in settings if name != SEED and len(set(map(value_text, table[name]))) > 1]
    spare = [name for name in dict.fromkeys([*varied, *settings]) if name not in (x, y)]
    if len(spare) < (x is None) + (y is None) or not len(table):
        raise ValueError("A heat map needs finished runs that differ in two settings.")
    x, y, score = x or spare.pop(0), y or spare.pop(0), score or scores[0]
    if mixed := [name for name in varied if name not in (x, y)]:
        raise ValueError(f"The runs differ in {', '.join(mixed)} too. Choose one value of that, with where=.")
    cells: dict[tuple[str, str], list[float]] = {}
    for across, up, value in zip(table[x].tolist(), table[y].tolist(), table[score].tolist(), strict=True):
        cells.setdefault((value_text(across), value_text(up)), []).extend([value] * bool(np.isfinite(value)))
    axes = [
        table.get_dimension(name).clone(values=list(map(value_text, in_order(table[name].tolist())))) for name in (x, y)
    ]
    rows = [(*cell, float(np.mean(values)) if values else np.nan, len(values)) for cell, values in cells.items()]
    element = hv.HeatMap(rows, axes, [table.get_dimension(score), "runs"])
    look = {"cmap": list(PALETTES["magnitude"]), "colorbar": True, "width": 420, "height": 320, "axiswise": True}
    look["invert_yaxis"] = (x, y) == ("column", "row")
    return styled(element, element.vdims[0].label, clipping_colors={"NaN": "transparent"}, clabel="", **look)
