"""Following one method on one measurement along its parameter."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import cache

import numpy as np
import torch
from torch import Tensor

from invenc._progress import stage
from invenc.config import Config
from invenc.config.base import is_whole, range_of
from invenc.config.parts.methods import Method
from invenc.operators import Operator
from invenc.solvers.methods import run
from invenc.solvers.parameter_choice import Curve
from invenc.solvers.solution import Solution
from invenc.solvers.spectral_filters import Spectral

POINTS = 11
Observed = Callable[[Tensor], Tensor]
"""Gives the part of a solution that the truth covers."""


def power_of_ten(value: float) -> float:
    """The nearest one, or 1 for zero."""
    return 10.0 ** round(math.log10(value)) if value > 0 else 1.0


def contrast_of(images: Tensor, axes: int = 2) -> float:
    """The standard deviation within an image, or a signal if `axes` is 1, kept well above the values' rounding."""
    least = (1e-12 if images.dtype == torch.float64 else 1e-4) * float(images.abs().max())
    return max(float(images.var(tuple(range(-axes, 0)), correction=0).mean().sqrt()), least) or 1.0


def random_signs(shape: Sequence[int], like: Tensor) -> Tensor:
    return torch.randint(2, tuple(shape), generator=torch.Generator().manual_seed(0)).to(like) * 2 - 1


def least_by_octaves(error: Callable[[float], float], start: float, octaves: tuple[int, int]) -> float:
    """Walk downhill by factors of two, within `octaves`, and end at the lowest point of a parabola through three."""
    at = cache(lambda octave: error(start * 2.0**octave))
    way = 1 if at(0) > at(1) else -1
    best = max(way, 0)
    while best not in octaves and at(best + way) < at(best):
        best += way
    if best in octaves or (bend := at(best - 1) - 2 * at(best) + at(best + 1)) <= 0:
        return start * 2.0**best
    return start * 2.0 ** (best + (at(best - 1) - at(best + 1)) / (2 * bend))


class Path:
    """This serves any method, by solving afresh for each value. A method that knows a quicker way subclasses it.

    `spectral` is y in the operator's singular basis, where the caller has that.
    """

    def __init__(self, method: Method, settings: Config, op: Operator, y: Tensor, spectral: Spectral | None) -> None:
        self.method, self.settings, self.op, self.y, self.spectral = method, settings, op, y, spectral
        self.span = range_of(method.slider[1]) if method.parameter else (0.0, 0.0)

    def rescale(self) -> None:
        """Move `span`, which suits an operator of norm 1 and images on the 0-1 scale, to suit these ones."""

    def solved(self, value: float | None, y: Tensor | None = None) -> Solution:
        """The method's result at this value of its parameter, for the path's y or for another."""
        settings = self.settings.model_copy(update={self.method.parameter: value} if self.method.parameter else {})
        return run(self.method, settings, self.op, self.y if y is None else y)

    def quickly(self, value: float) -> Solution:
        """As `solved`, but fast enough to follow a slider."""
        return self.solved(value)

    def _roughly(self, values: list[float], y: Tensor) -> Iterator[Tensor]:
        """Solutions that are good enough for the points of the curve. The values descend."""
        return (self.solved(value, y).x for value in values)

    def factors(self, value: float) -> Tensor | None:
        """The filter factors, in the order of the singular values, if there are any."""
        return None

    def variance(self, value: float, factors: Tensor, noise: float) -> float | None:
        """The mean variance that white noise gives a pixel of the solution that has these factors, if that is known."""
        return None if self.spectral is None else self.spectral.variance(factors, noise)

    def size(self, x: Tensor) -> float:
        """What the L-curve sets against the residual."""
        return float(x.norm())

    def _points(self) -> list[float]:
        """The values at which the curve is traced."""
        return (np.geomspace if self.span[0] > 0 else np.linspace)(*self.span, POINTS).tolist()

    def curve(self, truth: Tensor, observed: Observed) -> Curve:
        """The results across `span`. The degrees of freedom are the fit's response to a small random change of y."""
        values = self._points()
        values = sorted(set(map(round, values)) if is_whole(self.method.slider[1]) else values, reverse=True)
        nudge, rows = 1e-3 * contrast_of(self.y, len(self.op.range_shape)) * random_signs(self.y.shape, self.y), []
        solutions = self._roughly(values, torch.stack([self.y, self.y + nudge]))
        with stage(f"{self.method.label}: tracing the curves", len(values)) as counted:
            for value, (x, nudged) in zip(counted(values), solutions, strict=True):
                freedom = (self.op(nudged - x) * nudge).sum() / nudge.square().mean()
                row = value, (self.op(x) - self.y).norm(), self.size(x), freedom, (observed(x) - truth).norm()
                rows.append(list(map(float, row)))
        table = torch.tensor(rows, dtype=torch.float64)
        parameters, residuals, sizes, freedom, errors = (table if table[0, 1] >= table[-1, 1] else table.flip(0)).T
        return Curve(parameters, residuals, sizes, freedom, self.y.numel(), errors)

    def tuning_curve(self, truth: Tensor) -> Curve:
        """As `curve`, for a batch of training images, from which a baseline takes its parameter."""
        return self.curve(truth, lambda x: x)

    def tuned(self, truth: Tensor) -> tuple[float, float]:
        """The least error on a batch of training images, and the value that gives it."""
        curve = self.tuning_curve(truth)
        assert curve.errors is not None
        return float(curve.errors.min()), float(curve.parameters[curve.errors.argmin()])
