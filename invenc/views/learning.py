"""What a network has learned, and how its training went."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from invenc import analysis
from invenc._tensors import TensorLike
from invenc.analysis import LearnedFilter, PrincipalComponents, WeightView
from invenc.models import Encoder
from invenc.models.progress import Record
from invenc.operators import Operator
from invenc.plots import series
from invenc.plots.base import BLUE
from invenc.plots.robustness import SOLVER_COLOURS
from invenc.plots.weights import pictures_of
from invenc.views.arguments import as_operator, plain, weight_of
from invenc.views.lines import Axes
from invenc.views.look import View, side_by_side
from invenc.views.pictures import images, matrix_view

SCORES = {
    "loss": "training loss",
    "psnr_x": "held-out PSNR of x̂ (dB)",
    "psnr_y": "held-out PSNR of ŷ (dB)",
    "round_trip_error": "round-trip error",
    "accuracy": "held-out accuracy",
    "seconds": "training time (s)",
}


def _gramian_view(name: str, weight: Any, excess: bool, side: int) -> View:
    title, names = "Gramian − I" if excess else "Gramian", ("column", "row")
    if isinstance(weight, WeightView):
        picture, across, down = pictures_of(weight)[2 if excess else 1]
        values, names, name = plain(picture), (across, down), weight.name
    else:
        matrix = weight.matrix() if isinstance(weight, Operator) else weight_of(weight)
        if matrix.ndim < 2:
            raise ValueError(f"A Gramian is that of a matrix, not of an array of shape {tuple(matrix.shape)}.")
        values = analysis.gramian(matrix.flatten(1))
        values = values - torch.eye(len(values)) * excess
    # The floor keeps rounding error blank, where a fitted scale would paint it at full strength.
    limit = series.signed_limit(values, 0.01 * excess)
    return matrix_view(values, f"{title} of {name}" if name else title, names, side, limit)


def gramian(weight: Encoder | WeightView | Operator | torch.nn.Module | TensorLike, excess: bool = False) -> View:
    """Draw a weight's Gramian: WᵀW, or WWᵀ if that is smaller. An orthogonal weight leaves only a diagonal of ones.

    It is reduced as in `matrices`.

    Args:
        weight: A matrix, a small operator, a torch layer, one of `analysis.weight_views`, or a model or any torch
            network, for all of its weights. A bare kernel (out, in, k, k) is taken as a matrix with a row for each
            output. An invenc model's convolution shows the Gramian of the whole operator, as kernels.
        excess: Whether to subtract the identity, which leaves what keeps Wᵀ from undoing W.

    Returns:
        An image, or for a model a layout with one for each weight.

    Example:
        >>> gramian([[0.0, 2.0], [1.0, 0.0]]).dimension_values("value", flat=False).tolist()
        [[1.0, 0.0], [0.0, 4.0]]
    """
    weights: Sequence[tuple[str, Any]] = [("", weight)]
    if isinstance(weight, Encoder):
        weights = [("", each) for each in analysis.weight_views(weight)]
    elif isinstance(weight, torch.nn.Module) and not hasattr(weight, "weight"):
        weights = [(name, each) for name, each in weight.named_parameters() if each.ndim > 1]
    if not weights:
        raise ValueError("This model's layers have no matrices or kernels among their parameters.")
    return side_by_side([_gramian_view(*each, excess, 220 if len(weights) < 3 else 170) for each in weights], 3)


def principal_vectors(
    data: PrincipalComponents | TensorLike, model: Encoder | TensorLike | None = None, count: int = 8
) -> View:
    """Draw the directions in which some data varies most, and above them the vectors that an encoder has found.

    Args:
        data: Images (N, C, H, W) or (N, H, W), signals (N, length), or their `analysis.principal_components`.
        model: An encoder, whose first outputs are linearised at the mean image; or its vectors, shaped like the data.
            Each is given the sign of its principal vector.
        count: How many vectors to draw.

    Returns:
        For images, a sheet on which red is positive and blue negative. For signals, an overlay of curves.

    Example:
        >>> first, second = principal_vectors([[-2.0, 1.0], [2.0, 1.0]], count=2)
        >>> first["value"].tolist()
        [1.0, 0.0]
    """
    if count < 1:
        raise ValueError(f"count must be at least 1, not {count}.")
    found = data if isinstance(data, PrincipalComponents) else analysis.principal_components(plain(data))
    rows: dict[str, Tensor] = {}
    if model is not None:
        own = analysis.code_vectors(model.frozen(), found.mean, count) if isinstance(model, Encoder) else plain(model)
        rows["encoder"] = analysis.align(own[:count], found).vectors
        count = len(rows["encoder"])
    rows["data"] = found.vectors[:count]
    if found.mean.ndim > 1:
        sheets = {name: row.reshape(len(row), -1, *found.mean.shape[-2:]) for name, row in rows.items()}
        return images({name: series.each_to_its_peak(row) for name, row in sheets.items()}, -1, 1)
    axes = Axes("Principal vectors", ("position", "position"), ("value", "value"), width=480)
    for name, row in rows.items():
        for number, vector in enumerate(row, 1):
            dash = "dashed" if name == "encoder" else "solid"
            axes.line(range(1, len(vector) + 1), vector, f"{name} {number}", line_dash=dash)
    return axes.view("right")


def _records(run: Any) -> Sequence[Any]:
    run = run.progress if isinstance(run, Encoder) else run
    records = getattr(run, "history", run)
    if records is None or not len(records):
        raise ValueError("There is no history to draw: this run has not been trained, or its model does not say.")
    return records


def history(run: Any, score: str = "loss", label: str = "") -> View:
    """Draw a score against the training step.

    A run has a point for each snapshot. `Trainer.fit` takes only two, so for a curve go through `Trainer.run` instead.

    Args:
        run: A `Trainer`, a `Snapshot`, a trained model, a live `notebook.train`, or a plain list with a value for each
            step. Give several as a dictionary, by their names in the legend.
        score: "loss", "psnr_x", "psnr_y", "round_trip_error", "accuracy" or "seconds": see `training.Record`.
        label: The name of a single run in the legend.

    Returns:
        A curve of the score against "step", or an overlay of several. The loss and the error are on a logarithmic axis.

    Example:
        >>> history([1.0, 0.5, 0.25])["step"].tolist()
        [0.0, 1.0, 2.0]
    """
    if score not in SCORES:
        raise ValueError(f"There is no score {score!r}. Choose from {', '.join(SCORES)}.")
    lines: dict[str, tuple[Any, Tensor]] = {}
    for name, each in (run if isinstance(run, Mapping) else {label: run}).items():
        if not isinstance((records := _records(each))[0], Record):
            lines[name] = range(len(records)), plain(records)
        elif getattr(records[0], score) is None:
            raise ValueError(f"This run has no {score}: its objective gives none.")
        else:
            lines[name] = [point.step for point in records], plain([getattr(point, score) for point in records])
    falling = score in ("loss", "round_trip_error")
    log = "y" * (falling and not any((values < 0).any() for _, values in lines.values()))
    axes = Axes("Training history", ("step", "step"), (score, SCORES[score]), log)
    for name, (steps, values) in lines.items():
        axes.line(steps, values, name)
    return axes.view("" if falling else "bottom_right")


def learned_filter(learned: LearnedFilter | TensorLike, op: Operator | TensorLike | None = None) -> View:
    """Draw the share of each singular component that a decoder recovers, over the nearest classical filters.

    Args:
        learned: What `analysis.learned_filter` gave, or a factor for each singular value.
        op: The operator or matrix. Without it, the classical filters are left out.

    Returns:
        Dots of "factor" against "index", with a curve for each classical filter.

    Example:
        >>> learned_filter([1.0, 0.5])["factor"].tolist()
        [1.0, 0.5]
    """
    if not isinstance(learned, LearnedFilter):
        learned = LearnedFilter(torch.arange(len(factors := plain(learned))), factors)
    axes = Axes("The learned filter", ("index", "index i"), ("factor", "filter factor"), width=480)
    for name, nearest in ({} if op is None else analysis.nearest_filters(learned, as_operator(op))).items():
        axes.line(learned.indices + 1, nearest.factors, name, color=SOLVER_COLOURS[name], line_width=1.5)
    axes.dots(learned.indices + 1, learned.factors, "decoder", color=BLUE, size=5)
    return axes.view("top")
